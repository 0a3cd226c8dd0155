"""Wind from its components, member by member: the speed, and rotation to east and north."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.assembly.matching import same_space
from tailcast.sources.assembly.parts import WindFrame
from tailcast.sources.field import Field
from tailcast.sources.gridded.cell_areas import compute_grid_rotation
from tailcast.sources.scratch import Scratch
from tailcast.sources.tracing import Traced
from tailcast.weather.space import Cells
from tailcast.weather.times import HOUR, positions

_BATCH_VALUES = 2**21  # Squared at a time, so that a large block is not held once more.
_COMPONENT = re.compile(r"([\d.]+m_)?[uv]_component_of_wind(_[\d.]+)?")
# Also components that have no speed of ours, such as u_hybrid_137 and x_wind_ml.
_AXIS_LETTER = re.compile(r"(?<![a-z])[uv](?=_component)|^[uv](?=_|$)|^[xy](?=_wind)", re.I)
_DIRECTION = re.compile(r"wind_(from_)?dir|wdir", re.IGNORECASE)
_NEGLIGIBLE_SINE = np.sin(np.radians(1))


def get_speed_name(component: str) -> str | None:
    """Return the name of the speed that `component` belongs to, or None."""
    match = _COMPONENT.fullmatch(component)
    return match and f"{match[1] or ''}wind_speed{match[2] or ''}"


def get_other_component(variable: str) -> str | None:
    """Return the name of the v component for a u component and vice versa, or None."""
    swap = str.maketrans("uvxyUVXY", "vuyxVUYX")
    other, count = _AXIS_LETTER.subn(lambda match: match[0].translate(swap), variable, count=1)
    return other if count else None


def depends_on_frame(variable: str) -> bool:
    """Return whether `variable` is a wind component or direction."""
    return bool(get_other_component(variable) or _DIRECTION.search(variable))


def find_component_pairs(fields: Mapping[str, Field]) -> dict[str, tuple[Field, Field]]:
    """Return the u and v components of each speed that `fields` lacks."""
    return {
        speed: (u, fields[other])
        for name, u in fields.items()
        if (speed := get_speed_name(name)) and speed not in fields and "u_component" in name
        if (other := get_other_component(name) or "") in fields
    }


@dataclass(frozen=True)
class _Aligned:
    """One component, indexed by the times and leads that both components have."""

    field: Field
    time_index: np.ndarray
    lead_index: np.ndarray

    def read(self, times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        return self.field.read(self.time_index[times], self.lead_index[leads], points)

    def trace(self, times: np.ndarray, leads: np.ndarray, points: slice) -> Iterator[Any]:
        return self.field.trace(self.time_index[times], self.lead_index[leads], points)


def _align_components(name: str, first: Field, second: Field) -> tuple[Field, _Aligned, _Aligned]:
    """Return `first` as `name` on the shared times and leads, and both components' readers."""
    times = first.times[positions(first.times, second.times) >= 0]
    has_leads = first.leads is not None and second.leads is not None
    leads = np.intersect1d(first.leads, second.leads) if has_leads else None  # type: ignore[arg-type]
    if any(field.quantiles or field.gaussian for field in (first, second)):
        raise InputError(
            f"{first.origin}: {name} cannot be derived from summaries of its components."
        )
    forms = {(f.members, f.units, f.leads is None, f.statistic) for f in (first, second)}
    if (
        len(forms) > 1
        or not same_space(first.space, second.space)
        or not times.size
        or (leads is not None and not leads.size)
    ):
        raise InputError(
            f"{first.origin}: {name} cannot be derived, because its components differ in times, "
            "members, points or units. Give both on the same axes."
        )
    a, b = (
        _Aligned(
            field,
            positions(times, field.times),
            np.zeros(1, int) if leads is None else positions(leads, field.leads),  # type: ignore[arg-type]
        )
        for field in (first, second)
    )
    notes = [*first.notes, *second.notes]
    if max(map(_count_cases, (first, second))) > a.time_index.size * a.lead_index.size:
        notes.append(f"{name} has only the times and leads that both components have.")
    template = replace(
        first,
        variable=name,
        times=times,
        leads=leads,
        windows=None if first.windows is None else first.windows[a.lead_index],
        dtype=np.result_type(first.dtype, second.dtype),
        notes=tuple(dict.fromkeys(notes)),
    )
    return template, a, b


