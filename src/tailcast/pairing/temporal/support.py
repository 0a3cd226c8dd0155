"""Bring fields to one time support by exact aggregation, or refuse them with the remedy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import numpy as np

from tailcast.pairing.coverage import Entry, make_inference
from tailcast.pairing.fields import from_one_source, select_times
from tailcast.pairing.options import Options
from tailcast.pairing.temporal.aggregation import Clipped
from tailcast.pairing.temporal.schedule import NoSharedTimes
from tailcast.pairing.temporal.windows import (
    aggregate_amounts,
    aggregate_amounts_like,
    aggregate_fields,
    choose_window,
    is_amount,
    require_window,
)
from tailcast.sources.field import Field, Statistic
from tailcast.sources.time_support import (
    DAY,
    STATISTIC_NOUNS,
    complete_time_support,
    describe_time_support,
    get_lead_count,
    get_time_step,
    get_times_of_day,
    has_daily_dates,
    label_by_day_end,
    shift_valid_times,
)
from tailcast.weather.times import HOUR, duration_text

_ZERO = 0 * HOUR
_MIN_SAMPLES_PER_MEAN = 4  # The synoptic hours define a daily mean by convention.

Fields = dict[str, Field]  # By model, with the truth under "".


def align_time_support(
    fields: Mapping[str, Field], options: Options, entries: list[Entry]
) -> tuple[Fields, dict[str, Clipped]]:
    """Return `fields` on one time support, and the counters of amounts clipped to zero.

    The truth has the key "". Each inference and each omitted lead is appended to `entries`.

    Raises:
        NoSharedTimes: If the supports cannot be made equal.
    """
    declared = {name: complete_time_support(field) for name, field in fields.items()}
    aligned = share_support_within_source(declared, entries)
    has_dates = all(field.day_boundary for name, field in aligned.items() if name)
    _require_one_statistic(aligned)
    _require_unambiguous_dates(aligned)
    aligned = _resolve_dates(aligned, options, entries)
    clipped: dict[str, Clipped] = {}
    if any(field.day_boundary for field in aligned.values()):
        options = replace(options, window=None)  # It is 24 h, if given.
    if all(field.day_boundary for field in aligned.values()):
        return aligned, clipped
    if any(map(is_amount, aligned.values())):
        aligned, clipped = aggregate_amounts(aligned, options, entries)
    else:
        aligned = _align_intervals(aligned, options, entries)
    windows = aligned[""].windows
    if has_dates and windows is not None and windows[0] == DAY:
        # Keep the forecasts' own dates and leads, by which the user selects.
        day_end = _get_day_end(aligned[next(filter(None, aligned))])
        aligned = {name: _label_by_date(field, day_end) for name, field in aligned.items()}
    return aligned, clipped


def match_time_support(field: Field, like: Field) -> Field:
    """Return `field` on the time support of `like`, which has at most one window length."""
    field, like = complete_time_support(field), complete_time_support(like)
    _require_one_statistic({"field": field, "": like})
    _require_unambiguous_dates({"field": field, "": like})
    if like.day_boundary and not field.day_boundary and not _is_unlabelled_daily(field):
        day_end = _get_day_end(field) if _has_window(field, DAY) else DAY
        if like.day_boundary != "utc" and not _has_window(field, DAY):
            raise _make_mismatch_error(field, like)
        return _label_by_date(match_time_support(field, label_by_day_end(like)), day_end)
    if field.day_boundary and like.windows is not None:
        fields = _resolve_dates({"field": field, "": like}, Options(), [])
        field = fields["field"]
    if is_amount(field) or is_amount(like):
        return aggregate_amounts_like(field, like)
    if like.windows is None:
        aligned = _align_intervals({"field": field, "": like}, Options(), [])
        if aligned[""].windows is not None:
            raise _make_mismatch_error(like, field)
        return aligned["field"]
    if field.windows is None and _is_near_instant(like) and not _has_finer_step(field, like):
        return field
    if field.windows is None:
        field = _assign_windows(field, like, like.windows[0], [])
    return require_window(field, like.windows[0])


def share_support_within_source(fields: Fields, entries: list[Entry]) -> Fields:
    """Give a column without a support the one that the other columns of its table declare.

    A table of calendar dates also takes the support of another source's daily values.
    """
    result = dict(fields)
    for name, field in fields.items():
        siblings = [
            other
            for other in fields.values()
            if (
                (other.windows is not None or other.day_boundary)
                and from_one_source([other, field])
            )
            or (other.day_boundary and field.has_date_labels and not field.dating_stated)
        ]
        if field.windows is not None or field.day_boundary or not siblings:
            continue
        first = siblings[0]
        if len({describe_time_support(other) for other in siblings}) > 1 or (
            first.windows is not None and np.unique(first.windows).size > 1
        ):
            continue
        if not is_amount(first) and (field.ranked or get_time_step(field) != get_time_step(first)):
            continue
        result[name] = replace(
            field,
            windows=None
            if first.windows is None
            else np.full(get_lead_count(field), first.windows[0]),
            statistic=field.statistic or first.statistic,
            day_boundary=first.day_boundary,
        )
        note = f"Each value in {field.origin} is taken as the {describe_time_support(first)}."
        entries.append(make_inference(note))
    return result


def _require_one_statistic(fields: Fields) -> None:
    by_statistic = {field.statistic: field for field in fields.values() if field.statistic}
    if len(by_statistic) > 1:
        first, second, *_ = by_statistic.values()
        raise NoSharedTimes(
            f"{_describe_field(first)}, but {_describe_field(second)}. One cannot be computed "
            "from the other. Select the same statistic in both, or correct a wrong one, as in "
            f"#statistic={first.statistic}."
        )


def _require_unambiguous_dates(fields: Fields) -> None:
    """Refuse date labels without a time support if another field has sub-daily valid times."""
    for field in fields.values():
        is_declared = field.dating_stated or describe_time_support(field) or is_amount(field)
        if is_declared or not field.has_date_labels:
            continue
        for other in fields.values():
            if get_times_of_day(other).any() and not _has_window(other, DAY):
                raise NoSharedTimes(
                    f"{field.origin} has dates without a time of day, and {other.origin} has "
                    f"sub-daily times. If each {field.variable} value is the instant at 00:00 "
                    f"UTC, add #statistic=point to {field.origin}. If it is the mean from 00 to "
                    "24 UTC, add #statistic=mean,shift=24h; likewise max, min or sum."
                )


def _resolve_dates(fields: Fields, options: Options, entries: list[Entry]) -> Fields:
    """Convert date labels to intervals, unless all fields can be matched by date."""
    dated = {name: field for name, field in fields.items() if field.day_boundary}
    others = [f for f in fields.values() if not (f.day_boundary or _is_unlabelled_daily(f))]
    if not dated:
        return fields
    if not others and options.window in (None, DAY):
        entries.append(make_inference("Daily values are matched by their calendar date."))
        return fields
    result, daily = dict(fields), [field for field in others if _has_window(field, DAY)]
    for name, field in dated.items():
        day_end = DAY
        if field.day_boundary == "unstated" and others and not daily:
            raise _make_mismatch_error(others[0], field)
        if field.day_boundary == "unstated" and daily:
            day_end = _get_day_end(daily[0])
            note = (
                f"{field.origin} does not state when its days begin. Each date is matched with "
                f"the 24 h in {daily[0].origin} that overlap it most; if its timestamps end "
                "their day, add #window=24h."
            )
            entries.append(make_inference(note))
        result[name] = label_by_day_end(field, day_end)
    return result


def _is_unlabelled_daily(field: Field) -> bool:
    """Return whether `field` holds daily amounts that declare neither a window nor dates."""
    return field.windows is None and is_amount(field) and has_daily_dates(field)


def _has_window(field: Field, window: np.timedelta64) -> bool:
    return field.windows is not None and set(field.windows[field.windows > _ZERO]) == {window}


def _get_day_end(field: Field) -> np.timedelta64:
    """Return the end of the 24 h interval that overlaps a date most, from 00:00 UTC of the date."""
    offsets = get_times_of_day(field)
    ends = np.where(offsets > DAY / 2, offsets, offsets + DAY)
    return ends[np.abs(ends - DAY).argmin()] if ends.size else DAY


def _label_by_date(field: Field, day_end: np.timedelta64) -> Field:
    """Invert `label_by_day_end`, dropping a series' intervals that end at other times of day."""
    field = shift_valid_times(field, -day_end)
    if field.leads is None:
        field = select_times(field, np.flatnonzero(field.times.astype("M8[D]") == field.times))
    return replace(field, windows=None, day_boundary="utc" if day_end == DAY else "unstated")


