"""A fitted correction on disk: NumPy's .npz, with a JSON header and no pickles."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from numpy.lib.npyio import NpzFile
from pydantic import BaseModel, PlainSerializer, PlainValidator

from tailcast.calibration import fit_format
from tailcast.calibration.jobs import DIRECTION_REASON, Job, with_members
from tailcast.calibration.learner import Learner, Method
from tailcast.errors import InputError
from tailcast.pairing import align, match_variables
from tailcast.pairing.fields import with_lead
from tailcast.pairing.temporal.windows import is_amount
from tailcast.pairing.variables import UNNAMED
from tailcast.sources import Field
from tailcast.sources.field import DayBoundary, Statistic, array_reader
from tailcast.sources.time_support import get_availability_delay
from tailcast.weather.directions import is_direction
from tailcast.weather.times import DURATION, TIME, duration_text, time_text

VERSION = 1  # Raise it whenever the records in state.py change their layout or meaning.
_HEADER = "header.json"

Keep = Callable[[str, np.timedelta64, Learner], None]
_StoredMethod = Annotated[
    Method, PlainValidator(fit_format.decode_method), PlainSerializer(fit_format.encode_method)
]


class _Variable(BaseModel):
    """The aliases are the stored keys. Durations and times are in seconds."""

    name: str = pydantic.Field(alias="name")
    units: str | None = pydantic.Field(alias="units")
    dtype: Literal["float32", "float64"] = pydantic.Field(alias="dtype")
    window: int | None = pydantic.Field(alias="window")
    # Both keys are absent from fits that predate time support.
    statistic: Statistic | None = pydantic.Field(None, alias="statistic")
    day_boundary: DayBoundary | None = pydantic.Field(None, alias="day_boundary")
    simulated: bool = pydantic.Field(alias="simulated")
    members: int = pydantic.Field(alias="members")  # Of the raw forecast.
    method: _StoredMethod = pydantic.Field(alias="method")
    leads: list[int] = pydantic.Field(alias="leads")
    lead_known: bool = pydantic.Field(alias="lead_known")
    delay: int = pydantic.Field(alias="delay")
    # When the last observation that it has learnt from became known.
    latest: int = pydantic.Field(alias="latest")


class _Header(BaseModel):
    version: int = pydantic.Field(alias="version")
    space: Literal["Grid", "Cells", "Stations"] = pydantic.Field(alias="space")
    space_settings: dict[str, Any] = pydantic.Field(
        alias="space_settings"
    )  # Whatever is not an array.
    variables: list[_Variable] = pydantic.Field(alias="variables")


@contextmanager
def fit_writer(path: Path, jobs: Mapping[str, Job]) -> Iterator[Keep]:
    """Yields a function that takes each variable's and lead's learner, once it has finished."""
    latest = dict.fromkeys(jobs, np.iinfo(np.int64).min + 1)
    space_type, parts = fit_format.encode_space(next(iter(jobs.values())).forecast.space)
    with zipfile.ZipFile(path, "w") as archive:

        def store(name: str, array: np.ndarray) -> None:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                plain = array.astype(str) if array.dtype.hasobject else array
                np.save(file, plain, allow_pickle=False)

        def keep(variable: str, lead: np.timedelta64, learner: Learner) -> None:
            times = learner.states["time"][learner.states["cases"] > 0]
            latest[variable] = int(times.max(initial=latest[variable]))
            for name, array in fit_format.encode_learner(learner).items():
                store(f"{list(jobs).index(variable)}/{_seconds(lead)}/{name}", array)

        yield keep
        for name in [name for name, part in parts.items() if isinstance(part, np.ndarray)]:
            store(f"space/{name}", parts.pop(name))
        variables = [_describe(name, job, latest[name]) for name, job in jobs.items()]
        header = _Header.model_validate(
            {"version": VERSION, "space": space_type, "space_settings": parts}
            | {"variables": variables}
        )
        archive.writestr(_HEADER, header.model_dump_json(indent=1, by_alias=True))


def _seconds(duration: np.timedelta64) -> int:
    return int(duration.astype(DURATION).astype(int))


def _describe(name: str, job: Job, latest: int) -> dict[str, Any]:
    field = job.forecast
    return {
        "name": name,
        "units": field.units,
        "dtype": field.dtype.name,
        "window": None if field.windows is None else _seconds(field.windows[0]),
        "statistic": field.statistic,
        "day_boundary": field.day_boundary,
        "simulated": job.simulated,
        "members": field.members,
        "method": fit_format.encode_method(job.method),
        "leads": [_seconds(lead) for lead in job.leads],
        "lead_known": job.lead_known,
        "delay": _seconds(job.delay),
        "latest": latest,
    }


class Fit:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as stored:
            text = stored[_HEADER]
            if (version := json.loads(text)["version"]) != VERSION:
                raise InputError(
                    f"{path} is a version {version} fit, and this tailcast reads version "
                    f"{VERSION}. Fit it again with --truth and --save-fit."
                )
            header = _Header.model_validate_json(text)
            names = (name.removeprefix("space/") for name in stored if name.startswith("space/"))
            arrays = {name: stored[f"space/{name}"] for name in names}
            self._space = fit_format.decode_space(header.space, arrays | header.space_settings)
        self._variables = {variable.name: variable for variable in header.variables}

    def plan(
        self,
        forecasts: Mapping[str, Field],
        variables: Sequence[str],
        leads: Sequence[np.timedelta64],
    ) -> dict[str, Job]:
        fitted = {name: self._like(saved) for name, saved in self._variables.items()}
        if not (forecasts.keys() & fitted.keys() or {"", UNNAMED} & {*forecasts, *fitted}):
            raise InputError(
                f"{self.path} corrects {', '.join(fitted)}, but the forecast has "
                f"{', '.join(forecasts)}. Give the fit that was made for it."
            )
        matched, unmatched = match_variables(fitted, {"": forecasts}, variables)
        notes = [
            f"Left out {entry.variable}: it is not in both the forecast and the fit."
            for entry in unmatched
        ]
        return {
            name: self._job(self._saved(name), like, fields[""], leads, notes)
            for name, (like, fields) in matched.items()
        }

    def learner(self, variable: str, lead: np.timedelta64) -> Learner:
        saved = self._saved(variable)
        index = list(self._variables).index(saved.name)
        with self._open() as stored:
            prefix = f"{index}/{_seconds(lead)}/"
            return fit_format.decode_learner(stored, prefix, saved.method, self._space.size)

    def _saved(self, variable: str) -> _Variable:
        return self._variables.get(variable) or self._variables[UNNAMED]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with self.path.open("rb") as file, NpzFile(file, allow_pickle=False) as stored:
                yield stored
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror or error}.") from None
        except (zipfile.BadZipFile, KeyError, TypeError, ValueError, EOFError):
            raise InputError(
                f"{self.path} is not a fit, or is damaged. Give a file written by --save-fit."
            ) from None

    def _like(self, saved: _Variable) -> Field:
        """A field without values that says what the fit expects."""
        leads, empty = np.array(saved.leads, DURATION), np.empty(0, saved.dtype)
        windows = None if saved.window is None else np.full(leads.size, saved.window, DURATION)
        return Field(
            *(saved.name, str(self.path), saved.units, np.empty(0, TIME), leads, saved.members),
            *(self._space, empty.dtype, array_reader(empty)),
            windows=windows,
            statistic=saved.statistic,
            day_boundary=saved.day_boundary,
            dating_stated=True,
        )

    def _job(
        self,
        saved: _Variable,
        like: Field,
        field: Field,
        wanted: Sequence[np.timedelta64],
        notes: list[str],
    ) -> Job:
        if is_direction(like.variable, like.units):
            raise InputError(f"Cannot apply {self.path} to {like.variable}: {DIRECTION_REASON}")
        field, fitted = with_members(field, saved.members), np.array(saved.leads, DURATION)
        if (field.members > 1) != (saved.members > 1) or field.members > saved.method.size:
            raise InputError(
                f"{field.origin} has {field.members:,} members, but {self.path} was fitted to "
                f"{saved.members:,}. Give the fit that was made for this forecast."
            )
        has_support = "statistic" in saved.model_dump(by_alias=True, exclude_unset=True)
        placed = align(field, like) if has_support else _align_keeping_support(field, like)
        if placed.leads is None:
            if len(stated := list(wanted or fitted)) > 1:
                raise InputError(f"{field.origin} does not state its lead. Give one with --lead.")
            placed = with_lead(placed, stated[0])
        offered = np.asarray(placed.leads)
        offered = np.intersect1d(offered, wanted) if wanted else offered
        leads, latest = np.intersect1d(offered, fitted), np.datetime64(saved.latest, "s")
        if not has_support:  # Such a fit took each observation as known at its timestamp.
            latest += get_availability_delay(placed)
        starts, notes = placed.times[placed.times >= latest], [*notes, *placed.notes]
        if not leads.size:
            held = (
                ", ".join(map(duration_text, fitted[:12])) if saved.lead_known else "no stated lead"
            )
            raise InputError(
                f"{field.origin} has none of the leads in {self.path} ({held}). Fit it again."
            )
        if not starts.size:
            raise InputError(
                f"{self.path} has learnt from observations up to {time_text(latest)}, which were "
                f"not known when the forecasts in {field.origin} started. Use --truth for those."
            )
        if early := placed.times.size - starts.size:
            notes.append(
                f"Left out {early:,} of the starts: the fit has seen observations made after them."
            )
        if unfitted := offered.size - leads.size:
            notes.append(f"Left out {unfitted:,} of the leads: {self.path} does not have them.")
        placed = replace(placed, simulated=placed.simulated or saved.simulated)
        delay = np.timedelta64(saved.delay, "s")
        return Job(placed, None, saved.method, starts, leads, saved.lead_known, delay, tuple(notes))


def _align_keeping_support(field: Field, like: Field) -> Field:
    """Align `field` with a fit that records no statistic, and a window only for amounts."""
    if like.windows is not None:
        return align(field, replace(like, statistic=field.statistic))
    support: dict[str, Any] = {"statistic": field.statistic, "day_boundary": field.day_boundary}
    if field.windows is not None and not is_amount(field):
        # An output has one window for all leads, so several are left unstated.
        support["windows"] = field.windows if np.unique(field.windows).size == 1 else None
        field = replace(field, windows=None)
    instants = replace(field, statistic=None, day_boundary=None, dating_stated=True)
    return replace(align(instants, like), dating_stated=field.dating_stated, **support)
