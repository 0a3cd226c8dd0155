"""A dry run: what a study would score, read and need, found without scoring or writing."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from tailcast.outputs import WORK
from tailcast.study.estimation.accounting import coverage_table
from tailcast.study.plan.budget import Budget
from tailcast.study.plan.inputs import Comparison
from tailcast.study.plan.planning import Plan
from tailcast.study.work.comparing import prepare
from tailcast.study.work.journal import Journal, NotKept
from tailcast.study.work.reuse import Reuser
from tailcast.weather.times import period_text
from tailcast.wording import bytes_text, counted


@dataclass(frozen=True, eq=False)
class DryRun:
    """What a study would score, read and need. Printing it gives the text of `--dry-run`.

    Attributes:
        sample: A row for each variable and group. Missing values may leave fewer pairs.
        coverage: What is known already to be left out.
        to_read: Bytes as stored, by input. Tables and arrays in memory count for nothing.
        memory: Bytes at the peak.
        budget: The bytes that are allowed.
        threads: Those that would score blocks on this machine; 0 on a cluster.
        blocks: How many the work is cut into.
        done: How many of those the output folder holds already.
    """

    sample: pd.DataFrame
    coverage: pd.DataFrame
    to_read: dict[str, int]
    memory: int
    budget: int
    threads: int
    blocks: int
    done: int

    def __str__(self) -> str:
        lines = []
        for row in self.sample.itertuples():
            models = (f"{m} ({counted(n, 'member')})" for m, n in row.members.items())
            lines += [
                f"{row.variable}{f' ({row.group})' if row.group else ''}: {row.space}",
                f"  {counted(row.starts, 'start')}, {row.period}; {counted(row.leads, 'lead')}; "
                f"{counted(row.regions, 'region')}; up to {counted(row.pairs, 'pair')}",
                f"  {', '.join(models)}",
            ]
        lost = self.coverage.reason[self.coverage.status == "left out"].unique()
        lines += ["", *(f"Left out: {reason}" for reason in lost)] if len(lost) else []
        sizes = ", ".join(f"{name} {bytes_text(n)}" for name, n in self.to_read.items() if n)
        total = f"{bytes_text(sum(self.to_read.values()))} ({sizes})"
        where = f"on {counted(self.threads, 'thread')}" if self.threads else "on this machine"
        left = f", of which {self.done:,} done and {self.blocks - self.done:,} left"
        return "\n".join(
            [
                *lines,
                "",
                f"To read: {total if sizes else 'nothing more; the data are in memory'}",
                f"Memory:  up to {bytes_text(self.memory)} {where}, "
                f"in a budget of {bytes_text(self.budget)}",
                f"Work:    {counted(self.blocks, 'block')}{left if self.done else ''}",
            ]
        )


def rehearse(plan: Plan, budget: Budget) -> DryRun:
    to_read, blocks, done = Counter[str](), 0, 0
    for number, (comparison, share) in enumerate(zip(plan.comparisons, budget.shares, strict=True)):
        to_read.update(_stored(plan, comparison))
        blocks += len(plan.blocks(number, share.values))
        done += _done(plan, number, share.values)
    threads = min(share.threads for share in budget.shares) * (plan.study.scheduler is None)
    sample, coverage = _sample(plan), coverage_table(plan.entries)
    return DryRun(
        sample, coverage, dict(to_read), budget.needed, budget.limit, threads, blocks, done
    )


def _sample(plan: Plan) -> pd.DataFrame:
    rows = []
    for comparison, areas in zip(plan.comparisons, plan.areas, strict=True):
        pairing, schedule = comparison.pairing, comparison.pairing.schedule
        rows.append(
            {
                "variable": pairing.truth.variable,
                "group": comparison.group,
                "space": str(pairing.space),
                "members": {name: field.members for name, field in pairing.forecasts.items()},
                "period": period_text(schedule.starts),
                "starts": schedule.starts.size,
                "leads": schedule.leads.size,
                "regions": len(areas.names),
                "pairs": int(schedule.sample.sum()) * pairing.space.size,
            }
        )
    return pd.DataFrame(rows)


def _stored(plan: Plan, comparison: Comparison) -> Counter[str]:
    chunks: dict[str, dict] = defaultdict(dict)
    for label, piece in plan.stored_pieces(comparison):
        chunks[label] |= piece.stored()
    sizes = Counter[str]()
    for label, own in chunks.items():
        role, _, name = label.partition(":")
        sizes[name if role == "forecast" else role] += sum(own.values())
    return sizes


def _done(plan: Plan, number: int, values: int) -> int:
    output = plan.study.output
    if output and plan.built_in and (folder := output.expanduser() / WORK).is_dir():
        with suppress(NotKept):  # With other thresholds, no block holds.
            scorer, _ = prepare(plan, number, map, journal := Journal(folder, read_only=True))
            return sum(map(Reuser(scorer, scorer, journal).is_done, plan.blocks(number, values)))
    return 0
