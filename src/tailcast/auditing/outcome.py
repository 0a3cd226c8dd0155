"""What an audit found."""

from collections import Counter
from dataclasses import dataclass, field

from tailcast.wording import counted

_MOST_LISTED = 20


@dataclass(repr=False)
class Audit:
    """What an audit checked and found. It is true if nothing mismatches, and prints as a summary.

    Attributes:
        mismatches: A sentence for each.
        notes: What is worth knowing but no fault.
        files: How many SHA-256 sums were checked.
        rederived: Rows of scores and differences, with their intervals, counts and p-values.
        curves: Arrays of results.nc that were rederived.
        value_only: Rows that were rederived without their intervals, by metric.
        sums_only: Rows that only their file's sum vouches for, by metric.
        recomputed: What a deep audit worked out from the raw inputs, as sentences.
    """

    mismatches: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: int = 0
    rederived: int = 0
    curves: int = 0
    value_only: Counter[str] = field(default_factory=Counter)
    sums_only: Counter[str] = field(default_factory=Counter)
    recomputed: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.mismatches

    def __bool__(self) -> bool:
        return self.passed

    def include(self, name: str, part: "Audit") -> None:
        """Add the audit of a subfolder."""
        for key, found in vars(part).items():
            own = [f"{name}: {line}" for line in found] if isinstance(found, list) else found
            setattr(self, key, getattr(self, key) + own)

    def __repr__(self) -> str:
        curves = f", and {counted(self.curves, 'array')} of curves" * bool(self.curves)
        lines = [
            f"Checked the SHA-256 sums of {counted(self.files, 'file')}.",
            f"Rederived from the ledger, with intervals: {counted(self.rederived, 'row')}{curves}.",
            *_rows("Rederived without their intervals", self.value_only),
            *_rows("Checked only by their file's sum", self.sums_only),
            *self.recomputed,
            *(f"Note: {note}" for note in dict.fromkeys(self.notes)),
            *(f"MISMATCH: {line}" for line in self.mismatches[:_MOST_LISTED]),
        ]
        if (more := len(self.mismatches) - _MOST_LISTED) > 0:
            lines.append(f"... and {more:,} more.")
        return "\n".join([*lines, "The audit passed." if self.passed else "The audit FAILED."])


def _rows(title: str, metrics: Counter[str]) -> list[str]:
    return [f"{title}: {counted(metrics.total(), 'row')} ({', '.join(metrics)})."] * bool(metrics)
