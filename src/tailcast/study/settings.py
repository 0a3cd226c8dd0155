"""A study: everything that flags, a TOML file or Python can say about one verification."""

import difflib
import glob
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from tailcast.arguments import several
from tailcast.errors import InputError
from tailcast.outputs import require_local
from tailcast.scores.families.climate import with_record_rate
from tailcast.scores.metric import Measure, Metric
from tailcast.study import catalogue
from tailcast.study.gate import require_direction
from tailcast.weather.events import Event, parse_event
from tailcast.weather.regions import Region, parse_region
from tailcast.weather.times import parse_duration, parse_moment
from tailcast.weather.variables import canonical_name


def _parsed(parse: Any) -> PlainValidator:
    return PlainValidator(lambda value: tuple(dict.fromkeys(map(parse, several(value)))))


def _events(value: Any) -> dict[str, tuple[Event, ...]]:
    by_variable = value if isinstance(value, Mapping) else {"": value}
    return {
        canonical_name(name): tuple(dict.fromkeys(parse_event(str(e)) for e in several(events)))
        for name, events in by_variable.items()
    }


def _storms(value: Any) -> dict[str, tuple[np.datetime64, ...]]:
    """Dates, each perhaps as VARIABLE=DATE; or dates by variable."""
    if isinstance(value, Mapping):
        value = [f"{name}={date}" for name, dates in value.items() for date in several(dates)]
    found: dict[str, dict[np.datetime64, None]] = {}
    for name, _, date in (str(item).rpartition("=") for item in several(value)):
        found.setdefault(canonical_name(name.strip()), {})[parse_moment(date)] = None
    return {name: tuple(dates) for name, dates in found.items()}


def _by_variable(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {canonical_name(name): source for name, source in value.items()}
    return {} if value is None else {"": value}


def _memory(value: Any) -> int | None:
    if value is None:
        return None
    with suppress(ValidationError):
        # Batch systems write 2G, and Kubernetes 2Gi.
        text = re.sub(r"(?i)([kmgt]i?)$", r"\1B", str(value).strip())
        if re.fullmatch(r"(?i)\d*\.?\d+ *([kmgt]i?b)?", text) and (
            size := TypeAdapter(ByteSize).validate_python(text)
        ):
            return int(size)
    raise InputError(f"'{value}' is not an amount of memory. Write it as in 2GB or 500MB.")


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


Names = Annotated[tuple[str, ...], BeforeValidator(several)]


class Study(BaseModel):
    """What to verify: the settings of `verify` and of a study file, checked.

    The manual's page on verifying forecasts has their forms and defaults. One that takes several
    values also takes just one. An unknown setting is an error.

    Attributes:
        forecasts: The models' data, by name; or one table that holds the observations too.
        truth: What happened; or by variable, where "" stands for any other.
        history: Past truth, for percentiles, records and climatology.
        variables: By any usual name. By default, all that are shared.
        metrics: Names or `Metric`s. "default" stands for the usual ones.
        events: Such as ">25 degC" or "<p1"; or by variable.
        regions: Such as "europe-land", "station:ID" or "NAME=south,north,west,east".
        leads: Such as "24h".
        start: The first start to score, in UTC.
        end: The last. A date includes its whole day.
        storms: Dates for the case study; or by variable, also as "msl=2022-02-18".
        tail_leads: Leads for tail fits, reach, storms and maps.
        by: "season" or "hour", to score those of the valid time apart too.
        record_rate: What record skill is measured against.
        regrid: How a finer grid is brought to a coarser one.
        to_stations: How a grid is read at stations.
        height_correction: Whether to correct temperatures for a station's height.
        window: The period over which amounts such as rain are summed.
        reference: The model that differences and skill are measured from.
        groups: Sets of models by name, each with a sample of its own.
        resamples: For intervals and tests.
        workers: Threads. Their number changes no digit.
        memory: The most that the process may hold, such as "2GB".
        scheduler: A dask scheduler's address, or a Client.
        gate: Metrics on which no model may be significantly worse than the reference.
        output: The results folder.

    Examples:
        >>> import tailcast
        >>> study = tailcast.Study(forecasts={"mine": "mine.zarr"}, truth="era5.zarr", memory="2GB")
        >>> study.memory
        2000000000
    """

    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)

    forecasts: Any
    truth: Annotated[dict[str, Any], PlainValidator(_by_variable)] = {}
    history: Annotated[tuple[Any, ...], BeforeValidator(several)] = ()
    variables: Names = ()
    metrics: Annotated[
        tuple[Measure, ...], PlainValidator(lambda m: tuple(catalogue.choose(several(m))))
    ] = Field((), validate_default=True)
    events: Annotated[dict[str, tuple[Event, ...]], PlainValidator(_events)] = {}
    regions: Annotated[tuple[Region, ...], _parsed(lambda text: parse_region(str(text)))] = ()
    leads: Annotated[tuple[np.timedelta64, ...], _parsed(parse_duration)] = ()
    start: Annotated[np.datetime64 | None, PlainValidator(parse_moment)] = None
    end: Annotated[
        np.datetime64 | None, PlainValidator(lambda v: parse_moment(v, closing=True))
    ] = None
    storms: Annotated[dict[str, tuple[np.datetime64, ...]], PlainValidator(_storms)] = {}
    tail_leads: Annotated[tuple[np.timedelta64, ...], _parsed(parse_duration)] = ()
    by: Annotated[tuple[Literal["season", "hour"], ...], BeforeValidator(several)] = ()
    record_rate: float | None = Field(None, gt=0, lt=1)
    regrid: Literal["conservative", "bilinear", "nearest"] = "conservative"
    to_stations: Literal["bilinear", "nearest"] = "bilinear"
    height_correction: bool = False
    window: Annotated[np.timedelta64 | None, PlainValidator(parse_duration)] = None
    reference: str | None = None
    groups: dict[str, Names] = {}
    resamples: int = Field(1000, ge=200, le=100_000)
    workers: int = Field(default_factory=_usable_cores, ge=1, le=1024)
    memory: Annotated[int | None, PlainValidator(_memory)] = None
    scheduler: Any = None
    gate: Names = ()
    output: Path | None = None

    @model_validator(mode="after")
    def _check(self) -> "Study":
        names = [region.name for region in self.regions]
        if len(set(names)) < len(names):
            raise InputError("Two regions have the same name. Give each its own.")
        for name in self.gate:
            self._require_gateable(name)
        return self

    def _require_gateable(self, name: str) -> None:
        chosen = {metric.name: metric for metric in self.metrics}
        if name.strip().lower() == "default":
            raise InputError("Name each score to gate on, as in --gate crps.")
        metric = chosen.get(name) or catalogue.choose([name])[0]
        require_direction(metric.name, None if metric.axis else metric.better)
        if metric.name not in chosen:
            raise InputError(f"The gate needs {metric.name}. Add it with --metric {metric.name}.")

    @property
    def summed_metrics(self) -> list[Metric]:
        """Those that come from a statistic. The others come from an analysis."""
        return [
            with_record_rate(m, self.record_rate) for m in self.metrics if isinstance(m, Metric)
        ]

    def events_of(self, variable: str) -> tuple[Event, ...]:
        return self.events.get(variable, self.events.get("", ()))

    def storms_of(self, variable: str) -> tuple[np.datetime64, ...]:
        return self.storms.get(variable, self.storms.get("", ()))