def _align_intervals(fields: Fields, options: Options, entries: list[Entry]) -> Fields:
    """Align fields that are not amounts."""
    bounded = {name: field for name, field in fields.items() if field.windows is not None}
    if not bounded:
        _require_alike_without_windows(fields, options, entries)
        return fields
    window = choose_window(list(bounded.values()), options)
    reference = max(bounded.values(), key=lambda field: field.statistic is not None)
    unbounded = [field for name, field in fields.items() if name not in bounded]
    target = replace(reference, windows=np.full(get_lead_count(reference), window))
    if _is_near_instant(target) and not all(_has_finer_step(f, target) for f in unbounded):
        aggregated, _ = aggregate_fields(bounded, window, options, entries)
        entries += [_make_instant_note(field) for field in aggregated.values()]
        return fields | {n: replace(f, windows=None, statistic=None) for n, f in aggregated.items()}
    fields = {
        name: field if name in bounded else _assign_windows(field, reference, window, entries)
        for name, field in fields.items()
    }
    window = choose_window(list(fields.values()), options) if unbounded else window
    aggregated, _ = aggregate_fields(fields, window, options, entries)
    result = {name: replace(f, statistic=reference.statistic) for name, f in aggregated.items()}
    note = f"Each value is the {describe_time_support(result[''])}, up to its valid time."
    entries.append(make_inference(note))
    return result


