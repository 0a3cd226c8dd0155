"""Sunshine at the top of the atmosphere, as a share of the solar constant."""

import math

import numpy as np
import torch
from torch import Tensor

_EPOCH = np.datetime64("2000-01-01T12:00", "s")


def count_days(times: np.ndarray) -> Tensor:
    """Return float64 days since noon on 1 January 2000, as astronomers count them."""
    return torch.as_tensor((times - _EPOCH) / np.timedelta64(1, "D"))


def insolation(days: Tensor, span: Tensor | float, lat: Tensor, lon: Tensor) -> Tensor:
    """(*days.shape, lat, lon): the mean over the `span` of days that ends at each of `days`.

    `days` is float64, and angles are in radians. The integral over the hour angle is in closed
    form, so a night is exactly zero.
    """
    span = (torch.zeros_like(days) + span).clamp(min=1 / 1440)
    declination, slowness, nearness = _orbit(days - span / 2)
    ending = 2 * math.pi * (days % 1) + slowness
    declination_, ending_, arc, strength = (
        values.to(lat.dtype)[..., None, None]
        for values in (declination, ending, 2 * math.pi * span, nearness)
    )
    level = lat.sin()[:, None] * declination_.sin()
    swing = (lat.cos()[:, None] * declination_.cos()).clamp(min=1e-9)
    sunset = (-level / swing).clamp(-1, 1).acos()

    def since_noon(angle: Tensor) -> tuple[Tensor, Tensor]:
        turns = (angle / (2 * math.pi)).round()
        lit = (angle - 2 * math.pi * turns).clamp(-sunset, sunset)
        return turns, level * lit + swing * lit.sin()

    (last_day, last), (first_day, first) = (
        since_noon(ending_ + lon),
        since_noon(ending_ + lon - arc),
    )
    half_day = level * sunset + swing * sunset.sin()
    total = (last - first) + 2 * (last_day - first_day) * half_day
    return total.clamp_(min=0).mul_(strength / arc)


def _orbit(days: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Declination, the equation of time as an angle, and the inverse square of the distance.

    These are the Astronomical Almanac's low-precision formulas, good to 0.01 degrees.
    """
    mean_longitude = torch.deg2rad(280.460 + 0.9856474 * days)
    anomaly = torch.deg2rad(357.528 + 0.9856003 * days)
    longitude = mean_longitude + torch.deg2rad(
        1.915 * torch.sin(anomaly) + 0.020 * torch.sin(2 * anomaly)
    )
    tilt = torch.deg2rad(23.439 - 4e-7 * days)
    ascension = torch.arctan2(torch.cos(tilt) * torch.sin(longitude), torch.cos(longitude))
    distance = 1.00014 - 0.01671 * torch.cos(anomaly) - 0.00014 * torch.cos(2 * anomaly)
    slowness = (mean_longitude - ascension + math.pi) % (2 * math.pi) - math.pi
    return torch.arcsin(torch.sin(tilt) * torch.sin(longitude)), slowness, distance**-2
