"""Gaussian fields with unit variance at every point and most of their power at large scales."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch

from tailcast.models.maps import bounding_box, is_global
from tailcast.weather.space import Grid


class Noise(Protocol):
    shape: tuple[int, ...]  # Of the independent standard normal numbers that make one field.

    def fields(self, normals: torch.Tensor) -> torch.Tensor:
        """(n, lat, lon) from (n, *shape)."""
        ...


def noise_on(grid: Grid, *, slope: float = 1, device: str = "cpu") -> Noise:
    return SphericalNoise(grid, device) if is_global(grid) else RegionalNoise(grid, slope, device)


def draw_normals(noise: Noise, randoms: Sequence[np.random.Generator], count: int) -> torch.Tensor:
    """Enough for `count` fields from each generator, and the same on any device."""
    shape = (count, *noise.shape)
    return torch.from_numpy(np.concatenate([r.standard_normal(shape, np.float32) for r in randoms]))


class SphericalNoise:
    """Spherical harmonics with equal power in every degree below half the number of columns.

    The normals are those of the cosines and of the sines, by order m and then by degree from m.
    """

    def __init__(self, grid: Grid, device: str = "cpu") -> None:
        self._columns = grid.longitudes.size
        self._sizes = list(range(self._columns // 2, 0, -1))
        self.shape: tuple[int, ...] = (2, sum(self._sizes))
        table = _legendre_table(grid.latitudes, self._columns // 2)
        self._tables = torch.as_tensor(table, device=device).split(self._sizes)

    def fields(self, normals: torch.Tensor) -> torch.Tensor:
        orders = zip(normals.split(self._sizes, dim=-1), self._tables, strict=True)
        waves = torch.stack([part.flatten(0, 1) @ table for part, table in orders], dim=-1)
        cosines, sines = waves.unflatten(0, (-1, 2)).unbind(1)
        spectrum = torch.complex(cosines, -sines)
        spectrum[..., 0] = cosines[..., 0] * 2**0.5
        return torch.fft.irfft(spectrum, self._columns, norm="forward") / 2**0.5


def _legendre_table(latitudes: np.ndarray, degrees: int) -> np.ndarray:
    """(order and degree, lat): normalised Legendre functions, each with its share of the power."""
    lat = np.radians(latitudes.astype(float))
    firsts = np.cumsum([0, *range(degrees, 1, -1)])
    table = np.empty((firsts[-1] + 1, lat.size), "f4")
    older, old = np.zeros((2, degrees, lat.size))
    older[0] = 1
    for n in range(degrees):
        if n:
            m = np.arange(n)[:, None]
            back = np.sqrt(((n - 1) ** 2 - m**2) / (4 * (n - 1) ** 2 - 1))
            gain = np.sqrt((4 * n**2 - 1) / (n**2 - m**2))
            older[:n] = gain * (np.sin(lat) * old[:n] - back * older[:n])
            older[n] = -np.sqrt(1 + 1 / (2 * n)) * np.cos(lat) * old[n - 1]
        older, old = old, older
        rows = old[: n + 1] / np.sqrt(degrees * (2 * n + 1))
        # Products of denormal numbers are very slow.
        table[firsts[: n + 1] + n - np.arange(n + 1)] = np.where(np.abs(rows) > 1e-20, rows, 0)
    return table


class RegionalNoise:
    """Cosine waves whose spectral density falls as wavenumber ** -slope. The sphere's is 1."""

    def __init__(self, grid: Grid, slope: float = 1, device: str = "cpu") -> None:
        rows, columns = grid.latitudes.size, grid.longitudes.size
        self.shape: tuple[int, ...] = (rows, columns)
        south, north, west, east = bounding_box(grid)
        sides = north - south, (east - west) * np.cos(np.radians((south + north) / 2))
        height, width = np.maximum(sides, 1e-3)
        wavenumbers = np.hypot(np.arange(rows)[:, None] / height, np.arange(columns) / width)
        power = np.maximum(wavenumbers * max(height, width), 0.5) ** -slope
        down, across = _cosines(rows), _cosines(columns).T
        deviation = np.sqrt(down**2 @ power @ across**2)
        self._down, self._amplitude, self._across, self._deviation = (
            torch.as_tensor(each, dtype=torch.float32, device=device)
            for each in (down, np.sqrt(power), across, deviation)
        )

    def fields(self, normals: torch.Tensor) -> torch.Tensor:
        return self._down @ (normals * self._amplitude) @ self._across / self._deviation


def _cosines(count: int) -> np.ndarray:
    """(point, wave), orthonormal."""
    waves = np.cos(np.pi / count * np.outer(np.arange(count) + 0.5, np.arange(count)))
    return waves / np.linalg.norm(waves, axis=0)
