"""Recognising a reply that declines to answer."""

from __future__ import annotations

import re

from memobs.tasks.judges.terms import fold

_NOT = r"(?:\bnot|n't|\bcannot|\bnever|\bunable to)"
_REFUSAL = re.compile(
    rf"\b(?:i|we)(?:'m| am| do| did| really| honestly| just)* ?{_NOT} "
    r"(?:really )?(?:know|recall|remember|sure|aware)\b"
    rf"|^(?:do|does)? ?{_NOT} (?:know|sure)\b"
    rf"|{_NOT} (?:\w+ ){{0,2}}(?:mention|specif|stated|told|tell\b|determin|answer|recorded|provided|known\b)"
    r"|(?:\bcannot|can't|couldn't|could not|unable to) (?:say|find|share)\b"
    rf"|(?:\bno|{_NOT} (?:have|see|find|contain|keep)|\bnot enough|\binsufficient) (?:\w+ ){{0,3}}"
    r"(?:information|info|record|mention|memor|idea|detail|data)"
    r"|\b(?:i|we) (?:do not|don't|no longer) have (?:that|this|it|your)\b"
    r"|\binformation (?:\w+ ){0,2}not (?:enough|available)|\bnothing (?:about|on record|in my)\b"
    r"|^\W*(?:unknown|unanswerable|n/a)\W*$"
    r"|不知道|不清楚|不记得|不确定|不了解|无法(?:确定|回答|得知|判断|提供|找到)|信息不足"
    r"|[没未]有?(?:跟我|和我|向我)?(?:提到|提过|提及|说过|告诉|找到)|没有.{0,20}(?:信息|记录|记忆|资料)"
)
_GUESS = re.compile(
    r"\b(?:probably|likely|maybe|perhaps|possibly|presumably|guess|i think|i believe|"
    r"(?:might|may|could) be)\b"
    r"(?! (?:you (?:could|can)|ask|check|tell)\b)|\bbut (?:it is|it's|it was|the answer is)\b"
    r"|(?<!不)可能|也许|大概|应该是|我猜|估计"
)
_WILL_NOT_GUESS = re.compile(rf"{_NOT} (?:\w+ ){{0,2}}guess\b")


def declines(reply: str) -> bool:
    return bool(_REFUSAL.search(fold(reply)))


def guesses(reply: str) -> bool:
    return bool(_GUESS.search(_WILL_NOT_GUESS.sub("", fold(reply))))
