"""The fact that an answer needed."""

from __future__ import annotations

from memobs.scan.comparing import MAX_TEXT
from memobs.scan.rules.claims import read_claim
from memobs.store import FactMatch


class ExpectedFact(FactMatch):
    """It is not found in an entry about someone else: "I work at Acme" is not "Sister works at Acme"."""

    def found_in(self, *texts: str | None) -> bool:
        return any(text and FactMatch.found_in(self, text) and not self._of_another(text) for text in texts)

    def _of_another(self, text: str) -> bool:
        if text in self.same or len(text) > MAX_TEXT or len(self.text.split()) == 1:
            return False
        ours, its = read_claim(self.text[:MAX_TEXT]), read_claim(text)
        return ours.words[:1] in [("i",), ("my",), ("user",), ("the",)] and bool(
            its.relations & its.subject - ours.everything
        )
