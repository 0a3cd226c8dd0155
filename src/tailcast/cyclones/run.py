"""From files of tracks to a results folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tailcast.cyclones import describing, inference
from tailcast.cyclones.cases import choose_cases, matched_issues
from tailcast.cyclones.exhibits import best_track_table, exhibits
from tailcast.cyclones.findings import findings
from tailcast.cyclones.ledger import Sums
from tailcast.cyclones.matching import match_issues, storm_names
from tailcast.cyclones.measures import cones
from tailcast.cyclones.measures.intensification import score_intensification
from tailcast.cyclones.measures.intensity import offering, score_variable
from tailcast.cyclones.measures.strikes import score_strikes
from tailcast.cyclones.measures.tracks import score_tracks, track_errors
from tailcast.cyclones.protocols import Protocol, protocol_named
from tailcast.cyclones.reading.best_tracks import read_best_tracks
from tailcast.cyclones.reading.files import locate
from tailcast.cyclones.reading.forecasts import Decks, Forecast, read_cohort, read_forecast
from tailcast.cyclones.sample import VARIABLES, Sample, build_sample
from tailcast.errors import InputError
from tailcast.pairing.coverage import Entry
from tailcast.sources import Source, as_source
from tailcast.study.estimation.accounting import coverage_table
from tailcast.study.results import Results, require_writable
from tailcast.study.storing.receipt import describe_source, labelled, locate_sources, new_receipt
from tailcast.wording import listing

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Gathered:
    """The inputs, read and matched."""

    sample: Sample
    forecasts: dict[str, Forecast]
    tracks: pd.DataFrame  # Those of the sample's storms.
    about: dict[str, Any]  # Of the best track.
    matches: pd.DataFrame
    account: list[Entry]


def verify(
    forecasts: Mapping[str, Any],
    *,
    best_track: Any,
    protocol: str = "matched-daily",
    reference: str | None = None,
    baseline: str | None = None,
    cohort: Any = None,
    cone_radii: Any = None,
    output: str | os.PathLike | None = None,
) -> Results:
    """Score cyclone forecasts against a best track. The twin of `tailcast cyclones`.

    Each input may be a "PATH#SELECTOR", a list of paths or a DataFrame.

    Args:
        forecasts: By name: a-decks with their aid, Weather Lab CSV files or plain tables.
        best_track: IBTrACS, an extract of it, HURDAT2 or b-decks.
        protocol: "matched-daily" (one issue a day; storms weigh the same) or "nhc".
        reference: The model that differences are taken from; by default, the first.
        baseline: Adds `skill` against this forecast, or this aid of the first deck.
        cohort: The planned issues, as storm_id and init_time. Only they are scored.
        cone_radii: A cone to test, as lead_hours and radius_km.
        output: A folder in which to save the results.

    Returns:
        Errors in km, hPa and knots, with intervals from resampling whole storms.

    Examples:
        >>> import pandas as pd, tailcast
        >>> times = pd.to_datetime(["2024-09-01 00:00", "2024-09-01 06:00"])
        >>> best = pd.DataFrame({"sid": "A", "iso_time": times, "lat": [15, 16], "lon": 140})
        >>> row = {"sid": "A", "init_time": times[:1], "lead_hours": 6, "lat": 17, "lon": 140}
        >>> results = tailcast.cyclones.verify({"mine": pd.DataFrame(row)}, best_track=best)
        >>> round(results.scores.query("metric == 'mae'").value.tolist()[0], 1)
        111.2
    """
    rules = protocol_named(protocol)
    if output is not None:
        require_writable(Path(output))
    sources = _with_baseline(forecasts, baseline)
    if (reference := reference or next(iter(sources))) not in sources:
        raise InputError(
            f"The reference '{reference}' is not a forecast. Use one of: {listing(sources)}."
        )
    given = None if cone_radii is None else cones.read_cone_radii(cone_radii)
    found = gather(sources, best_track, rules, cohort)
    sample, account = found.sample, found.account
    ledger, tables, drawn = score_sample(sample, baseline, given, account)
    _require_scores(ledger, found.forecasts, describe_source(best_track), account)
    scores, differences = inference.score_ledger(ledger, reference)
    tables |= describing.overviews(scores, ledger, sample, found.matches)
    tables["best_tracks"] = best_track_table(found.tracks)

    others = {"cohort": cohort, "cone_radii": cone_radii}
    receipt = new_receipt(
        "cyclones",
        findings=findings(scores, differences, tables.get("rapid_intensification")),
        simulated=found.about["simulated"] or any(f.simulated for f in found.forecasts.values()),
        inputs={"forecasts": {name: describe_source(source) for name, source in sources.items()}}
        | {key: None if own is None else describe_source(own) for key, own in others.items()},
        **locate_sources(labelled(sources, best_track=best_track, **others)),
        best_track=describing.describe_best_track(best_track, found.about["edition"], found.tracks),
        settings={"protocol": rules.name, "reference": reference, "baseline": baseline}
        | {"seed": inference.SEED, "resamples": inference.RESAMPLES},
        **describing.describe_sample(sample, scores),
    )
    coverage = coverage_table(account + describing.remarks(found.forecasts, scores))
    arrays, sums = exhibits(sample, drawn, found.tracks), [part.to_arrays() for part in ledger]
    results = Results(scores, differences, coverage, receipt, arrays, tables, sums)
    if output is not None:
        results.save(output)
    return results


def gather(
    sources: Mapping[str, Any],
    best_track: Any,
    rules: Protocol,
    cohort: Any = None,
    *,
    until: str | None = None,
) -> Gathered:
    """Issues after `until` are left out."""
    decks: Decks = {}
    read = {name: read_forecast(source, name, decks) for name, source in sources.items()}
    decks.clear()
    tracks, truth = read_best_tracks(best_track), describe_source(best_track)
    planned = None if cohort is None else read_cohort(cohort)
    about, tracks.attrs = tracks.attrs, {}

    account = [Entry("note", note) for note in about["notes"]]
    matches = match_issues(read, tracks)
    issues = matched_issues(matches, read, truth, account)
    cases = choose_cases(issues, tracks, rules, planned, account)
    if until:
        cases = cases[cases.init.dt.floor("min") <= until].reset_index(drop=True)
    tracks = _tracks_of(cases, tracks, truth)
    tracks = tracks.assign(name=storm_names(read, issues, tracks))
    sample = build_sample(cases, issues, read, tracks, rules, account)
    return Gathered(sample, read, tracks, about, matches, account)


def rescore(results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Work out a cyclone run's scores again from its ledger alone.

    Args:
        results: From `verify` or `load_results`.

    Returns:
        The scores and the differences, which equal those of `results`.
    """
    ledger = [Sums.from_arrays(arrays) for arrays in results.ledger]
    return inference.score_ledger(ledger, results.receipt["settings"]["reference"])


