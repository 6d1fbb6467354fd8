"""One spelling for each number, in English and Chinese. The text is in lower case."""

from __future__ import annotations

import re
from decimal import Decimal

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_VALUES = {word: n for n, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_RANKS = {word: n for n, word in enumerate(_ORDINALS.split(), 1)} | {"thirtieth": 30}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}

_ANY_TEN, _ANY_SCALE = _TENS.replace(" ", "|"), "|".join(_SCALES)
_BELOW_100 = rf"(?:(?:{_ANY_TEN})[ -](?:{'|'.join(_SMALL.split()[1:10])})|{'|'.join(_VALUES)})\b"
_CARDINAL = re.compile(
    rf"\b(?:{_BELOW_100}|(?:a|\d{{1,9}}(?:\.\d{{1,9}})?)(?= (?:{_ANY_SCALE})\b))"
    rf"(?: (?:{_ANY_SCALE})\b(?:(?: and)? {_BELOW_100})?){{0,6}}"
)
_ORDINAL = re.compile(rf"\b(?:({_ANY_TEN})[ -])?({'|'.join(_RANKS)})\b")

_HAN_DIGITS = {sign: n for n, sign in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_HAN = "".join(_HAN_DIGITS | _HAN_SCALES)
_MEASURE_WORDS = "个只条本张位名件辆台次岁年月日号天周点分秒元块楼层人杯颗门间公小"
# A lone numeral with no measure word after it is more often part of a word, as in 一起 or 张三.
_HAN_NUMBER = re.compile(
    rf"\d{{1,9}}(?:\.\d{{1,9}})? ?[百千万亿]|[{_HAN}]{{2,20}}|"
    rf"[{_HAN}](?=[{_MEASURE_WORDS}])|(?<!\w)[{_HAN}](?!\w)"
)

_CLOCK = re.compile(r"(?<![\d:])(\d\d?)(?::(\d\d))? ?([ap])\.?m\b\.?|(?<![\d:])(\d\d?):(\d\d)(?![\d:])")
_HAN_CLOCK = re.compile(r"(早上|上午|下午|晚上)? ?(?<!\d)(\d\d?) ?点(?:(半)|(\d\d?)分?|钟|整)?")

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=\d),(?=\d{3}(?!\d))", ""),
        (r"(?<=\d)(?:st|nd|rd)\b", "th"),
        (r"(?<=\d)k\b", " thousand"),
        (
            r"(?<![\d.])(\d{1,20}\.\d{0,20}?[1-9])0+(?![\d]|\.\d)|(?<![\d.])(\d{1,20})\.0+(?![\d]|\.\d)",
            r"\1\2",
        ),
        (r"\btwice\b", "2 times"),
        (r"\bonce\b(?= (?:a|an|per|or|every|each)\b|\W*$)", "1 times"),
        (r"\b(?:an?|per) (?=(?:year|month|week|day|hour|minute)\b)", "1 "),
        (r"\bper ?cent\b", "%"),
        (r"百分之([\d.]+|[零一二三四五六七八九十]+)", r" \1 %"),
    ]
]


def in_digits(text: str) -> str:
    """Makes ``25`` of "twenty-five", "二十五" and "25.0", ``3th`` of "third", and ``15:00`` of "3 pm"."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _ORDINAL.sub(lambda match: f"{_VALUES.get(match[1], 0) + _RANKS[match[2]]}th", text)
    text = _HAN_NUMBER.sub(_han_number, _CARDINAL.sub(_cardinal, text))
    return _HAN_CLOCK.sub(_han_clock, _CLOCK.sub(_clock, text))


def _cardinal(match: re.Match[str]) -> str:
    total = group = Decimal(0)
    for word in re.split("[ -]", match[0]):
        if word not in _SCALES:
            group += Decimal(word) if word[0].isdigit() else _VALUES.get(word, int(word == "a"))
        elif _SCALES[word] < 1000:
            group *= _SCALES[word]
        else:
            total, group = total + group * _SCALES[word], Decimal(0)
    return _plain(total + group)


def _han_number(match: re.Match[str]) -> str:
    signs = match[0]
    if signs[0].isdigit():
        return _plain(Decimal(signs[:-1]) * _HAN_SCALES[signs[-1]])
    if all(sign in _HAN_DIGITS for sign in signs):
        return "".join(str(_HAN_DIGITS[sign]) for sign in signs)
    if signs[0] in "百千万亿":
        return signs
    total = group = digit = 0
    for sign in signs:
        if sign in _HAN_DIGITS:
            digit = _HAN_DIGITS[sign]
        elif _HAN_SCALES[sign] < 10**4:
            group, digit = group + (digit or 1) * _HAN_SCALES[sign], 0
        else:
            total, group, digit = total + (group + digit) * _HAN_SCALES[sign], 0, 0
    # The last scale may go unsaid: 三千五 is 3,500.
    unsaid = _HAN_SCALES.get(signs[-2], 10) // 10 if len(signs) > 1 else 1
    return str(total + group + digit * unsaid)


def _clock(match: re.Match[str]) -> str:
    hour = int(match[4]) if match[4] else int(match[1]) % 12 + 12 * (match[3] == "p")
    return f"{hour}:{match[2] or match[5] or '00'}"


def _han_clock(match: re.Match[str]) -> str:
    hour = int(match[2]) % 12 + 12 if match[1] in ("下午", "晚上") else int(match[2])
    return f" {hour}:{30 if match[3] else int(match[4] or 0):02} "


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}"
