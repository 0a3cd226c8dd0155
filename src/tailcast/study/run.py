"""Run a study: plan it, score its comparisons, and save the results."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from tailcast.errors import InputError
from tailcast.sources.decoded import keeping
from tailcast.sources.formats.netcdf import kept_open
from tailcast.study import gate
from tailcast.study.estimation.gathering import gather
from tailcast.study.plan.budget import Budget, plan_within_budget
from tailcast.study.plan.planning import Plan
from tailcast.study.plan.rehearsal import DryRun, rehearse
from tailcast.study.results import Results, require_writable
from tailcast.study.settings import Study, make_study, read_settings
from tailcast.study.storing.receipt import locate_inputs
from tailcast.study.work import cluster
from tailcast.study.work.comparing import Compared, Progress, run_comparison
from tailcast.study.work.journal import Journal, open_journal
from tailcast.study.work.workers import Workers, release_memory


class GateFailed(Exception):
    """A model did not pass the study's gate.

    Attributes:
        failures: A sentence for each model and score.
        results: They are whole, and were saved if the study has an `output`.
    """

    def __init__(self, failures: list[str], results: Results) -> None:
        super().__init__("\n".join(failures))
        self.failures, self.results = failures, results


def verify(
    forecasts: Any, truth: Any = None, *, progress: Progress | None = None, **settings: Any
) -> Results:
    """Score forecasts against the truth, on average and in the tails.

    With an `output` folder, the results and the report are saved there. So is the finished work of
    a study that takes more than about a second, and a later call does only what is new.

    Args:
        forecasts: Paths, globs, URLs, xarray objects or tables, by the models' names. It may also
            be one table that holds the observations too, the path of a study file, or a `Study`.
        truth: What happened, in any of those forms; or one for each variable, by its name.
        progress: Is called with what is being done and the share that is done.
        **settings: Those of a `Study`, such as history, events, regions, leads and output.

    Returns:
        The scores, their differences from the reference model, and what was left out.

    Raises:
        InputError: If the input is at fault. It names the remedy.
        GateFailed: If a model fails the `gate`.

    Examples:
        >>> import pandas as pd
        >>> import tailcast
        >>> days = pd.date_range("2024-01-01", periods=3)
        >>> table = pd.DataFrame({"time": days, "obs": [1.0, 2.0, 3.0], "mine": [2.0, 2.0, 5.0]})
        >>> tailcast.verify(table, metrics="mae").scores[["model", "metric", "value", "n"]]
          model metric  value  n
        0  mine    mae    1.0  3
    """
    study = _checked_study(forecasts, truth, settings)
    with open_journal(study.output) as journal:
        results = _run(study, journal, progress or (lambda *_: None))
        if study.output:
            results.save(study.output)
    if study.gate and (failures := gate.failures(results, study.gate)):
        raise GateFailed(failures, results)
    return results


@kept_open()
def dry_run(forecasts: Any, truth: Any = None, **settings: Any) -> DryRun:
    """Find what `verify` would score, read and need, without scoring or writing anything.

    Args:
        forecasts: As for `verify`.
        truth: As for `verify`.
        **settings: As for `verify`.

    Returns:
        The sample, the bytes to read, the memory and the blocks. Print it for a summary.

    Examples:
        >>> import pandas as pd
        >>> import tailcast
        >>> days = pd.date_range("2024-01-01", periods=3)
        >>> table = pd.DataFrame({"time": days, "obs": [1.0, 2.0, 3.0], "mine": [2.0, 2.0, 5.0]})
        >>> tailcast.dry_run(table, metrics="mae").sample.pairs.tolist()
        [3]
    """
    return rehearse(*plan_within_budget(_checked_study(forecasts, truth, settings)))


def _checked_study(forecasts: Any, truth: Any, settings: dict[str, Any]) -> Study:
    study = _as_study(forecasts, truth, settings)
    if study.output:
        require_writable(study.output)
    return study


def _as_study(forecasts: Any, truth: Any, settings: dict[str, Any]) -> Study:
    given = {key: value for key, value in {"truth": truth, **settings}.items() if value is not None}
    if isinstance(forecasts, Study):
        if given:
            raise TypeError("a Study already holds its settings")
        return forecasts
    if isinstance(forecasts, str | os.PathLike) and str(forecasts).lower().endswith(".toml"):
        return make_study(read_settings(Path(forecasts)) | given, origin=str(forecasts))
    return make_study({"forecasts": forecasts} | given)


@kept_open()
def _run(study: Study, journal: Journal, progress: Progress) -> Results:
    with ExitStack() as stack:
        client = None
        if study.scheduler is not None:
            progress("Connecting to the cluster", 0)
            client = stack.enter_context(cluster.connect(study.scheduler))
        progress("Opening the data", 0)
        plan, budget = plan_within_budget(study)
        located = locate_inputs(plan.study)  # Now, because files may be replaced meanwhile.
        workers = (
            stack.enter_context(cluster.on_cluster(client, plan.study)) if client else Workers()
        )
        # The work is spread by block; threads inside the matrix products would only contend.
        stack.enter_context(threadpool_limits(1, "blas"))
        kept = Journal() if journal.folder and plan.is_quick else journal
        done = _run_comparisons(plan, budget, workers, kept, progress)
    try:
        return gather(plan, done, located)
    except InputError:
        journal.valuable = False  # The work led to no score.
        raise


def _run_comparisons(
    plan: Plan, budget: Budget, workers: Workers, journal: Journal, progress: Progress
) -> list[Compared]:
    sizes, done = [plan.size(number) for number in range(len(plan.comparisons))], []
    for number, comparison in enumerate(plan.comparisons):
        variable = comparison.pairing.truth.variable

        def report(doing: str, share: float, at: int = number, name: str = variable) -> None:
            progress(f"{doing}: {name}", (sum(sizes[:at]) + share * sizes[at]) / sum(sizes))

        with keeping((share := budget.shares[number]).kept):
            done.append(run_comparison(plan, number, share, workers, journal, report))
        with keeping(0):
            release_memory()  # With the chunks that were kept.
    return done
