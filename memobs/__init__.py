"""Observability for the long-term memory of LLM agents."""

from memobs.capture.decorators import assemble, decision, recall
from memobs.capture.manual import record_decision, record_inventory, record_outcome, record_recall
from memobs.capture.turns import turn
from memobs.core.errors import MemobsError
from memobs.delivery.process import configure, flush, shutdown
from memobs.integrations import instrument

__version__ = "0.1.0"

__all__ = [
    "MemobsError",
    "assemble",
    "configure",
    "decision",
    "flush",
    "instrument",
    "recall",
    "record_decision",
    "record_inventory",
    "record_outcome",
    "record_recall",
    "shutdown",
    "turn",
]
