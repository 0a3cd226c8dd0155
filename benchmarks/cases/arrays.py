"""`tailcast.scores` on arrays in memory, on one thread. Each side has the layout that suits it."""

import itertools
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import xarray as xr

import tailcast
from benchmarks.cases.studies import AVX2, HAS_AVX2
from benchmarks.harness.bench import Bench, Case, Rival, absent
from benchmarks.harness.timing import best, called

LIMIT = 2.326  # The 99th percentile.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def peer(library: str, work: Callable[[Any], Any], name: str = "") -> Rival:
    """`work` is given the library."""
    return Rival(name or library, lambda: work(import_module(library)), [library.split(".")[0]])


def race(bench: Bench, job: str, data: str, ours: Callable, *peers: Rival, **more: Any) -> None:
    bench.race(job, data, python=ours, peers=peers, answer=np.asarray, **{"atol": 2e-5} | more)


def ensemble(*cases: int, size: int = 50, dtype: str = "float32") -> tuple[np.ndarray, ...]:
    """The members first, the members last, and the truth."""
    rng = np.random.default_rng(0)
    values = 0.6 * rng.standard_normal((size + 1, *cases), dtype)
    values += 0.8 * rng.standard_normal(cases, dtype)
    return values[1:], np.ascontiguousarray(np.moveaxis(values[1:], 0, -1)), values[0]


def _blockwise(library: Any, members: np.ndarray, truth: np.ndarray, setting: tuple) -> np.ndarray:
    estimator, block, arrange, policy = setting
    score = partial(library.crps_ensemble, estimator=estimator, **policy)
    parts = (slice(first, first + block) for first in range(0, truth.size, block))
    return np.concatenate([score(truth[part], arrange(members[part])) for part in parts])


