"""From one data set to a results folder."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.arguments import several
from tailcast.errors import InputError
from tailcast.pairing import Entry
from tailcast.scores.pareto.fit import checked_quantile
from tailcast.sources import as_source
from tailcast.study.climate.series import Series
from tailcast.study.estimation.accounting import coverage_table
from tailcast.study.estimation.tabulate import DIFFERENCE_COLUMNS, SCORE_COLUMNS
from tailcast.study.extremes import tables
from tailcast.study.extremes.fitting import Fitted, Method, fit_tail
from tailcast.study.extremes.reading import open_series
from tailcast.study.extremes.wording import findings
from tailcast.study.plan.inputs import default_name
from tailcast.study.results import Results, require_writable, suffixed
from tailcast.study.storing.receipt import describe_source, locate_sources, new_receipt
from tailcast.study.work.comparing import Progress
from tailcast.weather.variables import describe


def extremes(
    data: Any,
    *,
    variables: str | Sequence[str] = (),
    tail: str | None = None,
    quantile: float | None = None,
    threshold: float | None = None,
    decluster: bool = True,
    per_year: float | None = None,
    records: bool = False,
    output: str | os.PathLike | None = None,
    progress: Progress | None = None,
) -> Results:
    """Fit the tails of one data set at each of its points, and estimate return levels.

    A generalised Pareto distribution is fitted by maximum likelihood to the peaks beyond a
    threshold (Coles, 2001). Missing values are skipped, and gaps do not count as part of a record.

    Args:
        data: A path, an xarray object or a table, which need not have times.
        variables: By default, all but the components of a wind speed.
        tail: "upper" or "lower". By default, those that are usual for the variable.
        quantile: Peaks lie beyond each point's own: 0.95 by default, mirrored for a lower tail.
        threshold: In the data's units, in place of the quantile.
        decluster: Whether peaks up to two days apart are one event.
        per_year: The number of values in a year, if the times do not show it.
        records: Whether to add the table `records`.
        output: A folder to save the results and the report in.
        progress: Is called with what is being done and the share that is done.

    Returns:
        Each point's threshold, peaks, sigma, xi and return levels, as scores and as maps.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import tailcast
        >>> rain = pd.DataFrame({"amount": np.random.default_rng(0).exponential(2.0, 4000)})
        >>> scores = tailcast.extremes(rain, decluster=False).scores
        >>> scores.value[scores.metric == "peaks"].tolist()
        [200.0]
    """
    method = Method(checked_quantile(quantile, threshold, tail), threshold, decluster, records)
    if per_year is not None and not 0 < per_year < math.inf:
        raise InputError("--per-year is the number of values in a year, such as 365.")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold is a number in the data's units, not {threshold}.")
    if output:
        require_writable(Path(output))
    source = as_source(data)
    wanted = several(variables)
    opened, entries = open_series(source, wanted, per_year)
    if threshold is not None and opened[1:]:
        names = ", ".join(sampled.field.variable for sampled in opened)
        raise InputError(f"A threshold suits one variable. Choose --variable from {names}.")

    fits = []
    for done, sampled in enumerate(opened):
        field = sampled.field
        if progress:
            progress(f"Fitting: {field.variable}", done / len(opened))
        usual = describe(field.variable).tails[: None if threshold is None else 1]
        with Series([(field, field.times)]) as series:
            fits.append([fit_tail(sampled, series, t, method) for t in ([tail] if tail else usual)])
    every = [fitted for tails in fits for fitted in tails]
    said = [sentence for fitted in every for sentence in findings(fitted, declustered=decluster)]
    if not records and not any(np.isfinite(fitted.fit.xi).any() for fitted in every):
        raise InputError(
            f"{opened[0].field.origin}: {said[0].partition('. ')[0].rstrip('.')}. Give a longer "
            "record, or another --quantile or --threshold."
        )
    settings = {"variables": list(wanted), "tail": tail, "per_year": per_year and float(per_year)}
    receipt = new_receipt(
        "extremes",
        simulated=any(sampled.field.simulated for sampled in opened),
        findings=said,
        inputs={"data": describe_source(source)},
        **locate_sources({"data": source}),
        settings=settings | method.settings,
        metrics={n: {"title": t, "better": None, "per": "tail"} for n, t in tables.TITLES.items()},
    )
    name = default_name(source) if isinstance(source.data, str | os.PathLike) else "data"
    results = _results(name, fits, entries, receipt)
    if output:
        results.save(output)
    return results


def _results(
    name: str, fits: list[list[Fitted]], entries: list[Entry], receipt: dict[str, Any]
) -> Results:
    every = [fitted for tails in fits for fitted in tails]
    arrays = [suffixed(tables.maps(tails), tails[0].sampled.field.variable) for tails in fits]
    extra = {"thresholds": [tables.labelled(fitted, fitted.thresholds) for fitted in every]}
    if records := [tables.labelled(f, f.records) for f in every if f.records is not None]:
        extra["records"] = records
    scores = pd.concat(map(tables.score_rows, every), ignore_index=True).assign(model=name)
    return Results(
        scores=scores.reindex(columns=SCORE_COLUMNS),
        differences=pd.DataFrame(columns=DIFFERENCE_COLUMNS),
        coverage=coverage_table([*entries, *(e for f in every for e in tables.coverage(f))]),
        receipt=receipt,
        arrays=xr.merge(arrays, join="exact", compat="override"),
        tables={key: pd.concat(parts, ignore_index=True) for key, parts in extra.items()},
    )
