"""Extract the numbers from dates and times of day, in any common spelling."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
OFFSET = r"(?:utc|gmt)? ?(?:\+|(?P<west>-))(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?"

_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,]\d+)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_TAIL = rf"(?:(?:t|,? |_){_CLOCK})? ?(?:(?P<utc>z|utc|gmt)|(?<=[ \dm])(?<!-\d\d){OFFSET})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR, _DAY = r"(?:(?P<year>\d{4})|(?P<short_year>\d\d))", r"(?P<day>\d\d?)"
_CLOCKS = [re.compile(_CLOCK + "(?:z|utc|h|hrs?|uhr)?")]
# A group's name may end in _, where the tail has one of that name too.
_DATES = [
    re.compile(_WEEKDAY + date + _TAIL, re.ASCII)
    for date in (
        rf"(?P<year>\d{{4}})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{{3}})(?P=mark){_DAY}",
        rf"{_DAY}(?P<unordered>[-/.]) ?(?P<month>\d\d?)(?P=unordered) ?{_YEAR}",
        rf"{_DAY}(?:st|nd|rd|th|\.)?[- /]?(?P<month>[a-z]{{3,9}})[.,]?[- /]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.?[- ]{_DAY}(?:st|nd|rd|th)?,?[- ]{_YEAR}",
        r"(?P<packed_year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"
        r"(?:t?(?P<hour_>\d\d)(?P<minute_>\d\d)?(?P<second_>\d\d)?)?",
    )
]
# What the groups that hold no digits stand for. Any other text is 0.
_WORDS = {"month": MONTHS, "half": {"p": 12}, "unordered": {".": 1}}
_ABSENT = -1


@dataclass(frozen=True, eq=False)
class DateParts:
    """The numbers in each of some texts. Whether such a day exists is not checked."""

    is_date: np.ndarray
    numbers: np.ndarray  # Year, month and day, as (3, text); day first where `is_unordered`.
    seconds: np.ndarray  # From midnight, less the offset of any zone.
    is_zoned: np.ndarray
    has_short_year: np.ndarray
    is_unordered: np.ndarray  # As 01/02/2024 is.
    is_dotted: np.ndarray  # As 01.02.2024 is.


def match_dates(texts: pa.StringArray) -> DateParts:
    """Return the parts of each text that matches a date pattern."""
    groups = _match_groups(texts, _DATES)
    packed, hours, minutes = groups["packed_year"], groups["hours"], groups["minutes"]
    year = np.maximum(np.maximum(groups["year"], groups["short_year"]), packed)
    offset = np.where(groups["west"] < 0, 60, -60) * (60 * hours.clip(0) + minutes.clip(0))
    seconds = _compute_seconds(groups)
    is_date = (year >= 0) & (seconds >= 0) & (hours < 20) & (minutes < 60)
    return DateParts(
        is_date=is_date & ((packed < 0) | ((packed >= 1800) & (packed < 2300))),  # Else an id.
        numbers=np.stack([year, groups["month"], groups["day"]]),
        seconds=seconds - offset,
        is_zoned=(hours >= 0) | (groups["utc"] >= 0),
        has_short_year=groups["short_year"] >= 0,
        is_unordered=groups["unordered"] >= 0,
        is_dotted=groups["unordered"] > 0,
    )


def match_clocks(texts: Sequence[str]) -> np.ndarray:
    """Return seconds from midnight; NaN for a text that is not a time of day."""
    groups = _match_groups(pa.array(texts, pa.string()), _CLOCKS)
    seconds = _compute_seconds(groups)
    return np.where((groups["hour"] < 0) | (seconds < 0), np.nan, seconds)


def _compute_seconds(groups: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return 0 where there is no time of day, and -1 where it is impossible."""
    hour, minute, second = (groups[part].clip(0) for part in ("hour", "minute", "second"))
    is_valid = (minute < 60) & (second < 60)
    if (has_half := groups["half"] >= 0).any():
        is_valid &= ~has_half | ((hour >= 1) & (hour <= 12))
        hour = np.where(has_half, hour % 12 + groups["half"], hour)
    total = hour * 3600 + minute * 60 + second
    return np.where(is_valid & (total <= 86_400), total, -1)


def _match_groups(
    texts: pa.StringArray, patterns: list[re.Pattern[str]]
) -> Mapping[str, np.ndarray]:
    """Return each group's number in each text, or -1.

    A century of hours has a million texts but few forms, such as 00.00.0000 00:00. So only the
    forms are matched, and they say which digits belong to each group.
    """
    forms, codes, digits = _mask_digits(texts)
    counts = np.array([form.count("0") for form in forms])[codes]
    first_digits, spans = (
        np.cumsum(counts) - counts,
        [_find_spans(form, patterns) for form in forms],
    )
    absent = np.full(len(texts), _ABSENT, np.int32)
    groups: dict[str, np.ndarray] = defaultdict(lambda: absent)
    for name in set().union(*spans):
        by_form = np.array([span.get(name, (0, 0, _ABSENT)) for span in spans], np.int32)
        start, width, number = by_form.T.take(codes, axis=1)
        for offset in range(width.max()):
            digit = digits.take(first_digits + (start + offset), mode="clip")
            number = np.where(offset < width, 10 * number + digit, number)
        groups[name] = number
    return groups


def _mask_digits(texts: pa.StringArray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the distinct texts with every digit as 0, each text's index, and all digits."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    characters = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    values = characters - ord("0")
    zeroed = characters - values * (is_digit := values < 10)
    buffers = map(pa.py_buffer, (ends - ends[0], zeroed))
    forms = pa.StringArray.from_buffers(len(texts), *buffers).dictionary_encode()
    return forms.dictionary.to_pylist(), forms.indices.to_numpy().astype(np.intp), values[is_digit]


def _find_spans(form: str, patterns: list[re.Pattern[str]]) -> dict[str, tuple[int, int, int]]:
    """Return by group the digit counts before and in it, and its number if it is a word."""
    form = " ".join(form.lower().split()) if len(form) < 80 else ""
    match = next(filter(None, (pattern.fullmatch(form) for pattern in patterns)), None)
    if not match:
        return {}
    return {
        name.rstrip("_"): (
            form.count("0", 0, match.start(name)),
            text.count("0"),
            _WORDS.get(name, {}).get(text, 0),
        )
        for name, text in match.groupdict().items()
        if text
    }
