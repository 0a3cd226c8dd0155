"""Take from the journal the parts of a block that still hold, and have the others scored.

A record is named for the block and the settings. Within it, each part is keyed by the data that it
drew on, so one model may change, join or leave while the parts of the others stay.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tailcast.pairing import Pairing
from tailcast.sources.tracing import digest
from tailcast.study.analysis import TRUTH, Context
from tailcast.study.plan.blocks import Block
from tailcast.study.work.journal import Journal, Piece
from tailcast.study.work.parts import ABSENT, PAIRS, SAMPLE, SUMS, Job, Part, Parts
from tailcast.study.work.scoring import Scorer


class Reuser:
    """Gives each block's parts, and whether none had to be scored. Any thread may call it."""

    def __init__(self, scorer: Scorer, score: Callable[[Job], Parts], journal: Journal) -> None:
        self._scorer, self._score, self._journal = scorer, score, journal
        self._settings = digest(_settings(scorer.context)) if journal.folder else ""
        # Tiles of one map follow each other, and have the same identity.
        self._identities = lru_cache(64)(lambda *where: _identities(scorer.pairing, *where))

    def __call__(self, block: Block) -> tuple[Parts, bool]:
        needs = self._scorer.needs(block)
        if not self._journal.folder:
            return self._score(Job(block, frozenset(needs))), False
        path = self._path(block)
        # Before the data are read: if they change meanwhile, the keys are stale, not the sums.
        keys, record = self._keys(block, needs), self._journal.load(path)
        parts = {part: record[key] for part, key in keys.items() if key in record}
        if len(parts) == len(keys):
            return parts, True
        parts |= self._score(_job(block, frozenset(keys.keys() - parts.keys()), parts))
        self._journal.save(path, {key: parts[part] for part, key in keys.items()})
        if parts[SUMS, TRUTH][PAIRS].any():
            self._journal.valuable = True
        return parts, False

    def is_done(self, block: Block) -> bool:
        if self.is_new(block):
            return False
        keys = self._keys(block, self._scorer.needs(block))
        return set(keys.values()) <= self._journal.load(self._path(block)).keys()

    def is_new(self, block: Block) -> bool:
        """Whether all of it will have to be read. This does not look at the data."""
        return not self._journal.folder or not self._path(block).exists()

    def _path(self, block: Block) -> Path:
        """Named for all that settles which values are summed together, and in what order."""
        schedule = self._scorer.pairing.schedule
        layout = [
            (block.starts, block.leads, block.points),
            (schedule.starts[block.starts], schedule.leads[block.leads]),
            schedule.sample[block.starts[:, None], block.leads],
            next(self._scorer.slabs(block))[1].shape,
        ]
        return self._journal.path([self._settings, *layout])

    def _keys(self, block: Block, needs: dict[Part, Any]) -> dict[Part, str]:
        data = self._identities(
            tuple(block.starts.tolist()), tuple(block.leads.tolist()), block.models
        )
        keys = {
            part: digest([part, need, data[TRUTH], data[part[1]]]) for part, need in needs.items()
        }
        return keys | {(SUMS, TRUTH): digest(data.items()), SAMPLE: "sample"}


def _identities(
    pairing: Pairing, starts: tuple[int, ...], leads: tuple[int, ...], models: tuple[str, ...]
) -> dict[str, str]:
    where = np.array(starts), np.array(leads)
    found = {model: pairing.identify(model, *where) for model in models}
    return found | {TRUTH: pairing.identify_truth(*where)}


def _job(block: Block, wanted: frozenset[Part], held: Parts) -> Job:
    if held.keys() <= {SAMPLE}:
        return Job(block, wanted | {SAMPLE})
    unread = set(block.models) - {owner for _, owner in wanted}
    absent: Piece = {(model,): held[SUMS, model][ABSENT] for model in unread}
    return Job(block, wanted, absent, held[SAMPLE][()].tobytes())


def _settings(context: Context) -> list[Any]:
    """What every part depends on, besides the data."""
    study, ledger, areas = context.study, context.ledger, context.areas
    scopes = [
        (
            (scope.per, scope.label, scope.sign, scope.record, scope.of_readings),
            [(layer.regions, _arrays(layer.limits)) for layer in scope.layers],
        )
        for scope in context.scopes
    ]
    # Bins name the levels of a quantile score, which follow the models.
    metrics = [
        (m.name, m.bins("") if m.bins and m.per == "variable" else ()) for m in study.metrics
    ]
    return [
        (ledger.group, ledger.variable, study.record_rate, metrics, scopes, context.steps),
        (areas.zones, areas.membership, study.by),
    ]


def _arrays(limits: Any) -> list[np.ndarray]:
    return [limits] if isinstance(limits, np.ndarray) else list(vars(limits).values())
