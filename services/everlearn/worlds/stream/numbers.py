"""Reads numbers as people write them, and exactly: as floats, 1.1 would be more than 0.1 from 1."""

import re
from fractions import Fraction

from everlearn.worlds.answers import Numeral, plain
from everlearn_sdk.wording import quote

_LONGEST = 400
_CURRENCY = "[$€£¥₹₩₽]"
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_NUMBER = re.compile(
    rf"""
    (?P<sign>(?:[-+]|\bminus\ |\bnegative\ |[负負]|マイナス)(?:{_CURRENCY}\ ?)?)?
    (?P<digits>(?:\d++|(?<![\w.])\.\d++)(?>[.,'_]\d++|\ \d{{3}}(?!\d))*+)
    (?:e(?P<exponent>[-+]?\d++)|/(?P<divisor>\d++))?
    (?:\ (?P<scale>{"|".join(_SCALES)})s?\b)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_GROUPED = r"[1-9]\d{0,2}(?P<group>[.,'_ ])(?:\d{2,3}(?P=group))*\d{3}"  # India's groups are of two
_FORMS = {mark: re.compile(rf"(?P<whole>\d*|{_GROUPED})(?:[{mark}](?P<part>\d+))?") for mark in ".,"}
# CO2 and COVID-19. Thai, Japanese, Chinese and Korean put no space between a word and a number.
_IN_A_NAME = re.compile(r"[^\W\d_\u0e00-\u0eff\u3040-\ud7af]-?\Z")
# With one of these beside them, the digits are not the number: √4, 2π, 10², 3½, and "- 3", which may be a list's.
_ALTERS_BEFORE = re.compile(rf"(?:[√±^≠≤≥] ?|sqrt[{{(]|(?<![^\W\d_] )- ){_CURRENCY}?\Z")
_OTHER_SCALES = "|".join(
    [*_SCALES, "milliard", "dozen", "lakh", "crore", r"bn\b", "[百万萬亿億천만억]|千(?![克米瓦卡])"]
)
_ALTERS_AFTER = re.compile(rf"[π^²³¹⁰⁴-⁹⁻]| ?(?:[¼-¾⅐-⅞]|\\?pi\b|{_OTHER_SCALES})|-(?!\w)", re.IGNORECASE)
_AROUND = re.compile(rf"(?:{_CURRENCY} ?)?(?: ?(?:{_CURRENCY}|%))?")
_MARKUP = re.compile(r"(?<=-)\*\*|\\(?=\$)")  # which would part a sign from its digits
_LATEX_FRACTION = re.compile(r"(?<!\d)\\[dt]?frac\{(-?\d++)\}\{(\d++)\}")
_NEAR = 5


def expected_number(text: str, mark: str | None, wary: bool) -> Fraction:
    """The number that is all of `text`. Raises `ValueError` if there is none, or if it could be one of two.

    `wary` is for a file that may come from where 1.234 is over a thousand.
    """
    written = plain(text)
    found = _NUMBER.search(written)
    alone = found and _AROUND.fullmatch(written[: found.start()] + written[found.end() :])
    point, comma = (_value(found, each) if found and alone else None for each in ".,")
    if point is None and comma is None:
        raise ValueError(f"the answer {quote(text)} is not a number")
    mark = "." if isinstance(text, Numeral) else mark
    if mark is None and (point is None or (comma not in (None, point) and (wary or "," in text))):
        raise ValueError(f'what number {quote(text)} is depends on its decimal mark; give decimal_mark: "." or ","')
    if (value := comma if mark == "," else point) is None:
        raise ValueError(f"the answer {quote(text)} is not a number with the decimal mark {quote(mark)}")
    return value


def number_in(answer: str, mark: str | None) -> Fraction | None:
    """The only number in an answer. With several, any choice would sometimes take a step for the result."""
    text = _LATEX_FRACTION.sub(r"\1/\2", _MARKUP.sub("", plain(answer))).replace("{,}", ",").replace("\\,", " ")
    first = "." if isinstance(answer, Numeral) else mark or "."
    found = (each for each in _NUMBER.finditer(text) if not _IN_A_NAME.search(_before(each)))
    only, second = next(found, None), next(found, None)
    if not only or second or _ALTERS_BEFORE.search(_before(only)) or _ALTERS_AFTER.match(text, only.end()):
        return None
    values = (_value(only, each) for each in (first, "," if first == "." else "."))
    return next((value for value in values if value is not None), None)


def _before(found: re.Match[str]) -> str:
    return found.string[max(found.start() - _NEAR, 0) : found.start()]


def _value(found: re.Match[str], mark: str) -> Fraction | None:
    if len(found[0]) > _LONGEST or not (form := _FORMS[mark].fullmatch(found["digits"])) or form["group"] == mark:
        return None
    exponent, divisor, part = int(found["exponent"] or 0), int(found["divisor"] or 1), form["part"] or ""
    if abs(exponent) > _LONGEST or not divisor:
        return None
    size = int(re.sub(r"\D", "", form["whole"]) + part) * Fraction(10) ** (exponent - len(part)) / divisor
    size *= _SCALES.get((found["scale"] or "").lower(), 1)
    return size if (found["sign"] or "+").startswith("+") else -size
