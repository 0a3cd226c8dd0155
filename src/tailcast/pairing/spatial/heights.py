"""Bring temperatures from the height of a model's ground to that of each station."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.coverage import Entry, make_inference
from tailcast.pairing.options import Options
from tailcast.pairing.spatial.places import onto, stations_left_out
from tailcast.sources.field import Field, array_reader
from tailcast.sources.tracing import digest
from tailcast.weather.space import Space, Stations
from tailcast.weather.units import conversion

LAPSE_RATE = 0.0065  # K per metre, as in the standard atmosphere.

# From a model's name, or "" for the truth, to the height of its ground in metres, if it has one.
Orography = Callable[[str], tuple[Space, np.ndarray] | None]


def at_station_height(
    gridded: Mapping[str, Field], orography: Orography, options: Options, entries: list[Entry]
) -> dict[str, Field]:
    """Correct fields that came from a grid. Stations of unknown height become missing."""
    some = next(iter(gridded.values()), None)
    if not some or not isinstance(some.space, Stations) or some.variable != "2m_temperature":
        note = "No height correction: it is for 2m_temperature, from a grid to stations."
        entries.append(Entry("note", note))
        return {}
    stations = some.space
    if stations.elevation is None or np.isnan(stations.elevation).all():
        raise InputError(
            "--height-correction needs the stations' heights. Give them in metres in a column or "
            "coordinate named elevation, or leave the option out."
        )
    if not some.units:
        raise InputError(f"--height-correction needs units. Add #units=K to {some.origin}.")
    entries += stations_left_out(stations, np.isnan(stations.elevation), "no elevation is known")
    corrected = {}
    for name, field in gridded.items():
        rise = stations.elevation - _ground(field, orography(name), options)
        corrected[name] = _shifted(field, -LAPSE_RATE * rise * conversion("K", some.units).scale)
        note = (
            f"{field.origin} was brought to each station's height at {1000 * LAPSE_RATE:g} K per "
            f"km, by up to {np.fmax.reduce(np.abs(rise)):,.0f} m."
        )
        entries.append(make_inference(note, model=name))
    return corrected


def _ground(field: Field, found: tuple[Space, np.ndarray] | None, options: Options) -> np.ndarray:
    if found is None:
        raise InputError(
            f"--height-correction needs the height of the ground in {field.origin}. Add orog or "
            "geopotential_at_surface to its files, or leave the option out."
        )
    heights = Field(
        variable="orography",
        origin=f"The orography of {field.origin}",
        units="m",
        times=field.times[:1],
        leads=None,
        members=1,
        space=found[0],
        dtype=np.dtype(float),
        read=array_reader(found[1].astype(float).reshape(1, 1, 1, -1)),
    )
    return onto(heights, field, options).load().ravel()


def _shifted(field: Field, change: np.ndarray) -> Field:
    by_member = np.stack([change, 0 * change]) if field.gaussian else change[None]
    by_member = by_member.astype(field.dtype)

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        return field.read(times, leads, points) + by_member[:, points]

    return replace(field, read=field.derived(read, digest([by_member])))
