"""From a stored name, with its level and attributes, to our name for the variable."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.field import Statistic
from tailcast.sources.source import Role
from tailcast.weather.times import HOUR, parse_duration
from tailcast.weather.variables import canonical_name, describe

UNNAMED = "unnamed"  # Stands for "" where a file needs a name.
_ROLES = {"forecast": "forecast|fcst|fc|pred|prediction", "truth": "truth|obs|observed|target"}
_ROLE_SUFFIX = re.compile(rf"(?<=.)_({'|'.join(_ROLES.values())})$", re.IGNORECASE)
_ROLE_BY_NAME = {"obs": "truth", "fcst": "forecast", "ensemble": "forecast"}  # verif's names.
_WINDOW = re.compile(
    r"(.+?)_?(\d+)_?(?:h|hrs?|hours?)(?:_surface)?|(tp|ssrd)_?(\d\d)", re.IGNORECASE
)
# Earth2Studio's tp:sum:6h and t2m:mean:-1h:23h.
_STATISTIC_LABEL = re.compile(r"(\w+):(sum|mean|max|min):([+-]?\d+[a-z]+)(?::([+-]?\d+[a-z]+))?")
_ECMWF_EXTREME = re.compile(r"m([xn])2t(3|6|24)")  # Over that many previous hours.
_THREDDS_LEVEL_SUFFIX = re.compile("_(isobaric|height_above_ground)$")
_HEIGHT_OR_PRESSURE = re.compile(r"(u|v|ws)(10|100)")
_WIND_AT_PRESSURE = re.compile(r"\b[uv](50|150|250|300|400|500|600|700|850|925|1000)\b")
_SCREEN_HEIGHTS = 1.2, 2  # In metres. WMO's range for screen-level thermometers begins at 1.25.


@dataclass(frozen=True)
class Level:
    """A vertical level, or another label that makes an array's slice a variable of its own."""

    value: float
    kind: str  # "hPa", "m" above the ground, or the name of any other kind.
    is_certain: bool = True  # A scalar coordinate may be meant for the file's other variables.
    is_exact: bool = False  # Its axis has several screen heights, which must stay apart.

    @property
    def is_screen_height(self) -> bool:
        is_height = self.kind == "m" and not self.is_exact
        return is_height and _SCREEN_HEIGHTS[0] <= self.value <= _SCREEN_HEIGHTS[1]


class ParsedName(NamedTuple):
    """A canonical name, and the time support that the stored name gives."""

    variable: str
    statistic: Statistic | None = None
    offsets: tuple[np.timedelta64, np.timedelta64] | None = None  # Start and end, from valid time.


def is_known(variable: str) -> bool:
    """Return whether the canonical name `variable` is in our vocabulary."""
    return bool(describe(variable).aliases)


@lru_cache(maxsize=4096)
def parse_variable_name(
    name: str, level: Level | None = None, standard_name: str = ""
) -> ParsedName:
    """Parse a stored `name` at `level`. `standard_name` serves where the name is unknown."""
    name = "" if name == UNNAMED else name
    stem = _THREDDS_LEVEL_SUFFIX.sub("", _ROLE_SUFFIX.sub("", name))
    if (match := _STATISTIC_LABEL.fullmatch(stem)) and (parsed := _parse_label(match, level)):
        return parsed
    if match := _WINDOW.fullmatch(stem):
        amount = canonical_name(match[1] or match[3])
        if describe(amount).has_window:
            return ParsedName(amount, None, (-int(match[2] or match[4]) * HOUR, 0 * HOUR))
    if match := _ECMWF_EXTREME.fullmatch(stem):
        offsets = -int(match[2]) * HOUR, 0 * HOUR
        return ParsedName(_append_level(name, level), "max" if match[1] == "x" else "min", offsets)
    for candidate in (stem, standard_name):
        if is_known(variable := _append_level(candidate, level)):
            return ParsedName(variable)
    return ParsedName(_append_level(name, level))


def _parse_label(match: re.Match, level: Level | None) -> ParsedName | None:
    variable, statistic = _append_level(match[1], level), cast(Statistic, match[2])
    if describe(variable).has_window and statistic != "sum":
        return None  # A mean of amounts over some shorter window, which the label does not give.
    first, second = (
        (-1 if text[0] == "-" else 1) * parse_duration(re.sub("m$", "min", text.lstrip("+-")))
        for text in (match[3], match[4] or "0h")
    )
    return ParsedName(variable, statistic, (first, second) if match[4] else (-first, second))


