"""What providers leave unstated in their files, as data. Self-describing axes need no layout."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tailcast.sources.arrays import Store


@dataclass(frozen=True)
class Layout:
    """How to recognize one provider's files, and the metadata that they lack."""

    name: str
    required_names: str = ""  # Of arrays or dimensions, all of which must be present.
    attribute_pattern: str = ""  # Searched for in the global attributes, as "name=value" lines.
    defaults: Mapping[str, str] = field(default_factory=dict)  # Overrides; the user's replace them.
    dim_aliases: Mapping[str, str] = field(default_factory=dict)
    history_dim: str = ""  # A dimension of which only the last entry is read.
    name_prefix: str = ""  # A pattern to remove from the start of names.
    names: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)  # By stored name, where none is stated.
    # The provider's usual accumulation convention, which `accumulate` must confirm: one of its
    # own; "3h-step" for steps that begin at 3 h; or "era5" or "ecmwf", where the values decide.
    rain: str = ""
    radiation: str = ""
    init_in_epoch: bool = False  # The init time follows from the epoch of the time axis.
    # Arrays whose quantity and units are in the global attributes, and their missing-value code.
    generic_arrays: tuple[str, ...] = ()
    missing_codes: tuple[float, ...] = ()


def _make_dynamical_layout(model: str, rain: str, radiation: str) -> Layout:
    name, pattern = f"dynamical.org ({model})", f"dataset_id={model}"
    return Layout(name, "init_time lead_time", pattern, rain=rain, radiation=radiation)


def _make_verif_layout(array_name: str) -> Layout:
    return Layout(
        "verif",
        f"time leadtime location {array_name}",
        units={"time": "seconds since 1970-01-01", "leadtime": "hours"},
        generic_arrays=("obs", "fcst", "ensemble"),
        missing_codes=(-999,),
    )


_ISD_RAIN = {f"ra{hours}": f"total_precipitation_{hours}hr" for hours in (1, 3, 6, 12, 24)}

LAYOUTS = (
    Layout(
        "Aurora",
        "rollout_step batch history",
        defaults={"time": "time", "lead": "rollout_step", "lead_units": "6h"},
        dim_aliases={"time": "batch"},
        history_dim="history",
        name_prefix="surf_|atmos_|static_",
    ),
    _make_dynamical_layout("noaa-gefs", "3h-step", "6h-restart"),
    _make_dynamical_layout("noaa-gfs", "1h-step", "6h-restart"),
    _make_dynamical_layout("ecmwf-ifs", "3h-step", "3h-step"),
    _make_dynamical_layout("ecmwf-aifs", "6h-step", "6h-step"),
    Layout("dynamical.org", "init_time lead_time precipitation_surface", rain="step"),
    Layout(
        "WeatherReal-ISD",
        "station time lat lon t td",
        names={
            "t": "2m_temperature",
            "td": "2m_dewpoint_temperature",
            "ws": "10m_wind_speed",
            "wd": "10m_wind_direction",
            "c": "total_cloud_cover",
            **_ISD_RAIN,
        },
        units={"t": "degC", "td": "degC", "sp": "hPa", "msl": "hPa", "ws": "m/s", "c": "okta"}
        | dict.fromkeys(_ISD_RAIN, "mm"),
    ),
    Layout(
        "StationBench",
        "station_id time latitude longitude",
        units={"2m_temperature": "K", "10m_wind_speed": "m/s"},
    ),
    *map(_make_verif_layout, ("obs", "fcst", "ensemble")),
    Layout("cfgrib (NOAA)", "step", "GRIB_centre=kwbc", rain="noaa", radiation="noaa"),
    Layout("cfgrib (ECMWF)", "step", "GRIB_centre=ecmf", rain="ecmwf", radiation="ecmwf"),
    Layout("CDS download", "valid_time expver", "GRIB_centre=ecmf", rain="era5", radiation="era5"),
    Layout("old CDS download", "", "grib_to_netcdf.*adaptor.mars", rain="era5", radiation="era5"),
    Layout("anemoi-inference", "values forecast_period", rain="step", radiation="step"),
    Layout(
        "anemoi-inference",
        "values time latitude longitude",
        rain="step",
        radiation="step",
        init_in_epoch=True,
    ),
    Layout("WRF", "south_north west_east", names={"PSFC": "surface_pressure"}),
    Layout("WeatherBench", "prediction_timedelta"),
    Layout("GraphCast", "batch time lat lon"),
)


def detect_layout(store: Store) -> Layout:
    """Return the first layout that `store` matches, or an empty one."""
    names = {*store.arrays, *(dim for array in store.arrays.values() for dim in array.dims)}
    attributes = "\n".join(f"{key}={value}" for key, value in store.attrs.items())
    for layout in LAYOUTS:
        has_names = names >= set(layout.required_names.split())
        if has_names and re.search(layout.attribute_pattern, attributes):
            return layout
    return Layout("")
