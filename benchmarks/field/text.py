"""What the simulated users say."""

from __future__ import annotations

import functools
import json
import random
import re
import string

from tests.support import shared_data


@functools.cache
def corpus() -> tuple[list[tuple[str, str]], list[str]]:
    """Pairs of (what was said, the fact in it), LoCoMo's observations first; and small talk."""
    observed, spare, chat = [], [], []
    for talk in json.loads(shared_data("locomo/locomo10.json").read_text()):
        lines = {
            t["dia_id"]: t["text"] for s in talk["conversation"].values() if isinstance(s, list) for t in s
        }
        used = set()
        for session in talk["observation"].values():
            for name, facts in session.items():
                for fact, source in facts:
                    used.add(str(source))
                    observed.append((lines.get(str(source), fact), fact.replace(name, "User")))
        chat += [text for id, text in lines.items() if id not in used]
        spare += [s for text in lines.values() for s in re.split(r"(?<=[.!?]) ", text) if len(s.split()) > 7]
    memora = shared_data("memora/monthly_software_engineer/derived_facts.jsonl").read_text().splitlines()
    notes = [v for line in memora if isinstance(v := json.loads(line)["value"], str) and len(v.split()) > 5]
    random.Random(0).shuffle(observed)
    pairs = observed + [(s, s) for s in notes + spare]
    return list(
        {tuple(re.findall(r"\w+", fact.lower())): (said, fact) for said, fact in pairs}.values()
    ), chat


SWAPS = dict(
    pair.split(">")
    for pair in [
        "enjoys>likes",
        "loves>adores",
        "likes>enjoys",
        "recently>lately",
        "has>has_got",
        "and>as_well_as",
        "believes>thinks",
        "finds>considers",
        "wants>would_like",
        "started>began",
        "about>regarding",
        "because>since",
        "planning>intending",
        "important>essential",
        "great>excellent",
        "with>together_with",
        "their>his_or_her",
        "for>for_the_sake_of",
        "prefers>favours",
        "went>travelled",
        "values>appreciates",
        "helps>aids",
    ]
)
FRAMES = ("{}", "The user mentioned that {}", "It was noted that {}", "{}, according to the user")


def reword(text: str, rng: random.Random) -> str:
    """The same fact as a model might put it another time: a few words changed, most of them kept."""
    words = text.rstrip(".").split()
    new = [SWAPS[w].replace("_", " ") if w in SWAPS and rng.random() < 0.7 else w for w in words]
    if new == words:
        new.insert(max(1, len(new) // 2), rng.choice(("generally", "apparently", "still", "often", "now")))
    return rng.choice(FRAMES).format(" ".join(new)) + "."


def noise(rng: random.Random, length: int, alphabet: str = string.ascii_letters + string.digits) -> str:
    return "".join(rng.choices(alphabet, k=length))


@functools.lru_cache(20_000)
def terms(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]{4,}", text.lower()))
