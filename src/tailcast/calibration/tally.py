"""Count what was calibrated and what was still warming up, and say so."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tailcast.calibration.jobs import Job
from tailcast.errors import InputError
from tailcast.pairing.variables import UNNAMED
from tailcast.weather.times import HOUR, TIME, time_text


@dataclass(frozen=True, eq=False)
class Calibration:
    """What `calibrate` wrote. It serves as a path, as in `verify({"calibrated": result}, ...)`.

    Attributes:
        path: The calibrated forecast.
        summary: What was calibrated and what was left missing, in words.
        counts: A row for each variable and lead: the forecasts `calibrated` and in `warm_up`, each
            point counting once, and the `first_start` and `last_warm_up_start` at any point.
    """

    path: Path
    summary: str
    counts: pd.DataFrame

    def __fspath__(self) -> str:
        return str(self.path)


class Tally:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._of = "" if job.forecast.variable == UNNAMED else f" of {job.forecast.variable}"
        # By start and lead: the points that have a forecast, and those that were calibrated.
        self._given, self._done = np.zeros((2, job.starts.size, job.leads.size), int)
        self._reached = np.zeros(job.forecast.space.size, bool)
        self._outside, self._least, self._most = 0, np.nan, np.nan  # Of the observations.

    def add(
        self, starts: np.ndarray, lead: int, points: slice, given: np.ndarray, done: np.ndarray
    ) -> None:
        """`given` and `done` are (start, point); `starts` and `lead` index the job's."""
        self._given[starts, lead] += given.sum(axis=1)
        self._done[starts, lead] += done.sum(axis=1)
        self._reached[points] |= done.any(axis=0)

    def add_truth(self, truth: np.ndarray) -> None:
        low, high = self._job.method.limits
        self._outside += int(((truth < low) | (truth > high)).sum())
        self._least = float(np.fmin.reduce(truth, axis=None, initial=self._least))
        self._most = float(np.fmax.reduce(truth, axis=None, initial=self._most))

    def require_some(self) -> None:
        job = self._job
        if not self._done.any():
            raise InputError(
                f"No forecast{self._of} in {job.forecast.origin} gets past the "
                f"warm-up: each point and lead needs {job.method.warm_up} earlier forecasts with "
                f"their observations, and there are {job.starts.size:,} starts in all. Give a "
                f"longer archive{'' if job.lead_known else ', or state the lead with --lead'}."
            )

    def counts(self) -> pd.DataFrame:
        job, waiting = self._job, self._given - self._done
        starts, never = job.starts[:, None], np.array("NaT", TIME)
        return pd.DataFrame(
            {
                "variable": job.forecast.variable,
                "lead_hours": job.leads / HOUR if job.lead_known else np.nan,
                "calibrated": self._done.sum(axis=0),
                "warm_up": waiting.sum(axis=0),
                "first_start": np.fmin.reduce(np.where(self._done, starts, never)),
                "last_warm_up_start": np.fmax.reduce(np.where(waiting, starts, never)),
            }
        )

    def sentences(self) -> list[str]:
        job, counts = self._job, self.counts()
        done, waiting = counts["calibrated"].sum(), counts["warm_up"].sum()
        first = time_text(counts["first_start"].min().to_datetime64())
        lines = [
            f"Calibrated {done:,} of {done + waiting:,} forecasts{self._of}, from "
            f"{first} on, as {job.method.size} quantile members{self._bounds_text()}."
        ]
        if waiting:
            last = time_text(counts["last_warm_up_start"].max().to_datetime64())
            lines.append(
                f"Warm-up: the other {waiting:,}, the last at {last}, came before "
                f"{job.method.warm_up} observations were known there. They are left missing."
            )
        if never := int((~self._reached).sum()):
            lines.append(f"{never:,} of the {self._reached.size:,} points were never calibrated.")
        if idle := int((self._given.any(axis=0) & ~self._done.any(axis=0)).sum()):
            lines.append(f"{idle:,} of the {job.leads.size:,} leads never got past the warm-up.")
        if self._outside:
            lines.append(f"{self._outside:,} observations beyond the bounds were taken as on them.")
        return lines

    def _bounds_text(self) -> str:
        low, high = self._job.method.limits
        guessed = self._job.method.bounds is None and self._least >= 0
        if guessed:
            low, high = 0, 1 if self._most <= 1 else np.inf
        ends = [f"at least {low:g}"] * (low > -np.inf) + [f"at most {high:g}"] * (high < np.inf)
        return f", {' and '.join(ends)}{', as all past values were' * guessed}" if ends else ""
