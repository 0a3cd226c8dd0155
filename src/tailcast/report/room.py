"""How much detail fits on the page. Small studies keep all of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tailcast.report.packing import FULL_BITS, ROUGH_BITS, rounded
from tailcast.report.subject import Subject, arranged
from tailcast.study.estimation.tabulate import lead_label

_MOST_EXACT_SCORES = 300_000
_MOST_MAP_VALUES, _MOST_MAP_POINTS, _MAPS_PER_MODEL = 3_500_000, 30_000, 12
_MOST_CURVES = 5_000  # Of each kind, over models, variables, events, regions and leads.


def subject_count(subject: Subject) -> int:
    return max(len(subject.results.receipt.get("comparisons", [])), 1)


def score_bits(subject: Subject) -> int:
    return FULL_BITS if len(subject.results.scores) <= _MOST_EXACT_SCORES else ROUGH_BITS


def detail_leads(subject: Subject) -> list[int]:
    """The leads that keep their curves and bins: all, or a few from 24 h on and all together."""
    each = subject_count(subject) * len(subject.models) * len(subject.regions)
    room = max(_MOST_CURVES // (each * max(len(subject.events), 1)), 3)
    hours = subject.leads
    if hours.size <= room:
        return list(range(hours.size))
    first = min(int(np.nanargmin(np.abs(hours - 24))), hours.size - room)
    spread = np.linspace(first, hours.size - 2, room - 1).round().astype(int)
    return [*spread.tolist(), hours.size - 1]


def map_points(subject: Subject) -> int:
    maps = subject_count(subject) * _MAPS_PER_MODEL * (len(subject.models) + 1)
    return min(_MOST_MAP_VALUES // maps, _MOST_MAP_POINTS)


def curves(subject: Subject, names: Sequence[str]) -> dict[str, Any]:
    """Those that the subject has, at its detail leads. See `curveOf` in web/view.js."""
    leads, arrays = detail_leads(subject), subject.results.arrays.variables
    found = {}
    for name in (name for name in names if name in arrays):
        parts = [n for n in (name, f"{name}_low", f"{name}_high") if n in arrays]
        values = np.stack([_own_part(subject, part, leads) for part in parts])
        if not np.isnan(values).all():
            along = arrays[arrays[name].dims[-1]].values.tolist()
            found[name] = {"at": rounded(values, score_bits(subject)), "leads": leads, "x": along}
    return found


def _own_part(subject: Subject, name: str, leads: list[int]) -> np.ndarray:
    """As (event, model, region, lead, along)."""
    arrays = subject.results.arrays.variables
    wanted = {
        "group": [subject.group],
        "variable": [subject.variable],
        "event": subject.events,
        "model": subject.models,
        "region": subject.regions,
        "lead": [lead_label(hours) for hours in subject.leads[leads]],
    }
    values, dims = arrays[name].values, arrays[name].dims
    held = [dim for dim in wanted if dim in dims]
    values = values.transpose(*map(dims.index, held), -1)
    for axis, dim in enumerate(held):
        values = arranged(values, axis, arrays[dim].values.tolist(), wanted[dim])
    return values.reshape(-1, *values.shape[-4:])
