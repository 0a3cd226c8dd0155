"""Which issues are scored, with an account of those that are not."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from tailcast.cyclones.matching import NEAR_KM, storms_by_id
from tailcast.cyclones.protocols import Protocol
from tailcast.cyclones.reading.forecasts import Forecast
from tailcast.errors import InputError
from tailcast.pairing.coverage import Entry
from tailcast.wording import listing

CASE = ["storm", "init"]
TROPICAL = ("TD", "TS", "TY", "ST", "TC", "HU", "HR", "SD", "SS", "STS", "STY", "SUPERTY")


def matched_issues(
    issues: pd.DataFrame, forecasts: Mapping[str, Forecast], truth: str, account: list[Entry]
) -> pd.DataFrame:
    """The issues that have a best track, each storm once whatever ids it went by."""
    for model, own in issues.groupby("model", sort=False):
        unclear = own[own.rivals != ""]
        reasons = {
            f"{model}'s {label} could be {rivals}: the match is ambiguous.": len(rows)
            for (label, rivals), rows in unclear.groupby(["id", "rivals"])
        }
        if len(lost := own[(own.storm == "") & (own.rivals == "")]):
            reasons[
                f"No best track has the id of {model}'s {listing(lost.id.unique(), 5)}, or lies "
                f"within {NEAR_KM} km at that time."
            ] = len(lost)
        if (own.storm == "").all():
            days = " to ".join(dict.fromkeys(f"{t:%Y-%m-%d}" for t in own.init.agg(["min", "max"])))
            other = f", or give one that covers {days}" if unclear.empty else ""
            raise InputError(
                f"{forecasts[model].origin} has no cases in {truth}. {next(iter(reasons))} Label "
                f"the forecasts with the best track's storm ids{other}."
            )
        account += [Entry("left out", why, model=model, starts=n) for why, n in reasons.items()]
    found = issues[issues.storm != ""].sort_values("rows", ascending=False, kind="stable")
    twice = found.duplicated(["model", *CASE])
    for model in found.model[twice].unique():
        competing = found[found.model == model]
        competing = competing[competing.duplicated(CASE, keep=False)]
        twice[competing.index] = _find_repeated_members(competing, forecasts[model])
    for model, number in found[twice].groupby("model").size().items():
        reason = f"{model} forecasts one storm under two ids at once; the longer track is scored."
        account.append(Entry("left out", reason, model=model, starts=number))
    return found[~twice]


def _find_repeated_members(issues: pd.DataFrame, forecast: Forecast) -> list[bool]:
    """Return whether each of `issues` shares a member with an earlier issue of its case.

    A genesis tracker gives one storm another id in each member, and all of those are kept.
    """
    members_by_issue = forecast.rows.groupby(["storm", "init"], observed=True).member.unique()
    members_by_case: dict[tuple, set[str]] = defaultdict(set)
    is_repeated = []
    for label, storm, init in issues[["id", *CASE]].itertuples(index=False):
        members, earlier_members = set(members_by_issue[label, init]), members_by_case[storm, init]
        is_repeated.append(bool(members & earlier_members))
        if not is_repeated[-1]:
            earlier_members |= members
    return is_repeated


def choose_cases(
    issues: pd.DataFrame,
    tracks: pd.DataFrame,
    protocol: Protocol,
    cohort: pd.DataFrame | None,
    account: list[Entry],
) -> pd.DataFrame:
    """The storm and init of each case, sorted by both."""

    def keep(rows: pd.DataFrame, wanted: pd.Series, reason: str) -> pd.DataFrame:
        if not wanted.all():
            account.append(Entry("left out", reason, starts=int((~wanted).sum())))
        return rows[wanted]

    offered = issues.drop_duplicates(["model", *CASE]).assign(has=True)
    offered = offered.pivot(index=CASE, columns="model", values="has").notna()
    later = "Not its storm's earliest issue of the day."
    if cohort is not None:
        planned = _planned(cohort, issues, tracks)
        planned = keep(planned, _first_of_day(planned), later) if protocol.daily else planned
        reason = f"The cohort plans {len(planned):,} issues of {planned.storm.nunique():,} storms."
        account.append(Entry("note", reason, starts=len(planned)))
        index = pd.MultiIndex.from_frame(planned)
        keep(offered, pd.Series(offered.index.isin(index), offered.index), "Not in the cohort.")
        offered = offered.reindex(index, fill_value=False)
    kind = "issue" if cohort is None else "planned issue"
    for model, number in (~offered).sum().items():
        if number:
            reason = f"{model} lacks this {kind}, so no model is scored on it."
            account.append(Entry("left out", reason, model=model, starts=int(number)))
    cases = offered.index[offered.all(axis=1)].to_frame(index=False).sort_values(CASE)
    if cases.empty:
        counts = listing(f"{model} has {number:,}" for model, number in offered.sum().items())
        raise InputError(
            f"No {kind} is in every forecast: of {len(offered):,}, {counts}. Check their storms "
            "and issue times, or score them in separate runs."
        )
    if protocol.daily:
        cases = keep(cases, _first_of_day(cases), later)
    if protocol.tropical_only:
        tropical = tracks[tracks.status.str.upper().isin(TROPICAL)]
        fixes = pd.MultiIndex.from_frame(tropical[["storm", "time"]])
        wanted = pd.Series(pd.MultiIndex.from_frame(cases).isin(fixes), cases.index)
        cases = keep(cases, wanted, "The system is not tropical or subtropical at the issue time.")
        if cases.empty:
            raise InputError(
                "The best track calls no storm tropical or subtropical at an issue time, as the "
                "nhc protocol needs. Give one with a USA_STATUS column, or use matched-daily."
            )
    return cases.reset_index(drop=True)


def _planned(cohort: pd.DataFrame, issues: pd.DataFrame, tracks: pd.DataFrame) -> pd.DataFrame:
    """The cohort under the best track's ids. A storm that it lacks stays planned, and missing."""
    labels = issues[["id", "storm"]].drop_duplicates().drop_duplicates("id", keep=False)
    known = storms_by_id(tracks) | dict(zip(labels.id.str.upper(), labels.storm, strict=True))
    storms = cohort.storm.str.upper().map(known).fillna(cohort.storm).astype(str)
    return cohort.assign(storm=storms).drop_duplicates().sort_values(CASE)


def _first_of_day(cases: pd.DataFrame) -> pd.Series:
    return ~cases.assign(init=cases.init.dt.floor("D")).duplicated(CASE)
