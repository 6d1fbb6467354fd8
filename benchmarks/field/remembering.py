"""Keeping the models' results between histories, which share most of their texts. It changes no verdict."""

from __future__ import annotations

from memobs.scan import models

known: dict[tuple[str, ...], object] = {}


def remember_model_results() -> None:
    run = models._Model._run

    def remembering(model, rows, read):
        new = list({row for row in rows if row not in known})
        known.update(zip(new, run(model, new, read), strict=True))
        return [known[row] for row in rows]

    models._Model._run = remembering
