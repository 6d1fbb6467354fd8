"""Finding secrets by their form, in time linear in the text.

There is no entropy rule: hashes and ids look just as random, and a false ``secret_stored`` pages someone.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from memobs.settings import Redaction

MASK = "[REDACTED]"

# Possessive or bounded repeats only, so that no input makes a pattern backtrack far.
_START = r"(?<![A-Za-z0-9_-])"
_HAS_DIGIT = r"(?=[A-Za-z_+/.~-]{0,80}+\d)"
_PROVIDER_KEYS = (
    r"sk-(?=[\w-]{0,200}?[A-Za-z0-9]{16})[A-Za-z0-9_-]{20,}+",
    r"sk-lf-[0-9a-f-]{36}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}+",
    r"(?:gh[pousr]|hf|gsk|npm|whsec)_[A-Za-z0-9]{30,}+",
    r"(?:github_pat_|glpat-|glsa_|lsv2_|pcsk_|pypi-AgE)[A-Za-z0-9_-]{20,}+",
    r"(?:xai|pplx|m0)-[A-Za-z0-9]{32,}+",
    r"xox[abeprs]-[A-Za-z0-9-]{10,}+",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])",
    r"(?:AIza|GOCSPX-|ya29\.)[A-Za-z0-9_-]{24,}+",
    r"eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]*+",
)
_NAMES = r"(?:password|passwd|passphrase|secret(?:[_ -]?access)?(?:[_ -]?key)?|api[_ -]?key|token|密码|密碼)"

# Each rule is a pattern whose first group is kept, and a cheap test of whether to run it at all.
_RULES = (
    (
        ("private key",),
        r"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[^-]++|-(?!----END))*+"
        r"(?:-----END [A-Z ]{0,40}-----)?",
    ),
    (("-", "_", "akia", "asia", "aiza", "ya29", "eyj"), rf"(){_START}(?:{'|'.join(_PROVIDER_KEYS)})"),
    (("://",), r"(://[^\s/:@]{0,200}+:)(?!\[REDACTED)(?:[^\s/@]{1,200}+@(?=[^\s/@]{0,200}+@)){0,4}[^\s/@]{1,400}+(?=@)"),
    (("hooks.slack.com",), r"(hooks\.slack\.com/services/)[A-Za-z0-9/]{20,}+"),
    (("bearer",), rf"((?i:bearer) ){_HAS_DIGIT}[A-Za-z0-9._~+/-]{{16,}}+=*+"),
    (("authorization",), r"((?i:authorization)[\"']?: ?[\"']?Basic )[A-Za-z0-9+/]{8,}+=*+"),
    (
        ("pass", "secret", "key", "token", "密"),
        rf"((?i:{_NAMES})[\"']?(?: ?[:=：] ?| is |是)[\"']?)"
        r"(?=[!#-&(-+\--/:-~]{0,80}+\d)(?=[!-@\[-`{-~]{0,80}+[A-Za-z])(?!\[REDACTED)[!#-%(-+\--:<-~]{8,}+",
    ),
)  # fmt: skip
_COMPILED = [(clues, re.compile(pattern, re.ASCII)) for clues, pattern in _RULES]


def redact_secrets(text: str) -> str:
    lowered = text.lower()
    for clues, pattern in _COMPILED:
        for clue in clues:
            if clue in lowered:
                text = pattern.sub(_mask, text)
                break
    return text


def redact_custom(text: str, rules: Iterable[Redaction]) -> str:
    """Apply the user's patterns and functions. If one fails, no part of the text can be trusted."""
    try:
        for rule in rules:
            text = rule(text) if callable(rule) else re.sub(rule, MASK, text)
    except Exception:
        return MASK
    return text if isinstance(text, str) else MASK


def _mask(match: re.Match[str]) -> str:
    return match[1] + MASK
