"""Write a baseline forecast: open the data and its history, and replay the maps chosen."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tailcast.errors import InputError
from tailcast.models.running import baselines
from tailcast.models.schedule import Timing, all_times, summary
from tailcast.pairing import align, as_truth
from tailcast.sources import Field, Fields, open_fields
from tailcast.sources.assembly.matching import same_space
from tailcast.sources.gridded.names import parse_variable_name
from tailcast.sources.redaction import make_source_redactor
from tailcast.sources.writing.writer import Layout, forecast_writer


def write(
    model: str,
    initial: Any,
    path: Path,
    timing: Timing,
    *,
    members: int | None,
    history: list[Any],
    variables: list[str],
    on_note: Callable[[str], None],
    on_progress: Callable[[float], None],
) -> None:
    fields = _choose(open_fields(initial, "truth"), variables)
    first = next(iter(fields.values()))
    times = all_times(fields.values())
    leads, starts = timing.leads(times, first.origin), timing.starts(times, first.origin)
    past = _past(fields, history) if history else {name: [f] for name, f in fields.items()}
    pieces = [piece for name in fields for piece in past[name]]
    if model == "persistence":
        baseline = baselines.persistence(starts, fields)
    else:
        baseline = baselines.climatology(starts, leads, past, members=members)
    inferred = (note for field in (*fields.values(), *pieces) for note in field.notes)
    notes = list(dict.fromkeys((*inferred, *baseline.notes)))
    for note in notes:
        on_note(note)

    layout = Layout(baseline.starts, leads, baseline.members, first.space)
    simulated = any(field.simulated for field in (*fields.values(), *pieces))
    like = {name: replace(field, simulated=simulated) for name, field in fields.items()}
    title = f"{'Simulated ' * simulated}{model} forecast".capitalize()
    attributes = {"title": title, "source": f"tailcast forecast {model}"}
    attributes |= {"summary": summary(layout, list(fields))} | (
        {"notes": make_source_redactor(initial, history)(" ".join(notes))} if notes else {}
    )
    done, total = 0, len(fields) * len(layout.blocks())
    with forecast_writer(path, layout, like, attributes) as writer:
        scratch = writer.scratch / "past"
        for name, field in fields.items():
            maps = baselines.replay(
                baseline.look_up[name], layout, past[name], field.dtype, scratch
            )
            for block, values in maps:
                writer.put(name, block, values)
                done += 1
                on_progress(done / total)


def _choose(found: Fields, variables: list[str]) -> dict[str, Field]:
    """The variables asked for, or all. One that the data leaves unnamed takes the name given."""
    names = list(dict.fromkeys(parse_variable_name(name)[0] for name in variables))
    origin = next(iter(found.values())).origin
    if list(found) == [""] and len(names) == 1:
        chosen = {names[0]: replace(found[""], variable=names[0])}
    elif absent := [name for name in names if name not in found and name not in found.refused]:
        raise InputError(
            f"{origin} has no variable '{absent[0]}'. Choose from: "
            f"{', '.join(name or '(unnamed)' for name in found)}."
        )
    else:
        chosen = {name: found[name] for name in names or found}
    first = next(iter(chosen.values()))
    for field in chosen.values():
        if not same_space(field.space, first.space):
            raise InputError(
                f"{origin} has {first.variable} and {field.variable} on different points. "
                "Forecast them one at a time, with --variable."
            )
    return {name: as_truth(field) for name, field in chosen.items()}


def _past(fields: dict[str, Field], history: list[Any]) -> dict[str, list[Field]]:
    """Each variable's pieces of history, on its points and in its units."""
    opened = [open_fields(thing, "truth") for thing in history]
    past: dict[str, list[Field]] = {name: [] for name in fields}
    for found in opened:
        held = next(iter(found.values()))
        if len(found) == len(fields) == 1 and "" in (*found, *fields):
            matched = dict.fromkeys(fields, held)
        else:
            matched = {name: found[name] for name in fields if name in (*found, *found.refused)}
        if not matched:
            raise InputError(
                f"{held.origin} has {', '.join(found)}, and none of {', '.join(fields)}. "
                "Give a --history of the same variables as --initial."
            )
        for name, piece in matched.items():
            past[name].append(align(as_truth(piece), fields[name]))
    if lacking := [name for name, pieces in past.items() if not pieces]:
        raise InputError(
            f"No --history holds {', '.join(lacking)}. Add one that does, or choose the others "
            "with --variable."
        )
    return past
