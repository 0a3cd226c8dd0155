"""Value one month's contracts at each decision, take positions, and mark them to market."""

from dataclasses import dataclass
from operator import add

import numpy as np

from tailcast.desks.degree_days.contracts import Index, Instrument, Listing
from tailcast.desks.degree_days.daily import Outlook
from tailcast.desks.members import mean_of
from tailcast.desks.settings import DegreeDayDesk

STRATEGIES = ["mean", "calibrated", "climatology", "perfect"]
_SIDES = np.array([0, 1, -1])
_NOISE = 1e-6  # Index points. A smaller edge is rounding.


@dataclass(frozen=True, eq=False)
class Month:
    index: Index
    temperatures: np.ndarray  # (day)
    known: np.ndarray  # (day): when each becomes known.
    years: np.ndarray  # (year, day)

    def outcomes(
        self, times: np.ndarray, outlook: Outlook | None = None, strategy: str = "mean"
    ) -> np.ndarray:
        """(time, outcome): the days observed, then each member, then each past year."""
        seen = self.known <= times[:, None]
        observed = np.where(seen, self.index.of(self.temperatures), 0).sum(axis=1)
        ahead, open_days = np.zeros((times.size, 1)), ~seen
        if outlook is not None:
            rows = outlook.newest(self.index.days, times)
            forecast = open_days & (rows >= 0)
            members = self.index.of(outlook.members[strategy][rows])
            ahead = np.where(forecast[..., None], members, 0).sum(axis=1)
            open_days &= ~forecast
        rest = open_days @ self.index.of(self.years).T
        return (observed[:, None, None] + ahead[:, :, None] + rest[:, None]).reshape(times.size, -1)

    def in_reach(self, times: np.ndarray, outlook: Outlook) -> np.ndarray:
        """Whether a day still open is forecast at each time, and whether by one in its warm-up."""
        rows = outlook.newest(self.index.days, times)
        forecast = (self.known > times[:, None]) & (rows >= 0)
        warming = forecast & np.append(outlook.warming, False)[rows]
        return np.array([forecast.any(axis=1), warming.any(axis=1)])


@dataclass(frozen=True, eq=False)
class Account:
    """One listing's decisions. The last four are (model, strategy, time)."""

    instrument: Instrument
    times: np.ndarray
    payoff: float
    value: np.ndarray  # What the strategy thought it worth.
    position: np.ndarray
    price: np.ndarray  # At which the position changed.
    marked: np.ndarray  # Profit until the next decision, or settlement, in index points.

    @property
    def lots(self) -> np.ndarray:
        return np.diff(self.position, prepend=0)


class Prospects:
    """A month's possible indices at some decisions, which all of its instruments share."""

    def __init__(self, month: Month, times: np.ndarray, outlooks: list[Outlook]) -> None:
        self.times, self.settled = times, month.index.of(month.temperatures).sum()
        self.from_past_years = month.outcomes(times)
        self.forecast = [[month.outcomes(times, o, s) for s in STRATEGIES[:2]] for o in outlooks]


def trade(prospects: Prospects, listing: Listing, desk: DegreeDayDesk) -> Account:
    times, instrument = listing.times, listing.instrument
    payoff = float(instrument.payoff(prospects.settled))

    def worth(outcomes: np.ndarray) -> np.ndarray:
        return mean_of(instrument.payoff(outcomes))

    burn, known = worth(prospects.from_past_years), np.full(times.size, payoff)
    value = np.array([[*map(worth, own), burn, known] for own in prospects.forecast])
    bid, ask = (burn if side is None else side for side in (listing.bid, listing.ask))
    side = _held(value > ask + desk.cost + _NOISE, value < bid - desk.cost - _NOISE)
    side[:, -1] = _best_in_hindsight(bid - desk.cost, ask + desk.cost, payoff)
    position = side * desk.position_limit
    lots, mid = np.diff(position, prepend=0), (bid + ask) / 2
    price = np.where(lots > 0, ask, bid)
    marked = (
        position * np.diff(mid, append=payoff) - lots * (price - mid) - np.abs(lots) * desk.cost
    )
    return Account(instrument, times, payoff, value, position, price, marked)


def _held(buy: np.ndarray, sell: np.ndarray) -> np.ndarray:
    """1 or -1 from each signal until the next, and 0 before the first."""
    signal = buy.astype(int) - sell
    latest = np.maximum.accumulate(np.where(signal != 0, np.arange(signal.shape[-1]), 0), axis=-1)
    return np.take_along_axis(signal, latest, axis=-1)


def _best_in_hindsight(bid: np.ndarray, ask: np.ndarray, payoff: float) -> np.ndarray:
    """The sides that earn most, knowing every price to come, by dynamic programming."""
    change = _SIDES - _SIDES[:, None]
    # A trade must gain something, or it is not made.
    cash = -change * np.where(change > 0, ask[:, None, None], bid[:, None, None])
    cash -= _NOISE * np.abs(change)
    best, moves = (_SIDES * payoff).tolist(), []
    for step in cash[::-1].tolist():  # Three by three numbers are quicker without NumPy.
        options = [list(map(add, row, best)) for row in step]
        best = list(map(max, options))
        moves.append(list(map(list.index, options, best)))
    states = [0]
    for move in reversed(moves):
        states.append(move[states[-1]])
    return _SIDES[states[1:]]