def tuned_scoringrules(members: np.ndarray, truth: np.ndarray, *, gaps: bool, tune: bool) -> Rival:
    """The fair CRPS of (case, member), at the best estimator, block size and layout."""
    size = members.shape[1]
    methods = ["pwm", *["fair"] * (size < 20)]
    blocks = [values // size for values in (50_000, 400_000)]
    policy = {"nan_policy": "omit"} if gaps else {}
    settings = list(
        itertools.product(methods, blocks, [np.asarray, np.ascontiguousarray], [policy])
    )

    def trial(setting: tuple) -> float:
        head = members[: blocks[-1]], truth[: blocks[-1]]
        work = partial(_blockwise, import_module("scoringrules"), *head, setting)
        return best(partial(called, work), runs=3, seconds=0).seconds

    setting = min(settings, key=trial) if tune and not absent(["scoringrules"]) else settings[0]
    return peer("scoringrules", lambda library: _blockwise(library, members, truth, setting))


def crps(
    bench: Bench, *sizes: int, dtype: str = "float32", missing: float = 0, values: int = 30_000_000
) -> None:
    for size in sizes:
        cases = bench.size(min(values // size, 4_000_000), 500)
        first, last, truth = ensemble(cases, size=size, dtype=dtype)
        if missing:
            first[np.random.default_rng(1).random(first.shape, "f4") < missing] = np.nan
            last[:] = first.T
        for axis, members in enumerate([first, last]):
            data = f"{cases:,} cases, {size} members {('first', 'last')[axis]}, {dtype}"
            tune = not (bench.quick or bench.alone)
            race(
                bench,
                "crps",
                data + (f", {missing:.0%} missing" if missing else ""),
                partial(tailcast.scores.crps, members, truth, member_axis=axis),
                tuned_scoringrules(
                    np.moveaxis(members, axis, 1), truth, gaps=missing > 0, tune=tune
                ),
            )


def deterministic(bench: Bench) -> None:
    first, _, truth = ensemble(bench.size(10_000_000, 500), size=1)
    race(
        bench,
        "crps",
        f"{truth.size:,} cases, one member",
        lambda: tailcast.scores.crps(first, truth),
        floor=Rival("NumPy's absolute error", lambda: np.abs(first[0] - truth)),
    )


def ensembles(bench: Bench, *sizes: int) -> None:
    for size in sizes:
        _ensemble_scores(bench, *ensemble(bench.size(10_000_000 // size, 500), size=size))


def _ensemble_scores(bench: Bench, first: np.ndarray, last: np.ndarray, truth: np.ndarray) -> None:
    ours, size = tailcast.scores, len(first)
    data, seen = f"{truth.size:,} cases, {size} members", xr.DataArray(truth, dims="case")
    by_member = xr.DataArray(first, dims=["member", "case"])
    by_case = xr.DataArray(last, dims=["case", "member"])
    below, share = divmod(0.9 * (size - 1), 1)

    def quantile() -> np.ndarray:
        low, high = np.sort(last)[:, int(below) : int(below) + 2].T  # Faster than np.quantile.
        return low + np.float32(share) * (high - low)

    race(
        bench,
        "twcrps",
        data,
        lambda: ours.twcrps(first, truth, LIMIT).mean(),
        peer(
            "scoringrules",
            lambda sr: sr.twcrps_ensemble(truth, last, a=LIMIT, estimator="pwm").mean(),
        ),
    )
    race(
        bench,
        "brier",
        data,
        lambda: ours.brier(first, truth, LIMIT, fair=False).mean(),
        peer(
            "scores",
            lambda s: s.probability.brier_score_for_ensemble(
                by_member, seen, "member", LIMIT, fair_correction=False
            ),
        ),
        peer("xskillscore", lambda xs: xs.threshold_brier_score(seen, by_case, LIMIT)),
        floor=Rival("counting in NumPy", lambda: (first > LIMIT).mean(axis=0, dtype="f4")),
    )
    race(
        bench,
        "rank_histogram",
        data,
        lambda: ours.rank_histogram(first, truth),
        peer("scores", lambda s: s.plotdata.rank_histogram(by_member, seen, "member")),
        peer(
            "xskillscore",
            lambda xs: xs.rank_histogram(seen, by_case, random_for_tied=False) / truth.size,
        ),
    )
    race(
        bench,
        "quantile_score",
        data,
        lambda: ours.quantile_score(first, truth, 0.9).mean(),
        peer(
            "scoringrules",
            lambda sr: sr.quantile_score(truth, quantile(), 0.9).mean(),
            "NumPy's sort, scoringrules",
        ),
    )


def probabilities(bench: Bench) -> None:
    ours, rng = tailcast.scores, np.random.default_rng(0)
    chance = rng.beta(0.1, 2, bench.size(1_000_000, 5000))
    arrays = rng.binomial(50, chance) / 50, rng.random(chance.size) < chance
    stated, came = (xr.DataArray(array.astype("f4"), dims="case") for array in arrays)
    data, ratios = f"{chance.size:,} cases", np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7])
    yes, halves = (stated > 0.5).astype("f4"), np.array([0, 0.5, 1])
    edges = np.array([0, 0.11, 0.31, 0.51, 0.71, 1])

    def value(scores: Any) -> np.ndarray:
        triggers = list(ratios + 1e-6)  # The peer acts at a trigger, and we only above it.
        options = {"cost_loss_ratios": list(ratios), "probability_thresholds": triggers}
        found = scores.plotdata.relative_economic_value(stated, came, check_args=False, **options)
        return found.values.diagonal()

    race(
        bench,
        "economic_value",
        f"{data}, {ratios.size} ratios",
        lambda: ours.economic_value(stated.values, came.values, ratios),
        peer("scores", value),
    )
    race(
        bench,
        "roc_curve",
        data,
        lambda: ours.roc_curve(stated.values, came.values).area,
        peer("scores", lambda s: s.probability.roc_auc(stated, came, check_args=False)),
    )
    race(
        bench,
        "reliability_curve",
        data,
        lambda: ours.reliability_curve(stated.values, came.values, edges=edges[1:]).frequency,
        peer(
            "xskillscore", lambda xs: xs.reliability(came > 0, stated, probability_bin_edges=edges)
        ),
    )
    race(
        bench,
        "contingency_table",
        data,
        lambda: ours.contingency_table(yes.values, came.values).ets,
        peer(
            "scores",
            lambda s: s.categorical.BinaryContingencyManager(yes, came).gilberts_skill_score(),
        ),
        peer(
            "xskillscore",
            lambda xs: xs.Contingency(came, yes, halves, halves, "case").equit_threat_score(),
        ),
    )


def _multivariate(bench: Bench, job: str, theirs: str, cases: int, points: int) -> None:
    first, _, truth = ensemble(*bench.size((cases, points), (3, 12)))
    middle = np.ascontiguousarray(first.swapaxes(0, 1))
    race(
        bench,
        job,
        "{:,} fields of {:,}, 50 members".format(*truth.shape),
        lambda: getattr(tailcast.scores, job)(middle, truth, member_axis=1),
        peer("scoringrules", lambda sr: getattr(sr, theirs)(truth, middle, estimator="fair")),
    )


def fields(bench: Bench) -> None:
    members, _, truth = ensemble(bench.size(40, 2), 103, 222, size=1)
    # The peer treats the edges differently, so no event lies near them.
    maps = [np.pad(values, [(0, 0), (9, 9), (9, 9)]) for values in (members[0], truth)]
    named = [xr.DataArray(values, dims=["time", "y", "x"]) for values in maps]
    options = {"event_threshold": LIMIT, "window_size": (9, 9), "spatial_dims": ("y", "x")}
    race(
        bench,
        "fss",
        f"{len(truth)} maps of 121 x 240, 9 x 9 cells",
        lambda: tailcast.scores.fss(*maps, LIMIT, 9, member_axis=None),
        peer("scores.spatial", lambda spatial: spatial.fss_2d(*named, **options), "scores"),
    )
    _multivariate(bench, "energy_score", "es_ensemble", 10, 29_040)
    _multivariate(bench, "energy_score", "es_ensemble", 10_000, 24)
    _multivariate(bench, "variogram_score", "vs_ensemble", 100, 200)


def _case(run: Callable, about: str, *sizes: int, untuned: bool = False, **options: Any) -> Case:
    return Case(
        lambda bench: run(bench, *sizes, **options), about, untuned=untuned, environment=ONE_THREAD
    )


CASES = {
    "crps": _case(crps, "CRPS of 11 and 50 members", 11, 50),
    "crps-small": _case(crps, "CRPS of 1,000 cases", 50, values=50_000),
    "ensembles": _case(ensembles, "twCRPS, Brier score, ranks and quantile score", 50),
    "probabilities": _case(probabilities, "economic value, ROC, reliability, contingency table"),
    "fields": _case(fields, "FSS, energy and variogram scores"),
    "crps-3-200": _case(crps, "CRPS of 3 and 200 members", 3, 200, untuned=True),
    "ensembles-3-200": _case(ensembles, "other scores of 3 and 200 members", 3, 200, untuned=True),
    "float64": _case(crps, "CRPS in float64", 50, dtype="float64", untuned=True),
    "deterministic": _case(deterministic, "CRPS of one member", untuned=True),
    "half-missing": _case(
        crps, "CRPS with half missing", 50, missing=0.5, values=10_000_000, untuned=True
    ),
}
if HAS_AVX2:
    CASES["avx2"] = Case(
        lambda bench: crps(bench, 50),
        "CRPS with numba held to AVX2",
        untuned=True,
        environment=ONE_THREAD | AVX2,
    )
