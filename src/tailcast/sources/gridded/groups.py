"""Subgroups of Zarr stores, NetCDF files and DataTrees: selection, inheritance and name clashes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from tailcast.errors import InputError
from tailcast.sources.arrays import Store
from tailcast.sources.assembly.parts import Part, Refusal
from tailcast.wording import listing

ROOT_GROUP = "/"


def select_groups(root: Store, pattern: str | None) -> Iterator[tuple[str, Store | InputError]]:
    """Yield the path and contents of each group that matches `pattern` (all if it is None).

    A subgroup inherits its ancestors' coordinates and attributes, as CF specifies. A subgroup
    whose metadata is unreadable is yielded as the error.
    """
    groups: dict[str, Store | InputError] = {ROOT_GROUP: root}
    for path in sorted(root.subgroups):  # A parent sorts before its children.
        group, parent = root.subgroups[path], groups.get(path.rpartition("/")[0], root)
        if isinstance(group, Store):
            origin = f"{root.origin}#group={path}"
            group = _inherit(group, parent, origin) if isinstance(parent, Store) else parent
        groups[path] = group
    pattern = pattern and (pattern.strip("/") or ROOT_GROUP)
    paths = [
        path
        for path in groups
        if pattern in (None, path) or (path != ROOT_GROUP and fnmatchcase(path, pattern))
    ]
    if not paths:
        raise InputError(
            f"{root.origin} has no group '{pattern}'. It has: {listing(list(groups), 12)}."
        )
    return ((path, groups[path]) for path in paths)


def _inherit(group: Store, parent: Store, origin: str) -> Store:
    """Add the arrays of `parent`, except those on a dimension that `group` redefines."""
    sizes = {dim: size for array in group.arrays.values() for dim, size in array.sizes.items()}
    inherited = {
        name: array
        for name, array in parent.arrays.items()
        if name not in group.arrays
        and not any(
            dim in group.arrays or sizes.get(dim, size) != size for dim, size in array.sizes.items()
        )
    }
    return replace(
        group,
        origin=origin,
        arrays=inherited | group.arrays,
        attrs={**parent.attrs, **group.attrs},
        coordinates=parent.coordinates | group.coordinates,
        inherited=frozenset(inherited),
    )


def resolve_name_clashes(
    parts_by_group: Mapping[str, list[Part | Refusal]], origin: str
) -> Iterator[Part | Refusal]:
    """Yield the parts of all groups, never joining one variable across groups.

    Groups that share a variable may be different models. The root group's variable is read, with
    a note; if only subgroups have it, it is refused.
    """
    paths_by_variable: dict[str, dict[str, None]] = defaultdict(dict)
    for path, parts in parts_by_group.items():
        for part in parts:
            paths_by_variable[part.variable][path] = None
    for path, parts in parts_by_group.items():
        for part in parts:
            paths = paths_by_variable[part.variable]
            if len(paths) == 1:
                yield part
                continue
            subgroups = [other for other in paths if other != ROOT_GROUP]
            remedy = f"Add #group={subgroups[0]} to select one"
            if ROOT_GROUP not in paths:
                clash = f"{origin}: {part.variable} is in the groups {listing(subgroups, 6)}"
                yield Refusal(part.variable, part.name, f"{clash}. {remedy}, or #group=* to join.")
            elif path == ROOT_GROUP:
                note = (
                    f"{part.variable} is read from the root group, not from "
                    f"{listing(subgroups, 6)}. {remedy}."
                )
                yield replace(part, notes=(*part.notes, note)) if isinstance(part, Part) else part
