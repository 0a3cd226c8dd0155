"""How the loss and the validation skill went, as plain JSON for checkpoints and as a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from tailcast.models.training.pace import Pace
from tailcast.models.training.recipe import Skill
from tailcast.weather.times import HOUR

Row = dict[str, Any]

_POINTS = 250  # Losses are averaged over so many equal spans of progress.


@dataclass
class History:
    losses: list[Row] = field(default_factory=list)
    skills: list[Row] = field(default_factory=list)
    skipped: int = 0  # Steps whose loss or gradient was not finite.
    span: int = -1  # The one that the last of `losses` is for.
    count: int = 0  # Of its steps.

    def add_loss(self, pace: Pace, loss: float) -> None:
        if math.isnan(loss):
            self.skipped += 1
            return
        if (span := min(int(pace.progress * _POINTS), _POINTS - 1)) != self.span:
            self.span, self.count = span, 0
            self.losses.append({"metric": "loss", "value": 0.0})
        row, self.count = self.losses[-1], self.count + 1
        row.update(_when(pace), value=row["value"] + (loss - row["value"]) / self.count)

    def add_skills(self, pace: Pace, skills: Sequence[Skill]) -> None:
        self.skills += [_when(pace) | skill_row(skill) for skill in skills]

    def status(self, step: int) -> str:
        """With the latest skill at the lead nearest a day, averaged over the variables."""
        steady = self.losses[-2:][:1]  # The last whole span's, if there is one.
        parts = [f"Step {step:,}", *(f"loss {row['value']:.4g}" for row in steady)]
        latest = [row for row in self.skills[-1000:] if row["step"] == self.skills[-1]["step"]]
        # A short run validates rarely, and its first figure soon misleads.
        if latest := [row for row in latest if row["persistence"] > 0 and 2 * row["step"] >= step]:
            lead = min((row["lead_hours"] for row in latest), key=lambda hours: abs(hours - 24))
            gain = fmean(skill(row) for row in latest if row["lead_hours"] == lead)
            parts.append(f"{lead:g} h skill {gain:+.0%} over persistence")
        return ", ".join(parts)


def skill_row(skill: Skill) -> Row:
    return {
        "metric": skill.metric,
        "variable": skill.variable,
        "lead_hours": float(skill.lead / HOUR),
        "value": float(skill.value),
        "persistence": float(skill.persistence),
    }


def skill(row: Row) -> float:
    """The share of persistence's error that is removed; NaN where persistence makes none."""
    return 1 - row["value"] / row["persistence"] if row["persistence"] > 0 else math.nan


def _when(pace: Pace) -> Row:
    return {"step": pace.step, "seconds": round(pace.now, 2)}
