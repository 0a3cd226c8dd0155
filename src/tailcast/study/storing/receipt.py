"""What a results folder records about how it was made."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING, Any

import numpy as np

from tailcast.errors import InputError
from tailcast.outputs import file_sha256
from tailcast.scores.stored_names import assign_statistic_names
from tailcast.sources import Field, as_source
from tailcast.sources.selector import origin_of
from tailcast.sources.storage.addresses import shown
from tailcast.sources.storage.files import find_files
from tailcast.study.catalogue import METRICS
from tailcast.study.ledger import Ledger
from tailcast.versions import get_version
from tailcast.weather.directions import is_direction
from tailcast.weather.times import duration_text, positions, time_text

if TYPE_CHECKING:
    from tailcast.study.plan.inputs import Comparison
    from tailcast.study.settings import Study

_LIBRARIES = ("tailcast", "numpy", "numba", "pandas", "xarray", "zarr")
# Beyond these, a sum of all the values would slow a run. Tables take longer to parse than to sum.
_MOST_SUMMED_BYTES = 2**26
_MOST_SUMMED_VALUES = 2**24

Reading = tuple[Field, np.ndarray, np.ndarray]  # With the indices of its times and of its leads.


def new_receipt(kind: str, **details: Any) -> dict[str, Any]:
    """`kind` is the command that made the results."""
    return {
        "kind": kind,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": dict(_versions()),
        **details,
    }


@cache
def _versions() -> dict[str, str]:
    return {"python": python_version()} | {name: get_version(name) for name in _LIBRARIES}


def describe_source(thing: Any) -> str:
    """As it would be typed, without any credentials in a URL."""
    source = as_source(thing)
    selector = ",".join([*source.selector, *(f"{k}={v}" for k, v in source.overrides.items())])
    return origin_of(source) + (f"#{selector}" if selector else "")


def labelled(
    forecasts: Mapping[str, Any], history: Sequence[Any] = (), **others: Any
) -> dict[str, Any]:
    """Inputs under the names by which a receipt knows them."""
    return (
        {f"forecast:{name}": thing for name, thing in forecasts.items()}
        | {name: thing for name, thing in others.items() if thing is not None}
        | {f"history:{number}": thing for number, thing in enumerate(history, 1)}
    )


def truth_label(variable: str) -> str:
    return f"truth:{variable}" if variable else "truth"


def locate_sources(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """How to open each of the `labelled` inputs again, and the SHA-256 sums of its files.

    Paths are as typed, so they start from `directory`. An input in memory has none.
    """
    sources, sums = {}, {}
    for label, thing in inputs.items():
        source = as_source(thing)
        items = source.data if isinstance(source.data, list | tuple) else [source.data]
        named = all(isinstance(item, str | os.PathLike) for item in items)
        paths = tuple(map(os.fspath, items)) if named else ()
        if paths not in sums:
            sums[paths] = _file_sums(paths)
        sources[label] = {
            "paths": [shown(path) for path in paths],
            "selector": list(source.selector),
            "overrides": dict(source.overrides),
            "sha256": sums[paths],
        }
    return {"directory": str(Path.cwd()), "sources": sources}


def _file_sums(paths: Sequence[str]) -> list[str]:
    try:
        files = find_files(list(paths))
    except InputError:  # Not a file, but a name such as a built-in power curve's.
        return []
    if not all(file.path.is_file() for file in files):
        return []
    grids = (file.path for file in files if file.format != "table")
    if sum(path.stat().st_size for path in grids) > _MOST_SUMMED_BYTES:
        return []
    return [file_sha256(file.path) for file in files]


def readings(study: "Study", comparison: "Comparison") -> Iterator[tuple[str, Reading]]:
    """What a comparison takes from each of its inputs."""
    pairing, schedule = comparison.pairing, comparison.pairing.schedule
    truth, no_lead = pairing.truth, np.zeros(1, int)
    label = truth_label(truth.variable if truth.variable in study.truth else "")
    yield label, (truth, positions(schedule.valid_times, truth.times), no_lead)
    for name, field in pairing.forecasts.items():
        assert field.leads is not None
        offered = schedule.offered[name]
        times = positions(schedule.starts[schedule.sample[:, offered].any(axis=1)], field.times)
        yield f"forecast:{name}", (field, times, positions(schedule.leads[offered], field.leads))
    for label, past in labelled({}, comparison.history).items():
        yield label, (past, np.flatnonzero(past.times < schedule.starts[0]), no_lead)


def describe_reading(reading: Reading, source: Mapping[str, Any]) -> dict[str, str | None]:
    """The last time that was read, and where the source's files have no sums, an identity."""
    field, times, leads = reading
    size = times.size * leads.size * field.members * field.space.size
    skipped = source["sha256"] or (not source["paths"] and size > _MOST_SUMMED_VALUES)
    return {
        "last": str(field.times[times[-1]]) if times.size else None,
        "identity": None if skipped else field.identify(times, leads),
    }