def _with_baseline(forecasts: Mapping[str, Any], baseline: str | None) -> dict[str, Source]:
    if not isinstance(forecasts, Mapping) or not forecasts:
        raise InputError("Name each forecast, as in {'nhc': 'aep182023.dat#OFCL'}.")
    sources = {name: as_source(thing) for name, thing in forecasts.items()}
    if baseline is None or baseline in sources:
        return sources
    for source in sources.values():
        if locate(source)[0] == "deck":
            return sources | {baseline: Source(source.data, (baseline,))}
    raise InputError(
        f"The baseline '{baseline}' is not a forecast, and there is no a-deck to take it from. "
        f"Use one of: {listing(sources)}."
    )


def _tracks_of(cases: pd.DataFrame, tracks: pd.DataFrame, origin: str) -> pd.DataFrame:
    tracks = tracks[tracks.storm.isin(cases.storm.unique())]
    if len(twice := tracks[tracks.duplicated(["storm", "time"])]):
        raise InputError(
            f"{origin} has two different rows for {twice.storm.iloc[0]} at "
            f"{twice.time.iloc[0]:%Y-%m-%d %H:%M}. Remove one, or give only one edition."
        )
    return tracks


def score_sample(
    sample: Sample, baseline: str | None, given: pd.DataFrame | None, account: list[Entry]
) -> tuple[list[Sums], Tables, cones.Cones]:
    errors, tables = track_errors(sample, account), {}
    drawn = cones.draw_cones(sample, errors, given)
    ledger = score_tracks(sample, errors, baseline) + cones.score_cones(sample, errors, drawn)
    if errors:
        tables["cone_radii"] = cones.radii_table(sample, errors)
        if not drawn["past errors"]:
            reason = (
                f"No cone from past errors: no storm has {cones.FEWEST_ERRORS} earlier errors at a "
                "lead. --cone-radii takes published radii."
            )
            account.append(Entry("not available", reason, "track", code="sample_too_small"))
    if given is not None and not drawn["given radii"]:
        cause = "its rows cover none of the scored models, basins, years and leads"
        raise InputError(
            f"--cone-radii cannot apply: {cause if errors else 'no track is scored'}. Leave it out."
        )
    if any(sample.models[name].size > 1 for name in errors):
        sums, tables["strike_reliability"] = score_strikes(sample, errors)
        ledger += sums
    has_ten_minutes = any(model.wind_minutes == 10 for model in sample.models.values())
    for variable in (v for v in VARIABLES if v.name != "TOKYO_WIND" or has_ten_minutes):
        if models := offering(sample, variable, account):
            ledger += score_variable(sample, variable, models, baseline, account)
        if models and variable.name == "USA_WIND":
            sums, tables["rapid_intensification"] = score_intensification(sample, models)
            ledger += sums
    return ledger, tables, drawn


def _require_scores(
    ledger: list[Sums], forecasts: Mapping[str, Forecast], truth: str, account: list[Entry]
) -> None:
    scored = {model for sums in ledger for model in sums.models}
    for name, forecast in forecasts.items():
        if name not in scored:
            hints = [
                entry.reason
                for entry in account
                if entry.model == name
                and (entry.code == "averaging_period_mismatch" or entry.status == "note")
            ]
            raise InputError(
                f"{forecast.origin}: {name} has no cases: at the protocol's leads, nothing that it "
                f"forecasts is also in {truth} and the other forecasts. "
                + " ".join([*hints[:2], "Check its leads and columns, or leave it out."])
            )
