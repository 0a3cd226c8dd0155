"""Applying a selector to a source's parts: which are requested, under what name and units."""

from collections import defaultdict
from dataclasses import replace

from tailcast.errors import InputError
from tailcast.sources.assembly.parts import Part, Refusal
from tailcast.sources.assembly.wind import get_other_component, get_speed_name
from tailcast.sources.gridded.names import matches_selector, parse_variable_name, suits_role
from tailcast.sources.selector import origin_of
from tailcast.sources.source import Role, Source
from tailcast.sources.time_support import parse_statistic
from tailcast.weather.units import is_convertible, tidy
from tailcast.weather.variables import describe

Groups = dict[str, list[Part | Refusal]]  # By variable.


def is_selected(part: Part | Refusal, source: Source) -> bool:
    return any(matches_selector(pattern, part.name, part.variable) for pattern in source.selector)


def select(found: list[Part | Refusal], source: Source, role: Role) -> Groups:
    named: dict[tuple[str, str], list] = defaultdict(list)
    for part in found:
        named[part.name, part.variable].append(part)
    present = {variable for _, variable in named}
    kept = set() if source.selector else set(named)
    for pattern in source.selector:
        hits = {key for key in named if matches_selector(pattern, *key)}
        exact = {key for key in hits if key[0].lower() == pattern.lower()}
        for key in named:
            speed = get_speed_name(key[1])
            if speed and speed not in present and matches_selector(pattern, speed, speed):
                hits.add(key)
        if not hits:
            hits = {key for key, parts in named.items() if _may_hold(parts[0], pattern)}
        if not hits and named:
            raise InputError(
                f"{origin_of(source)} has no variable '{pattern}'. It has: "
                f"{', '.join(list(dict.fromkeys(name for name, _ in named))[:40])}."
            )
        kept |= exact if exact and not describe(pattern).has_window else hits
    if "variable" not in source.overrides:  # Rotating a wind component takes the other one too.
        rotated = [key[1] for key in kept if getattr(named[key][0], "wind_frame", None)]
        others = set(map(get_other_component, rotated)) - {key[1] for key in kept}
        kept |= {key for key in named if key[1] in others}
    suited = {key[1] for key in kept if suits_role(key[0], role)}
    groups: Groups = defaultdict(list)
    for (name, variable), parts in named.items():
        if (name, variable) in kept and (suits_role(name, role) or variable not in suited):
            groups[variable] += parts
    return groups


def _may_hold(part: Part | Refusal, pattern: str) -> bool:
    """Whether an unreadable array could have held the level or speed that was asked for."""
    requested = parse_variable_name(pattern)[0]
    return (
        isinstance(part, Refusal)
        and describe(requested).name == describe(f"{part.variable}_1").name
    )


def renamed(groups: Groups, source: Source) -> Groups:
    if "variable" not in source.overrides or not groups:
        return groups
    name = parse_variable_name(source.overrides["variable"])[0]
    if len(groups) == 1:
        (group,) = groups.values()
        return {name: [_rename_part(part, name) for part in group]}
    if kept := {key: group for key, group in groups.items() if name in (key, get_speed_name(key))}:
        return kept
    example = next(iter(groups.values()))[0].name
    raise InputError(
        f"{origin_of(source)} has {len(groups)} variables. Say which one is {name}, as in "
        f"#{example},variable={source.overrides['variable']}."
    )


def _rename_part(part: Part | Refusal, variable: str) -> Part | Refusal:
    """Return `part` as `variable`, keeping the statistic that a name such as tasmax gives."""
    if isinstance(part, Part) and not part.statistic:
        part = replace(part, statistic=parse_statistic(variable, part.name))
    if isinstance(part, Part):
        part = replace(part, pressure_level=None)  # The user's name identifies the variable.
    return replace(part, variable=variable)


def one_name(group: list[Part | Refusal], origin: str) -> tuple[list[Part], tuple[str, ...]]:
    """The parts to join, where one file offers a variable under several names."""
    if refusal := next((part for part in group if isinstance(part, Refusal)), None):
        raise InputError(refusal.reason)
    parts = [part for part in group if isinstance(part, Part)]
    named = {part.name: part for part in parts}
    windows = {name: part.windows.max() for name, part in named.items() if part.windows is not None}
    clash = len({(p.origin, p.name) for p in parts}) > len({p.origin for p in parts})
    if len(named) == 1 or not (clash or len(set(windows.values())) > 1):
        return parts, ()
    variable = parts[0].variable
    instants = [name for name, part in named.items() if not part.statistic and name not in windows]
    if len(instants) == 1 and clash and not describe(variable).has_window:
        other = next(name for name in named if name != instants[0])
        note = f"{variable} is {instants[0]}, which is instantaneous; #{other} picks another."
        return [part for part in parts if part.name == instants[0]], (note,)
    statistics = {part.statistic for part in named.values() if not describe(variable).has_window}
    if (
        not windows
        or len(statistics) > 1
        or list(windows.values()).count(min(windows.values())) > 1
    ):
        raise InputError(
            f"{origin}: {' and '.join(named)} could each be {variable or 'the variable'}. "
            f"Pick one, as in #{parts[0].name}."
        )
    best = min(windows, key=windows.__getitem__)
    other = next(name for name in named if name != best)
    note = f"{variable} is {best}, which has the shortest window; #{other} picks another."
    return [part for part in parts if part.name == best], (note,)


def with_units(groups: Groups, source: Source) -> Groups:
    """Stated units, on the variables that they can be meant for."""
    if not groups or not (units := tidy(source.overrides.get("units"))):
        return groups
    firsts = {name: group[0] for name, group in groups.items() if isinstance(group[0], Part)}
    kinds = {name: describe(name).units or part.units for name, part in firsts.items()}
    meant = [name for name, kind in kinds.items() if kind and is_convertible(units, kind)]
    meant = [name for name in meant if firsts[name].units is None] or meant
    if len({group[0].name for group in groups.values()}) == 1 or not firsts:
        meant = list(firsts)
    elif len({kinds[name] for name in meant}) != 1:
        raise InputError(
            f"{origin_of(source)} has {len(groups)} variables. Say which is in {units}, as in "
            f"#{firsts[(meant or list(firsts))[0]].name},units={units}."
        )
    return groups | {
        name: [replace(p, units=units) if isinstance(p, Part) else p for p in groups[name]]
        for name in meant
    }
