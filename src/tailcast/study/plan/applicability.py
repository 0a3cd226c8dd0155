"""Refuse a setting that cannot apply to the inputs. One that is merely redundant is accepted."""

from collections.abc import Callable, Sequence

import numpy as np

from tailcast.errors import InputError
from tailcast.study.plan.inputs import Comparison
from tailcast.study.settings import Study
from tailcast.weather.directions import is_direction
from tailcast.weather.space import Stations

Condition = Callable[[Study, Comparison], bool]


def _is_used_by_pairing(setting: str) -> Condition:
    return lambda _, comparison: setting in comparison.pairing.applicable_options


def _is_interpolated_to_stations(_: Study, comparison: Comparison) -> bool:
    may_be_gridded = comparison.history and isinstance(comparison.pairing.space, Stations)
    return bool(may_be_gridded) or "to_stations" in comparison.pairing.applicable_options


def _has_extremes(_: Study, comparison: Comparison) -> bool:
    return not is_direction(comparison.pairing.truth.variable, comparison.pairing.truth.units)


def _has_tail_lead(study: Study, comparison: Comparison) -> bool:
    return bool(np.isin(np.array(study.tail_leads), comparison.pairing.schedule.leads).any())


# By setting: its flag, the condition that one comparison must meet, and the cause if none does.
_RULES: dict[str, tuple[str, Condition, str]] = {
    "window": (
        "--window",
        _is_used_by_pairing("window"),
        "it aggregates amounts and other interval values, and these are instantaneous. If they "
        "are not, declare the interval after the path, as in #statistic=mean,window=1h",
    ),
    "regrid": ("--regrid", _is_used_by_pairing("regrid"), "the comparison is at stations"),
    "to_stations": (
        "--to-stations",
        _is_interpolated_to_stations,
        "no grid is interpolated to stations",
    ),
    "height_correction": (
        "--height-correction",
        _is_used_by_pairing("height_correction"),
        "it corrects a gridded 2m_temperature at stations",
    ),
    "tail_leads": ("--tail-lead", _has_tail_lead, "none of its leads is scored"),
    "record_rate": (
        "--record-rate",
        lambda _, comparison: bool(comparison.history),
        "records need --history",
    ),
    "history": ("--history", _has_extremes, "a direction has no percentiles or records"),
    "storms": ("--storm", _has_extremes, "a direction has no extremes"),
}


def require_applicable_settings(study: Study, comparisons: Sequence[Comparison]) -> None:
    """Raise InputError if a setting differs from its default and applies to no comparison."""
    for setting, (flag, condition, cause) in _RULES.items():
        value = getattr(study, setting)
        is_set = bool(value) and value != Study.model_fields[setting].default
        if is_set and not any(condition(study, comparison) for comparison in comparisons):
            variables = dict.fromkeys(each.pairing.truth.variable for each in comparisons)
            raise InputError(
                f"Remove {flag}, which cannot apply to {', '.join(variables)}: {cause}."
            )
