"""How users name their data: PATH, PATH#SELECTOR, or an object in memory, plus overrides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal["forecast", "truth"]


@dataclass(frozen=True, eq=False)
class Source:
    """Data and how to read it: what `"PATH#SELECTOR"` says, also for an object in memory.

    Attributes:
        data: A path, glob or URL, a list of those, an xarray object or a DataFrame.
        selector: Names of variables or columns, with wildcards.
        overrides: What replaces anything that would be inferred, as listed under File formats.

    Examples:
        >>> import pandas as pd, tailcast
        >>> table = pd.DataFrame({"time": ["2024-01-01", "2024-01-02"], "reading": [3.5, 4.0]})
        >>> source = tailcast.Source(table, ("reading",), {"variable": "t2m", "units": "degC"})
        >>> tailcast.open(source)["2m_temperature"].units
        'degC'
    """

    data: Any
    selector: tuple[str, ...] = ()
    overrides: Mapping[str, str] = field(default_factory=dict)
