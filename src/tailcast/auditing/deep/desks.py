"""Recompute a desk's trades from the raw inputs, and its ledger from those trades."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tailcast.auditing.deep.inputs import Inputs
from tailcast.auditing.outcome import Audit
from tailcast.auditing.plain import formulas
from tailcast.auditing.plain import trades as plain
from tailcast.auditing.tables import disagreements, joined
from tailcast.desks import DegreeDayDesk, WindDesk, backtest
from tailcast.desks.degree_days.temperatures import open_weather
from tailcast.desks.settings import SINGLE_INPUTS, make_desk
from tailcast.desks.wind.power import Plant, open_plant
from tailcast.desks.wind.quantities import TRUTH, height_of
from tailcast.study.results import Results
from tailcast.weather.times import parse_duration
from tailcast.weather.units import conversion
from tailcast.wording import counted

_TRADE = ["model", "strategy", "site", "time", "contract", "index", "instrument", "strike", "cap"]
_SAMPLED_PERIODS = 100
_FLOAT32 = 1e-5  # Of a column's largest value.
_RAW = "the raw data"


def recompute(
    results: Results, inputs: Inputs, cases: int | None, rng: np.random.Generator, found: Audit
) -> None:
    kind, trades = results.receipt["kind"], results.tables["trades"]
    model: Any = WindDesk if kind == "wind-power" else DegreeDayDesk
    arguments = inputs.of("forecast"), inputs.sources["truth"]
    settings = _settings(results.receipt, model, inputs)
    wrong = list(_against(results, backtest(kind, *arguments, **settings), found))
    desk = make_desk(model, *arguments, settings)
    if kind == "wind-power":
        times = trades.time.unique()
        chosen = times[rng.permutation(times.size)[: cases or _SAMPLED_PERIODS]]
        wrong += [] if wrong else _wind(results, desk, chosen)
        what = f"the output and the raw bids of {chosen.size:,} of {counted(times.size, 'period')}"
    else:
        wrong += [] if wrong else _degree_days(results, desk)
        what = "every contract's payoff"
    found.recomputed.append(
        f"Recomputed from the raw inputs: all {counted(len(trades), 'trade')} by running the desk "
        f"again; by the plain formulas, {what}, what each trade came to, and the ledger's totals."
    )
    inputs.conclude(wrong, found)


def _settings(receipt: dict[str, Any], model: Any, inputs: Inputs) -> dict[str, Any]:
    """Defaults are left unsaid, as some may not be given together. Later data are cut off."""

    def is_default(key: str, value: Any) -> bool:
        default = model.model_fields[key].default
        if isinstance(default, np.timedelta64):
            return bool(parse_duration(value) == default)
        return value in (default, str(default))

    settings = {k: v for k, v in receipt["settings"].items() if not is_default(k, v)}
    settings |= {key: inputs.sources.get(key) for key in SINGLE_INPUTS[1:] if key in inputs.sources}
    if history := list(inputs.of("history").values()):
        settings["history"] = history
    return settings | {"end": receipt["desk"].get("end", settings.get("end"))}


def _against(results: Results, again: Results, found: Audit) -> Iterator[str]:
    stored, trades = results.tables["trades"], again.tables["trades"]
    if "contract" in trades and not (old := trades.contract <= stored.contract.max()).all():
        trades = trades[old]
        found.notes.append(
            "Later months have settled since, so only the ledger's totals are checked."
        )
    else:
        for ours, theirs in zip(results.ledger, again.ledger, strict=False):
            for name in (name for name in theirs if name.startswith("sum|")):
                if not _agree(ours[name], theirs[name]):
                    yield f"{ours['variable']}: the ledger's {name[4:]} is not what {_RAW} give."
                    break
    yield from disagreements(
        "trades.csv", joined(stored, trades, _TRADE), _TRADE, source="a new run", slack=1e-6
    )


def _agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    slack = 1e-7 * np.abs(theirs).max()
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 0, slack)


def _checked(trades: pd.DataFrame, **columns: Any) -> Iterator[str]:
    """A NaN stands for a value that was not recomputed."""
    for name, values in columns.items():
        values = pd.Series(values, trades.index, float).fillna(trades[name])
        rows = trades.assign(side="both", **{f"{name}_derived": values})
        slack = _FLOAT32 * np.nan_to_num(values.abs().max())
        yield from disagreements("trades.csv", rows, _TRADE, source="the formula", slack=slack)


def _wind(results: Results, desk: WindDesk, times: np.ndarray) -> Iterator[str]:
    trades, plant = results.tables["trades"], open_plant(desk)
    rule, sites = results.receipt["desk"]["settlement"], results.receipt["desk"]["sites"]
    cost = plain.imbalance_cost(trades, rule, results.receipt["settings"])
    yield from _checked(trades, cost=cost)
    yield from _totals(results.ledger[0], trades, cost)

    fixed = desk.surplus_cost / (desk.short_cost + desk.surplus_cost)
    level = desk.quantile or (fixed if rule == "fixed" else None)  # Else prices move it.
    rows = trades[trades.time.isin(times) & trades.strategy.isin(["mean", "quantile"])]
    actual, bid = (pd.Series(np.nan, rows.index) for _ in range(2))
    for (model, time, decided), own in rows.groupby(["model", "time", "decided"]):
        at, site = (
            (np.datetime64(time, "s"), np.datetime64(decided, "s")),
            own.site.map(sites.index),
        )
        members = _volumes(plant, model, *at)
        quantile = np.full(len(sites), np.nan)
        if level and plant.fields[model].quantiles is None:
            quantile = formulas.quantile(members, [level])[0]
        actual[own.index] = _volumes(plant, TRUTH, *at)[0, site]
        bid[own.index] = np.where(
            own.strategy == "mean", formulas.mean(members)[site], quantile[site]
        )
    yield from _checked(rows, actual=actual, bid=bid)


def _volumes(plant: Plant, name: str, time: np.datetime64, decided: np.datetime64) -> np.ndarray:
    """(member, site), from the newest run that was published when the bid was decided."""
    field, desk = plant.fields[name], plant.desk
    leads = np.zeros(1, "timedelta64[s]") if field.leads is None else field.leads
    usable = np.isin(time - leads, field.times)
    if field.leads is not None:
        published = time - leads + desk.publication_delay <= decided
        usable &= published if desk.lead is None else leads == desk.lead
    values = np.full((field.members, field.space.size), np.nan)
    for lead in np.flatnonzero(usable):
        if not (blank := np.isnan(values).all(axis=0)).any():
            break
        start = np.flatnonzero(field.times == time - leads[lead])
        values[:, blank] = field.read(start, np.array([lead]), slice(0, blank.size))[0, 0][:, blank]
    if plant.kinds[name] != "wind":
        return plant.volume(name, values)  # Only a change of units.
    height = height_of(field.variable) or desk.wind_height or plant.hub_heights
    wind = (
        conversion(field.units or "m/s", "m/s")(values) * (plant.hub_heights / height) ** desk.shear
    )
    curves = zip(wind.T, plant.curves, strict=True)
    shares = np.transpose([plain.power_share(w, c.speeds, c.shares, c.cut_out) for w, c in curves])
    volumes = shares * (plant.full_output if plant.in_mwh else 1)
    return volumes.sum(axis=1, keepdims=True) if desk.portfolio else volumes


def _degree_days(results: Results, desk: DegreeDayDesk) -> Iterator[str]:
    trades, about, weather = results.tables["trades"], results.receipt["desk"], open_weather(desk)
    fields = [(f.times, f.load()[:, 0, 0].astype(float)) for f in (weather.truth, *weather.history)]
    payoff = pd.Series(np.nan, trades.index)
    for site, own in trades.rename(columns={"index": "kind"}).groupby("site"):
        column = about["sites"].index(site)
        readings = pd.concat([pd.Series(values[:, column], times) for times, values in fields])
        days = plain.daily_temperatures(readings.dropna().groupby(level=0).first(), desk.timezone)
        for _, rows in own.groupby(
            ["contract", "kind", "instrument", "strike", "cap"], dropna=False
        ):
            contract = next(rows.itertuples())
            payoff[rows.index] = plain.payoff(
                days[contract.contract].to_numpy(), about["base"], contract
            )
    profit = plain.profit(trades, results.receipt["settings"])
    yield from _checked(trades, payoff=payoff, profit=profit)
    for ledger in results.ledger:
        held = (trades.instrument == "future") == (ledger["variable"] == "degree_day_futures")
        yield from _totals(ledger, trades[held], -profit[held])


def _totals(ledger: dict[str, np.ndarray], trades: pd.DataFrame, loss: pd.Series) -> Iterator[str]:
    every = pd.MultiIndex.from_product([ledger["models"].tolist(), ledger["strategies"].tolist()])
    totals = loss.groupby([trades.model, trades.strategy]).sum().reindex(every, fill_value=0)
    held = ledger["sum|loss"][..., 0].sum(axis=0).ravel()
    if (wrong := np.abs(held - totals) > _FLOAT32 * loss.abs().max()).any():
        model, strategy = wrong.idxmax()
        yield f"{ledger['variable']}: the ledger's loss for {model}, {strategy} is not its trades'."