def locate_inputs(study: "Study") -> dict[str, Any]:
    truths = {truth_label(variable): data for variable, data in study.truth.items()}
    return locate_sources(labelled(study.forecasts, study.history, **truths))


def describe_study(
    study: "Study",
    comparisons: Sequence["Comparison"],
    ledgers: Sequence[Ledger],
    located: dict[str, Any],
) -> dict[str, Any]:
    fields = [
        f for c in comparisons for f in (c.pairing.truth, *c.pairing.forecasts.values(), *c.history)
    ]
    statistics = assign_statistic_names(summed := study.summed_metrics)
    derivations = {
        m.name: {"statistic": statistics[m.statistic], "relative": m.relative} for m in summed
    } | {"station_skill": {"relative": True}}
    return new_receipt(
        "verify",
        simulated=any(field.simulated for field in fields),
        inputs={
            "forecasts": {name: describe_source(data) for name, data in study.forecasts.items()},
            "truth": {name: describe_source(data) for name, data in study.truth.items()},
            "history": [describe_source(data) for data in study.history],
        },
        **located,
        settings={
            "variables": list(study.variables),
            "events": {name: [e.label for e in events] for name, events in study.events.items()},
            "regions": {
                region.name: [list(box) for box in region.boxes] for region in study.regions
            },
            "leads": [duration_text(lead) for lead in study.leads],
            "start": None if study.start is None else str(study.start),
            "end": None if study.end is None else str(study.end),
            "storms": [
                f"{name}={date}".lstrip("=")
                for name, dates in study.storms.items()
                for date in dates
            ],
            "tail_leads": [duration_text(lead) for lead in study.tail_leads],
            "by": list(study.by),
            "record_rate": study.record_rate,
            "regrid": study.regrid,
            "to_stations": study.to_stations,
            "height_correction": study.height_correction,
            "window": None if study.window is None else duration_text(study.window),
            "reference": study.reference,
            "groups": {group: list(models) for group, models in study.groups.items()},
            "resamples": study.resamples,
        },
        metrics={
            m.name: {"title": m.title or m.name, "better": m.better, "per": m.per}
            | derivations.get(m.name, {})
            | {"custom": m.name not in METRICS}
            for m in study.metrics
        },
        comparisons=[
            {
                "group": ledger.group,
                "variable": ledger.variable,
                "units": ledger.units,
                "circular": is_direction(ledger.variable, ledger.units),
                "reference": ledger.reference,
                "members": ledger.members,
                "forms": ledger.forms,
                "space": str(comparison.pairing.space),
                "starts": ledger.starts.size,
                "period": [time_text(ledger.starts[0]), time_text(ledger.starts[-1])],
                "events": [label for label, per in ledger.scopes.items() if per == "event"],
                "biased_events": list(ledger.biased),
                "tails": [label for label, per in ledger.scopes.items() if per == "tail"],
                "read": {
                    label: describe_reading(reading, located["sources"][label])
                    for label, reading in readings(study, comparison)
                },
            }
            for comparison, ledger in zip(comparisons, ledgers, strict=True)
        ],
    )
