"""The farms, and how wind or power at each becomes a volume to trade."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from tailcast.desks.clock import usual_step
from tailcast.desks.settings import WindDesk
from tailcast.desks.time_support import label_by_period_start, require_energy_per_period
from tailcast.desks.wind.bidding import Bounds
from tailcast.desks.wind.curves import Curve
from tailcast.desks.wind.farms import read_farms
from tailcast.desks.wind.quantities import TRUTH, UNITS, height_of, open_sources
from tailcast.errors import InputError
from tailcast.pairing import Entry
from tailcast.pairing.coverage import make_inference
from tailcast.pairing.plausibility import require_plausible
from tailcast.sources import Field
from tailcast.sources.time_support import get_availability_delay
from tailcast.weather.space import Stations
from tailcast.weather.times import HOUR, duration_text
from tailcast.weather.units import conversion

_LEAST_PEAK, _FEWEST_FOR_PEAK = 0.01, 200  # No farm stays so low for so many periods.
_METER_SLACK, _FORECAST_SLACK = 1.2, 2  # Times full output. A forecast's tail may overshoot.


@dataclass(frozen=True, eq=False)
class Plant:
    """The sources at the sites. Arrays of settings have one entry for each site."""

    fields: dict[str, Field]
    kinds: dict[str, str]  # A key of `UNITS`; "" for power in units unknown.
    desk: WindDesk
    curves: list[Curve]
    hub_heights: np.ndarray
    capacities: np.ndarray | None  # MW.
    period: np.timedelta64
    span: np.timedelta64  # From a value's timestamp to the end of its interval; 0 for an instant.
    in_mwh: bool  # Otherwise volumes keep the truth's units, or are shares of capacity.
    entries: list[Entry]

    @property
    def sites(self) -> Stations:
        return cast(Stations, self.fields[TRUTH].space)

    @property
    def units(self) -> str:
        if self.in_mwh:
            return "MWh"
        return "1" if self.kinds[TRUTH] in ("wind", "factor") else self.fields[TRUTH].units or ""

    @property
    def full_output(self) -> np.ndarray:
        """The volume of one period at capacity, which is 1 MW unless given."""
        megawatts = np.ones(self.sites.size) if self.capacities is None else self.capacities
        return megawatts * (self.period / HOUR if self.in_mwh else 1)

    def bounds(self, site: int) -> Bounds | None:
        """Of a volume. None leaves it to the values known so far."""
        if not self.in_mwh and not self.fields[TRUTH].units and self.kinds[TRUTH] != "wind":
            return None
        if self.capacities is None and self.kinds[TRUTH] not in ("wind", "factor"):
            return 0, None
        return 0, float(self.full_output.sum() if self.desk.portfolio else self.full_output[site])

    def height(self, name: str) -> np.ndarray:
        """Of a source's wind at each site, in metres."""
        stated = height_of(self.fields[name].variable) or self.desk.wind_height
        return np.full_like(self.hub_heights, stated) if stated else self.hub_heights

    def at_hub(self, name: str, values: np.ndarray) -> np.ndarray:
        """A source's wind, as (..., site), in m/s at the hubs, by the power law."""
        field = self.fields[name]
        wind = conversion(field.units or "m/s", "m/s")(values)
        least, most = np.fmin.reduce(wind, None, initial=0), np.fmax.reduce(wind, None, initial=0)
        require_plausible(replace(field, variable="wind_speed", units="m/s"), least, most)
        return wind * (self.hub_heights / self.height(name)) ** self.desk.shear

    def volume(self, name: str, values: np.ndarray) -> np.ndarray:
        """A source's values, as (..., site), in `units`. A portfolio is one site."""
        kind, units = self.kinds[name], self.fields[name].units
        if kind == "wind":
            wind = self.at_hub(name, values)
            values = np.stack([curve(wind[..., at]) for at, curve in enumerate(self.curves)], -1)
        elif units:
            target = UNITS.get(kind, units) if self.in_mwh else self.units
            values = conversion(units, target)(values)
        if self.in_mwh and kind in ("wind", "factor", "power"):
            values = values * (self.period / HOUR if kind == "power" else self.full_output)
        if kind != "wind":
            self._require_possible(name, values)
        return values.sum(axis=-1, keepdims=True) if self.desk.portfolio else values

    def _require_possible(self, name: str, volumes: np.ndarray) -> None:
        """A code for "missing", or a wrong capacity, would pass into every cost."""
        rows = volumes.reshape(-1, self.sites.size)
        least, most = (extreme.reduce(rows, initial=0) for extreme in (np.fmin, np.fmax))
        floor, top = self.bounds(0) or (None, None)
        full = most if top is None else self.full_output
        over = np.isinf(most) | (most > full * (_METER_SLACK if name == TRUTH else _FORECAST_SLACK))
        under = least < -max(1, full.max()) * (3 if floor is None else 1)  # Idle farms draw power.
        is_long_meter = name == TRUTH and top is not None and len(rows) >= _FEWEST_FOR_PEAK
        if is_long_meter and self.capacities is not None and 0 < (most / full).max() < _LEAST_PEAK:
            raise InputError(
                f"{self.fields[name].origin} never reaches {_LEAST_PEAK:.0%} of full output. Give "
                "--capacity in MW, and check the meter's units, as in #units=MW."
            )
        if (over | under).any():
            at = (over | under).argmax()
            found = f"{most[at] if over[at] else least[at]:g}{' MWh' * self.in_mwh}"
            limit = "" if top is None else f", where full output is {full[at]:g}"
            raise InputError(
                f"{self.fields[name].origin} gives an output of {found}{limit}. Check --capacity "
                "and the units, as in #units=MW. If it means 'missing', make it blank or NaN."
            )