def make_study(settings: Mapping[str, Any], *, origin: str = "") -> Study:
    """Check settings, where None means the default, and say briefly what is wrong with them."""
    try:
        return Study(**{key: value for key, value in settings.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"{origin}{': ' if origin else ''}{_explain(error)}") from None


def _explain(error: ValidationError) -> str:
    problem = max(error.errors(), key=lambda p: p["type"] == "extra_forbidden")
    key = ".".join(map(str, problem["loc"]))
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return str(cause)
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key.lower(), Study.model_fields, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Use {', '.join(Study.model_fields)}."
        return f"'{key}' is not a setting. {hint}"
    if problem["type"] == "missing":
        return f"'{key}' is missing. Add a [{key}] table with a line such as mine = \"mine.zarr\"."
    return f"{key}: {problem['msg'].lower()}, not {problem['input']!r}."


def read_settings(path: Path) -> dict[str, Any]:
    """A study file's settings, with its paths taken from the folder that it is in."""
    require_local(path, "A study file")
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Mend and save it.") from None
    stray = Study.model_fields.keys() & _keys_of(settings.get("forecasts")) - {"reference"}
    if stray:
        raise InputError(
            f"{path}: '{min(stray)}' stands under [forecasts], where it would name a model. "
            "Move it above the first [table]."
        )
    for key in settings.keys() & {"forecasts", "truth", "history", "output"}:
        settings[key] = from_folder(settings[key], path.parent)
    return settings


def _keys_of(value: Any) -> set[str]:
    return set(value) if isinstance(value, dict) else set()


def from_folder(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: from_folder(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [from_folder(item, folder) for item in value]
    if not isinstance(value, str) or re.match(r"\w+://|~", value) or not value or folder == Path():
        return value
    pattern = re.search(r"[*?[]", value.partition("#")[0]) and not (folder / value).exists()
    base = glob.escape(str(folder)) if pattern else folder
    return os.path.join(base, value)  # noqa: PTH118 (Path would tidy the #selector too)
