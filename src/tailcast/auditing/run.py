"""Audit a results folder, and those inside it."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tailcast.arguments import several
from tailcast.auditing.deep import cyclones, desks, study
from tailcast.auditing.deep.inputs import by_label, find_inputs, recorded_sources
from tailcast.auditing.files import check_files
from tailcast.auditing.outcome import Audit
from tailcast.auditing.rederiving import rederive
from tailcast.auditing.schema import describe_unrecognised
from tailcast.errors import InputError
from tailcast.outputs import require_local
from tailcast.scores.metric import Metric
from tailcast.study.results import FORMAT_VERSION, Results, load_results, read_receipt
from tailcast.versions import get_version

_DEEP = {
    "verify": study.recompute,
    "cyclones": cyclones.recompute,
    "wind-power": desks.recompute,
    "degree-days": desks.recompute,
}


def audit(
    folder: str | os.PathLike,
    *,
    deep: bool = False,
    cases: int | None = None,
    data: str | os.PathLike | None = None,
    inputs: Mapping[str, Any] | None = None,
    metrics: Sequence[Metric] = (),
) -> Audit:
    """Check a folder's files against its receipt, and rederive its scores from its ledger.

    Args:
        folder: A results folder. It is never written to.
        deep: Also recompute a sample of the ledger from the raw inputs, by plain formulas.
        cases: How many cells, storms or periods that sample has.
        data: The folder that holds the inputs, if they have moved.
        inputs: Some of them by name, such as {"ens": path, "truth": dataset}.
        metrics: Your own, if the study used any.

    Returns:
        What was checked and found. It is true if nothing mismatches.

    Raises:
        InputError: If there is nothing to audit, or nothing to audit with.

    Examples:
        >>> import pandas as pd
        >>> import tailcast
        >>> days = pd.date_range("2024-01-01", periods=3)
        >>> table = pd.DataFrame({"time": days, "obs": [1.0, 2.0, 3.0], "mine": [2.0, 2.0, 5.0]})
        >>> _ = tailcast.verify(table, metrics="mae", output="run")
        >>> tailcast.audit("run").passed
        True
    """
    folder = Path(folder).expanduser()
    if not deep and (cases is not None or data or inputs):
        raise InputError("--cases, --data and --input are for a deep audit. Add --deep.")
    depth = _Depth(folder, cases, Path(data).expanduser() if data else None, inputs or {})
    receipt = read_receipt(folder)
    if receipt is None or receipt["format_version"] > FORMAT_VERSION:
        load_results(folder)  # Says why not.
    assert receipt is not None

    found = Audit()
    check_files(folder, receipt, found)
    if found.mismatches:
        found.notes.append("The other checks wait until the files match the receipt.")
        return found
    try:
        results = load_results(folder)
    except InputError as error:
        found.mismatches.append(str(error))
        return found
    _check(results, several(metrics), depth if deep else None, found, top=True)
    if not found.passed:
        found.notes += _other_versions(receipt)
    return found


@dataclass(frozen=True)
class _Depth:
    """How much a deep audit recomputes, and from which inputs."""

    folder: Path
    cases: int | None
    data: Path | None
    inputs: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.cases is not None and self.cases < 1:
            raise InputError(f"cases is how many to recompute, so at least 1, not {self.cases}.")
        if data := self.data:
            require_local(data, "The folder of --data")
            if not data.is_dir():
                raise InputError(
                    f"{data} is not a folder. Give --data the one that holds the inputs."
                )

    def recompute(self, results: Results, found: Audit, *, top: bool) -> None:
        receipt = results.receipt
        given = by_label(self.inputs, set(recorded_sources(receipt)), strict=top)
        located = find_inputs(receipt, self.folder, given, self.data)
        # The sample is repeatable, but cannot be known before the files are final.
        rng = np.random.default_rng(zlib.crc32(json.dumps(receipt["sha256"]).encode()))
        _DEEP[receipt["kind"]](results, located, self.cases, rng, found)


def _check(
    results: Results, metrics: Sequence[Metric], depth: _Depth | None, found: Audit, *, top: bool
) -> None:
    with _as_mismatch(found):
        found.mismatches += describe_unrecognised(results)
        rederive(results, metrics, found)
        if depth and results.receipt["kind"] not in _DEEP:
            raise InputError("--deep serves verify, backtest and cyclones. Leave it out.")
        if depth and found.passed:
            depth.recompute(results, found, top=top)
    for name, part in results.parts.items():
        _check(part, metrics, depth, below := Audit(), top=False)
        found.include(name, below)


@contextmanager
def _as_mismatch(found: Audit) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        found.mismatches.append(f"The receipt, tables and ledger do not fit together: {error!r}.")


def _other_versions(receipt: dict[str, Any]) -> list[str]:
    """NumPy may change its random draws, and with them the intervals."""
    return [
        f"The run used {name} {then}, and this is {get_version(name)}."
        for name in ("tailcast", "numpy")
        if (then := receipt.get("versions", {}).get(name)) != get_version(name)
    ]
