"""Recompute cells of a `verify` run's ledger from the raw inputs. A cell is a case at one lead."""

from dataclasses import replace
from typing import Any

import numpy as np

from tailcast.auditing.deep.cells import Recount, is_stated
from tailcast.auditing.deep.inputs import Inputs, recorded_sources
from tailcast.auditing.ledgers import ledgers_of, metrics_of
from tailcast.auditing.outcome import Audit
from tailcast.pairing import Pairing
from tailcast.sources.formats.netcdf import kept_open
from tailcast.study.ledger import Ledger
from tailcast.study.plan.inputs import Comparison, compare
from tailcast.study.results import Results
from tailcast.study.settings import Study, make_study
from tailcast.study.storing.receipt import describe_reading, readings
from tailcast.weather.directions import is_direction
from tailcast.weather.times import positions
from tailcast.wording import counted

_PAIRING = "variables leads start end regrid to_stations height_correction window reference groups"
_SAMPLED_VALUES = 2**24  # In all, by default; but at least one cell of each variable.


@kept_open()
def recompute(
    results: Results, inputs: Inputs, cases: int | None, rng: np.random.Generator, found: Audit
) -> None:
    receipt = results.receipt
    study = make_study(
        {key: receipt["settings"][key] for key in _PAIRING.split()}
        | {"forecasts": inputs.of("forecast"), "truth": inputs.of("truth")}
        | {"history": list(inputs.of("history").values())}
    )
    opened = {(c.group, c.pairing.truth.variable): c for c in compare(study)[0]}
    ledgers = ledgers_of(results, metrics_of(results, ()))
    for about in receipt["comparisons"]:
        key = about["group"], about["variable"]
        own = [ledger for ledger in ledgers if (ledger.group, ledger.variable) == key]
        title = " ".join(key).strip()
        comparison = opened.get(key) and _as_it_was(study, opened[key], own[0], about)
        if not comparison or str(comparison.pairing.space) != about["space"]:
            found.mismatches.append(
                f"{title}: the inputs no longer hold the starts, leads, members or points "
                "that were scored."
            )
            continue
        changed = _changed(study, comparison, about, receipt, inputs)
        cells = _cells(own[0], comparison.pairing)
        most = cases or (len(cells) if changed else _affordable(own[0], comparison, receipt))
        chosen = cells[np.sort(rng.permutation(len(cells))[:most])]
        truth, circular = comparison.pairing.truth, about.get("circular", False)
        if is_direction(truth.variable, truth.units) and not circular:
            found.notes.append(
                f"{title} is a direction, but the run scored it as a linear variable, so that 359 "
                "and 1 degrees differ by 358. Run the study again."
            )
        check = Recount(comparison, own, results, circular=circular)
        wrong = [line for lead in np.unique(chosen[:, 1]) for line in check.at_lead(chosen, lead)]
        found.recomputed.append(
            f"Recomputed from the raw inputs, {title}: {len(chosen):,} of "
            f"{counted(len(cells), 'cell')} (a run of starts at one lead), and in them "
            f"{len(check.compared):,} of the ledger's {counted(_sums(results, key), 'sum')}."
        )
        _conclude(title, bool(check.compared), wrong, changed, found)


def _sums(results: Results, key: tuple[str, str]) -> int:
    arrays = next(own for own in results.ledger if (own["group"], own["variable"]) == key)
    return sum("|" in name for name in arrays)


def _as_it_was(
    study: Study, comparison: Comparison, ledger: Ledger, about: dict[str, Any]
) -> Comparison | None:
    """Without whatever has been appended since. None if something is no longer there."""
    pairing, now = comparison.pairing, comparison.pairing.schedule
    rows = positions(ledger.starts, now.starts)
    columns = positions(np.nan_to_num(ledger.lead_hours), np.nan_to_num(now.lead_hours))
    members = {m: 1 if is_stated(ledger, m) else f.members for m, f in pairing.forecasts.items()}
    if members != ledger.members or min(rows.min(), columns.min()) < 0:
        return None
    if any((own & ~now.offered[model][columns]).any() for model, own in ledger.offered.items()):
        return None
    sample, leads = now.sample[rows][:, columns], now.leads[columns]
    history = list(comparison.history)
    for label, read in about.get("read", {}).items():
        (role, _, name), last = label.partition(":"), np.datetime64(read["last"], "s")
        if role == "truth":
            sample &= ledger.starts[:, None] + leads <= last
        elif role == "forecast":
            sample &= (ledger.starts[:, None] <= last) | ~ledger.offered[name]
        elif int(name) <= len(history):
            past = history[int(name) - 1]
            history[int(name) - 1] = replace(past, times=past.times[past.times <= last])
    schedule = replace(
        now, starts=ledger.starts, leads=leads, offered=ledger.offered, sample=sample
    )
    return replace(comparison, pairing=replace(pairing, schedule=schedule), history=tuple(history))


def _changed(
    study: Study, comparison: Comparison, about: dict[str, Any], receipt: dict, inputs: Inputs
) -> list[str]:
    """The inputs that cannot be shown, without reading them, to be as they were."""
    changed, sources = [], recorded_sources(receipt)
    for label, reading in readings(study, comparison):
        same = inputs.intact[label]
        if then := about.get("read", {}).get(label, {}).get("identity"):
            same = describe_reading(reading, sources[label])["identity"] == then
        changed += [] if same else [label.removeprefix("forecast:")]
    return changed


def _cells(ledger: Ledger, pairing: Pairing) -> np.ndarray:
    """Each (case, lead) that either the inputs or the ledger has anything in."""
    firsts = np.arange(0, ledger.starts.size, ledger.case_length)
    filled = np.logical_or.reduceat(pairing.schedule.sample, firsts)
    for own in ledger.sums.values():
        for key in (key for key in own if key[2] == "count"):
            filled |= own[key].any(axis=2)
    return np.argwhere(filled)


def _affordable(ledger: Ledger, comparison: Comparison, receipt: dict[str, Any]) -> int:
    values = ledger.case_length * comparison.pairing.space.size * sum(ledger.members.values())
    return max(1, _SAMPLED_VALUES // len(receipt["comparisons"]) // values)


def _conclude(
    title: str, compared: bool, wrong: list[str], changed: list[str], found: Audit
) -> None:
    doubt = f"{', '.join(changed)} may have changed since the run"
    if wrong:
        more = f" {counted(len(wrong) - 1, 'other sum')} differ too." * bool(wrong[1:])
        found.mismatches.append(f"{title}: {wrong[0]}.{more}" + f" {doubt}." * bool(changed))
    elif changed and not compared:
        found.mismatches.append(f"{title}: {doubt}, and no sum can be recomputed to find out.")
    elif changed:
        found.notes.append(f"{title}: {doubt}, but the values that were recomputed agree.")