def _append_level(name: str, level: Level | None) -> str:
    plain = canonical_name(name)
    if level is None or not name or (level.kind, level.value) == ("m", 0):
        return plain
    if level.kind == "threshold":
        return f"{name}_threshold_{level.value:g}"
    needs_level = is_known(canonical_name(name, 500))
    if not needs_level and is_known(plain) and (not level.is_certain or level.kind == "hPa"):
        return plain
    stem = canonical_name(name, 500).removesuffix("_500")
    if level.kind == "m":
        for height in (2, level.value) if level.is_screen_height else (level.value,):
            for candidate in (plain, f"{height:g}m_{stem}", f"{stem}_{height:g}m"):
                variable = canonical_name(candidate)
                is_at_height = variable.startswith(f"{height:g}m_") and is_known(variable)
                if is_at_height and (height == level.value or "temperature" in variable):
                    return variable
    if not needs_level and not level.is_certain:
        return plain
    if level.kind == "hPa":
        return canonical_name(name, level.value)
    if level.kind != "m":
        return f"{name}_{level.kind}" + (f"_{level.value:g}" if level.value else "")
    if needs_level:
        return f"{level.value:g}m_{stem}"
    has_height = re.search(rf"(?<!\d){level.value:g}(?!\d)", plain)
    return plain if has_height else f"{name}_{level.value:g}m"


def contradicts_name(level: Level, name: str, sibling_names: Collection[str]) -> bool:
    """Return whether a scalar height overrides the usual height of a name such as sfcWind.

    It does unless the name spells its height, or the level may be meant for another variable.
    """
    if level.kind != "m" or level.is_certain or re.search(r"\d", name):
        return False
    if not re.match(r"\d+m_", canonical_name(name)):
        return False
    others = (sibling for sibling in sibling_names if sibling != name)
    at_level = (parse_variable_name(sibling, level).variable for sibling in others)
    prefixes = f"{level.value:g}m_", "2m_" if level.is_screen_height else "no prefix"
    return not any(variable.startswith(prefixes) for variable in at_level)


def get_unnamed_pressure_level(variable: str, level: Level | None) -> float | None:
    """Return the scalar pressure level in hPa of an unknown `variable`, whose name omits it."""
    if level is None or level.kind != "hPa" or level.is_certain or is_known(variable):
        return None
    return round(level.value, 3)


def describe_height(variable: str, level: Level | None) -> tuple[str, ...]:
    """Return a note if `variable` is named for 2 m but `level` is another screen height."""
    if level and level.is_screen_height and level.value != 2 and variable.startswith("2m_"):
        return (f"{variable} is at {level.value:g} m, which counts as screen level.",)
    return ()


def resolve_wind_level(
    name: str,
    long_name: str,
    sibling_names: Collection[str],
    override: str,
    *,
    may_be_earth2studio: bool,
) -> str:
    """Return `name`, with "hpa" appended if its number is a pressure and not a height.

    ECMWF's u100 is at 100 m. Earth2Studio's is at 100 hPa, and its u100m at 100 m.

    Raises:
        InputError: If the file may be Earth2Studio's and nothing tells which is meant.
    """
    base, colon, label = name.partition(":")
    if not (match := _HEIGHT_OR_PRESSURE.fullmatch(base)):
        return name
    siblings = " ".join(sibling.partition(":")[0] for sibling in sibling_names)
    if override:
        is_pressure = canonical_name(override).endswith(f"_{match[2]}")
    elif unit := re.search(rf"{match[2]}[ -]?(hpa|mb|m\b|met)", long_name.lower()):
        is_pressure = unit[1] in ("hpa", "mb")
    elif re.search(rf"\b((u|v|ws)100?m|[ztq]{match[2]})\b", siblings):
        is_pressure = True
    elif (may_be_earth2studio or _WIND_AT_PRESSURE.search(siblings)) and not re.search(
        r"\b(u10|v10|si10|ws10)\b", siblings
    ):
        raise InputError(
            f"its name may mean {match[2]} m, or {match[2]} hPa as in Earth2Studio. Add "
            f"#variable={match[2]}m_wind_speed or #variable=wind_speed_{match[2]}"
        )
    else:
        is_pressure = False
    return f"{base}hpa{colon}{label}" if is_pressure else name


def suits_role(name: str, role: Role) -> bool:
    """Return whether a name such as z500_truth may serve in `role`."""
    if match := _ROLE_SUFFIX.search(name):
        return match[1].lower() in _ROLES[role].split("|")
    return _ROLE_BY_NAME.get(name, role) == role


def matches_selector(pattern: str, name: str, variable: str) -> bool:
    """Return whether a selector's item means the variable that is stored as `name`."""
    if _ROLE_SUFFIX.search(pattern) is None and canonical_name(pattern) == variable:
        return True
    lowered = pattern.lower()
    return any(
        text == lowered or fnmatchcase(text, lowered) for text in (name.lower(), variable.lower())
    )