def _require_alike_without_windows(fields: Fields, options: Options, entries: list[Entry]) -> None:
    statistics = [field for field in fields.values() if field.statistic or field.day_boundary]
    if not statistics:
        return
    first = statistics[0]
    if options.window is not None:
        raise _make_mismatch_error(first, first)
    for field in fields.values():
        if field.day_boundary and first.day_boundary:
            continue
        if field.statistic:
            steps = [step / HOUR for step in map(get_time_step, (field, first)) if step]
            is_alike = len(steps) < 2 or max(steps) < 1.2 * min(steps)  # Months differ in length.
            if not is_alike and not (_is_near_instant(field) and _is_near_instant(first)):
                raise _make_mismatch_error(field, first)
        elif _is_near_instant(first) or from_one_source([field, first]):
            entries.append(_make_instant_note(first))
        else:
            raise _make_mismatch_error(field, first)


def _is_near_instant(field: Field) -> bool:
    """Return whether `field` holds means or gusts over at most 1 h, as stations report them."""
    length = get_time_step(field) if field.windows is None else field.windows.max()
    is_gust = field.statistic == "max" and "gust" in field.variable
    is_short = length is not None and length <= HOUR and not field.day_boundary
    return bool(is_short and (is_gust or field.statistic in ("mean", None)))


def _has_finer_step(field: Field, target: Field) -> bool:
    window, step = cast(np.ndarray, target.windows)[0], get_time_step(field)
    return bool(step is not None and step < window and window % step == _ZERO)


def _make_instant_note(field: Field) -> Entry:
    text = describe_time_support(field)
    return Entry(
        "note", f"The {text} in {field.origin} is compared with the value at its timestamp."
    )


def _assign_windows(
    field: Field, reference: Field, window: np.timedelta64, entries: list[Entry]
) -> Field:
    """Let each value of `field` stand for the step before it, if the steps resolve `window`."""
    statistic, step = reference.statistic, get_time_step(field)
    if field.statistic and step in (window, None):
        if reference.has_moved_times:
            raise NoSharedTimes(
                f"{_describe_field(field)}, and the timestamps in {reference.origin} do not end "
                f"their intervals. Add #window={window / HOUR:g}h to {field.origin}, and shift= "
                "with the time from each of its timestamps to the end of the interval."
            )
        note = f"{field.origin} states no interval; each value is taken for the step before it."
        entries.append(make_inference(note))
        return replace(field, windows=np.full(get_lead_count(field), window))
    max_step = max(HOUR, window // _MIN_SAMPLES_PER_MEAN) if statistic == "mean" else HOUR
    steps = np.atleast_1d(step or _ZERO)
    if field.leads is not None:
        steps = np.diff(field.leads, prepend=_ZERO)
    windows = np.where((steps > _ZERO) & (steps <= max_step) & (steps < window), steps, _ZERO)
    if statistic is None or not windows.any():
        raise _make_mismatch_error(field, reference)
    note = (
        f"The {STATISTIC_NOUNS[statistic]} of {field.origin} is computed from its values every "
        f"{duration_text(windows.max())}, excluding the one at the start of each interval."
    )
    entries.append(make_inference(note))
    return replace(field, windows=windows, statistic=statistic)


def _describe_field(field: Field) -> str:
    if text := describe_time_support(field):
        return f"{field.origin} holds {field.variable} as the {text}"
    step = get_time_step(field)
    spacing = "" if step is None else f" every {duration_text(step)}"
    return f"{field.origin} holds instantaneous values{spacing}"


def _make_mismatch_error(field: Field, reference: Field) -> NoSharedTimes:
    """Return the error for a `field` that cannot be brought to the support of `reference`."""
    statistic: Statistic = reference.statistic or "mean"
    remedies = []
    if reference.day_boundary and has_daily_dates(field) and field.windows is None:
        remedies.append(
            f"If each is that date's {STATISTIC_NOUNS[statistic]} too, add "
            f"#statistic={statistic} to {field.origin}."
        )
    elif reference.day_boundary:
        remedies.append(
            f"State when the days in {reference.origin} end: #shift=24h for 24:00 UTC, or "
            "#shift=29h for midnight at UTC-5."
        )
    else:
        for source in dict.fromkeys((reference, field)):
            if source.windows is None and (source.statistic or reference.windows is not None):
                length = get_time_step(source) or DAY
                remedies.append(
                    f"If each value in {source.origin} is the {STATISTIC_NOUNS[statistic]} over "
                    f"the {duration_text(length)} before its timestamp, add "
                    f"#statistic={statistic},window={length / HOUR:g}h to it"
                    + (", and shift=24h if it is labelled by date." if length == DAY else ".")
                )
        if reference.statistic is None:
            remedies = [f"Add the statistic to {reference.origin}, as in #statistic=mean."]
    if field is reference:
        return NoSharedTimes(f"{_describe_field(field)}, so --window cannot apply. {remedies[0]}")
    if not (field.statistic or field.windows is not None or is_amount(field)):
        remedies.append(f"If {reference.origin} holds instants, add #statistic=point to it.")
    return NoSharedTimes(
        f"{_describe_field(reference)}, but {_describe_field(field)}. {' '.join(remedies)}"
    )
