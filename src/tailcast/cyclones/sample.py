"""Forecasts and best tracks side by side, as arrays over case and lead."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tailcast.cyclones.cases import CASE, TROPICAL
from tailcast.cyclones.geometry import bearing, great_circle_km, position_of
from tailcast.cyclones.protocols import Protocol
from tailcast.cyclones.reading import best_tracks
from tailcast.cyclones.reading.columns import QUADRANTS, THRESHOLDS
from tailcast.cyclones.reading.forecasts import VALUES, Forecast
from tailcast.errors import InputError
from tailcast.pairing.coverage import Entry
from tailcast.weather.space import unit_vectors
from tailcast.weather.times import HOUR, TIME, positions
from tailcast.wording import listing

MOST_CELLS = 3 * 10**7  # Cases x leads x members, for one model.
_PLAUSIBLE = {"hPa": (800, 1100), "kt": (0, 249), "km": (0, 5000)}
_KNOT_LIKE = (0.7, 1.4)  # Metres per second give 0.51 and km/h 1.85.


@dataclass(frozen=True)
class Variable:
    name: str
    title: str
    units: str
    quantities: tuple[str, ...]  # The forecast's, one for each component.
    columns: tuple[str, ...]  # The best track's.
    wind_minutes: tuple[float | None, ...] = ()  # The forecast winds that it may be compared with.


VARIABLES = (
    Variable("USA_PRES", "USA pressure", "hPa", ("pressure",), ("USA_PRES",)),
    Variable("TOKYO_PRES", "Tokyo pressure", "hPa", ("pressure",), ("TOKYO_PRES",)),
    Variable("USA_WIND", "USA 1-minute wind", "kt", ("wind",), ("USA_WIND",), (1, None)),
    Variable("TOKYO_WIND", "Tokyo 10-minute wind", "kt", ("wind",), ("TOKYO_WIND",), (10,)),
    Variable("USA_RMW", "radius of maximum wind", "km", ("rmw",), ("USA_RMW",)),
    *(
        Variable(
            f"USA_R{threshold}",
            f"{threshold} kt radius",
            "km",
            tuple(f"r{threshold}_{quadrant}" for quadrant in QUADRANTS),
            tuple(f"USA_R{threshold}_{quadrant.upper()}" for quadrant in QUADRANTS),
        )
        for threshold in THRESHOLDS
    ),
)


@dataclass(frozen=True, eq=False)
class Model:
    values: Mapping[str, np.ndarray]  # (case, lead, member) for each quantity that it gives.
    size: int
    wind_minutes: float | None

    @cached_property
    def means(self) -> dict[str, np.ndarray]:
        """(case, lead), over the members that are present."""
        means = {n: mean_of(v) for n, v in self.values.items() if n not in ("lat", "lon")}
        if "lat" in self.values:
            vectors = unit_vectors(self.values["lat"], self.values["lon"])
            means["lat"], means["lon"] = position_of(np.nansum(vectors, axis=2))
        return means

    @cached_property
    def scatter(self) -> np.ndarray:
        """Each member's distance from the mean position, in km."""
        lat, lon = (self.means[name][..., None] for name in ("lat", "lon"))
        return great_circle_km(lat, lon, self.values["lat"], self.values["lon"])


@dataclass(frozen=True, eq=False)
class Sample:
    """Lead 0 comes first. It is never scored, but intensification is measured from it."""

    protocol: Protocol
    cases: pd.DataFrame  # storm, init, name and basin, sorted by the first two.
    leads: np.ndarray
    truth: Mapping[str, np.ndarray]  # (case, lead). NaN where it may not be scored.
    excluded: np.ndarray  # (case, lead): the best track is there, but the protocol rules it out.
    models: Mapping[str, Model]

    @cached_property
    def storm_starts(self) -> np.ndarray:
        """Each storm's first case."""
        return np.flatnonzero(~self.cases.storm.duplicated())

    @cached_property
    def valid(self) -> np.ndarray:
        return self.cases.init.to_numpy()[:, None] + self.leads * HOUR


