"""Whether one claim repeats another, given what an entailment model makes of them.

Entailment alone is too loose: "loves painting landscapes" entails "finds painting peaceful". So an entry is
redundant only if each of the two entails the other, or if it adds hardly a word to the one that entails it.
"""

from __future__ import annotations

from memobs.scan.models import Entailment
from memobs.scan.rules.claims import Claim, added
from memobs.scan.rules.rivals import other_choice

MIN_SIMILARITY = 0.4

_ENOUGH = {0: (0.5, 0.55), 1: (0.7, 0.55), 2: (0.94, 0.55)}
"""By how many words an entry adds: the entailment and the similarity that make it redundant."""


def may_repeat(longer: Claim, shorter: Claim, similarity: float) -> bool:
    """Whether the pair is worth the model's time."""
    if similarity < MIN_SIMILARITY or _differ_only_in_particulars(longer, shorter):
        return False
    own = len(shorter.everything - longer.everything)
    brief = max(len(longer.everything), len(shorter.everything)) <= 6
    return similarity >= 0.85 or (own <= 3 and (brief or 2 * own <= len(shorter.everything)))


def covers(fuller: Claim, other: Claim, similarity: float, weighed: Entailment) -> bool:
    """Whether *other* can go. *weighed* takes *fuller* as the premise."""
    about_others = (fuller.subject | other.subject) & (fuller.relations ^ other.relations)
    other_subject = other.subject - fuller.everything and fuller.subject - other.everything
    if about_others or other_subject or bool(fuller.denied) != bool(other.denied):
        return False
    if other.values - fuller.values or other.names - fuller.everything or other_choice(fuller, other, 1):
        return False
    new = len(added(other.topic, fuller))
    if new not in _ENOUGH or (new == 2 and len(fuller.topic) > 4 and similarity < 0.9):
        return False
    # A long story entails many vague things. Most of a vague entry's words must be in the story.
    if (
        new
        and 2 * new >= len(other.topic)
        and len(added(fuller.everything, other)) > 2
        and weighed.entails < 0.97
    ):
        return False
    # The model is shy of entailment between two arrangements of the same words.
    tenses = [(claim.wished, claim.event, claim.past) for claim in (fuller, other)]
    if (
        not new
        and tenses[0] == tenses[1]
        and len(fuller.everything - other.everything) <= 2
        and similarity >= 0.79
    ):
        return weighed.contradicts < 0.1 and weighed.entails > 0.1
    return weighed.entails > _ENOUGH[new][0] and similarity >= _ENOUGH[new][1]


def are_equivalent(similarity: float, forward: float, backward: float) -> bool:
    weaker, stronger = sorted((forward, backward))
    return weaker > 0.9 or (weaker > 0.6 and stronger > 0.75 and similarity >= 0.55)


def _differ_only_in_particulars(a: Claim, b: Claim) -> bool:
    """As in "Paid 3.41 for coffee" and "Paid 4.10 for coffee", or one thing said of two people."""
    own_a, own_b = a.everything - b.everything, b.everything - a.everything
    particular = own_a <= a.names | a.values | a.subject and own_b <= b.names | b.values | b.subject
    named = (own_a | own_b) & (a.names | a.values | b.names | b.values)
    return bool(own_a and own_b and particular and named and a.topic & b.topic)
