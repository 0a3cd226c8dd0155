"""What the user asks of one training run, checked before any work is done. No torch here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.models.devices import check_precision
from tailcast.models.folder import check_kind
from tailcast.weather.times import duration_text

DEFAULT_MINUTES = 10.0

_OPTIONS = {
    "ept": ("loss", "width", "layers", "patch", "rollout_steps", "step", "leads", "batch"),
    "gencast": ("width", "layers", "mesh_size", "step", "batch"),
}
_LOSSES = ("mae", "mse", "crps")
_FLAGS = {"from_model": "--from", "leads": "--lead", "variables": "--variable"}
_LEAST = {"seed": 0, "mesh_size": 0}


@dataclass(frozen=True)
class Request:
    """All that a resumed run must repeat, but for the data, which is known by its values."""

    kind: str
    minutes: float | None
    steps: int | None
    seed: int
    variables: tuple[str, ...]
    start: np.datetime64 | None
    end: np.datetime64 | None
    validate_from: np.datetime64 | None
    from_model: str | None
    statistics: str | None
    device: str | None
    precision: str | None
    options: Mapping[str, Any]  # For the kind.

    def __post_init__(self) -> None:
        check_kind(self.kind)
        if foreign := self.options.keys() - _OPTIONS[self.kind]:
            raise InputError(f"{self.kind} takes no {_flag(min(foreign))}. Drop it.")
        if self.minutes is not None and self.steps is not None:
            raise InputError("--minutes and --steps each set the length of training. Drop one.")
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise InputError("--minutes must be more than zero, as in --minutes 10.")
        if self.statistics and not self.from_model:
            raise InputError("--statistics belongs to a checkpoint. Name that with --from.")
        check_precision(self.precision)
        if (loss := self.options.get("loss")) not in (None, *_LOSSES):
            raise InputError(f"'{loss}' is not a loss. Use one of: {', '.join(_LOSSES)}.")
        for name, value in {"steps": self.steps, "seed": self.seed, **self.options}.items():
            if value is not None and name not in ("loss", "step", "leads"):
                _check_count(name, value)

    @property
    def seconds(self) -> float:
        return math.inf if self.minutes is None else 60 * self.minutes

    def flags(self) -> dict[str, str]:
        """What was given, as text, by the command's own names."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values = {**values.pop("options"), **values}
        texts = {_flag(name): _text(value) for name, value in values.items() if value is not None}
        return {flag: text for flag, text in sorted(texts.items()) if text}


def _check_count(name: str, value: Any) -> None:
    least = _LEAST.get(name, 1)
    if not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise InputError(f"{_flag(name)} must be a whole number, {least} or more.")


def _flag(name: str) -> str:
    return name if name == "kind" else _FLAGS.get(name, f"--{name.replace('_', '-')}")


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, np.timedelta64):
        return duration_text(value)
    return f"{value:g}" if isinstance(value, float) else str(value)
