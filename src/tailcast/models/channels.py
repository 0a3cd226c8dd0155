"""Find a model's inputs in the user's data, converting only where that is exact."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tailcast.errors import InputError
from tailcast.models.task import Channel
from tailcast.pairing import as_truth
from tailcast.pairing.fields import in_units
from tailcast.pairing.plausibility import require_plausible
from tailcast.pairing.temporal.aggregation import aggregate_to_window, find_complete_windows
from tailcast.sources import Field, Fields
from tailcast.weather.times import DURATION, HOUR, duration_text
from tailcast.weather.units import GRAVITY, conversion, tidy
from tailcast.weather.variables import describe
from tailcast.wording import listing


def find_inputs(found: Fields, channels: tuple[Channel, ...]) -> list[Field]:
    """Each channel by valid time, in its units and over its window."""
    fields = [_find(found, channel, alone=len(channels) == 1) for channel in channels]
    if lacking := [c.name for c, field in zip(channels, fields, strict=True) if field is None]:
        origin = next(iter(found.values())).origin
        held = [name or "an unnamed variable" for name in found]
        raise InputError(
            f"{origin} lacks {listing(lacking, 6)}, which the model reads. It has "
            f"{listing(held, 6)}. Add the files that hold the rest."
        )
    return [
        _over_window(_in_units(_by_valid_time(field), channel), channel)
        for field, channel in zip(filter(None, fields), channels, strict=True)
    ]


def _find(found: Fields, channel: Channel, *, alone: bool) -> Field | None:
    name = channel.name
    if name in found or name in found.refused:
        return found[name]
    if alone and len(found) == 1 and "" in (name, *found):
        return replace(next(iter(found.values())), variable=name)
    stem, _, level = name.rpartition("_")
    if stem == "geopotential" and (height := found.get(f"geopotential_height_{level}")):
        return _scaled(in_units(height, "m"), GRAVITY, name, "m2/s2")
    if stem == "geopotential_height" and (energy := found.get(f"geopotential_{level}")):
        return _scaled(in_units(energy, "m2/s2"), 1 / GRAVITY, name, "m")
    return None


def _scaled(field: Field, factor: float, variable: str, units: str) -> Field:
    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        return field.read(times, leads, points) * factor

    return replace(field, variable=variable, units=units, read=read)


def _by_valid_time(field: Field) -> Field:
    if field.members == 1:
        return as_truth(field)
    if field.quantiles or field.gaussian:
        raise InputError(
            f"{field.origin} summarises an ensemble of {field.variable}, and a model starts from "
            "whole states. Give analyses, or the members themselves."
        )
    if field.leads is not None and (field.leads[0] != 0 or field.windows is not None):
        raise InputError(
            f"{field.origin} is an ensemble forecast of {field.variable} with no value at lead 0 "
            "to start from. Give analyses."
        )
    return replace(field, leads=None)


def _in_units(field: Field, channel: Channel) -> Field:
    """A model whose training data stated no units gives nothing to convert to."""
    if channel.units or not field.units:
        return in_units(field, channel.units)
    unknown = f"The model's training data stated no units for {field.variable}"
    known = describe(field.variable)
    if known.units not in (None, field.units) and not known.has_window:
        raise InputError(
            f"{unknown}, and {field.origin} has it in {field.units}, not the usual {known.units}. "
            "Give it as the training data had it, with no 'units' attribute, or train with #units=."
        )
    return replace(field, notes=(*field.notes, f"{unknown}. They are taken to be {field.units}."))


def _over_window(field: Field, channel: Channel) -> Field:
    if channel.statistic and field.statistic not in (None, channel.statistic):
        raise InputError(
            f"The model reads {field.variable} with statistic={channel.statistic}, but "
            f"{field.origin} has statistic={field.statistic}. If the file is wrong, add "
            f"#statistic={channel.statistic} after its path."
        )
    if channel.window is None:
        if field.windows is None:
            return field
        note = (
            f"The model's training data stated no window for {field.variable}. It is taken to be "
            f"{duration_text(field.windows[0])}; train with #window= to have that checked."
        )
        return replace(field, notes=(*field.notes, note))
    window = channel.window.astype(DURATION)
    needs = f"The model reads {field.variable} over {duration_text(window)}"
    if field.windows is None:
        raise InputError(
            f"{needs}, and {field.origin} does not say what period its values cover. State that "
            f"after the path, as in #window={window / HOUR:g}h."
        )
    if not find_complete_windows(field, int(window.astype(int))).any():
        raise InputError(
            f"{needs}, and the {duration_text(field.windows[0])} amounts in {field.origin} do not "
            "add up to that. Give amounts that do, with no step left out."
        )
    return aggregate_to_window(field, window)


def evident_units(field: Field, smallest: float, largest: float) -> str | None:
    """For a variable that is usually met in several units, the only one that its values allow.

    A model must know them, or it would later take degC for K. Amounts may stay unknown.
    """
    known, fitting = describe(field.variable), []
    for units in known.usual_units if known.usual_units[1:] else ():
        with suppress(InputError):
            check_range(replace(field, units=units), smallest, largest)
            fitting.append(units)
    if len(fitting) == 1:
        return fitting[0]
    if known.usual_units[1:] and not known.has_window:
        raise InputError(
            f"{field.origin} states no units for {field.variable}, and values from {smallest:.4g} "
            f"to {largest:.4g} do not settle them. State them in a 'units' attribute, or after "
            f"the path, as in #units={(fitting or known.usual_units)[0]}."
        )
    return None


def check_range(field: Field, smallest: float, largest: float) -> None:
    """Refuse values that cannot be in the model's units, whether the data states any or not."""
    require_plausible(field, smallest, largest)
    stem, _, level = field.variable.rpartition("_")
    likely = ""
    if stem == "geopotential" and level.isdigit() and 0 < int(level) <= 850:
        usual = 7000 * GRAVITY * math.log(1013 / int(level))  # From the air's scale height.
        in_si = conversion(field.units or "m2/s2", "m2/s2")(np.array(largest))
        likely = "a height in m" if 0.05 * usual < in_si < 0.2 * usual else ""
    elif describe(field.variable).name == "specific_humidity":
        is_ratio = tidy(field.units) in ("1", "kg/kg", "kg kg-1", "kg kg**-1")
        likely = "in g/kg" if is_ratio and largest > 0.1 else ""
    elif field.variable == "total_precipitation" and field.units == "m" and largest > 2:
        likely = "in mm"
    if likely:
        raise InputError(
            f"{field.origin}: {field.variable} reaches {largest:.4g}, which is implausible in "
            f"{field.units or 'm2/s2'} and may be {likely}. Correct its name or 'units' attribute."
        )
