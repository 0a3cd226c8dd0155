"""Events: a value passing a threshold, such as ">25 degC", "<p1" or ">record"."""

import re
from dataclasses import dataclass
from typing import Literal

from tailcast.errors import InputError
from tailcast.weather.variables import Tail

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_EVENT = re.compile(
    rf"(?P<sign>[<>])\s*(?:(?P<record>record)|(?P<regional>regional-)?p(?P<percentile>{_NUMBER})"
    rf"|(?P<value>{_NUMBER})\s*(?P<units>[^\d\s.,].*)?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Event:
    label: str  # As the user typed it.
    sign: int  # +1 for strictly above the threshold, -1 for strictly below.
    kind: Literal["fixed", "local", "regional", "record"]
    value: float = 0.0  # The fixed threshold, or the percentile from 0 to 100.
    units: str | None = None  # Of a fixed threshold; None means the truth's.

    @property
    def tail(self) -> Tail:
        return "upper" if self.sign > 0 else "lower"

    @property
    def rate(self) -> float:
        """The share of values beyond a percentile."""
        return (100 - self.value if self.sign > 0 else self.value) / 100


def parse_event(text: str) -> Event:
    label = text.strip()
    match = _EVENT.fullmatch(label)
    if not match:
        raise InputError(
            f"'{text}' is not an event. Write '>15', '>25 degC', '<p1', '>regional-p99' or "
            "'>record', in quotes. Events are strict, so there is no >= or <=."
        )
    sign = 1 if match["sign"] == ">" else -1
    if match["record"]:
        return Event(label, sign, "record")
    if match["value"]:
        return Event(label, sign, "fixed", float(match["value"]), match["units"])
    if not 0 < float(match["percentile"]) < 100:
        raise InputError(f"Event '{text}' needs a percentile between 0 and 100, such as >p99.")
    kind: Literal["regional", "local"] = "regional" if match["regional"] else "local"
    return Event(label, sign, kind, float(match["percentile"]))
