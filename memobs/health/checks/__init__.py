"""The checks, by subject. Each is a function from a `CheckContext` and its limits to a verdict.

To add one, write this in any module of this package. The module is imported automatically::

    class SlowLimits(CheckLimits):  # The keys of [checks.slow_recalls] in memobs.toml, with defaults.
        max_share: Share = 0.10

    @check("Recalls are slow", "What the reader should do about it.", SlowLimits)
    def slow_recalls(context: CheckContext, limits: SlowLimits) -> Verdict:
        ...

Return a `Problem`, or `InsufficientData` with the reason, or None if all is well. The function is called
once for each hour of a replay, so it must read only from *context* and keep no state. Its name and its
keys are public once they are released.

Then add a drill to ``tests/health/test_drills.py``, describe the check in ``docs/checks.md`` and
``docs/runbook.md``, and run ``python -m tools.export`` and ``python -m tools.surface``.

In the checks' docstrings, a number in brackets is the default of a key. "Surely" means that a confidence
interval, widened because events come in conversations, is wholly beyond the limit.
"""