def mean_of(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of what is not NaN; NaN, without a warning, where nothing is."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(present, values, 0).sum(axis=axis) / present.sum(axis=axis)


def build_sample(
    cases: pd.DataFrame,
    issues: pd.DataFrame,
    forecasts: Mapping[str, Forecast],
    tracks: pd.DataFrame,
    protocol: Protocol,
    account: list[Entry],
) -> Sample:
    """`tracks` holds only the storms of `cases`."""
    leads = np.array([0, *protocol.leads])
    truth, excluded = _truth(cases, leads, tracks, protocol, account)
    numbered = issues.merge(cases.reset_index(names="case"), on=CASE)
    models = {}
    for name, forecast in forecasts.items():
        rows = forecast.rows
        own = numbered[numbered.model == name].set_index(["id", "init"]).case
        groups = rows.groupby(["storm", "init"], observed=True)
        case = own.reindex(groups.size().index, fill_value=-1).to_numpy()[groups.ngroup()]
        lead = positions(rows.lead_hours.to_numpy(), leads)
        if (other := (case >= 0) & (lead < 0)).any():
            hours = np.unique(rows.lead_hours.to_numpy()[other])
            shown = listing((f"{hour:g}" for hour in hours), 8)
            reason = f"The {protocol.name} protocol does not score {name}'s leads of {shown} h."
            account.append(Entry("note", reason, model=name))
        models[name] = _model(forecast, case, lead, (len(cases), leads.size))
        if forecast.knots_assumed:
            _require_knots(forecast, models[name], truth)
    about = tracks.groupby("storm")[["name", "basin"]].first()
    return Sample(protocol, cases.join(about, on="storm"), leads, truth, excluded, models)


def _truth(
    cases: pd.DataFrame,
    leads: np.ndarray,
    tracks: pd.DataFrame,
    protocol: Protocol,
    account: list[Entry],
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    index = pd.MultiIndex.from_frame(tracks[["storm", "time"]])
    storms = cases.storm.to_numpy().repeat(leads.size)
    valid = cases.init.to_numpy()[:, None] + leads * HOUR

    def at(times: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
        wanted = pd.MultiIndex.from_arrays([storms, times.ravel().astype(TIME)])
        rows = tracks[names].set_index(index).reindex(wanted)
        return {name: rows[name].to_numpy(copy=True).reshape(valid.shape) for name in names}

    truth = at(valid, [*best_tracks.VALUES, "status"])
    status = pd.Series(truth.pop("status").ravel(), dtype=str)
    other = status.notna() & ~status.str.upper().isin(TROPICAL)
    excluded = other.to_numpy().reshape(valid.shape) & protocol.tropical_only
    before, after = (at(valid + hours * HOUR, ["lat", "lon"]) for hours in (-6, 6))
    arriving, leaving = _towards(truth, before) + np.pi, _towards(truth, after)
    truth["heading"] = np.where(np.isnan(arriving), leaving, arriving)
    for variable in VARIABLES:
        low, high = _PLAUSIBLE[variable.units]
        for values in (truth[column] for column in variable.columns):
            wrong = (
                (values < low) | (values > high) | ((values == 0) & (variable.name == "USA_RMW"))
            )
            values[wrong] = np.nan
            if wrong.any():
                reason = "The best track has implausible values, which count as missing."
                account.append(Entry("note", reason, variable.name))
    for values in truth.values():
        values[excluded] = np.nan
    return truth, excluded


def _towards(here: Mapping[str, np.ndarray], there: Mapping[str, np.ndarray]) -> np.ndarray:
    ends = here["lat"], here["lon"], there["lat"], there["lon"]
    return np.where(great_circle_km(*ends) > 0, bearing(*ends), np.nan)


def _model(forecast: Forecast, case: np.ndarray, lead: np.ndarray, shape: tuple[int, int]) -> Model:
    used = (case >= 0) & (lead >= 0)
    case, lead = case[used], lead[used]
    # Members are renumbered within each case, so that labels unique to a run cost nothing.
    labels = forecast.rows.member.cat
    width = len(labels.categories)
    slot, slots = pd.factorize(case * width + labels.codes.to_numpy()[used], sort=True)
    member = (np.arange(slots.size) - np.searchsorted(slots, slots // width * width))[slot]
    size = int(member.max(initial=0)) + 1
    if shape[0] * shape[1] * size > MOST_CELLS:
        raise InputError(
            f"{forecast.origin}: {shape[0]:,} issues x {shape[1]} leads x {size:,} members is over "
            f"the limit of {MOST_CELLS:,}. Score fewer issues or members at once."
        )
    cell = np.ravel_multi_index((case, lead, member), (*shape, size))
    values = {}
    for name in (name for name in VALUES if name in forecast.rows):
        cube = np.full((*shape, size), np.nan)
        cube.ravel()[cell] = forecast.rows[name].to_numpy()[used]
        if name == "rmw":
            cube[cube <= 0] = np.nan
        if not np.isnan(cube[:, 1:]).all():
            values[name] = cube
    return Model(values, size, forecast.wind_minutes)


def _require_knots(forecast: Forecast, model: Model, truth: Mapping[str, np.ndarray]) -> None:
    """A wind without a unit passes for knots only if it starts near the best track's."""
    observed = truth["TOKYO_WIND" if model.wind_minutes == 10 else "USA_WIND"]
    ratios = model.means.get("wind", np.nan) / np.where(observed > 0, observed, np.nan)
    first = next((lead for lead in ratios.T if not np.isnan(lead).all()), np.ones(1))
    if not _KNOT_LIKE[0] <= (ratio := np.nanmedian(first)) <= _KNOT_LIKE[1]:
        raise InputError(
            f"{forecast.origin}: its wind has no unit, and starts at {ratio:.2f} times the best "
            f"track's knots. Write {forecast.origin}#units=m/s, or units=kt if that is so."
        )
