"""tailcast backtest"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Typer

from tailcast.cli.command import Command
from tailcast.cli.options import (
    FORECASTS,
    SAMPLE,
    Folder,
    History,
    Reference,
    Resamples,
    Truth,
    argument,
    option,
    switch,
)
from tailcast.cli.terminal import given, lone_or_named, show

backtest = Typer(
    help="Trade on forecasts, and settle on the weather that came.", no_args_is_help=True
)
_DEFAULT_OUTPUT = Path("tailcast-backtest")

_sample, _farm, _market, _timing = (
    partial(option, section=title) for title in (SAMPLE, "Farm", "Market", "Timing")
)
Forecasts = Annotated[list[str], argument("NAME=PATH...", FORECASTS)]
Variable = Annotated[str | None, _sample("NAME", "The variable to read, if that is unclear.")]
Sites = Annotated[
    list[str] | None,
    _sample("SITE", "A station's id, LAT,LON or NAME=LAT,LON.", "--site", default="every station"),
]
SiteTable = Annotated[str | None, _sample("PATH", "Or a table with a row for each site.")]
Start = Annotated[str | None, _sample("DATE", "The first day to count.")]
End = Annotated[str | None, _sample("DATE", "The last day to count.")]
Currency = Annotated[str | None, _market("NAME", "A label for amounts of money.")]
Gate = Annotated[str | None, _timing("HH:MM", "When each day's trading closes.", default="12:00")]
Zone = Annotated[str | None, _timing("ZONE", "The market's, as in Europe/Berlin.", default="UTC")]
Published = Annotated[
    str | None, _timing("DURATION", "From a run's start until it can be used.", default="7h")
]
Known = Annotated[str | None, _timing("DURATION", "How late observations arrive.")]
Lead = Annotated[str | None, _timing("DURATION", "Settle this lead, whatever the gate closure.")]


@backtest.command(cls=Command)
def wind_power(
    forecasts: Forecasts,
    truth: Truth = None,
    output: Folder = _DEFAULT_OUTPUT,
    variable: Variable = None,
    sites: Sites = None,
    site_table: SiteTable = None,
    start: Start = None,
    end: End = None,
    curve: Annotated[
        str | None,
        _farm("CURVE", "generic, low-wind, high-wind, a table, or TABLE#TYPE.", default="generic"),
    ] = None,
    hub_height: Annotated[float | None, _farm("METRES", "The hubs' height.", default="100")] = None,
    wind_height: Annotated[
        float | None, _farm("METRES", "The height of a wind that states none.", default="the hubs'")
    ] = None,
    shear: Annotated[float | None, _farm("X", "The power law's exponent.", default="1/7")] = None,
    cut_out: Annotated[
        float | None, _farm("M/S", "Turbines stop above this speed.", default="the curve's end")
    ] = None,
    capacity: Annotated[float | None, _farm("MW", "Each site's capacity.")] = None,
    portfolio: Annotated[
        bool, switch("--portfolio", "Bid all sites as one.", section="Farm")
    ] = False,
    prices: Annotated[str | None, _market("PATH", "A table of prices per MWh.")] = None,
    settlement: Annotated[
        str | None, _market("RULE", "fixed, two-price or single-price.", default="as prices allow")
    ] = None,
    short_cost: Annotated[
        float | None, _market("X", "fixed: the cost of a unit short.", default="2")
    ] = None,
    surplus_cost: Annotated[
        float | None, _market("X", "fixed: the cost of a unit over.", default="1")
    ] = None,
    penalty: Annotated[
        float | None, _market("X", "single-price: the cost per squared MWh.", default="0.07")
    ] = None,
    quantile: Annotated[
        float | None, _market("Q", "The quantile to bid.", default="set by the costs")
    ] = None,
    currency: Currency = None,
    gate_closure: Gate = None,
    timezone: Zone = None,
    period: Annotated[
        str | None,
        _timing("DURATION", "The length of a delivery.", default="the truth's step, up to 1h"),
    ] = None,
    publication_delay: Published = None,
    observation_delay: Known = None,
    lead: Lead = None,
    reference: Reference = None,
    resamples: Resamples = None,
) -> None:
    """Bid a wind farm's output a day ahead."""
    _run("wind-power", **given(locals()))


@backtest.command(cls=Command)
def degree_days(
    forecasts: Forecasts,
    truth: Truth = None,
    history: History = None,
    output: Folder = _DEFAULT_OUTPUT,
    variable: Variable = None,
    sites: Sites = None,
    site_table: SiteTable = None,
    start: Start = None,
    end: End = None,
    quotes: Annotated[
        str | None, _market("PATH", "A table of quotes.", default="prices from past years")
    ] = None,
    index: Annotated[str | None, _market("hdd|cdd", "The index.", default="by season")] = None,
    degrees: Annotated[str | None, _market("C|F", "Its units.", default="the truth's")] = None,
    base: Annotated[float | None, _market("DEGREES", "Its base.", default="18 °C or 65 °F")] = None,
    cap: Annotated[
        float | None, _market("POINTS", "The most an option pays.", default="2 standard deviations")
    ] = None,
    tick: Annotated[float | None, _market("X", "Money per point and lot.", default="20")] = None,
    cost: Annotated[
        float | None, _market("POINTS", "The cost of trading a lot.", default="0.5")
    ] = None,
    position_limit: Annotated[
        int | None, _market("LOTS", "The most to hold of an instrument.", default="10")
    ] = None,
    currency: Currency = None,
    gate_closure: Gate = None,
    timezone: Zone = None,
    publication_delay: Published = None,
    observation_delay: Known = None,
    lead: Lead = None,
    reference: Reference = None,
    resamples: Resamples = None,
) -> None:
    """Trade monthly heating and cooling futures and options."""
    _run("degree-days", **given(locals()))


def _run(desk: str, forecasts: list[str], **settings: Any) -> None:
    import tailcast

    show(tailcast.backtest(desk, lone_or_named(forecasts), **settings), settings["output"])
