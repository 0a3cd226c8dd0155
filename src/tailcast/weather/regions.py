"""Regions: boxes, their land, and single stations."""

import re
from dataclasses import dataclass

import numpy as np

from tailcast.errors import InputError
from tailcast.weather.space import Space, Stations

Box = tuple[float, float, float, float]  # South, north, west, east; edges included.

_EDGE_TOLERANCE = 1e-4  # Degrees. A float32 coordinate on an edge misses it by up to 2e-5.

# WeatherBench 2's regions, and two storm-prone coasts.
BOXES: dict[str, tuple[Box, ...]] = {
    "tropics": ((-20, 20, 0, 360),),
    "northern-hemisphere": ((20, 90, 0, 360),),
    "southern-hemisphere": ((-90, -20, 0, 360),),
    "extra-tropics": ((20, 90, 0, 360), (-90, -20, 0, 360)),
    "arctic": ((60, 90, 0, 360),),
    "antarctic": ((-90, -60, 0, 360),),
    "europe": ((35, 75, -12.5, 42.5),),
    "north-america": ((25, 60, -120, -75),),
    "north-atlantic": ((25, 65, -70, -10),),
    "north-pacific": ((25, 60, 145, 230),),
    "east-asia": ((25, 60, 102.5, 150),),
    "ausnz": ((-45, -12.5, 120, 175),),
    "northern-africa": ((5, 32.5, -12.5, 37.5),),
    "southern-africa": ((-30, 5, 12.5, 37.5),),
    "south-america": ((-40, 5, -75, -45),),
    "west-asia": ((15, 60, 42.5, 102.5),),
    "south-east-asia": ((-12.5, 25, 95, 125),),
    "british-isles": ((49.5, 61, -11, 2),),
    "pacific-northwest": ((42, 52, -128, -116),),
}


@dataclass(frozen=True)
class Region:
    name: str
    boxes: tuple[Box, ...] = ()  # None at all means everywhere.
    land_only: bool = False
    station: str | None = None

    def contains(self, space: Space, land: np.ndarray | None = None) -> np.ndarray:
        """Which points lie inside. `land` marks land points, and is needed if `land_only`."""
        if self.station is not None:
            return _is_station(space, self.station)
        inside = np.full(space.size, not self.boxes)
        for south, north, west, east in self.boxes:
            width = 360 if east - west >= 360 else (east - west) % 360
            inside |= (
                (space.lat >= south - _EDGE_TOLERANCE)
                & (space.lat <= north + _EDGE_TOLERANCE)
                & (np.mod(space.lon - west + _EDGE_TOLERANCE, 360) <= width + 2 * _EDGE_TOLERANCE)
            )
        return inside & land if self.land_only and land is not None else inside


def _is_station(space: Space, wanted: str) -> np.ndarray:
    if not isinstance(space, Stations):
        return np.zeros(space.size, bool)
    by_id = space.ids == wanted
    if by_id.any() or space.names is None:
        return by_id
    return np.array([str(name).casefold() == wanted.casefold() for name in space.names])


def parse_region(text: str) -> Region:
    """Read `all`, a named box, either with `-land`, `station:ID` or `NAME=S,N,W,E`."""
    text = text.strip()
    if text.lower().startswith("station:"):
        station = text.partition(":")[2].strip()
        return Region(f"station:{station}", station=station)
    if "=" in text:
        name, _, edges = (part.strip() for part in text.partition("="))
        if name.lower() in ("", "all"):
            raise InputError(f"Region '{text}' needs a name of its own, as in site=50,55,-5,5.")
        return Region(name, (_parse_box(text, edges),), land_only=name.endswith("-land"))
    name = re.sub(r"[\s_]+", "-", text.lower())
    name = "all-land" if name == "land" else name
    stem = name.removesuffix("-land")
    if stem != "all" and stem not in BOXES:
        raise InputError(
            f"Unknown region '{text}'. Use NAME=south,north,west,east, station:ID, or one of "
            f"these, with or without -land: all, {', '.join(BOXES)}."
        )
    return Region(name, BOXES.get(stem, ()), land_only=stem != name)


def _parse_box(text: str, edges: str) -> Box:
    try:
        south, north, west, east = (float(edge) for edge in edges.split(","))
        valid = -90 <= south <= north <= 90 and abs(west) <= 360 and abs(east) <= 360
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            f"Region '{text}' is not a box. Write NAME=south,north,west,east in degrees, "
            "as in north-sea=51,61,-4,9."
        )
    return south, north, west, east
