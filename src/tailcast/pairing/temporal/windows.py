"""Choose the window over which interval values are compared, and aggregate them to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.coverage import Entry, make_inference
from tailcast.pairing.fields import from_one_source
from tailcast.pairing.options import Options
from tailcast.pairing.temporal.aggregation import (
    Clipped,
    Steps,
    aggregate_to_window,
    find_complete_windows,
)
from tailcast.pairing.temporal.dating import misdating
from tailcast.pairing.temporal.schedule import NoSharedTimes
from tailcast.pairing.temporal.unstated import objection, step_of, with_steps
from tailcast.sources.field import Field
from tailcast.sources.time_support import STATISTIC_NOUNS
from tailcast.weather.times import DURATION, HOUR, duration_text
from tailcast.weather.variables import describe

_PLURALS = {"sum": "amounts", "mean": "means", "max": "maxima", "min": "minima", None: "values"}


def aggregate_amounts(
    fields: Mapping[str, Field], options: Options, entries: list[Entry]
) -> tuple[dict[str, Field], dict[str, Clipped]]:
    """Sum amounts over one window, inferring unstated ones. The truth has the key ""."""
    if all(f.windows is None for f in fields.values()) and from_one_source(list(fields.values())):
        if options.window is not None:
            raise _unknown(list(fields.values()))
        note = f"{fields[''].origin} states no window, so its amounts are compared as they stand."
        entries.append(make_inference(note))
        return dict(fields), {}
    given = {name: replace(field, statistic="sum") for name, field in fields.items()}
    vague = [name for name, field in given.items() if field.windows is None]
    # Sources that all leave it unsaid could all be samples, such as one hour in every six.
    all_vague = len(vague) == len(given)
    if not (fields := with_steps(given)) or (all_vague and options.window is not None):
        raise _unknown(list(given.values()))
    try:
        window = choose_window(list(fields.values()), options)
    except NoSharedTimes:
        if vague:
            raise _unknown(list(given.values())) from None
        raise
    text, omitted = duration_text(window), list[Entry]()
    result, clipped = aggregate_fields(fields, window, options, omitted)
    entries += _checked(result, given, window)
    entries += [make_inference(_taken(fields[name])) for name in vague]
    entries.append(make_inference(f"Amounts are totals over the {text} up to the valid time."))
    if all_vague and all((np.asarray(f.windows) == window).all() for f in fields.values()):
        # A history without a window is then accepted too.
        result = {name: replace(f, windows=None, statistic=None) for name, f in result.items()}
    entries += omitted
    return result, clipped


def aggregate_fields(
    fields: Mapping[str, Field], window: np.timedelta64, options: Options, entries: list[Entry]
) -> tuple[dict[str, Field], dict[str, Clipped]]:
    """Aggregate each field to `window`, appending the leads that end none to `entries`."""
    clipped = {name: Clipped() for name in fields}
    result = {name: aggregate_to_window(f, window, clipped[name]) for name, f in fields.items()}
    for name, field in fields.items():
        entries += _lost_leads(name, field, result[name], window, options)
    return result, clipped


def _checked(
    summed: Mapping[str, Field], given: Mapping[str, Field], window: np.timedelta64
) -> Iterator[Entry]:
    """Refuse a supposed window that the values do not bear out, and misdated daily rain."""
    truth = summed[""]
    is_daily_rain = window == 24 * HOUR and truth.variable == "total_precipitation"
    for name in filter(None, summed):
        if given[name].windows is None or given[""].windows is None:
            if doubt := objection(summed[name], truth, window):
                raise _unknown(list(given.values()), doubt)
        elif is_daily_rain and (sign := misdating(summed[name], truth, window)):
            both = [given[name], given[""]]
            is_vouched = from_one_source(both) or any(field.dating_stated for field in both)
            if sign.is_plain and not is_vouched:
                raise InputError(f"{sign.text}; if the dates are right, add #shift=0h.")
            yield make_inference(f"{sign.text}.", model=name)


def _lost_leads(
    name: str, stored: Field, summed: Field, window: np.timedelta64, options: Options
) -> Iterator[Entry]:
    if stored.leads is None:
        return
    text, noun = duration_text(window), STATISTIC_NOUNS[stored.statistic]
    for lead in np.setdiff1d(stored.leads, np.asarray(summed.leads)):
        if not options.leads or lead in options.leads:
            why = (
                f"The forecast is not yet {text} old, so it has no such {noun}."
                if lead < window
                else f"The steps of {name} do not add up to {text} here."
            )
            yield Entry("left out", why, model=name, lead_hours=lead / HOUR)


def aggregate_amounts_like(field: Field, like: Field) -> Field:
    """Sum the amounts in `field` over the window of `like`, which has at most one."""
    if field.windows is None or like.windows is None:
        # Past values of one series, at one step, need no window to be alike.
        steps = {step_of(f) for f in (field, like)} - {None}
        if field.windows is None and like.windows is None and len(steps) < 2:
            return field
        raise _unknown([field, like])
    return require_window(replace(field, statistic="sum"), like.windows[0].astype(DURATION))


def require_window(field: Field, window: np.timedelta64) -> Field:
    """Aggregate `field` to `window`, or raise InputError if its intervals tile none."""
    if not _ends(field, int(window.astype(int))).any():
        raise InputError(
            f"{_holding(field)}, which do not add up to the {duration_text(window)} being "
            "compared. Give data that do, or choose a longer --window."
        )
    return aggregate_to_window(field, window)


def is_amount(field: Field) -> bool:
    """Return whether `field` holds totals over time."""
    return field.statistic == "sum" or (not field.statistic and describe(field.variable).has_window)


def _taken(field: Field) -> str:
    assert field.windows is not None
    lengths = " or ".join(map(duration_text, np.unique(field.windows)))
    return (
        f"{field.origin} states no window. Each value is taken for the {lengths} before it, "
        "as the means and timing of the rain bear out."
    )


def _unknown(fields: Sequence[Field], doubt: str = "") -> NoSharedTimes:
    vague = [field for field in fields if field.windows is None]
    origins = list(dict.fromkeys(field.origin for field in vague))
    hours = f"{(step_of(vague[0]) or 24 * HOUR) / HOUR:g}h"
    variable = vague[0].variable
    remedy = (
        f"add #window={hours} to {'each' if origins[1:] else 'the'} path"
        if vague[0].held_in is None
        else f"put it in the name, as in {variable}_{hours}"
    )
    listed = " and ".join(filter(None, [", ".join(origins[:-1]), origins[-1]]))
    running = any(field.leads is not None for field in vague)
    return NoSharedTimes(
        f"{listed} {'do' if origins[1:] else 'does'} not say what period {variable} adds up "
        f"over{doubt and f', and {doubt}'}. If each value covers the {hours} before it, {remedy}"
        f"{'; for totals since the start, add #accumulation=running' if running else ''}."
    )


def _ends(field: Field, window: int) -> np.ndarray:
    return (
        find_complete_windows(field, window)
        if field.leads is None
        else Steps.of(field).can_end(window)
    )


def choose_window(fields: Sequence[Field], options: Options) -> np.timedelta64:
    """Return the shortest window that every field can make at the most leads.

    So steps that widen from 3 h to 6 h are compared over 6 h, and none of the range is lost.
    """
    forecasts = [Steps.of(field) for field in fields if field.leads is not None]
    series = [field for field in fields if field.leads is None]
    wanted = np.array(options.leads, DURATION).astype(int)

    def merit(window: int) -> tuple[int, int]:
        leads = [steps.ends[steps.can_end(window)] for steps in forecasts]
        if not all(some.size for some in leads):
            return -1, -1
        return sum(int(np.isin(some, wanted).sum()) for some in leads), sum(map(len, leads))

    stated = None if options.window is None else int(options.window.astype(DURATION).astype(int))
    candidates = _candidates(forecasts, series) if stated is None else [stated]
    merits = {window: merit(window) for window in candidates if window > 0}
    for window in sorted(merits, key=lambda w: merits[w], reverse=True):
        if merits[window][0] >= 0 and all(find_complete_windows(f, window).any() for f in series):
            return np.timedelta64(window, "s")
    raise _no_window(fields, options)


def _candidates(forecasts: Sequence[Steps], series: Sequence[Field]) -> list[int]:
    steps = [np.asarray(field.windows, DURATION).astype(int)[0] for field in series]
    shortest = int(np.lcm.reduce([1, *filter(None, steps)]))
    spans = [span for f in forecasts for span in (f.ends, f.ends - f.starts, np.diff(f.ends))]
    return np.unique(np.lcm(np.concatenate([[shortest], *spans]), shortest)).tolist()


def _no_window(fields: Sequence[Field], options: Options) -> NoSharedTimes:
    variable = fields[0].variable
    if unknown := [field for field in fields if not field.statistic]:
        return NoSharedTimes(
            f"{_holding(unknown[0])}, but does not state their statistic, so they cannot be "
            "aggregated. Add #statistic=mean, sum, max or min to its path."
        )
    if options.window is None:
        held = "; ".join(dict.fromkeys(map(_holding, fields)))
        return NoSharedTimes(
            f"No window of {variable} can be made exactly from every source: {held}. Give data "
            "with every step, or correct a window, as in #window=6h."
        )
    seconds = int(options.window.astype(DURATION).astype(int))
    unable = next((f for f in fields if not _ends(f, seconds).any()), fields[0])
    shared = choose_window(fields, replace(options, window=None))
    return NoSharedTimes(
        f"{_holding(unable)}, which do not add up to {duration_text(options.window)} of "
        f"{variable}. Use --window {shared / HOUR:g}h, or leave it out."
    )


def _holding(field: Field) -> str:
    assert field.windows is not None
    kind = "quantiles of " if field.quantiles else "means and deviations of " * field.gaussian
    plural = _PLURALS[field.statistic]
    if field.leads is not None and field.leads.size > 1 and (field.windows == field.leads).all():
        held = f"{plural.replace('amounts', 'totals')} since the start"
    else:
        windows = np.unique(field.windows[field.windows > 0 * HOUR])[:3]
        held = f"{' and '.join(map(duration_text, windows)) or '0 h'} {plural}"
    every = "" if (step := step_of(field)) is None else f", every {duration_text(step)}"
    last = "" if field.leads is None else f" up to lead {duration_text(field.leads[-1])}"
    return f"{field.origin} has {kind}{held}{every}{last}"
