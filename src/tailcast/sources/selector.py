"""PATH#SELECTOR: what to read, which variables or columns, and what to override."""

import os
import re
from typing import Any

from tailcast.errors import InputError
from tailcast.sources.source import Source
from tailcast.sources.storage.addresses import shown

COMMON_OVERRIDES = (
    "variable",
    "units",
    "init",
    "time",
    "lead",
    "lead_units",
    "member",
    "lat",
    "lon",
    "station",
    "window",
    "statistic",
    "accumulation",
    "shift",
    "missing",
)
GRID_OVERRIDES = ("pick", "area", "absent_chunks", "absent_status", "group", "winds")
TABLE_OVERRIDES = (
    *("model", "dayfirst", "date_format", "timezone", "separator", "decimal", "encoding", "sheet"),
    *("trace", "tolerance", "positions", "block", "provider"),
)


def as_source(thing: Any) -> Source:
    """A Source from "PATH#SELECTOR", a path, a list of those, or an xarray or pandas object."""
    if isinstance(thing, Source):
        source = thing
    elif isinstance(thing, str | os.PathLike):
        source = _parse(os.fspath(thing))
    elif isinstance(thing, list | tuple):
        source = _combine([as_source(item) for item in thing])
    elif hasattr(thing, "coords") or hasattr(thing, "columns"):
        source = Source(thing)
    else:
        raise InputError(
            f"A {type(thing).__name__} is not weather data. Give a path, a list of paths, an "
            "xarray Dataset or DataArray, or a pandas DataFrame."
        )
    _check_keys(source)
    return source


def origin_of(source: Source) -> str:
    """How messages name a source."""
    data = source.data
    if isinstance(data, list | tuple):
        more = f" and {len(data) - 1} more" if len(data) > 1 else ""
        return origin_of(Source(data[0])) + more
    return shown(data) if isinstance(data, str | os.PathLike) else f"the {type(data).__name__}"


def _parse(text: str) -> Source:
    cuts = [match.start() for match in re.finditer("#", text)]
    if not cuts or _exists(text):
        return Source(text)
    cut = next((cut for cut in reversed(cuts) if _exists(text[:cut])), cuts[-1])
    if not _exists(text[:cut]) and "/" in text[cut:].partition("=")[0].partition("(")[0]:
        return Source(text)  # The # is in a folder's name.
    names, overrides = [], {}
    # A comma can itself be a value, as in decimal=,
    for item in re.findall(r"[^,=]+=,(?=,|$)|[^,]+", text[cut + 1 :]):
        key, equals, value = (part.strip() for part in item.partition("="))
        if equals and (not value or key.lower() in overrides):
            raise InputError(f"{shown(text[:cut])}: give '{key}' one value, as in {key}=VALUE.")
        if equals:
            overrides[key.lower()] = value
        elif key:
            names.append(key)
    return Source(text[:cut], tuple(names), overrides)


def _exists(text: str) -> bool:
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 (never raises)


def _combine(sources: list[Source]) -> Source:
    if not sources:
        raise InputError("The list of files is empty. Name at least one.")
    chosen = [source for source in sources if source.selector or source.overrides] or sources
    if any((s.selector, s.overrides) != (chosen[0].selector, chosen[0].overrides) for s in chosen):
        raise InputError(
            f"{origin_of(chosen[0])}: files that are read together need the same #selector."
        )
    data = [item for s in sources for item in (s.data if isinstance(s.data, list) else [s.data])]
    return Source(data[0] if len(data) == 1 else data, chosen[0].selector, chosen[0].overrides)


def _check_keys(source: Source) -> None:
    known = dict.fromkeys((*COMMON_OVERRIDES, *GRID_OVERRIDES, *TABLE_OVERRIDES))
    if unknown := set(source.overrides) - set(known):
        raise InputError(
            f"{origin_of(source)}: '{min(unknown)}' is not an override. "
            f"Use one of: {', '.join(known)}."
        )
