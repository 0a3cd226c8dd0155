"""The three rules by which a deviation from the bid is charged."""

from dataclasses import dataclass

import numpy as np

from tailcast.desks.clock import DAY
from tailcast.desks.settings import WindDesk
from tailcast.desks.wind.prices import ROLES_BY_RULE, Prices, read_price_table
from tailcast.errors import InputError

PRICE_MEMORY = 90 * DAY  # Of regulation prices, for the two-price quantile.
_SHORTEST_PRICE = np.timedelta64(5, "m")


@dataclass(frozen=True, eq=False)
class Market:
    rule: str
    desk: WindDesk
    zone: str | None
    currency: str = ""
    prices: Prices | None = None
    notes: tuple[str, ...] = ()

    def prices_at(self, starts: np.ndarray, period: np.timedelta64) -> dict[str, np.ndarray]:
        """The mean of the prices that cover each period, as (period, 1); NaN if one is missing."""
        if not (prices := self.prices):
            return {}
        step = max(prices.lengths.min(), _SHORTEST_PRICE)
        moments = starts[:, None] + step * np.arange(-(-period // step))
        rows = np.searchsorted(prices.starts, moments, "right") - 1
        covered = (rows >= 0) & (moments < prices.starts[rows] + prices.lengths[rows])
        return {
            name: np.where(covered, values[rows], np.nan).mean(axis=1, keepdims=True)
            for name, values in prices.values.items()
        }

    def cost(self, excess: np.ndarray, prices: dict[str, np.ndarray]) -> np.ndarray:
        """What is lost against bidding the actual output, where `excess` is actual less bid."""
        if self.rule == "single-price":
            return (prices["spot"] - prices["imbalance"]) * excess + self.desk.penalty * excess**2
        short, surplus = (
            (self.desk.short_cost, self.desk.surplus_cost)
            if self.rule == "fixed"
            else (prices["up"] - prices["spot"], prices["spot"] - prices["down"])
        )
        return short * np.maximum(-excess, 0) + surplus * np.maximum(excess, 0)

    @property
    def wants_mean(self) -> bool:
        """A quadratic penalty makes the mean the best bid."""
        return self.rule == "single-price" and self.desk.quantile is None

    def levels(self, decided: np.ndarray, delay: np.timedelta64) -> np.ndarray:
        """The quantile to bid at each decision. A price is known after `delay`, once it is over."""
        desk, prices = self.desk, self.prices
        if desk.quantile or self.rule != "two-price" or not prices:
            fixed = desk.surplus_cost / (desk.short_cost + desk.surplus_cost)
            level = desk.quantile or (fixed if self.rule == "fixed" else 0.5)
            return np.full(decided.size, level)
        spot, up, down = (prices.values[role] for role in ROLES_BY_RULE["two-price"])
        costs = np.where(np.isnan(spot + up + down), 0, [up - spot, spot - down]).clip(min=0)
        totals = np.pad(costs.cumsum(axis=1), ((0, 0), (1, 0)))
        known = prices.starts + np.maximum(prices.lengths, delay)
        first, last = np.searchsorted(known, np.array([decided - PRICE_MEMORY, decided]), "right")
        short, surplus = totals[:, last] - totals[:, first]
        both = (short > 0) & (surplus > 0)
        return np.divide(surplus, short + surplus, out=np.full(both.size, 0.5), where=both)

    def __str__(self) -> str:
        desk = self.desk
        return {
            "fixed": f"fixed costs of {desk.short_cost:g} for each unit short and "
            f"{desk.surplus_cost:g} for each unit over",
            "two-price": "two prices: shortfalls at up-regulation, surpluses at down-regulation",
            "single-price": f"a single imbalance price, less {desk.penalty:g} times the squared "
            "imbalance",
        }[self.rule]


def open_market(desk: WindDesk) -> Market:
    """Return the desk's settlement rule, with its prices if it has any."""
    if desk.prices is None:
        if desk.settlement not in (None, "fixed"):
            raise InputError(f"{desk.settlement} settlement needs prices. Give --prices TABLE.")
        return Market("fixed", desk, desk.timezone, desk.currency or "")
    prices = read_price_table(desk)
    zone = desk.timezone or prices.zone
    return Market(prices.rule, desk, zone, prices.currency, prices, prices.notes)
