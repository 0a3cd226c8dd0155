"""Each provider's columns, units, time support and quality codes, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from tailcast.sources.field import DayBoundary, Statistic


@dataclass(frozen=True)
class Element:
    """The meaning of one provider column."""

    variable: str
    units: str
    statistic: Statistic | None = None
    window: str | None = None  # None with a statistic means a calendar date.
    offset: str = "0h"  # From the row's timestamp to the valid time.
    scale: float = 1  # From the stored number to `units`.
    missing: tuple[float, ...] = ()  # In addition to the layout's codes.
    trace: float | None = None  # The code for an amount too small to measure.


@dataclass(frozen=True)
class QualityFlag:
    """A column of codes that accepts or rejects each value of an element."""

    column: str  # {} stands for the element's column.
    # Regular expressions. The first key that matches the row's source gives the accepted codes.
    accepted_by_source: Mapping[str, str]
    source_column: str = ""
    is_precipitation_only: bool = False


@dataclass(frozen=True)
class Layout:
    """How to convert one provider's table."""

    name: str
    elements: Mapping[str, Element]  # By column name; spaces separate alternative names.
    missing: tuple[float, ...] = ()
    flags: tuple[QualityFlag, ...] = ()
    day_boundary: DayBoundary = "unstated"
    is_integer: bool = False  # A fraction means that the values were already converted.
    has_reports: bool = True  # See `Table.reports`. False keeps sub-hourly timestamps.
    note: str = ""


def _scale_all(elements: Mapping[str, Element], scale: float) -> dict[str, Element]:
    return {name: replace(element, scale=scale) for name, element in elements.items()}


def _precipitation(window: str | None, offset: str = "0h", trace: float | None = None) -> Element:
    return Element("total_precipitation", "mm", "sum", window, offset, trace=trace)


def _radiation(window: str | None, offset: str = "0h", scale: float = 1e4) -> Element:
    """The default `scale` is for J/cm2."""
    return Element("surface_solar_radiation_downwards", "J/m2", "sum", window, offset, scale)


def _daily(base: Element, statistic: Statistic) -> Element:
    suffix = "daily_mean" if statistic == "mean" else statistic
    return Element(f"{base.variable}_{suffix}", base.units, statistic)


def _over(base: Element, statistic: Statistic, window: str) -> Element:
    return replace(base, statistic=statistic, window=window)


_TEMPERATURE = Element("2m_temperature", "degC")
_DEWPOINT = Element("2m_dewpoint_temperature", "degC")
_SEA_LEVEL_PRESSURE = Element("mean_sea_level_pressure", "hPa")
_SURFACE_PRESSURE = Element("surface_pressure", "hPa")
_WIND = Element("10m_wind_speed", "m/s")
_GUST = Element("10m_wind_gust", "m/s")
_HUMIDITY = Element("2m_relative_humidity", "%")
_SNOW_DEPTH = Element("snow_depth", "cm")

_NOAA_HOURLY = {
    "temperature": _TEMPERATURE,
    "dew_point_temperature": _DEWPOINT,
    "sea_level_pressure": _SEA_LEVEL_PRESSURE,
    "station_level_pressure": _SURFACE_PRESSURE,
    "wind_speed": _WIND,
    "wind_gust": _GUST,
    "precipitation": _precipitation("1h"),
} | {f"precipitation_{hours}_hour": _precipitation(f"{hours}h") for hours in range(2, 25)}

# ISD's packed cells are split into columns under GHCNh's names before this layout applies.
ISD = Layout(
    "ISD",
    _scale_all(_NOAA_HOURLY, 0.1),
    flags=(
        QualityFlag("{}_Quality_Code", {".*": "[^2367]?"}),
        QualityFlag("{}_Measurement_Code", {".*": "[^145678IJ]?"}, is_precipitation_only=True),
    ),
)
ISD_LITE = Layout(
    "ISD-Lite",
    {
        name: replace(element, trace=-1) if element.window else element
        for name, element in ISD.elements.items()
    },
    missing=(-9999,),
)

