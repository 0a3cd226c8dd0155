"""What a section of the page is. Its script is web/sections/NAME.js."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from tailcast.report.findings.evidence import Finding
from tailcast.report.subject import Subject, View


@dataclass(frozen=True)
class Content:
    """What a section has for one subject."""

    finding: Callable[[View], Finding]  # Called for each setting of the controls that it follows.
    data: dict[str, Any] = field(default_factory=dict)  # For the script: JSON and NumPy arrays.
    leads: Sequence[int] | None = None  # If it has only these, the nearest is shown.
    events: Sequence[str] | None = None  # Its own, where the script sets `view.event` to one.


@dataclass(frozen=True)
class Section:
    name: str
    label: str
    build: Callable[[Subject], Content | None]
    _: KW_ONLY
    reading: str = ""  # How to read the figure.
    note: str = ""  # The folded technical note.
    missing: str = ""  # What input would enable it. Without this, an empty section is hidden.
    follows: tuple[str, ...] = ("region", "lead")  # And "event".
    kinds: tuple[str, ...] = ("verify",)  # The commands whose results it shows.
