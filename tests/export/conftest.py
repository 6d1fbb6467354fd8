import sys

import pytest

from memobs import cli
from tests.support.otlp import PROTOCOLS, receiving


@pytest.fixture(params=PROTOCOLS)
def receiver(request, monkeypatch):
    """An OTLP receiver that the environment points to, once over each protocol."""
    with receiving(request.param) as found:
        for name, value in found.environment.items():
            monkeypatch.setenv(name, value)
        yield found


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, checks its exit status, and gives what it printed."""

    def run(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["memobs", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        printed = "".join(capsys.readouterr())
        assert exit.value.code == expect, printed
        return printed

    return run
