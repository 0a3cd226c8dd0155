"""Run one comparison: thresholds, then one pass over the forecasts, then estimates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tailcast.errors import InputError
from tailcast.pairing import Entry
from tailcast.pairing.fields import in_memory
from tailcast.scores.families.average import VECTOR_RMSE
from tailcast.study.analyses import ANALYSES
from tailcast.study.analysis import Context, Outcome
from tailcast.study.climate.scopes import make_scopes
from tailcast.study.climate.series import Mapper
from tailcast.study.climate.thresholds import Scope
from tailcast.study.estimation.accounting import account, nothing_scored, unestimated
from tailcast.study.estimation.estimates import Estimate, estimate
from tailcast.study.ledger import Ledger
from tailcast.study.plan.areas import Areas
from tailcast.study.plan.blocks import Block, prefetched
from tailcast.study.plan.directions import restrict_metrics
from tailcast.study.plan.forms import form_of, with_members
from tailcast.study.plan.inputs import Comparison
from tailcast.study.plan.planning import Plan
from tailcast.study.settings import Study
from tailcast.study.work.journal import Journal
from tailcast.study.work.parts import Totals
from tailcast.study.work.reuse import Reuser
from tailcast.study.work.scoring import Scorer
from tailcast.study.work.slices import make_slices
from tailcast.study.work.workers import Share, Workers

Progress = Callable[[str, float], None]  # What is being done, and the share that is done.

SMALL_TRUTH_BYTES = 2**26  # Every lead reads the truth again, so a small one is kept.


@dataclass(frozen=True, eq=False)
class Compared:
    ledger: Ledger
    outcome: Outcome
    sliced: list[tuple[Ledger, list[Estimate]]]  # By season or hour, if asked for.
    blocks: int
    reused: int  # Blocks that an earlier run had finished.
    starts: int = 0  # At which anything was scored.
    failure: InputError | None = None  # Set if nothing could be scored.


def run_comparison(
    plan: Plan, number: int, share: Share, workers: Workers, journal: Journal, progress: Progress
) -> Compared:
    progress("Reading the truth", 0)
    with workers.stage(share.threads):
        scorer, notes = prepare(plan, number, workers.each, journal)
    pairing, ledger = scorer.context.pairing, scorer.context.ledger
    blocks = plan.blocks(number, share.values)
    # Nothing tells us whether a user's statistic still computes what it did.
    usable = journal if plan.built_in else Journal()
    with workers.stage(share.threads):
        totals, reused = _score_blocks(scorer, blocks, share, workers, usable, progress)
    entries = account(pairing, ledger, scorer.context.study.metrics, totals.pairs, totals.gaps)
    outcome = Outcome(entries=entries + notes)
    if not totals.pairs.any():
        failure = nothing_scored(pairing, totals.gaps)
        return Compared(ledger, outcome, [], len(blocks), reused, failure=failure)
    progress("Resampling", 1)
    with workers.stage(share.threads):
        sliced = _estimate(scorer, outcome)
    return Compared(ledger, outcome, sliced, len(blocks), reused, int(totals.pairs.any(1).sum()))


def prepare(plan: Plan, number: int, each: Mapper, journal: Journal) -> tuple[Scorer, list[Entry]]:
    """Make the first pass, over the truth and its history."""
    comparison, areas = with_truth_at_hand(plan.comparisons[number]), plan.areas[number]
    study, entries = restrict_metrics(plan.study, comparison.pairing.truth)
    scopes = make_scopes(study, comparison, areas, each, journal)
    scorer = make_scorer(study, comparison, areas, scopes.scopes, scopes.steps, {}, each, journal)
    return scorer, entries + scopes.entries


def with_truth_at_hand(comparison: Comparison) -> Comparison:
    pairing = comparison.pairing
    valid, truth = pairing.schedule.valid_times, pairing.truth
    if valid.size * truth.space.size * truth.dtype.itemsize > SMALL_TRUTH_BYTES:
        return comparison
    return replace(comparison, pairing=replace(pairing, truth=in_memory(truth, valid)))


def make_scorer(
    study: Study,
    comparison: Comparison,
    areas: Areas,
    scopes: list[Scope],
    steps: np.ndarray | None,
    known: dict[str, Any],
    each: Mapper = map,
    journal: Journal | None = None,
) -> Scorer:
    """From what the first pass found. A cluster's workers each make their own."""
    stated = comparison.pairing
    study, _ = restrict_metrics(study, stated.truth)
    pairing = replace(stated, forecasts={m: with_members(f) for m, f in stated.forecasts.items()})
    schedule = pairing.schedule
    ledger = Ledger(
        group=comparison.group,
        variable=pairing.truth.variable,
        units=pairing.truth.units,
        reference=comparison.reference,
        starts=schedule.starts,
        lead_hours=schedule.lead_hours,
        regions=areas.names,
        members={model: field.members for model, field in pairing.forecasts.items()},
        forms={model: form_of(field) for model, field in stated.forecasts.items()},
        offered=schedule.offered,
        scopes={scope.label: scope.per for scope in scopes if scope.label},
        biased=tuple(scope.label for scope in scopes if scope.biased),
    )
    land = comparison.land
    context = Context(
        study, pairing, areas, scopes, ledger, each, land, steps, known, journal or Journal()
    )
    analyses = {
        module.__name__: module.start(context)
        for module in ANALYSES
        if any(context.wants(measure.name) for measure in module.MEASURES)
    }
    slices = make_slices(study.by, schedule.starts[:, None] + schedule.leads, ledger)
    return Scorer(context, stated, analyses, slices)


def _score_blocks(
    scorer: Scorer,
    blocks: list[Block],
    share: Share,
    workers: Workers,
    journal: Journal,
    progress: Progress,
) -> tuple[Totals, int]:
    """Fill the ledger and the analyses. Also returns how many blocks were reused."""
    totals = Totals(scorer.pairing, scorer.context.ledger, scorer.slices, scorer.analyses)
    progress("Scoring", 0)
    reuser, reused = Reuser(scorer, workers.scoring(scorer), journal), 0
    coming = prefetched(
        scorer.pairing,
        blocks,
        values=lambda block: workers.local and reuser.is_new(block),
        stamps=bool(journal.folder),
        room=share.ahead,
    )
    found = workers.each_block(reuser, coming, share)
    for done, (block, (parts, was_done)) in enumerate(zip(blocks, found, strict=True), 1):
        totals.add(block, [slab for _, slab in scorer.slabs(block)], parts)
        reused += was_done
        progress("Scoring", done / len(blocks))
    return totals, reused


def _estimate(scorer: Scorer, outcome: Outcome) -> list[tuple[Ledger, list[Estimate]]]:
    """Complete the outcome. Returns the estimates by season or hour."""
    context, slices = scorer.context, scorer.slices
    metrics = [metric for metric in context.study.summed_metrics if metric is not VECTOR_RMSE]
    of = partial(estimate, metrics=metrics, resamples=context.study.resamples, each=context.each)
    outcome.estimates = of(context.ledger)
    sliced = [(slices.ledger, of(slices.ledger))] if slices else []
    outcome.entries += unestimated(context.ledger, metrics, outcome.estimates)
    arrays = []
    for analysis in scorer.analyses.values():
        more = analysis.finish()
        outcome.estimates += [e for e in more.estimates if context.wants(e.metric.name)]
        arrays += [more.arrays] if more.arrays.variables else []
        outcome.tables |= more.tables
        outcome.entries += more.entries
    outcome.arrays = xr.merge(arrays, join="outer", compat="override")
    return sliced
