"""From the tables of results to subjects: one for each variable and group of models."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tailcast.report.subject import Cube, Score, Subject
from tailcast.study.estimation.inference import discoveries
from tailcast.study.results import Results
from tailcast.wording import counted

_PARTS = Score._fields[2:]


def subjects_of(results: Results) -> list[Subject]:
    described = {(c["group"], c["variable"]): c for c in results.receipt.get("comparisons", [])}
    paired = [
        dict(_by_subject(_with_discoveries(table)))
        for table in (results.differences, results.tables.get("head_to_head", pd.DataFrame()))
    ]
    subjects = []
    scored = dict(_by_subject(results.scores))
    covered = dict(_by_subject(results.coverage[results.coverage.status == "scored"]))
    # Some metrics give only curves or maps, and so no row of scores.
    for key in dict.fromkeys([*scored, *(key for key in described if key in covered)]):
        about, rows = (
            described.get(key) or _sample_of(results.receipt),
            scored.get(key, results.scores[:0]),
        )
        models = list(dict.fromkeys([*about.get("members", {}), *rows.model.unique()]))
        leads = np.unique(rows.lead_hours.to_numpy(float))
        if results.receipt["kind"] == "verify":
            leads = np.unique([*leads, *covered.get(key, rows).lead_hours, np.nan])
        regions = list(rows.region.unique()) or _regions_of_curves(results)
        subject = Subject(results, *key, about, models, regions, leads)
        subject.scores.update({name: cube for (name,), cube in _cubes(subject, rows, ["metric"])})
        for differences in (table[key] for table in paired if key in table):
            subject.differences.update(_cubes(subject, differences, ["metric", "reference"]))
        subjects.append(subject)
    return subjects


def _regions_of_curves(results: Results) -> list[str]:
    return results.arrays.region.values.tolist() if "region" in results.arrays else ["all"]


def _sample_of(receipt: dict[str, Any]) -> dict[str, Any]:
    """A desk's or a cyclone study's one sample, in the form of a comparison."""
    if receipt["kind"] != "cyclones":
        return {"period": receipt["desk"]["period"]} if "desk" in receipt else {}
    sample = receipt["sample"]
    counts = (counted(sample[f"{n}s"], n) for n in ("storm", "issue"))
    return sample | {"space": ", ".join(counts)}


def _by_subject(table: pd.DataFrame) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
    if len(table):
        grouped = table if "group" in table else table.assign(group="")
        yield from grouped.groupby(["group", "variable"], sort=False)


def _with_discoveries(table: pd.DataFrame) -> pd.DataFrame:
    """A scorecard shows one metric in one region, so those differences are one family of tests."""
    if not len(table):
        return table
    p_values, clear = table.p_value.to_numpy(float), np.zeros(len(table), bool)
    for family in table.groupby(["metric", "region"], sort=False).indices.values():
        clear[family] = discoveries(p_values[family])
    return table.assign(clear=clear & ((table.low > 0) | (table.high < 0)))


def _cubes(subject: Subject, rows: pd.DataFrame, by: list[str]) -> Iterator[tuple[Any, Cube]]:
    place = np.array(
        [
            pd.Index(subject.models).get_indexer(rows.model),
            pd.Index(subject.regions).get_indexer(rows.region),
            np.searchsorted(subject.leads, rows.lead_hours.to_numpy(float)),
        ]
    )
    shape = len(subject.models), len(subject.regions), subject.leads.size
    numbers = rows.reindex(columns=list(_PARTS)).to_numpy(float, na_value=np.nan).T
    codes, labels = pd.factorize(rows.event.fillna(""))
    labels, units = list(labels), rows.units.fillna("").to_numpy(object)
    for key, at in rows.groupby(by, sort=False).indices.items():
        event, used = pd.factorize(codes[at])
        dense = np.full((len(_PARTS), used.size, *shape), np.nan)
        dense[:, event, *place[:, at]] = numbers[:, at]
        cube = Cube([labels[code] for code in used], units[at[0]], dense)
        yield key if isinstance(key, tuple) else (key,), cube
