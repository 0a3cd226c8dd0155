"""Axes that are neither time nor space: members, levels, and variables stacked in one array."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import Array
from tailcast.sources.field import RANKED_ATTRIBUTE
from tailcast.sources.gridded.coordinates import get_overridden_label
from tailcast.sources.gridded.names import Level
from tailcast.weather.units import conversion, tidy

_MEMBER = re.compile(r"number|members?(_id)?|reali[sz]ation|samples?|ens(emble)?(_?members?)?")
_QUANTILE = re.compile(r".*(quantile|percentile).*")
_PRESSURE = re.compile(r"levels?|lev|plev\d*|pressure(_level)?_?\d*|isobaric.*")
_HEIGHT = re.compile(r"height_?\d*|height_?above_?ground_?\d*")
_HORIZONTAL = re.compile(r"[xy]|(r|grid_)?(lat(itude)?|lon(gitude)?)|projection_._coordinate")


@dataclass(frozen=True)
class Members:
    axis: Array | None = None

    @property
    def dim(self) -> str | None:
        return self.axis.dims[0] if self.axis and self.axis.dims else None

    @property
    def are_quantiles(self) -> bool:
        return bool(self.axis and _QUANTILE.fullmatch(self.axis.name.lower()))

    @property
    def are_ranked(self) -> bool:
        return bool(self.axis and self.axis.text("comment") == RANKED_ATTRIBUTE["comment"])

    @property
    def labels(self) -> list[Any] | None:
        if self.axis is None:
            return None
        values, name = self.axis.values.ravel(), self.axis.name
        if not self.are_quantiles:
            return None if self.axis.made_up and values.size == 1 else values.tolist()
        if self.axis.made_up or values.dtype.kind not in "iuf":
            raise InputError(f"'{name}' gives no probability levels. Add them as its coordinate")
        percent = values.max() > 1 or "percent" in name.lower()
        return np.round(values / (100 if percent else 1), 7).tolist()


def is_member(array: Array) -> bool:
    """Return whether `array` labels ensemble members."""
    named = _MEMBER.fullmatch(array.name.lower())
    return bool(named) or array.text("standard_name") == "realization"


def find_members(
    dims: list[str], labels: Mapping[str, Array], overrides: Mapping[str, str]
) -> Members:
    """Return the coordinate along `dims`, or the scalar one, that labels members or quantiles."""
    usable = {k: a for k, a in labels.items() if len(a.dims) <= 1 and set(a.dims) <= set(dims)}
    if overrides.get("member", "file") != "file":
        return Members(get_overridden_label("member", usable, overrides))
    found = [a for name, a in usable.items() if is_member(a) or _QUANTILE.fullmatch(name.lower())]
    return Members(max(found, key=lambda a: (a.size, not a.made_up), default=None))


def find_label_index(axis: Array, label: str) -> int:
    """Return the index of `label`, as `pick=` spells it, along `axis`."""
    labels = _format_labels(axis)
    if label not in labels:
        raise InputError(f"'{axis.name}' has no '{label}'. Pick from {', '.join(labels[:20])}")
    return labels.index(label)


def _format_labels(axis: Array) -> list[str]:
    return [
        f"{label:g}" if isinstance(label, float) else str(label) for label in axis.values.tolist()
    ]


def iterate_layers(
    dims: list[str], labels: Mapping[str, Array]
) -> Iterator[tuple[dict[str, int], str, Level | None]]:
    """Yield each index along the remaining `dims`, with any name and level that it gives."""
    for dim in dims:
        if labels[dim].size > 1 and not (_parse_level(labels[dim], 0) or _has_names(labels[dim])):
            raise _make_unknown_axis_error(labels[dim])
    scalars = list(filter(None, (_parse_level(a, 0) for a in labels.values() if not a.dims)))
    if len({level.value for level in scalars if level.kind == "m"}) > 1:
        scalars = [level for level in scalars if level.kind != "m"]  # Either could be meant.
    for index in np.ndindex(*(labels[dim].shape[0] for dim in dims)):
        at = dict(zip(dims, index, strict=True))
        names = [str(labels[dim].values[i]) for dim, i in at.items() if _has_names(labels[dim])]
        levels = list(filter(None, (_parse_level(labels[dim], i) for dim, i in at.items())))
        # A threshold distinguishes the maps of one level.
        levels = sorted(levels + scalars, key=lambda level: level.kind != "threshold")
        yield at, "".join(names), next(iter(levels), None)


def _make_unknown_axis_error(axis: Array) -> InputError:
    name = axis.name
    if _HORIZONTAL.fullmatch(name.lower()):
        return InputError("its cells have no latitude and longitude. Add #lat=NAME,lon=NAME")
    return InputError(
        f"the meaning of its axis '{name}' is unknown. Add #member={name}, "
        f"#lead={name},lead_units=h, #station={name} or #pick={name}:{_format_labels(axis)[0]}"
    )


def _has_names(axis: Array) -> bool:
    return axis.name in ("variable", "channel", "param") and axis.dtype.kind in "OSU"


def _parse_level(array: Array, index: int) -> Level | None:
    if array.dtype.kind not in "iuf" or array.made_up:
        return None
    name, units = array.name.lower(), tidy(array.text("units"))
    described = f"{name} {array.text('long_name')} {array.text('standard_name')}".lower()
    value, values = float(array.values.flat[index]), array.values.ravel()
    if name.startswith("threshold") or "spp__relative_to_threshold" in array.attrs:
        return Level(value, "threshold")
    if re.search("hybrid|model.level", described):
        kind = "hybrid"
    elif units in ("Pa", "hPa", "kPa"):
        is_pascals = units == "hPa" and values.max() > 1100
        kind, value = (
            "hPa",
            value / {"Pa": 100, "hPa": 1, "kPa": 0.1}["Pa" if is_pascals else units],
        )
    elif _PRESSURE.fullmatch(name) and units is None:
        # Pressure levels are never fractions of 1, nor do they count 1, 2, 3, 4.
        is_index = values.size > 3 and (np.abs(np.diff(values.astype(float))) == 1).all()
        kind = "level" if is_index or (values.size > 1 and values.max() <= 1) else "hPa"
        value /= 100 if values.max() > 1100 else 1
    elif (
        _HEIGHT.fullmatch(name)
        or array.text("standard_name") == "height"
        or (_PRESSURE.fullmatch(name) and units == "m")
    ):
        kind = "m"
        value = round(float(conversion(units or "m", "m")(np.array(value))), 3)
        is_exact = bool(((values > 1) & (values <= 2)).sum() > 1)
        return Level(value, kind, bool(array.dims), is_exact)
    else:
        return None
    return Level(value, kind, is_certain=bool(array.dims))