_NCEI_SOURCES = "313|314|315|322|335|343|344|346"
_USAF_SOURCES = "220|221|222|223|347|348"
# Tables 2 and 3 of GHCNh's documentation. Some releases append a description, as in 9-Missing.
GHCNH = Layout(
    "GHCNh",
    _NOAA_HOURLY,
    missing=(-999, -999.9, -9999),
    flags=(
        QualityFlag(
            "{}_Quality_Code",
            {
                _NCEI_SOURCES: "([01459ACIMPRU](-.*)?)?",
                _USAF_SOURCES: "([0149](-.*)?)?",
                "345": "([09](-.*)?)?",
                ".*": "([01459](-.*)?)?",
            },
            "{}_Source_Code",
        ),
        QualityFlag(
            "{}_Measurement_Code",
            {
                _USAF_SOURCES: "(?![1345678IJ](-|$)).*",
                "382": "[gZT]?|9-Missing",
                ".*": "(?![145678IJ](-|$)).*",
            },
            "{}_Source_Code",
            is_precipitation_only=True,
        ),
    ),
)

_GHCND = {
    "TMAX": _daily(_TEMPERATURE, "max"),
    "TMIN": _daily(_TEMPERATURE, "min"),
    "TAVG": _daily(_TEMPERATURE, "mean"),
    "PRCP": _precipitation(None),
    "AWND": _daily(_WIND, "mean"),
    "WSF2": _daily(_WIND, "max"),
    "WSF5 WSFG": _daily(_GUST, "max"),
}
_GHCND_SNOW = {"SNOW": Element("snowfall", "mm", "sum"), "SNWD": Element("snow_depth", "mm")}
GHCND_METRIC = Layout(
    "GHCN-Daily in metric units",
    _GHCND | _GHCND_SNOW,
    missing=(-9999,),
    # Measurement, quality and source flags. Any quality flag marks a failed check.
    flags=(QualityFlag("{}_ATTRIBUTES", {".*": r"[^,]*(,\s*(,.*)?)?"}),),
)
GHCND = replace(
    GHCND_METRIC,
    name="GHCN-Daily, scaled from tenths",
    elements=_scale_all(_GHCND, 0.1) | _GHCND_SNOW,
    is_integer=True,
)
_US_UNITS = {"degC": "degF", "mm": "inch", "m/s": "mile/h"}
GHCND_US = replace(
    GHCND_METRIC,
    name="GHCN-Daily in US customary units",
    elements={
        name: replace(element, units=_US_UNITS[element.units])
        for name, element in GHCND_METRIC.elements.items()
    },
)

_KNMI_DAILY = {
    "TG": _daily(_TEMPERATURE, "mean"),
    "TN": _daily(_TEMPERATURE, "min"),
    "TX": _daily(_TEMPERATURE, "max"),
    "FG": _daily(_WIND, "mean"),
    "FHX": _daily(_WIND, "max"),
    "FXX": _daily(_GUST, "max"),
    "PG": _daily(_SEA_LEVEL_PRESSURE, "mean"),
    "PN": _daily(_SEA_LEVEL_PRESSURE, "min"),
    "PX": _daily(_SEA_LEVEL_PRESSURE, "max"),
    "RH": _precipitation("24h", "24h", trace=-1),
    "RD": _precipitation("24h", "8h"),  # Manual gauges, read at 08 UTC.
}
KNMI_DAILY = Layout(
    "KNMI's station data, scaled from tenths",
    _scale_all(_KNMI_DAILY, 0.1) | {"Q": _radiation("24h", "24h")},
    day_boundary="utc",
    is_integer=True,
)
_KNMI_HOURLY = {
    "T": _TEMPERATURE,
    "TD": _DEWPOINT,
    "FF": _WIND,
    "FH": _over(_WIND, "mean", "1h"),
    "FX": _over(_GUST, "max", "1h"),
    "P": _SEA_LEVEL_PRESSURE,
    "RH": _precipitation("1h", trace=-1),
}
KNMI_HOURLY = replace(KNMI_DAILY, elements=_scale_all(_KNMI_HOURLY, 0.1) | {"Q": _radiation("1h")})

_ECAD = {
    "TX": _daily(_TEMPERATURE, "max"),
    "TN": _daily(_TEMPERATURE, "min"),
    "TG": _daily(_TEMPERATURE, "mean"),
    "RR": _precipitation(None),
    "PP": _daily(_SEA_LEVEL_PRESSURE, "mean"),
    "FG": _daily(_WIND, "mean"),
    "FX": _daily(_GUST, "max"),
    "SS": Element("sunshine_duration", "h", "sum"),
}
ECAD = Layout(
    "ECA&D, scaled to the units of its header",
    _scale_all(_ECAD, 0.1)
    | {
        "QQ": _radiation(None, scale=86_400),  # A daily mean in W/m2.
        "HU": _daily(_HUMIDITY, "mean"),
        "SD": _SNOW_DEPTH,
    },
    missing=(-9999,),
    flags=(QualityFlag("Q_{}", {".*": "0?"}),),
    is_integer=True,
)

