"""Regions as unions of zones, so that each point is summed once however regions overlap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tailcast.errors import InputError
from tailcast.weather.regions import BOXES, Region, parse_region
from tailcast.weather.space import Space, Stations, unwrapped

_GLOBAL_DEFAULTS = ("tropics", "northern-hemisphere", "southern-hemisphere")
_MOST_STATIONS_BY_DEFAULT = 12


@dataclass(frozen=True, eq=False)
class Areas:
    names: tuple[str, ...]  # The first is "all".
    zones: np.ndarray  # For each point. Points in the same regions share a zone.
    membership: np.ndarray  # (region, zone)

    def contains(self, region: int) -> np.ndarray:
        return self.membership[region][self.zones]

    def among(self, regions: list[int] | None) -> np.ndarray:
        """Those regions as a mask. None means all."""
        mask = np.zeros(len(self.names), bool)
        mask[slice(None) if regions is None else regions] = True
        return mask

    def touched_by(self, points: slice) -> np.ndarray:
        """Whether each region holds any of the points."""
        if points.stop - points.start == self.zones.size:
            return self.among(None)
        counts = np.bincount(self.zones[points], minlength=self.membership.shape[1])
        return self.membership @ (counts > 0)

    def layers(self, without: Sequence[str] = ()) -> list[list[int]]:
        """The regions, packed into sets that do not overlap."""
        layers: list[list[int]] = []
        for region, zones in enumerate(self.membership):
            if self.names[region] in without:
                continue
            free = (layer for layer in layers if not (self.membership[layer] & zones).any())
            if (layer := next(free, None)) is None:
                layers.append(layer := [])
            layer.append(region)
        return layers


def make_areas(
    space: Space, wanted: Sequence[Region], land: Callable[[], np.ndarray]
) -> tuple[Areas, list[Region]]:
    """The areas to score, and the wanted regions that hold no point."""
    regions = [Region("all"), *(r for r in wanted or _defaults(space) if r.name != "all")]
    if any(r.boxes or r.land_only for r in regions) and np.isnan(space.lat).all():
        raise InputError("The data do not say where they are, so leave out --region.")
    on_land = land() if any(region.land_only for region in regions) else None
    masks = {region: region.contains(space, on_land) for region in regions}
    kept = [region for region in regions if masks[region].any()]
    zones = np.zeros(space.size, np.int64)
    for region in kept:
        zones = 2 * zones + masks[region]
        zones = np.cumsum(np.bincount(zones) > 0)[zones] - 1  # Numbered without gaps again.
    examples = np.empty(zones.max() + 1, int)
    examples[zones] = np.arange(zones.size)
    membership = np.array([masks[region][examples] for region in kept])
    areas = Areas(tuple(region.name for region in kept), zones.astype(np.int32), membership)
    return areas, [region for region in wanted if region.name not in areas.names]


def _defaults(space: Space) -> list[Region]:
    if isinstance(space, Stations):
        few = 1 < space.size <= _MOST_STATIONS_BY_DEFAULT
        return [Region(f"station:{name}", station=name) for name in space.ids if few]
    lon = unwrapped(np.unique(space.lon))
    south, north, west, width = space.lat.min(), space.lat.max(), lon.min(), np.ptp(lon)
    if width > 330 and north - south > 150:
        return [parse_region(name) for name in _GLOBAL_DEFAULTS]
    covered = [
        parse_region(name)
        for name, boxes in BOXES.items()
        if all(
            south <= s and n <= north and (w - west) % 360 + e - w <= width for s, n, w, e in boxes
        )
    ]
    return [region for region in covered if not region.contains(space).all()]
