"""One row of coverage.csv."""

from dataclasses import dataclass, field
from typing import Literal

from tailcast.sources.field import Field

# Stored in coverage.csv and listed in docs/results.md: add codes, but never rename one.
CoverageCode = Literal[
    "scored",
    "truth_missing",
    "forecast_missing",
    "members_missing",
    "price_missing",
    "threshold_missing",
    "variable_not_forecast",
    "averaging_period_mismatch",
    "no_interval",
    "sample_too_small",
    "seen_in_training",
    "truth_rounded",
    "simulated",
    "inference",
    "other",
]


@dataclass(frozen=True)
class Entry:
    """A coverage record. `reason` is for display only; programs branch on `status` and `code`."""

    status: Literal["scored", "left out", "not available", "note"]
    reason: str
    variable: str = ""
    model: str = ""  # Empty where it concerns every model.
    lead_hours: float | None = None
    starts: int | None = None
    pairs: int | None = None  # Forecast-observation pairs: starts times points.
    group: str = ""
    code: CoverageCode = field(default="other", kw_only=True)


def make_inference(reason: str, variable: str = "", *, model: str = "") -> Entry:
    """Return the record of an assumption or conversion that changes a number.

    The summary and the report print each such record.
    """
    return Entry("note", reason, variable, model, code="inference")


def get_source_notes(source: Field, variable: str = "", *, with_origin: bool = True) -> list[Entry]:
    """Return a record for each note that a reader attached to `source`.

    With `with_origin`, a note that does not name the source is prefixed with its path.
    """
    entries = []
    for note in source.notes:
        reason = f"{source.origin}: {note}" if with_origin and source.origin not in note else note
        code: CoverageCode = "other" if note in source.unreadable_notes else "inference"
        entries.append(Entry("note", reason, variable, code=code))
    return entries
