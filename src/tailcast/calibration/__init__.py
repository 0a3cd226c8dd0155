"""Correct a forecast from its own past errors, using only what was known at each start."""

from tailcast.calibration.learner import WARM_UP, walk_forward
from tailcast.calibration.run import calibrate
from tailcast.calibration.tally import Calibration

__all__ = ["WARM_UP", "Calibration", "calibrate", "walk_forward"]
