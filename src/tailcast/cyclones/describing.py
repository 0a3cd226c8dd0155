"""What a run says of itself: overviews of its scores, remarks, and entries for its receipt."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tailcast.cyclones import inference
from tailcast.cyclones.findings import TITLES
from tailcast.cyclones.ledger import Sums
from tailcast.cyclones.metrics import METRICS
from tailcast.cyclones.reading.files import locate
from tailcast.cyclones.reading.forecasts import Forecast
from tailcast.cyclones.sample import Sample
from tailcast.outputs import file_sha256
from tailcast.pairing.coverage import Entry
from tailcast.sources import as_source
from tailcast.study.storing.receipt import describe_source
from tailcast.weather.times import time_text


def overviews(
    scores: pd.DataFrame, ledger: list[Sums], sample: Sample, matches: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Wide tables by lead and by storm. Their counts are those of the mean absolute error."""
    plain = scores[(scores.event == "") & scores.lead_hours.notna()]
    keys = ["variable", "lead_hours", "model"]
    by_lead = plain.loc[plain.metric == "mae", [*keys, "units", "storms", "issues", "n"]]
    wide = plain.pivot(index=keys, columns="metric", values="value")
    by_lead = by_lead.join(wide[[m.name for m in METRICS if m.name in wide]], on=keys)

    by_storm = pd.concat(inference.storm_scores(sums) for sums in ledger if not sums.event)
    by_storm = by_storm.groupby(level=by_storm.index.names, sort=False).first().reset_index()
    by_storm.insert(2, "name", by_storm.storm.map(sample.cases.groupby("storm").name.first()))

    how = matches.assign(
        how=matches.how.where(
            matches.how != "", matches.rivals.map({"": "unmatched"}).fillna("ambiguous")
        )
    )
    counted = how.groupby(["model", "id", "storm", "how", "rivals"], sort=False).size()
    return {
        "by_lead": by_lead.rename(columns={"n": "pairs"}).reset_index(drop=True),
        "by_storm": by_storm,
        "matches": counted.reset_index(name="issues"),
    }


def remarks(forecasts: Mapping[str, Forecast], scores: pd.DataFrame) -> list[Entry]:
    entries = [
        Entry("note", f"{n}: {note}", model=n) for n, f in forecasts.items() for note in f.notes
    ]
    for name in scores.model[scores.variable == "USA_WIND"].unique():
        if forecasts[name].wind_minutes is None:
            reason = f"{name}'s wind has no stated averaging period; it is scored as it stands."
            entries.append(Entry("note", reason, "USA_WIND", name))
    few = scores[(scores.metric == "mae") & (scores.storms < inference.FEWEST_STORMS)]
    reason = f"No interval: there are fewer than {inference.FEWEST_STORMS} storms to resample."
    for row in few.itertuples():
        lead = None if pd.isna(row.lead_hours) else row.lead_hours
        entries.append(
            Entry("not available", reason, row.variable, lead_hours=lead, code="no_interval")
        )
    return entries


def describe_best_track(thing: Any, edition: str, tracks: pd.DataFrame) -> dict[str, Any]:
    """Best tracks get revised, so the files themselves are fingerprinted."""
    digests = {path.name: file_sha256(path) for path in locate(as_source(thing))[1]}
    provisional = tracks.storm[tracks.track_type.str.contains("provisional", case=False)]
    return {
        "source": describe_source(thing),
        "edition": edition,
        "sha256": digests,
        "provisional_storms": provisional.unique().tolist(),
    }


def describe_sample(sample: Sample, scores: pd.DataFrame) -> dict[str, Any]:
    inits, metrics = sample.cases.init.to_numpy(), set(scores.metric)
    return {
        "protocol": {
            "name": sample.protocol.name,
            "description": sample.protocol.description,
            "lead_hours": list(sample.protocol.leads),
        },
        "sample": {
            "storms": sample.storm_starts.size,
            "issues": len(sample.cases),
            "period": [time_text(inits.min()), time_text(inits.max())],
            "members": {name: model.size for name, model in sample.models.items()},
        },
        "variables": {name: TITLES[name] for name in scores.variable.unique()},
        "metrics": {
            m.name: {"title": m.title, "better": m.better} for m in METRICS if m.name in metrics
        },
    }
