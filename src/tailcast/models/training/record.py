"""What a finished run leaves in its folder beside the weights."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from platform import python_version
from typing import Any

import pandas as pd

from tailcast.arguments import several
from tailcast.models.folder import HISTORY, PLOT, write_model
from tailcast.models.training.corpus import FrameCorpus
from tailcast.models.training.history import History, skill_row
from tailcast.models.training.loop import Loop
from tailcast.models.training.plot import loss_plot
from tailcast.models.training.recipe import Skill
from tailcast.outputs import staged
from tailcast.sources.redaction import make_source_redactor, map_strings
from tailcast.study.storing.csv_files import write_table
from tailcast.study.storing.receipt import describe_source
from tailcast.versions import get_version
from tailcast.weather.times import duration_text, period_text

_COLUMNS = ("step", "seconds", "metric", "variable", "lead_hours", "value", "persistence")


def describe_data(data: Any, corpus: FrameCorpus) -> dict[str, Any]:
    return {
        "sources": [describe_source(source) for source in several(data)],
        "variables": {channel.name: channel.units for channel in corpus.channels},
        "statics": [channel.name for channel in corpus.statics],
        "grid": str(corpus.grid),
        "step": duration_text(corpus.step),
        "training": period_text(corpus.times("training")),
        "validation": period_text(corpus.times("validation")),
        "notes": corpus.notes,
    }


def write_results(
    kind: str, loop: Loop, corpus: FrameCorpus, skills: Sequence[Skill], data: Any
) -> None:
    recipe, parent = loop.descent.recipe, loop.plan["parent"] or {}
    simulated = corpus.simulated or parent.get("simulated", False)
    title = f"Training {loop.folder.resolve().name} ({kind}){' on simulated data' * simulated}"
    with staged(loop.folder / PLOT) as draft:
        draft.write_text(loss_plot(loop.history, title), encoding="utf-8")
    with staged(loop.folder / HISTORY) as draft:
        _write_history(loop.history, draft)
    periods = [[str(first), str(last)] for first, last in corpus.periods()]
    libraries = {name: get_version(name) for name in ("tailcast", "torch", "numpy")}
    # A model gets forwarded, so it names files without the directories that they were in.
    command = loop.plan["command"]
    redact = make_source_redactor(data, command.get("--from"), command.get("--statistics"))
    details = {
        "kind": kind,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": python_version()} | libraries,
        "simulated": simulated,
        "training_periods": _merged(periods + parent.get("periods", [])),
        "data": map_strings(describe_data(data, corpus), redact),
        "training": {
            "command": map_strings(command, redact),
            "fine_tuned_from": parent.get("sha256"),
            "parameters": sum(weight.numel() for weight in recipe.network.parameters()),
            "steps": loop.pace.step,
            "skipped_steps": loop.history.skipped,
            "seconds": round(loop.clock(), 1),
            "device": loop.descent.buffer.device.type,
            "precision": loop.plan["precision"],
        },
        "validation": [skill_row(skill) for skill in skills],
        "settings": dict(recipe.settings()),
    }
    write_model(loop.folder, recipe.network.state_dict(), details)


def _merged(periods: list[list[str]]) -> list[list[str]]:
    """ISO times sort as text does."""
    merged: list[list[str]] = []
    for first, last in sorted(periods):
        if merged and first <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return merged


def _write_history(history: History, path: Path) -> None:
    rows = sorted(history.losses + history.skills, key=lambda row: row["step"])
    write_table(pd.DataFrame(rows, columns=_COLUMNS), path)
