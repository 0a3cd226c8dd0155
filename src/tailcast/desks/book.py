"""A desk's outcome in each period, and the ledger of sums that its scores come from."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from tailcast.desks.clock import DATE
from tailcast.study.ledger import case_length

SHORTFALL_SHARE = 0.05
EXTREME_SHARE = 0.01
MOST_PLOTTED = 1000  # Times in a cumulative series.

# Part of the results format: add names, but never rename or remove one.
SUM_PREFIX = "sum|"
STORED_SUMS = (
    *("count", "periods", "loss", "climatology", "perfect", "lost", "shortfall", "worst"),
    *("extreme", "income", "volume", "drawdown"),
)


@dataclass(frozen=True, eq=False)
class Book:
    """Arrays end in (period, site), and are NaN outside the sample that all strategies share."""

    desk: str
    variable: str
    currency: str
    lead_hours: float
    models: list[str]
    strategies: list[str]
    sites: list[str]
    times: np.ndarray
    loss: np.ndarray  # (model, strategy, period, site): the imbalance cost, or minus the profit.
    severity: np.ndarray  # How extreme the weather was.
    income: np.ndarray | None = None  # The profit if nothing were lost.
    volume: np.ndarray | None = None

    @property
    def regions(self) -> list[str]:
        return ["all", *(f"station:{site}" for site in self.sites if self.sites[1:])]

    def by_region(self, values: np.ndarray) -> np.ndarray:
        """(..., period, region), where the first region adds up the sites."""
        if len(self.sites) == 1:
            return values
        total = np.where(np.isnan(values).all(axis=-1), np.nan, np.nansum(values, axis=-1))
        return np.concatenate([total[..., None], values], axis=-1)

    def gains(self, loss: np.ndarray) -> np.ndarray:
        """What adds up to the desk's running result. Selling power earns even without skill."""
        baseline = loss[:, [self.strategies.index("climatology")]]
        return np.nan_to_num(baseline - loss if self.desk == "wind-power" else -loss)


def ledger_of(book: Book) -> dict[str, np.ndarray]:
    """Labels, and sums as (case, model, strategy, region). A case is a run of days."""
    days, day = np.unique(book.times.astype(DATE), return_inverse=True)
    length = case_length(days.size)
    firsts = np.flatnonzero(np.diff(day // length, prepend=-1))
    loss = book.by_region(book.loss)
    lost = np.maximum(loss, 0)
    count = book.by_region(np.isfinite(book.loss[0, 0]) * 1.0)
    severity = book.by_region(book.severity) / np.where(count > 0, count, np.nan)
    terms = {
        "count": count,
        "periods": count > 0,
        "loss": loss,
        "climatology": loss[:, [book.strategies.index("climatology")]],
        "perfect": loss[:, [book.strategies.index("perfect")]],
        "lost": lost,
        "shortfall": _tail_terms(loss, SHORTFALL_SHARE) / SHORTFALL_SHARE,
        "worst": _tail_terms(lost, EXTREME_SHARE),
        "extreme": lost * _top_weights(severity, EXTREME_SHARE),
    }
    extras = {"income": book.income, "volume": book.volume}
    terms |= {name: book.by_region(a) for name, a in extras.items() if a is not None}
    sums = {n: np.add.reduceat(np.nan_to_num(a * 1.0), firsts, axis=-2) for n, a in terms.items()}
    running = book.gains(loss).cumsum(axis=2)
    fall = np.maximum.accumulate(running, axis=2).clip(min=0) - running
    sums["drawdown"] = np.maximum.reduceat(fall, firsts, axis=2)  # A maximum, not a sum.
    labels = {
        "desk": book.desk,
        "variable": book.variable,
        "currency": book.currency,
        "lead_hours": book.lead_hours,
        "models": book.models,
        "strategies": book.strategies,
        "regions": book.regions,
        "days": days,
        "case_length": length,
    }
    shape = (*loss.shape[:2], firsts.size, loss.shape[3])
    return {name: np.array(value) for name, value in labels.items()} | {
        SUM_PREFIX + name: np.moveaxis(np.broadcast_to(a, shape), 2, 0).copy()
        for name, a in sums.items()
    }


def _tail_terms(values: np.ndarray, share: float) -> np.ndarray:
    """Terms that add up to the total of the largest `share` of periods.

    This is Rockafellar and Uryasev's form. It is least at the threshold, so a resample can keep
    the sample's threshold.
    """
    threshold = _threshold(values, share)
    return share * threshold + np.maximum(values - threshold, 0)


def _top_weights(values: np.ndarray, share: float) -> np.ndarray:
    """1 for the largest `share` of periods. Those tied at the edge split what is left."""
    threshold = _threshold(values, share)
    above, level = values > threshold, values == threshold
    left = share * np.isfinite(values).sum(axis=0) - above.sum(axis=0)
    return above + level * left / np.maximum(level.sum(axis=0), 1)


def _threshold(values: np.ndarray, share: float) -> np.ndarray:
    count = np.isfinite(values).sum(axis=-2, keepdims=True)
    rank = count - 1 - np.floor(share * count).astype(int)
    return np.take_along_axis(np.sort(values, axis=-2), rank, axis=-2)


def cumulative(book: Book) -> xr.Dataset:
    """Running totals over all sites, at no more than `MOST_PLOTTED` times."""
    loss = np.nansum(book.loss, axis=-1)
    series = {"cumulative_profit": -loss}
    if book.desk == "wind-power":
        series = {"cumulative_cost": loss, "cumulative_gain": book.gains(loss)}
        if book.income is not None:
            series["cumulative_profit"] = np.nansum(book.income, axis=-1) - loss
    kept = np.unique(np.linspace(book.times.size - 1, 0, MOST_PLOTTED).astype(int))
    dims, attrs = ("model", "strategy", "time"), {"units": book.currency or "1"}
    return xr.Dataset(
        {name: (dims, a.cumsum(axis=2)[..., kept], attrs) for name, a in series.items()},
        {"model": book.models, "strategy": book.strategies, "time": book.times[kept]},
    )
