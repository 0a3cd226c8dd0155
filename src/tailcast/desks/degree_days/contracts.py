"""Monthly degree-day contracts: their index, payoffs, and prices from past years."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tailcast.desks.clock import DATE
from tailcast.desks.degree_days.daily import Observed
from tailcast.errors import InputError

MONTH, ONE_MONTH = np.dtype("datetime64[M]"), np.timedelta64(1, "M")
_BASES = {"degF": (65.0, 32, 95), "degC": (18.0, 0, 35)}  # The usual, least and greatest.
FEWEST_YEARS, MOST_YEARS = 2, 30
FEWEST_FOR_TREND = 10  # With fewer years, a fitted trend is mostly noise.
_CAP_SPREADS = 2  # The default cap, in standard deviations of past years' indices.


@dataclass(frozen=True)
class Index:
    month: np.datetime64
    kind: str  # "hdd" or "cdd".
    base: float

    @cached_property
    def days(self) -> np.ndarray:
        return np.arange(self.month, self.month + ONE_MONTH, dtype=DATE)

    def of(self, temperatures: np.ndarray) -> np.ndarray:
        """Each day's degree days."""
        return np.maximum((temperatures - self.base) * (1 if self.kind == "cdd" else -1), 0)


@dataclass(frozen=True)
class Instrument:
    kind: str = "future"  # Or "call" or "put".
    strike: float = np.nan
    cap: float = np.inf  # The most that an option pays, in index points.

    def payoff(self, index: np.ndarray) -> np.ndarray:
        if self.kind == "future":
            return index
        return np.clip((index - self.strike) * (1 if self.kind == "call" else -1), 0, self.cap)


@dataclass(frozen=True, eq=False)
class Listing:
    """When an instrument can be traded, and at what. Without prices, past years set them."""

    instrument: Instrument
    times: np.ndarray
    bid: np.ndarray | None = None
    ask: np.ndarray | None = None


def base_in(units: str, given: float | None) -> float:
    usual, least, most = _BASES[units]
    if given is not None and not least <= given <= most:
        raise InputError(
            f"The index is in {units}, where a base of {given:g} is implausible. Change --base, "
            "or the index's units with --degrees C or F."
        )
    return usual if given is None else given


def seasonal_kind(month: np.datetime64, latitude: float) -> str:
    """Cooling from May to September in the north; half a year later in the south."""
    return "cdd" if 4 <= (month.astype(int) + 6 * (latitude < 0)) % 12 <= 8 else "hdd"


def past_years(index: Index, observed: Observed, before: np.datetime64) -> np.ndarray:
    """(year, day): the month in the latest years that have it whole, moved along the trend."""
    oldest = observed.days[:1].astype(MONTH)
    ago = np.arange(1, (index.month - oldest).astype(int).max(initial=0) // 12 + 1)
    days = (index.month - 12 * ago).astype(DATE)[:, None] + np.arange(index.days.size)
    values = observed.on(days)
    whole = ~np.isnan(values).any(axis=1) & (days[:, -1] < before)
    values, ago = values[whole][:MOST_YEARS], ago[whole][:MOST_YEARS]
    if ago.size >= FEWEST_FOR_TREND:
        # Only to the year after the latest: a noisy slope carried over decades would be wild.
        values = values - np.polyfit(ago, values.mean(axis=1), 1)[0] * (ago - ago[0] + 1)[:, None]
    return values


def usual_instruments(index: Index, years: np.ndarray, cap: float | None) -> list[Instrument]:
    """The future, and a call and a put struck at past years' mean, in whole points."""
    totals = index.of(years).sum(axis=1)
    cap = cap or max(1, round(_CAP_SPREADS * totals.std(ddof=1)))
    return [Instrument(), *(Instrument(k, round(totals.mean()), cap) for k in ("call", "put"))]


def monthly_indices(observed: Observed, base: float) -> pd.DataFrame:
    """Both indices of each month; blank where a day is missing."""
    months, month = np.unique(observed.days.astype(MONTH), return_inverse=True)
    missing = ((months + ONE_MONTH).astype(DATE) - months.astype(DATE)).astype(int) - np.bincount(
        month
    )
    table = pd.DataFrame({"contract": months.astype(str), "missing_days": missing})
    for kind in ("hdd", "cdd"):
        daily = Index(np.datetime64("NaT", "M"), kind, base).of(observed.values)
        table[kind] = np.where(missing, np.nan, np.bincount(month, daily))
    return table
