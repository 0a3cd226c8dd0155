"""Everything that flags or Python can say about a backtest."""

from collections.abc import Mapping
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from tailcast.arguments import several
from tailcast.errors import InputError
from tailcast.study.plan.inputs import name_sources
from tailcast.study.settings import Names, make_study
from tailcast.study.storing.receipt import describe_source, labelled, locate_sources
from tailcast.weather.times import HOUR, duration_text, parse_duration, parse_moment

Duration = Annotated[np.timedelta64, PlainValidator(parse_duration)]
OptionalDuration = Annotated[np.timedelta64 | None, PlainValidator(parse_duration)]
Positive = Annotated[float, Field(gt=0)]
SINGLE_INPUTS = ("truth", "site_table", "prices", "quotes", "curve")


def _zone(name: Any) -> str:
    try:
        return ZoneInfo(str(name)).key
    except (KeyError, ValueError, OSError):
        raise InputError(f"'{name}' is not a time zone. Use a name like Europe/Berlin.") from None


def _gate(value: Any) -> time:
    try:
        gate = time.fromisoformat(str(value).zfill(5))
    except ValueError:
        gate = None
    if gate is None or gate.tzinfo:
        raise InputError(f"'{value}' is not a time of day. Write it like 12:00, with --timezone.")
    return gate


class Desk(BaseModel):
    """What both desks take."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, arbitrary_types_allowed=True, allow_inf_nan=False
    )

    forecasts: dict[str, Any]
    truth: Any
    variable: str | None = None
    sites: Names = ()  # Each a station's id, LAT,LON or NAME=LAT,LON.
    site_table: Any = None
    lead: OptionalDuration = None  # Replaces the gate and the publication delay.
    gate_closure: Annotated[time, PlainValidator(_gate)] = time(12)
    timezone: Annotated[str | None, PlainValidator(_zone)] = None
    publication_delay: Duration = 7 * HOUR
    observation_delay: OptionalDuration = None
    start: Annotated[np.datetime64 | None, PlainValidator(parse_moment)] = None
    end: Annotated[
        np.datetime64 | None, PlainValidator(lambda v: parse_moment(v, closing=True))
    ] = None
    currency: str | None = None
    reference: str
    resamples: int = Field(1000, ge=200, le=100_000)
    output: Path | None = None

    @property
    def lead_hours(self) -> float:
        return np.nan if self.lead is None else float(self.lead / HOUR)

    def covers(self, times: np.ndarray) -> np.ndarray:
        """Which times lie between `start` and `end`."""
        first = times if self.start is None else self.start
        return (times >= first) & (times <= (times if self.end is None else self.end))

    def described(self) -> dict[str, Any]:
        """What a receipt says of the inputs and the settings."""
        given = {key: value for key, value in self if key != "output"}
        others = {key: given.get(key) for key in SINGLE_INPUTS}
        located = locate_sources(labelled(self.forecasts, given.get("history", ()), **others))
        inputs: dict[str, Any] = {
            "forecasts": {name: describe_source(s) for name, s in given.pop("forecasts").items()}
        }
        for key in SINGLE_INPUTS:
            if (source := given.pop(key, None)) is not None:
                inputs[key] = describe_source(source)
        if "history" in given:
            inputs["history"] = [describe_source(source) for source in given.pop("history")]
        settings = {key: _plain(value) for key, value in given.items()}
        return {"inputs": inputs, **located, "settings": settings}


class WindDesk(Desk):
    """The settings of `backtest("wind-power", ...)`, named as the command's flags.

    Heights are in metres, `cut_out` in m/s, `capacity` in MW and prices per MWh.
    """

    curve: Any = None  # A built-in name, or a table.
    hub_height: Positive | None = None
    wind_height: Positive | None = None
    shear: float = Field(1 / 7, ge=0, le=1)
    cut_out: Positive | None = None
    capacity: Positive | None = None  # MW at each site.
    portfolio: bool = False
    period: OptionalDuration = None
    prices: Any = None
    settlement: Literal["fixed", "two-price", "single-price"] | None = None
    short_cost: Positive = 2
    surplus_cost: Positive = 1
    penalty: float = Field(0.07, ge=0)
    quantile: float | None = Field(None, gt=0, lt=1)


class DegreeDayDesk(Desk):
    """The settings of `backtest("degree-days", ...)`, named as the command's flags.

    `cap` and `cost` are in index points, and `tick` is the money for one point of one lot.
    """

    history: Annotated[tuple[Any, ...], BeforeValidator(several)] = ()
    quotes: Any = None
    index: Literal["hdd", "cdd"] | None = None  # None follows the season.
    degrees: Literal["C", "F"] | None = None  # Of the index. None follows the truth.
    base: float | None = None  # In the index's degrees.
    cap: Positive | None = None
    tick: Positive = 20
    cost: float = Field(0.5, ge=0)  # For each lot traded.
    position_limit: int = Field(10, ge=1, le=10**9)


def make_desk[D: "Desk"](
    kind: type[D], forecasts: Any, truth: Any, settings: Mapping[str, Any]
) -> D:
    """Check settings, where None means the default."""
    study = name_sources(make_study({"forecasts": forecasts, "truth": truth}))
    if list(study.truth) != [""]:
        raise InputError("A desk settles on one truth. Give it as a single source.")
    given = {key: value for key, value in settings.items() if value is not None}
    sources = {"forecasts": study.forecasts, "truth": study.truth[""]}
    try:
        desk = kind(**({"reference": next(iter(study.forecasts))} | given | sources))
    except ValidationError as error:
        problem = error.errors()[0]
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            raise cause from None
        key = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            raise InputError(
                f"'{key}' is not a setting of this desk. Use {', '.join(kind.model_fields)}."
            ) from None
        raise InputError(f"{key}: {problem['msg'].lower()}, not {problem['input']!r}.") from None
    if desk.reference not in desk.forecasts:
        models = ", ".join(desk.forecasts)
        raise InputError(f"There is no model '{desk.reference}'. Choose from {models}.")
    if desk.lead is not None and given.keys() & {"gate_closure", "publication_delay"}:
        raise InputError(
            "--lead replaces --gate-closure and --publication-delay. Give one or the other."
        )
    return desk


def _plain(value: Any) -> Any:
    if isinstance(value, np.timedelta64):
        return duration_text(value)
    if isinstance(value, np.datetime64 | time):
        return str(value)
    return list(value) if isinstance(value, tuple) else value
