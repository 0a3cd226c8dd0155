"""Which best track each forecast is about: by id, else by time and position."""

from collections.abc import Mapping

import pandas as pd

from tailcast.cyclones.geometry import great_circle_km, position_of
from tailcast.cyclones.reading.best_tracks import is_spur
from tailcast.cyclones.reading.forecasts import Forecast
from tailcast.weather.space import unit_vectors
from tailcast.weather.times import TIME

NEAR_KM = 300
LATEST_HOURS = 24  # To match on a later position would keep only the forecasts that were right.
_CLEAR_RATIO, _CLEAR_KM = 2, 25  # How much farther the second nearest storm must be.
_ATCF_ID = r"[A-Z]{2}[0-7]\d{5}"  # Numbers from 80 are tests and invests, and are used again.


def match_issues(forecasts: Mapping[str, Forecast], tracks: pd.DataFrame) -> pd.DataFrame:
    """For each model, id and init: its `storm` or "", `how` it matched, and any `rivals`."""
    issues = (
        pd.concat(
            {name: _issues(forecast) for name, forecast in forecasts.items()}, names=["model"]
        )
        .reset_index(level="model")
        .reset_index(drop=True)
    )
    by_id = issues.id.str.upper().map(storms_by_id(tracks)).astype(object).fillna("").astype(str)
    numbered = issues.model.isin([name for name, own in forecasts.items() if own.numbered])
    pending = issues[(by_id == "") | numbered]
    if pending.empty:
        return issues.assign(storm=by_id, how="id", rivals="")
    issues = issues.assign(storm="", how="", rivals="")
    anchors = pd.concat(
        _anchors(forecasts[model]).merge(own.reset_index(names="issue")[["issue", "id", "init"]])
        for model, own in pending.groupby("model")
    )
    main = tracks[tracks.lat.notna() & ~is_spur(tracks)]
    pairs = anchors.merge(main[["storm", "time", "lat", "lon"]], on="time", suffixes=("", "_best"))
    pairs["km"] = great_circle_km(pairs.lat, pairs.lon, pairs.lat_best, pairs.lon_best)
    _match_nearest(issues, pairs)
    # Agencies count storms differently: Tokyo's 19th of 2019 is ATCF's WP20.
    elsewhere = (issues.storm != "") & (issues.storm != by_id)
    doubted = elsewhere.groupby([issues.model, issues.id]).transform("any")
    trusted = (by_id != "") & ~doubted
    issues.loc[trusted, "storm"] = by_id[trusted]
    issues.loc[trusted, ["how", "rivals"]] = "id", ""
    _inherit(issues, pairs)
    return issues


def storm_names(
    forecasts: Mapping[str, Forecast], issues: pd.DataFrame, tracks: pd.DataFrame
) -> pd.Series:
    """Each row's name in the best track, else in a forecast of its storm, else ""."""
    labels = issues[["model", "id", "storm"]].drop_duplicates().itertuples(index=False)
    names = {storm: name for model, i, storm in labels if (name := forecasts[model].names.get(i))}
    return tracks.name.where(
        tracks.name != "", tracks.storm.map(lambda storm: names.get(storm, ""))
    )


def storms_by_id(tracks: pd.DataFrame) -> dict[str, str]:
    """Each storm under its own id, and under every ATCF id that is its alone."""
    known = tracks.loc[~is_spur(tracks), ["storm", "atcf_id"]].drop_duplicates()
    aliases = known.assign(atcf_id=known.atcf_id.str.upper().str.findall(_ATCF_ID))
    aliases = aliases.explode("atcf_id").dropna().drop_duplicates()
    aliases = aliases.drop_duplicates("atcf_id", keep=False)
    own = {storm.upper(): storm for storm in tracks.storm.unique()}
    return dict(zip(aliases.atcf_id, aliases.storm, strict=True)) | own


def _issues(forecast: Forecast) -> pd.DataFrame:
    sizes = forecast.rows.groupby(["storm", "init"], observed=True).size()
    return (
        sizes.rename_axis(["id", "init"]).reset_index(name="rows").astype({"id": str, "init": TIME})
    )


def _anchors(forecast: Forecast) -> pd.DataFrame:
    """The mean position of each issue at its early leads."""
    keys = ["storm", "init", "lead_hours"]
    rows = forecast.rows[forecast.rows.lead_hours.between(0, LATEST_HOURS)]
    rows = rows.reindex(columns=[*keys, "lat", "lon"]).dropna()
    vectors = pd.DataFrame(unit_vectors(rows.lat, rows.lon), rows.index)
    sums = vectors.groupby([rows[key] for key in keys], observed=True).sum()
    lat, lon = position_of(sums.to_numpy())
    anchors = sums.index.to_frame(index=False).assign(lat=lat, lon=lon)
    anchors = (
        pd.concat([forecast.fixes, anchors])
        .drop_duplicates(keys)
        .astype({"storm": str, "init": TIME})
    )
    time = anchors.init + pd.to_timedelta(anchors.lead_hours, unit="h")
    return anchors.rename(columns={"storm": "id"}).assign(time=time.astype(TIME))


def _match_nearest(issues: pd.DataFrame, pairs: pd.DataFrame) -> None:
    """At the first lead that has a storm near it."""
    near = pairs[pairs.km <= NEAR_KM]
    near = near[near.lead_hours == near.groupby("issue").lead_hours.transform("min")]
    near = near[near.km <= _CLEAR_RATIO * near.groupby("issue").km.transform("min") + _CLEAR_KM]
    near = near.drop_duplicates(["issue", "storm"]).set_index("issue").storm
    alone = ~near.index.duplicated(keep=False)
    issues.loc[near.index[alone], "storm"] = near[alone]
    issues.loc[near.index[alone], "how"] = "position"
    rivals = near[~alone].groupby("issue").agg(lambda storms: " or ".join(sorted(storms)))
    issues.loc[rivals.index, "rivals"] = rivals


def _inherit(issues: pd.DataFrame, pairs: pd.DataFrame) -> None:
    """An issue made before the best track begins, say, follows the others of its id."""
    lasting = issues[~issues.id.str.fullmatch(r"\d{1,4}(\.0)?")]  # A bare number lasts one run.
    known = lasting.loc[lasting.storm != "", ["id", "storm"]].drop_duplicates()
    agreed = known.drop_duplicates("id", keep=False).set_index("id").storm
    heirs = lasting.id[lasting.storm == ""].map(agreed).dropna()
    closest = pairs[pairs.storm == pairs.issue.map(heirs)].groupby("issue").km.min()
    heirs = heirs.drop(closest.index[closest > 2 * NEAR_KM])
    issues.loc[heirs.index, "storm"] = heirs
    issues.loc[heirs.index, ["how", "rivals"]] = "other issues of its id", ""
