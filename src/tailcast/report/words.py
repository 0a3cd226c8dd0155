"""Numbers, names and events as a reader would say them."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from tailcast.weather.events import parse_event
from tailcast.wording import counted

# A model's name stands between Unicode isolates, so that it can be styled and cannot reorder the
# sentence around it if it is written right to left.
NAME_START, NAME_END = "\u2068", "\u2069"
_UNITS = {"degC": "°C", "degF": "°F", "1": "", "m2/s2": "m²/s²", "J/m2": "J/m²", "W/m2": "W/m²"}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MOST_LEADS_NAMED = 4
_REGIONS = {"all": "Everywhere", "all-land": "All land", "ausnz": "Australia and New Zealand"}


def named(*models: str) -> str:
    return listed(f"{NAME_START}{model}{NAME_END}" for model in models)


def split_names(sentence: str) -> list[str]:
    """Plain text and names in turn, starting with plain text."""
    return re.split(f"{NAME_START}(.*?){NAME_END}", sentence, flags=re.DOTALL)


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def agree(subjects: list, one: str, many: str) -> str:
    return one if len(subjects) == 1 else many


def number(value: float, digits: int = 3, *, signed: bool = False) -> str:
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "unbounded"
    plus = "+" if signed and value else ""
    rounded = float(f"{value:.{digits}g}")
    size = math.floor(math.log10(abs(rounded))) if rounded else digits - 1
    style = f",.{max(digits - 1 - size, 0)}f" if -6 < size < 9 else f".{digits - 1}e"
    return f"{value + 0.0:{plus}{style}}".replace("-", "−")


def amount(value: float, units: str, digits: int = 3) -> str:
    return f"{number(value, digits)}\u00a0{units_text(units)}".strip()


def span(low: float, high: float, digits: int = 2) -> str:
    while digits < 6 and number(low, digits) == number(high, digits):
        digits += 1
    return f"{number(low, digits)} to {number(high, digits)}"


def percent(share: float) -> str:
    return f"{number(100 * share, 2)}%"


def units_text(units: str | None) -> str:
    text = _UNITS.get(units or "", units or "")
    return re.sub(r"\*\*(-?\d)\b", lambda power: power[1].translate(_RAISED), text)


def variable_title(variable: str, receipt: dict[str, Any] | None = None) -> str:
    if title := (receipt or {}).get("variables", {}).get(variable):
        return title[:1].upper() + title[1:]
    if variable == "value":
        return "Unnamed variable"
    words = re.sub(r"^(\d+)m_", r"\1 m ", variable)
    words = re.sub(r"(?<=[a-z])_(\d{2,4})$", r" at \1 hPa", words).replace("_", " ")
    return words[:1].upper() + words[1:]


def region_title(region: str) -> str:
    if region in _REGIONS or not re.fullmatch(r"[a-z]+(-[a-z]+)*", region):
        return _REGIONS.get(region, region.replace("station:", "Station ", 1))
    name = region.removesuffix("-land")
    return name.replace("-", " ").title() + (", land" if name != region else "")


def lead_title(hours: float) -> str:
    return "All leads" if math.isnan(hours) else f"{hours:g} h"


def leads_text(hours: Sequence[float], *, every: bool = True) -> str:
    """As in "24–72 h". Unless these are `every` lead in that range, a few are named singly."""
    figures = [f"{lead:g}" for lead in hours]
    if len(figures) < 2 or (len(figures) <= _MOST_LEADS_NAMED and not every):
        return f"{listed(figures)} h" if figures else ""
    return ("" if every else f"{len(figures)} leads in ") + f"{figures[0]}–{figures[-1]} h"


def event_text(label: str, units: str | None) -> str:
    """As in "values above the local 99th percentile"."""
    event = parse_event(label)
    side = "above" if event.sign > 0 else "below"
    if event.kind == "record":
        return f"{side} the record"
    if event.kind == "fixed":
        return f"{side} {event.value:g} {units_text(event.units or units)}".strip()
    figure = f"{event.value:g}"
    ending = (
        "th" if figure[-2:-1] in ("1", ".") else {"1": "st", "2": "nd", "3": "rd"}.get(figure[-1])
    )
    return f"{side} the {event.kind} {figure}{ending or 'th'} percentile"


def sample_text(about: dict[str, Any]) -> str:
    """From a comparison's entry in the receipt."""
    parts = [re.sub(r"(?<=\d) x (?=\d)", " × ", about.get("space", ""))]
    if starts := about.get("scored_starts") or about.get("starts"):
        parts.append(counted(starts, "start"))
    parts.append(" to ".join(dict.fromkeys(time[:10] for time in about.get("period", []))))
    return ", ".join(filter(None, parts))


def date_text(time: datetime) -> str:
    return f"{time.day} {time:%B %Y}"


def time_texts(times: np.ndarray) -> list[str]:
    return [text.replace("T", " ") for text in np.datetime_as_string(times, "m").tolist()]


def place_text(lat: float, lon: float) -> str:
    if math.isnan(lat + lon):
        return ""
    lon = (lon + 180) % 360 - 180
    return f"{abs(lat):.3g}°{'S' if lat < 0 else 'N'} {abs(lon):.4g}°{'W' if lon < 0 else 'E'}"
