"""Refuse a backtest's setting that cannot apply to its inputs. A redundant one is accepted."""

from collections.abc import Iterable

from tailcast.desks.degree_days.contracts import Instrument
from tailcast.desks.degree_days.quotes import Quotes
from tailcast.desks.settings import DegreeDayDesk, Desk, WindDesk
from tailcast.desks.wind.power import Plant
from tailcast.desks.wind.quantities import height_of
from tailcast.errors import InputError


def check_wind_settings(desk: WindDesk, plant: Plant, settlement_rule: str) -> None:
    """Raise InputError for a setting that neither the sources nor the settlement can use."""
    winds = [plant.fields[name] for name, kind in plant.kinds.items() if kind == "wind"]
    heights = {height_of(field.variable) for field in winds}  # None where a wind states none.
    if not winds:
        for setting in ("hub_height", "wind_height", "shear", "cut_out"):
            _reject(desk, setting, "it converts wind speeds, and the sources hold power")
    if None not in heights and heights != {desk.wind_height}:
        _reject(desk, "wind_height", "every wind states its own height")
    if heights == {None} and desk.wind_height is None:
        _reject(desk, "shear", "the wind is taken to be at the hubs, unless --wind-height is given")
    if settlement_rule != "single-price":
        _reject(desk, "penalty", f"the settlement is {settlement_rule}, not single-price")
    if all(plant.fields[name].leads is None for name in desk.forecasts):
        _reject(desk, "publication_delay", "no forecast has init times")


def check_degree_day_settings(
    desk: DegreeDayDesk, quotes: Quotes | None, instruments: Iterable[Instrument]
) -> None:
    """Raise InputError for a setting that the quotes replace. `instruments` were traded."""
    if quotes is None:
        return
    _reject(desk, "gate_closure", "trades happen at the quotes' own times")
    quoted_indices = {index for _, _, index in quotes}
    if "" not in quoted_indices and quoted_indices != {desk.index}:
        _reject(desk, "index", "every quote states its own index")
    if not any(one.kind != "future" and one.cap == desk.cap for one in instruments):
        _reject(desk, "cap", "no option without a cap of its own was traded")


def _reject(desk: Desk, setting: str, cause: str) -> None:
    """Raise InputError if the user provided `setting`."""
    if setting in desk.model_fields_set:
        raise InputError(f"--{setting.replace('_', '-')} cannot apply: {cause}. Leave it out.")