DWD_DAILY = Layout(
    "DWD's daily station data",
    {
        "TMK LUFTTEMPERATUR": _daily(_TEMPERATURE, "mean"),
        "TXK LUFTTEMPERATUR_MAXIMUM": _daily(_TEMPERATURE, "max"),
        "TNK LUFTTEMPERATUR_MINIMUM": _daily(_TEMPERATURE, "min"),
        "FM WINDGESCHWINDIGKEIT": _daily(_WIND, "mean"),
        "FX WINDSPITZE_MAXIMUM": _daily(_GUST, "max"),
        "PM LUFTDRUCK_STATIONSHOEHE": _daily(_SURFACE_PRESSURE, "mean"),
        "UPM REL_FEUCHTE": _daily(_HUMIDITY, "mean"),
        "RSK RS NIEDERSCHLAGSHOEHE": _precipitation("24h", "30h"),  # 06 UTC to 06 UTC.
        "SDK SONNENSCHEINDAUER": Element("sunshine_duration", "h", "sum"),
        "SHK_TAG SH_TAG SCHNEEHOEHE": _SNOW_DEPTH,
        "FG_STRAHL": _radiation(None),
    },
    missing=(-999,),
    day_boundary="utc",
)
DWD_HOURLY = Layout(
    "DWD's hourly station data",
    {
        "TT_TU TT TT_STD": _TEMPERATURE,
        "TD TD_STD": _DEWPOINT,
        "RF_TU RF_STD": _HUMIDITY,
        "FF": _WIND,
        "F": _over(_WIND, "mean", "1h"),
        "FX_911": _over(_GUST, "max", "1h"),
        "P": _SEA_LEVEL_PRESSURE,
        "P0": _SURFACE_PRESSURE,
        "R1": _precipitation("1h"),
        "SD_SO": Element("sunshine_duration", "min", "sum", "1h"),
    },
    missing=(-999,),
)
DWD_MINUTES = Layout(
    "DWD's 10-minute or solar station data",
    {
        "TT_10": _TEMPERATURE,
        "TD_10": _DEWPOINT,
        "RF_10": _HUMIDITY,
        "PP_10": _SURFACE_PRESSURE,
        "FF_10": _WIND,  # A 10-minute mean is the standard observation of the instant wind.
        "FX_10": _over(_GUST, "max", "10min"),
        "RWS_10": _precipitation("10min"),
        "GS_10": _radiation("10min"),
        "FG_LBERG": _radiation("1h"),  # Hours of true solar time, stamped in UTC at their end.
    },
    missing=(-999,),
    has_reports=False,
)

# Each column has its own run of nines: 999.0 hPa is a real pressure.
NDBC = Layout(
    "NDBC's standard meteorological data",
    {
        "WSPD SPD": Element("wind_speed", "m/s", missing=(99,)),
        "GST GSP": Element("wind_gust", "m/s", missing=(99,)),
        "WVHT": Element("significant_wave_height", "m", missing=(99,)),
        "PRES BAR BARO": replace(_SEA_LEVEL_PRESSURE, missing=(9999,)),
        "ATMP": Element("temperature", "degC", missing=(99, 999)),
        "WTMP": Element("sea_surface_temperature", "degC", missing=(99, 999)),
        "DEWP": Element("dewpoint_temperature", "degC", missing=(99, 999)),
    },
    note="NDBC files state no sensor height, so wind and temperature are not named 10 m or 2 m. "
    "To score one as such, select it and add variable=, as in #WSPD,variable=10m_wind_speed.",
)

PVGIS = Layout(
    "PVGIS",
    {
        "P": Element("power", "W"),
        "G(h)": Element("surface_solar_radiation_downwards", "W/m2"),
        "Gb(n)": Element("direct_normal_irradiance", "W/m2"),
        "Gd(h)": Element("diffuse_horizontal_irradiance", "W/m2"),
        "G(i)": Element("in_plane_irradiance", "W/m2"),
        "Gb(i)": Element("in_plane_direct_irradiance", "W/m2"),
        "Gd(i)": Element("in_plane_diffuse_irradiance", "W/m2"),
        "Gr(i)": Element("in_plane_reflected_irradiance", "W/m2"),
        "T2m": _TEMPERATURE,
        "RH": _HUMIDITY,
        "WS10m": _WIND,
        "SP": Element("surface_pressure", "Pa"),
    },
    has_reports=False,
)
