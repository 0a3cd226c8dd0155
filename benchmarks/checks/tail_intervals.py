"""How often the tail diagnostics' 95% intervals hold the right answer, on simulated data.

    python -m benchmarks.checks.tail_intervals [--trials 200]

In a study, the forecast is a perfect ensemble and the weather is correlated in time and space.
"""

import argparse

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from scipy.stats import genpareto

import tailcast
from tailcast.scores import fit_gpd

METRICS = ["xi_gap", "xi_gap_median", "return_level_gap", "reach"]


def weather(rng: np.random.Generator, shape: tuple[int, ...], memory: float) -> np.ndarray:
    """Standard normal (time, ..., lat, lon)."""
    smooth = gaussian_filter(rng.standard_normal(shape), 1.5, mode="wrap", axes=(-2, -1))
    series = lfilter([np.sqrt(1 - memory**2)], [1, -memory], smooth, axis=0)
    impulse = np.zeros(shape[-2:])
    impulse[0, 0] = 1
    return series / np.linalg.norm(gaussian_filter(impulse, 1.5, mode="wrap"))


def study(seed: int, starts: int, side: int, correlation: float) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    signal = correlation * weather(rng, (starts, 1, side, side), 0.7)
    # What could not be foreseen persists in the truth, but each start draws its members afresh.
    noise = weather(rng, (starts, 1, side, side), 0.5), weather(rng, (starts, 4, side, side), 0)
    draws = signal + np.sqrt(1 - correlation**2) * np.hstack(noise)
    axes = {"time": pd.date_range("2001", periods=starts), "member": range(5)}
    axes |= {"lat": np.arange(side), "lon": np.arange(side)}
    values = xr.DataArray(np.exp(draws / 3), axes, name="x")
    truth = values.isel(member=0, drop=True)
    return tailcast.verify({"perfect": values[:, 1:]}, truth, metrics=METRICS, workers=1).scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    covered = {}
    for case in (120, 8, 0.9), (365, 8, 0.95), (1460, 8, 0.7), (1460, 2, 0.95):
        rows = pd.concat(study(seed, *case) for seed in range(trials)).dropna(subset="low")
        held = (rows.low <= 0) & (rows.high >= 0)
        bins = rows.event.str.replace(r"regional-|upper ?", "", regex=True)
        covered[case] = held.groupby([rows.metric, bins]).mean()
    print(pd.DataFrame(covered).rename_axis(columns=["starts", "side", "correlation"]).round(2))

    print("\nThe 100-year level of one series, at 3 peaks a year")
    for peaks in 30, 150, 1000:
        for xi in -0.3, 0, 0.3:
            fit = fit_gpd(genpareto.rvs(xi, size=(peaks, 4000), random_state=0), threshold=0)
            low, high = fit.return_interval(100, per_year=3)
            level = genpareto.isf(1 / 300, xi)
            held = ((low <= level) & (level <= high))[np.isfinite(low)]
            print(f"{peaks:5} peaks, xi {xi:4}: {held.mean():.2f} of {held.size}")


if __name__ == "__main__":
    main()
