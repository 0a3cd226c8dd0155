"""Find time zone names in text, and resolve them."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from tailcast.sources.tables.datetimes.patterns import OFFSET

# The UTC offset in hours, if the abbreviation can denote a fixed one, and the region, if it can
# denote that region's clock all year. CST, IST and AST are absent: each names several zones.
_OFFSETS_BY_REGION: dict[str | None, dict[str, int | None]] = {
    None: {
        **{"utc": 0, "gmt": 0, "ut": 0, "z": 0, "jst": 9, "kst": 9, "hkt": 8, "sgt": 8},
        **{"awst": 8, "hst": -10, "sast": 2, "msk": 3, "brt": -3},
    },
    "Europe/London": {"bst": 1},
    "Europe/Lisbon": {"wet": 0, "west": 1},
    "Europe/Berlin": {"cet": 1, "cest": 2, "mez": 1, "mesz": 2},
    "Europe/Athens": {"eet": 2, "eest": 3},
    "America/New_York": {"est": -5, "edt": -4, "ept": None, "et": None, "eastern": None},
    "America/Chicago": {"cdt": -5, "cpt": None},
    "America/Denver": {"mst": -7, "mdt": -6, "mpt": None},
    "America/Los_Angeles": {"pst": -8, "pdt": -7, "ppt": None, "pacific": None},
    "Australia/Sydney": {"aest": 10, "aedt": 11},
    "Pacific/Auckland": {"nzst": 12, "nzdt": 13},
}
_ABBREVIATIONS = {
    name: (offset, region)
    for region, offsets in _OFFSETS_BY_REGION.items()
    for name, offset in offsets.items()
}
REGIONS = ("Europe", "America", "Asia", "Australia", "Africa", "Atlantic", "Pacific", "Etc", "US")
_REWRITES = {
    r"(?i:(?<=[a-z]{2})(?=(?:utc|gmt|local|cet)\b)|\b(utc|gmt|local)(?=[dht]))": r"\1 ",
    r"(?<=[a-z]{3})(?=[A-Z])": " ",
    r"(?i)(?<![a-z])(interval|period|hour)?(start|begin|end)(?=time|date|(?<=[a-z]{7})(?![a-z]))": (
        r"\1 \2 "
    ),
    r"(?i)(?<=utc|gmt)[_ ]?(?:plus|p)[_ ]?(?=\d)": "+",
    r"(?i)(?<=utc|gmt)[_ ]?(?:minus|m)[_ ]?(?=\d)": "-",
    r"(?i)(?=(.))(?:eastern|central|mountain|pacific)[_ ]"
    r"(?=(.))(?:standard|daylight|prevailing)": r"\1\2T",
}
_ZONE_NAME = re.compile(
    r"(?i)(?:utc|gmt) ?[-+−] ?\d[\d:.]*|(?<!\w)[-+]\d\d:?\d\d|(?<=time)\+\d[\d:]*|(?<![^\W_])(?:"
    rf"(?:{'|'.join(REGIONS)})/[\w/+-]+|\w{{2,3}}[tz][/_](?:\w{{1,3}}[sd]t|mesz)"
    rf"|local(?:e|es)?|lokal\w*|ortszeit|moz|lst|[aci]st|central|mountain|{'|'.join(_ABBREVIATIONS)}"
    r")(?![^\W_])"
)


def split_zone_names(text: str) -> tuple[list[str], str]:
    """Return the zone names in `text`, which may be ambiguous ones, and the remaining text."""
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    return _ZONE_NAME.findall(text), _ZONE_NAME.sub(" ", text)


def format_offset(minutes: float) -> str:
    """Return a UTC offset such as -03:30."""
    return "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(round(abs(minutes)), 60))


def find_city_zone(words: list[str]) -> str | None:
    """Return the zone of the city that `words` name, such as America/New_York, or None."""
    names = (f"{region}/{'_'.join(words).title()}" for region in REGIONS[:5] if words)
    return next(filter(resolve_zone, names), None)


def resolve_zone(name: str) -> list[tzinfo]:
    """Return the zones that `name` may denote, a fixed offset first; none if it is unknown."""
    key = name.lower().replace("−", "-")
    if match := re.fullmatch(OFFSET, key):
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        return [timezone(-offset if match["west"] else offset)]
    standard, *summer = re.split("[/_]", key)
    if standard in _ABBREVIATIONS and all(part in _ABBREVIATIONS for part in summer):
        hours, region = _ABBREVIATIONS[summer[0] if summer else standard]
        # People write CET both with and without summer time; CET/CEST always includes it.
        fixed = [] if hours is None or (summer and region) else [timezone(timedelta(hours=hours))]
        return [*fixed, ZoneInfo(region)] if region else [*fixed]
    try:
        return [ZoneInfo(name)] if "/" in name else []
    except (KeyError, ValueError, OSError):
        return []