def open_plant(desk: WindDesk) -> Plant:
    fields, kinds, entries = open_sources(desk)
    truth = fields[TRUTH]
    energies = [fields[name] for name, kind in kinds.items() if kind == "energy"]
    fields, window = label_by_period_start(fields, desk.period, entries)
    curves, hub_heights, capacities, notes = read_farms(desk, fields[TRUTH].space.size)
    entries += map(make_inference, notes)

    absolute = set(kinds.values()) - {"wind", "factor"}
    if absolute and absolute != set(kinds.values()) and capacities is None:
        raise InputError(
            "Some sources give wind or capacity factors, and others power. Give --capacity in MW."
        )
    if desk.curve is not None and "wind" not in kinds.values():
        raise InputError("--curve is for wind speeds, but the sources hold power. Leave it out.")
    in_mwh = desk.prices is not None or capacities is not None or len(absolute) > 1
    in_mwh |= desk.portfolio and not absolute
    step = usual_step(fields[TRUTH].times)
    period = window or desk.period or (step if kinds[TRUTH] == "energy" else min(step, HOUR))
    if period > step and fields[TRUTH].times.size > 1:
        raise InputError(
            f"Periods of {duration_text(period)} would overlap: {fields[TRUTH].origin} has a value "
            f"every {duration_text(step)}. Shorten --period, or add the data up first."
        )
    for field in energies:
        require_energy_per_period(field, period, is_explicit=desk.period is not None)
    if in_mwh and "" in absolute and period != HOUR:
        raise InputError(
            f"{fields[TRUTH].origin} could be power or energy. Add #units=MW or #units=MWh to it."
        )
    if in_mwh:
        assumed = "" if capacities is not None or absolute else ", from 1 MW at each site"
        note = f"Volumes are MWh over periods of {duration_text(period)}{assumed}."
        entries.append(make_inference(note))
    span = period if window or desk.period or kinds[TRUTH] == "energy" else 0 * HOUR
    span = max(span, get_availability_delay(truth))
    return Plant(
        fields, kinds, desk, curves, hub_heights, capacities, period, span, in_mwh, entries
    )
