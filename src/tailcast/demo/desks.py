"""Both desks on the simulated world."""

from tailcast.demo.world import World
from tailcast.desks import backtest
from tailcast.study.results import Results
from tailcast.weather.times import duration_text

_FARM, _CITY = "North Sea=55,3", "Inland=52,10"


def run_desks(world: World) -> list[Results]:
    """A 100 MW farm that bids on the shortest lead, and a city's degree days."""
    lead = next(iter(world.forecasts.values())).lead.values[0]
    wind = backtest(
        "wind-power",
        world.forecasts,
        world.truth,
        sites=_FARM,
        lead=duration_text(lead),
        capacity=100,
        short_cost=40,
        surplus_cost=20,
        currency="EUR",
    )
    degree_days = backtest(
        "degree-days",
        world.forecasts,
        world.truth,
        history=world.history,
        sites=_CITY,
        currency="EUR",
    )
    return [wind, degree_days]
