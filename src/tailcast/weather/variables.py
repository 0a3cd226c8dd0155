"""One vocabulary for variables: WeatherBench's names, with the level appended."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Tail = Literal["upper", "lower"]


@dataclass(frozen=True)
class Variable:
    name: str
    aliases: str = ""  # Lower case, separated by spaces.
    units: str | None = None  # The units of `plausible`.
    plausible: tuple[float, float] | None = None  # Wider than any real value, forecast or seen.
    usual_units: tuple[str, ...] = ()  # What a file that states no units is likely to hold.
    tails: tuple[Tail, ...] = ("upper",)
    components: tuple[str, str] | None = None  # A speed is derived from these.
    accumulated: bool = False  # An amount over a window that is never negative.
    signed: bool = False  # An amount over a window that has either sign.

    @property
    def has_window(self) -> bool:
        return self.accumulated or self.signed


def _temperature(name: str, aliases: str) -> Variable:
    return Variable(name, aliases, "K", (150, 360), ("K", "degC", "degF"), ("upper", "lower"))


def _pressure(name: str, aliases: str, lowest: float) -> Variable:
    return Variable(name, aliases, "Pa", (lowest, 115_000), ("Pa", "hPa"), ("lower",))


def _speed(name: str, aliases: str, components: tuple[str, str] | None = None) -> Variable:
    # Regression can leave a calm slightly below zero.
    return Variable(name, aliases, "m/s", (-10, 200), ("m/s",), components=components)


def _flux(name: str, aliases: str) -> Variable:
    return Variable(name, aliases, "J/m2", tails=("upper", "lower"), signed=True)


def _wind(height: float, cmip_names: tuple[str, str, str] = ("", "", "")) -> list[Variable]:
    h = f"{height:g}"
    u, v = (
        Variable(
            f"{h}m_{c}_component_of_wind",
            f"{c}{h} {h}{c} {c}{h}m {c}_{h}m wind_{c}_{h}m {c}grd_{h}m {c}grd_{h}maboveground "
            f"{axis}_wind_{h}m {cmip_name}",
            "m/s",
            (-200, 200),
            ("m/s",),
        )
        for c, axis, cmip_name in zip("uv", "xy", cmip_names, strict=False)
    )
    aliases = f"si{h} {h}si ws{h} ws{h}m s{h}m ff{h} wind_speed_{h}m windspeed_{h}m wind{h}m"
    return [u, v, _speed(f"{h}m_wind_speed", f"{aliases} {cmip_names[2]}", (u.name, v.name))]


_SURFACE = [
    _temperature(
        "2m_temperature",
        "t2m t2 2t t_2m tas temperature_2m temp2m tmp2m temp_2m tmp_2maboveground "
        "air_temperature_2m",
    ),
    _temperature(
        "2m_dewpoint_temperature", "d2m 2d td2m dew_point_2m dew_point_temperature_2m dpt_2m td_2m"
    ),
    _temperature("sea_surface_temperature", "sst"),
    _pressure(
        "mean_sea_level_pressure",
        "msl mslp prmsl prmsl_meansealevel slp psl pmsl pressure_msl sea_level_pressure "
        "air_pressure_at_mean_sea_level pressure_reduced_to_mean_sea_level "
        "air_pressure_at_sea_level mslma",
        80_000,
    ),
    _pressure("surface_pressure", "sp ps pressure_surface surface_air_pressure", 25_000),
    *_wind(10, ("uas", "vas", "sfcwind")),
    *_wind(100),
    Variable("10m_wind_direction", "10wdir wdir10 wd10m wind_direction_10m"),
    _speed(
        "10m_wind_gust",
        "fg10 10fg i10fg 10fg3 fg10_3 10fg6 fg10_6 fg10m gust wind_gusts_10m wind_gust_10m "
        "wind_gust_surface wind_speed_of_gust_10m vmax_10m max_i10fg",
    ),
    Variable(
        "total_precipitation",
        "tp precipitation precip rain rainfall apcp precipitation_amount precipitation_surface "
        "apcp_surface precipitation_flux lwe_thickness_of_precipitation_amount pr "
        "total_precipitation_surface tot_prec",
        "mm",
        (-50, 20_000),
        ("mm", "m"),
        accumulated=True,
    ),
    Variable(
        "surface_solar_radiation_downwards",
        "ssrd dswrf sdswrf dswrf_surface rsds downward_short_wave_radiation_flux_surface "
        "surface_downwelling_shortwave_flux_in_air",
        "J/m2",
        accumulated=True,
    ),
    Variable(
        "surface_thermal_radiation_downwards",
        "strd dlwrf sdlwrf dlwrf_surface rlds downward_long_wave_radiation_flux_surface",
        "J/m2",
        accumulated=True,
    ),
    Variable("surface_net_solar_radiation", "ssr", "J/m2", accumulated=True),
    # ECMWF's names only: it counts downward as positive, and NOAA upward.
    _flux("surface_net_thermal_radiation", "str"),
    _flux("surface_latent_heat_flux", "slhf"),
    _flux("surface_sensible_heat_flux", "sshf"),
]

# Variables on pressure levels, whose names end in the level in hPa.
_UPPER_AIR = [
    Variable("geopotential", "z", "m2/s2", tails=("upper", "lower")),
    Variable("geopotential_height", "gh hgt zg", "m", tails=("upper", "lower")),
    _temperature("temperature", "t ta air_temperature"),
    Variable(
        "u_component_of_wind",
        "u ua wind_u u_wind x_wind eastward_wind",
        "m/s",
        (-250, 250),
        ("m/s",),
    ),
    Variable(
        "v_component_of_wind",
        "v va wind_v v_wind y_wind northward_wind",
        "m/s",
        (-250, 250),
        ("m/s",),
    ),
    _speed("wind_speed", "ws"),
    Variable("specific_humidity", "q hus"),
    Variable("relative_humidity", "r rh"),
    Variable("vertical_velocity", "w"),
    Variable("vorticity", "vo"),
]


def _by_alias(variables: list[Variable]) -> dict[str, Variable]:
    return {alias: v for v in variables for alias in (v.name, *v.aliases.split())}


_SURFACE_NAMES, _UPPER_AIR_NAMES = _by_alias(_SURFACE), _by_alias(_UPPER_AIR)
_WITH_HEIGHT = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)m(?![a-z])")
_WITH_LEVEL = re.compile(r"([a-z_]+?)_?(\d+)(?:hpa)?")


@lru_cache(maxsize=1024)
def _find_wind_at_height(key: str) -> Variable | None:
    """Return the wind variable that a name with a height in metres, such as ws80m, denotes."""
    match = _WITH_HEIGHT.search(key)
    return _by_alias(_wind(float(match[1]))).get(key) if match else None


@lru_cache(maxsize=4096)
def canonical_name(name: str, level: float | None = None) -> str:
    """Our name for `name`, at `level` hPa if given. An unknown variable keeps its own name."""
    key = re.sub(r"[\s-]+", "_", name.strip().lower())
    if level is not None:
        return f"{_UPPER_AIR_NAMES[key].name if key in _UPPER_AIR_NAMES else name}_{level:g}"
    if known := _SURFACE_NAMES.get(key) or _find_wind_at_height(key):
        return known.name
    if (match := _WITH_LEVEL.fullmatch(key)) and match[1] in _UPPER_AIR_NAMES:
        return canonical_name(match[1], int(match[2])) if int(match[2]) >= 10 else name
    return key if key in ("temperature", "wind_speed") else name


@lru_cache(maxsize=4096)
def describe(name: str) -> Variable:
    """What is known about a canonical name; defaults for a variable that we do not know."""
    if at_height := _SURFACE_NAMES.get(name) or _find_wind_at_height(name):
        return at_height
    stem = name.rpartition("_")[0] if name.rpartition("_")[2].isdigit() else name
    known = _UPPER_AIR_NAMES.get(stem)
    return known if known and known.name == stem else Variable(name)
