"""What a forecast is worth: two trading desks, settled on the weather that came."""

from typing import Any

from tailcast.desks.degree_days.desk import run as trade_degree_days
from tailcast.desks.scoring import score_tables
from tailcast.desks.settings import DegreeDayDesk, WindDesk, make_desk
from tailcast.desks.wind.desk import run as bid_wind
from tailcast.errors import InputError
from tailcast.study.results import Results, require_writable

__all__ = ["DegreeDayDesk", "WindDesk", "backtest", "score_tables"]

_DESKS: dict[str, Any] = {
    "wind-power": (WindDesk, bid_wind),
    "degree-days": (DegreeDayDesk, trade_degree_days),
}


def backtest(desk: str, forecasts: Any, truth: Any = None, **settings: Any) -> Results:
    """Trade on each forecast and settle on the truth. The twin of `tailcast backtest`.

    Each decision uses only what was known when it was made.

    Args:
        desk: "wind-power" or "degree-days".
        forecasts: As for `verify`.
        truth: What happened.
        **settings: The fields of `WindDesk` or `DegreeDayDesk`, which are the command's flags.
            With `output`, the results are saved in that folder.

    Returns:
        Each model's and strategy's costs and profits, with every trade in `tables["trades"]`.

    Raises:
        InputError: The input is at fault. The message gives the remedy.

    Examples:
        A farm that always makes 0.4 of its capacity, where a unit short costs 2:

        >>> import pandas as pd, tailcast
        >>> days = pd.date_range("2024-01-01", periods=10)
        >>> farm = pd.DataFrame({"time": days, "obs": 0.4, "forecast": 0.5})
        >>> scores = tailcast.backtest("wind-power", farm, lead="24h").scores
        >>> scores.query("metric == 'imbalance_cost' and event == 'mean'").value.round(3).item()
        0.2
    """
    if desk not in _DESKS:
        raise InputError(f"There is no desk '{desk}'. Choose {' or '.join(_DESKS)}.")
    kind, run = _DESKS[desk]
    chosen = make_desk(kind, forecasts, truth, settings)
    if chosen.output:
        require_writable(chosen.output)
    results = run(chosen)
    if chosen.output:
        results.save(chosen.output)
    return results
