"""Recompute a cyclone run's ledger from the raw tracks."""

from collections.abc import Iterator

import numpy as np

from tailcast.auditing.deep.inputs import Inputs
from tailcast.auditing.outcome import Audit
from tailcast.auditing.plain import storms
from tailcast.cyclones.ledger import Sums
from tailcast.cyclones.measures.cones import read_cone_radii
from tailcast.cyclones.protocols import protocol_named
from tailcast.cyclones.run import gather, score_sample
from tailcast.cyclones.sample import VARIABLES, Sample
from tailcast.study.results import Results
from tailcast.wording import counted

_SAMPLED_STORMS = 100
_OF_ERRORS = {"absolute_error", "shape_error", "tendency_error"}


def recompute(
    results: Results, inputs: Inputs, cases: int | None, rng: np.random.Generator, found: Audit
) -> None:
    receipt, sources = results.receipt, inputs.sources
    sample = gather(
        inputs.of("forecast"),
        sources["best_track"],
        protocol_named(receipt["settings"]["protocol"]),
        sources.get("cohort"),
        until=receipt["sample"]["period"][1],
    ).sample
    radii = read_cone_radii(sources["cone_radii"]) if "cone_radii" in sources else None
    ledger = [Sums.from_arrays(arrays) for arrays in results.ledger]
    again = score_sample(sample, receipt["settings"]["baseline"], radii, [])[0]
    if list(map(_outline, ledger)) != list(map(_outline, again)):
        wrong = ["The raw inputs no longer give the storms, models or quantities that were scored."]
    else:
        wrong = [line for pair in zip(ledger, again, strict=True) for line in _differences(*pair)]
        chosen = np.sort(rng.permutation(sample.storm_starts.size)[: cases or _SAMPLED_STORMS])
        wrong += [line for storm in chosen for line in _plainly(sample, ledger, storm)]
        found.recomputed.append(
            "Recomputed from the raw inputs: the whole ledger by running the study again, and the "
            f"errors of {chosen.size:,} of {counted(sample.storm_starts.size, 'storm')} by the "
            "plain formulas."
        )
    inputs.conclude(wrong, found)


def _outline(sums: Sums) -> tuple:
    axes = sums.models, sums.statistics, sums.storms
    return sums.variable, sums.event, sums.pooled, sums.totals.shape, [a.tolist() for a in axes]


def _differences(stored: Sums, again: Sums) -> Iterator[str]:
    if (wrong := ~np.isclose(stored.totals, again.totals, 1e-9, 1e-6)).any():
        at = tuple(np.argwhere(wrong)[0])
        yield _sentence(stored, at, stored.totals[at], again.totals[at])
    elif not np.array_equal(
        [stored.terms, stored.issues, stored.pairs], [again.terms, again.issues, again.pairs]
    ):
        yield f"{stored.variable}: the raw inputs do not give the ledger's counts."


def _plainly(sample: Sample, ledger: list[Sums], storm: int) -> Iterator[str]:
    issues = slice(*np.append(sample.storm_starts, len(sample.cases))[storm : storm + 2])
    for sums in ledger:
        if sums.event or _OF_ERRORS.isdisjoint(sums.statistics):
            continue
        found = _statistics(sample, sums, issues)
        for column, name in enumerate(sums.statistics):
            if name not in found[sums.models[0]]:
                continue
            values = np.array([found[model][name] for model in sums.models])
            values[:, np.isnan(values).any(axis=0)] = np.nan
            means = np.transpose([storms.storm_means(own, pooled=sums.pooled) for own in values])
            means = means[-sums.lead_hours.size :]
            terms = np.where(sums.terms[:, storm] > 0, sums.terms[:, storm], np.nan)
            held = sums.totals[:, storm, :, column] / terms[:, None]
            # The haversine formula loses digits between positions that nearly coincide.
            if (wrong := ~np.isclose(held, means, 1e-8, 1e-6, equal_nan=True)).any():
                lead, model = at = tuple(np.argwhere(wrong)[0])
                yield _sentence(sums, (lead, storm, model, column), held[at], means[at])


def _statistics(sample: Sample, sums: Sums, issues: slice) -> storms.Statistics:
    def observed(column: str) -> np.ndarray:
        return sample.truth[column][issues, 1:]

    def members(model: str, quantity: str) -> np.ndarray:
        own = sample.models[model]
        if quantity not in own.values:
            return np.full((own.size, *observed("lat").shape), np.nan)
        return np.moveaxis(own.values[quantity][issues, 1:], 2, 0)

    if sums.variable == "track":
        positions = {model: (members(model, "lat"), members(model, "lon")) for model in sums.models}
        return storms.track_statistics((observed("lat"), observed("lon")), positions)
    variable = next(own for own in VARIABLES if own.name == sums.variable)
    return storms.intensity_statistics(
        np.stack([observed(column) for column in variable.columns], axis=-1),
        {m: np.stack([members(m, q) for q in variable.quantities], axis=-1) for m in sums.models},
    )


def _sentence(sums: Sums, at: tuple, held: float, raw: float) -> str:
    lead, storm, model, statistic = at
    hours = sums.lead_hours[lead]
    return (
        f"{sums.variable}: for {sums.models[model]} in {sums.storms[storm]}"
        f"{'' if np.isnan(hours) else f' at {hours:g} h'}, the ledger's "
        f"{sums.statistics[statistic]} is {held:.9g}, but the raw inputs give {raw:.9g}."
    )
