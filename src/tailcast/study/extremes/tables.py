"""Lay a fitted tail out as rows of scores and coverage, tables and maps."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.pairing import Entry
from tailcast.pairing.coverage import get_source_notes, make_inference
from tailcast.scores.pareto.fit import FLAGS, NORMAL_975
from tailcast.study.estimation.tabulate import on_map
from tailcast.study.extremes.fitting import FURTHEST, LISTED_POINTS, PERIODS, Fitted
from tailcast.weather.space import Space, Stations

TITLES = {
    "threshold": "Threshold",
    "peaks": "Peaks",
    "sigma": "Scale (sigma)",
    "xi": "Shape (xi)",
    "return_level": "Return level",
}
_UNITLESS = ("peaks", "xi")


def place_names(space: Space, points: np.ndarray) -> np.ndarray:
    """As regions are named. The only point of a data set is "all" of it."""
    distinct, back = np.unique(points, return_inverse=True)
    if space.size == 1:
        names = ["all"] * distinct.size
    elif isinstance(space, Stations):
        names = [f"station:{name}" for name in space.ids[distinct]]
    else:
        east = (space.lon[distinct] + 180) % 360 - 180
        names = [
            f"{abs(lat):g}{'S' if lat < 0 else 'N'} {abs(lon):g}{'W' if lon < 0 else 'E'}"
            for lat, lon in zip(space.lat[distinct], east, strict=True)
        ]
    return np.array(names, object)[back]


def _quantities(fitted: Fitted) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each metric and event, with its (value and the interval's ends, point)."""
    fit, tail = fitted.fit, fitted.tail
    ends, none = NORMAL_975 * np.array([[-1], [1]]), np.full((2, fit.xi.size), np.nan)
    yield "threshold", tail, np.vstack([fit.threshold, none])
    yield "peaks", tail, np.vstack([fit.peaks, none])
    factors = np.exp(ends * fit.sigma_error / fit.sigma)
    yield "sigma", tail, np.vstack([fit.sigma, fit.sigma * factors])
    yield "xi", tail, np.vstack([fit.xi, fit.xi + ends * fit.xi_error])
    for years, levels in zip(PERIODS, fitted.levels, strict=True):
        yield "return_level", f"{tail} {years}-year", levels


def score_rows(fitted: Fitted) -> pd.DataFrame:
    """For each station, or each point of a small grid; and the area-weighted mean of several."""
    field, parts = fitted.sampled.field, []
    space = field.space
    points = np.arange(space.size * (isinstance(space, Stations) or space.size <= LISTED_POINTS))
    names = place_names(space, points)
    for metric, event, (value, low, high) in _quantities(fitted):
        units = "" if metric in _UNITLESS else field.units or ""
        labels = {"variable": field.variable, "metric": metric, "event": event, "units": units}
        if space.size > 1 and (known := np.isfinite(value)).any():
            mean = np.average(value[known], weights=space.weights[known])
            parts.append(
                pd.DataFrame(labels | {"region": ["all"], "value": mean, "n": known.sum()})
            )
        own = {"value": value, "low": low, "high": high, "n": fitted.fit.peaks}
        parts.append(pd.DataFrame(labels | {"region": names} | {k: own[k][points] for k in own}))
    return pd.concat(parts).dropna(subset="value")


def labelled(fitted: Fitted, table: pd.DataFrame) -> pd.DataFrame:
    field = fitted.sampled.field
    labels = {
        "variable": field.variable,
        "tail": fitted.tail,
        "region": place_names(field.space, table.point.to_numpy()),
    }
    rest = table.drop(columns="point")
    return rest.assign(**labels, units=field.units or "")[[*labels, *rest, "units"]]


def maps(tails: list[Fitted]) -> xr.Dataset:
    """Of one variable."""
    field, axes = tails[0].sampled.field, {"tail": [fitted.tail for fitted in tails]}
    arrays, units = {}, {"units": field.units} if field.units else {}
    for name, title in TITLES.items():
        attrs = {"long_name": title} | ({"units": "1"} if name in _UNITLESS else units)
        if name != "return_level":
            values = np.array([getattr(fitted.fit, name) for fitted in tails])
            arrays[f"map_{name}"] = on_map(field.space, values, axes, **attrs)
            continue
        levels = np.moveaxis(np.array([fitted.levels for fitted in tails]), 2, 0)
        for suffix, values in zip(("", "_low", "_high"), levels, strict=True):
            periods = {"return_years": list(PERIODS)}
            arrays[f"map_{name}{suffix}"] = on_map(field.space, values, axes | periods, **attrs)
    codes = [np.select([f.fit.flag == flag for flag in FLAGS], range(len(FLAGS))) for f in tails]
    meanings = " ".join(flag.replace(" ", "_") for flag in FLAGS)
    flags = on_map(field.space, np.array(codes, np.int8), axes, flag_meanings=meanings)
    flags.attrs["flag_values"] = np.arange(len(FLAGS), dtype=np.int8)
    return xr.Dataset(arrays | {"map_flag": flags})


def coverage(fitted: Fitted) -> Iterator[Entry]:
    fit, sampled = fitted.fit, fitted.sampled
    field, present = sampled.field, int(fit.values.sum())
    name, times = field.variable, field.times.size
    yield Entry("scored", "The value is present.", name, starts=times, pairs=present, code="scored")
    if missing := times * field.space.size - present:
        yield Entry("left out", f"{missing:,} values of {name} are missing.", name)
    for flag, why in FLAGS.items():
        if why and (count := (fit.flag == flag).sum()):
            what = "interval" if flag == "irregular" else "fit"
            where = f" at {count:,} of {fit.flag.size:,} points" if fit.flag.size > 1 else ""
            yield Entry(
                "not available", f"No {what} in the {fitted.tail} tail{where}: {why}.", name
            )
    if not sampled.timed:
        reason = "Return levels need the number of values in a year. Give it with --per-year."
        yield Entry("not available", reason, name)
    elif np.isnan(fitted.levels[:, 0, np.isfinite(fit.xi)]).any():
        reason = (
            f"A return level needs a year of values, a period at most {FURTHEST} times the "
            "record's, and a peak in that period."
        )
        yield Entry("not available", reason, name)
    if fit.step.any():
        step = np.median(fit.step[fit.step > 0])
        yield make_inference(f"Values rounded to {step:.3g} were fitted as intervals.", name)
    yield from get_source_notes(field, name, with_origin=False)
