"""The wind desk in its strongest wind, where turbines may cut out."""

import numpy as np
import pandas as pd

from tailcast.report.findings.evidence import Finding
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject
from tailcast.report.words import amount, date_text, named, time_texts, units_text
from tailcast.study.results import array_suffix


def build(subject: Subject) -> Content | None:
    wind = subject.array("storm_wind")
    if wind is None:
        return None
    times, output = subject.required("storm_time"), subject.required("storm_output")
    about = subject.results.arrays.variables[f"storm_output{array_suffix(subject.variable, '')}"]
    units, strategies = about.attrs["units"], subject.labels("strategy")
    bids, peak = subject.by_model("storm_bid"), int(np.nanargmax(wind))
    outcome = "the farm still ran" if output[peak] else "the farm produced nothing"
    heading = f"At {amount(wind[peak], 'm/s')} on {date_text(pd.Timestamp(times[peak]))}, {outcome}"
    offers = ", ".join(
        f"{amount(bid, units)} with {named(model)}"
        for model, bid in zip(
            subject.models, bids[:, strategies.index("calibrated"), peak], strict=True
        )
    )
    sentence = f"The calibrated bid for that period was {offers}."
    data = {
        "site": about.attrs["site"],
        "units": units_text(units),
        "strategies": strategies,
        "times": time_texts(times),
        "wind": wind,
        "output": output,
        "bids": bids,
    }
    return Content(lambda _: Finding(heading, (sentence,)), data)


SECTION = Section(
    "desks_storm",
    "Cut-out",
    build,
    follows=(),
    kinds=("backtest",),
    reading="Past its cut-out speed a turbine stops, so output falls from full to nothing. "
    "Wherever a bid stays above the heavy line, the desk had sold power that it did not make.",
    note="These are the two days either side of the strongest wind in the sample, at the site "
    "that had it. Output is that wind through the power curve, with no delay before a restart. "
    "One storm shows what a miss looks like, but ranks no model.",
)
