"""Arguments of the Python API that may be one thing or several."""

from typing import Any

import numpy as np


def several(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, list | tuple | set | np.ndarray) else (value,)
