"""The keys and dtypes of a saved fit. They are explicit, so no Python name reaches the file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from tailcast.calibration.learner import Bounds, Learner, Method
from tailcast.calibration.state import LESSON, STATE
from tailcast.weather.space import Cells, Grid, Space, Stations
from tailcast.weather.times import TIME

# NumPy converts records by position, so the fields in state.py may be renamed but not reordered.
_STORED_STATE = np.dtype(
    [
        ("cases", "<f8"),
        ("time", "<f8"),
        ("level", "<f8"),
        ("range", "<f8", (2,)),
        ("widest", "<f8"),
        ("worst", "<f8"),
        ("size", "<f8"),
        ("recent", "<f8", (2, 2)),
        ("centre_sums", "<f8", (65,)),
        ("centre", "<f8", (10,)),
        ("width_sums", "<f8", (35,)),
        ("width", "<f8", (7,)),
        ("mixing", "<f8", (2,)),
        ("margin", "<f8", (2,)),
        ("passed", "<f8", (2,)),
        ("strayed", "<f8", (2,)),
        ("touched", "<f8", (2,)),
    ]
)
_STORED_PENDING_UPDATE = np.dtype(
    [
        ("truth", "<f8"),
        ("mean", "<f8"),
        ("spread", "<f8"),
        ("recent", "<f8", (2,)),
        ("mixing", "<f8", (2,)),
        ("landed", "<f8", (2,)),
    ]
)


def encode_learner(learner: Learner) -> dict[str, np.ndarray]:
    """Return the arrays of one variable at one lead, by stored name."""
    return {
        "states": learner.states.astype(_STORED_STATE, copy=False),
        "shapes": learner.shapes,
        "lessons": learner.lessons.astype(_STORED_PENDING_UPDATE, copy=False),
        "known": learner.known,
    }


def decode_learner(
    archive: Mapping[str, np.ndarray], prefix: str, method: Method, point_count: int
) -> Learner:
    """Invert `encode_learner` for the arrays in `archive` whose names start with `prefix`.

    Raises:
        ValueError: If a shape or dtype is wrong. The kernel does not check its indices.
    """

    def read_array(name: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        array = archive[prefix + name]
        if (array.shape, array.dtype) != (shape, dtype):
            raise ValueError(f"{prefix}{name} has shape {array.shape} and dtype {array.dtype}")
        return np.ascontiguousarray(array)

    pending_count = archive[f"{prefix}known"].size
    pending = read_array("lessons", (point_count, pending_count), _STORED_PENDING_UPDATE)
    return Learner(
        method=method,
        states=read_array("states", (point_count,), _STORED_STATE).astype(STATE, copy=False),
        shapes=read_array("shapes", (point_count, method.size), float),
        lessons=pending.astype(LESSON, copy=False),
        known=read_array("known", (pending_count,), TIME),
    )


def encode_method(method: Method) -> dict[str, Any]:
    """Return the header's record of `method`."""
    return {"size": method.size, "bounds": method.bounds, "warm_up": method.warm_up}


def decode_method(record: Any) -> Method:
    """Invert `encode_method`, validating the types."""
    size, bounds, warm_up = TypeAdapter(tuple[int, Bounds | None, int]).validate_python(
        (record["size"], record["bounds"], record["warm_up"])
    )
    return Method(size=size, bounds=bounds, warm_up=warm_up)


def encode_space(space: Space) -> tuple[str, dict[str, Any]]:
    """Return the stored type name of `space`, and its arrays and settings by stored name."""
    if isinstance(space, Grid):
        axes = {"latitudes": space.latitudes, "longitudes": space.longitudes}
        return "Grid", {**axes, "lon_first": space.lon_first}
    positions = {"lat": space.lat, "lon": space.lon}
    if isinstance(space, Cells):
        layout = {"weights": space.weights, "shape": space.shape, "kind": space.kind}
        return "Cells", positions | layout
    metadata = {"elevation": space.elevation, "names": space.names}
    return "Stations", {"ids": space.ids, **positions, **metadata}


def decode_space(type_name: str, values: Mapping[str, Any]) -> Space:
    """Invert `encode_space`."""
    if type_name == "Grid":
        return Grid(
            latitudes=values["latitudes"],
            longitudes=values["longitudes"],
            lon_first=values["lon_first"],
        )
    if type_name == "Cells":
        return Cells(
            lat=values["lat"],
            lon=values["lon"],
            weights=values["weights"],
            shape=values["shape"] and tuple(values["shape"]),
            kind=values["kind"],
        )
    return Stations(
        ids=values["ids"],
        lat=values["lat"],
        lon=values["lon"],
        elevation=values["elevation"],
        names=values["names"],
    )
