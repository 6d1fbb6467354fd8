"""Loading the token counter without ever holding up the writer thread for long."""

from __future__ import annotations

import threading

from memobs.core import log
from memobs.core.errors import MemobsError
from memobs.core.settings import Settings
from memobs.text.tokens import ESTIMATE, TokenCounter, counter_for

_COUNTER_TIMEOUT = 20.0


def load_counter(settings: Settings) -> TokenCounter:
    if settings.tokens == ESTIMATE or callable(settings.tokens):
        return counter_for(settings.tokens)
    outcome: list[TokenCounter | MemobsError] = []

    def load() -> None:
        try:
            outcome.append(counter_for(settings.tokens))
        except MemobsError as error:
            outcome.append(error)

    # tiktoken downloads its vocabulary with no timeout.
    loader = threading.Thread(target=load, name="memobs-tiktoken", daemon=True)
    try:
        loader.start()
        loader.join(_COUNTER_TIMEOUT)
    except RuntimeError:
        load()
    if outcome and isinstance(outcome[0], TokenCounter):
        return outcome[0]
    error = outcome[0] if outcome else "it took too long"
    log.warning(
        "the token counter did not load, so tokens are estimated", counter=settings.tokens, error=error
    )
    return counter_for(ESTIMATE)