def _count_cases(field: Field) -> int:
    return field.times.size * (1 if field.leads is None else field.leads.size)


def derive_wind_speed(name: str, u_field: Field, v_field: Field) -> Field:
    """Return the speed `name`, from components along any two perpendicular axes."""
    is_brief = u_field.windows is not None and u_field.windows.max() <= HOUR
    if u_field.statistic and not (is_brief and u_field.statistic == "mean"):
        raise InputError(
            f"{u_field.origin}: {name} cannot be derived, because its components are each a "
            f"{u_field.statistic} over time, which does not give that of the speed. Supply the "
            "speed, or add #statistic=point to accept the speed of these components."
        )
    template, u, v = _align_components(name, u_field, v_field)
    scratch, dtype = Scratch(), template.dtype

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        # Several times faster than np.hypot, whose care over overflow no wind needs.
        east = u.read(times, leads, points)
        speed = np.square(east, out=scratch.empty("speed", east.shape, dtype))
        north = v.read(times, leads, points)
        step = max(1, _BATCH_VALUES // max(1, speed[..., :1].size))
        for batch in (np.s_[..., at : at + step] for at in range(0, speed.shape[3], step)):
            speed[batch] += np.square(north[batch], dtype=dtype)
        return np.sqrt(speed, out=speed)

    reader = Traced(read, lambda *request: (*u.trace(*request), *v.trace(*request)))
    notes = (*template.notes, f"{name} is derived from its components.")
    return replace(template, read=reader, notes=notes)


def rotate_to_earth(field: Field, frame: WindFrame, fields: Mapping[str, Field]) -> Field:
    """Return a wind component or direction relative to east and north.

    Args:
        field: Relative to `frame`.
        frame: Which may be undeclared.
        fields: Those of the same source, unrotated, which hold the other component.

    Raises:
        InputError: If the frame is undeclared and matters, or the rotation is impossible.
    """
    space, subject = field.space, f"{field.origin}: {field.variable}"
    if not (isinstance(space, Cells) and space.shape and min(space.shape) > 1):
        raise InputError(
            f"{subject} is relative to a model grid that these points do not show. Use the speed, "
            "or add #winds=earth if it has been rotated to east and north."
        )
    get_rotation = partial(compute_grid_rotation, space, frame.x_axis, frame.x_sign)
    other_name = get_other_component(field.variable)
    if not frame.is_declared:
        if other_name and other_name not in fields and not get_speed_name(field.variable):
            return field  # A name such as u_star is no component.
        cos, sin = get_rotation()
        if np.abs(sin).max() < _NEGLIGIBLE_SINE and cos.min() > 0:
            return field
        raise InputError(
            f"{field.origin} does not say whether its wind components and directions are relative "
            "to the grid or to east and north. Add #winds=grid or #winds=earth."
        )
    if other_name is None:
        return _rotate_direction(field, *get_rotation())
    if other_name not in fields:
        raise InputError(
            f"{subject} is relative to the grid, and rotating it to east and north needs the "
            "other component. Give both."
        )
    template, own, other = _align_components(field.variable, field, fields[other_name])
    sign = -1 if field.variable.lower() < other_name.lower() else 1

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        cos, sin = (factor[points].astype(template.dtype) for factor in get_rotation())
        return own.read(times, leads, points) * cos + other.read(times, leads, points) * (
            sign * sin
        )

    def trace(*request: Any) -> tuple[Any, ...]:
        return frame, *own.trace(*request), *other.trace(*request)

    note = "Wind components are turned from the grid's axes to east and north."
    return replace(template, read=Traced(read, trace), notes=(*template.notes, note))


def _rotate_direction(field: Field, cos: np.ndarray, sin: np.ndarray) -> Field:
    degrees = np.degrees(np.arctan2(sin, cos)).astype(field.dtype)

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        return (field.read(times, leads, points) - degrees[points]) % 360

    note = f"{field.variable} is turned from the grid's north to true north."
    return replace(field, read=field.derived(read, degrees), notes=(*field.notes, note))
