"""Tail shape: does a model's distribution thin out as the truth's does?"""

from typing import Any

import numpy as np

from tailcast.report.findings.faults import tail_shape
from tailcast.report.maps import Places
from tailcast.report.section import Content, Section
from tailcast.report.subject import Subject


def build(subject: Subject) -> Content | None:
    if "xi_gap" not in subject.scores or subject.array("map_xi_gap") is None:
        return None
    leads = subject.leads_along("tail_lead")
    years = subject.labels("return_years")
    data: dict[str, Any] = {"leads": leads, "tails": subject.labels("tail"), "years": years[-1]}
    if places := Places.of(subject):
        level = subject.required("map_return_level_truth")[:, :, -1]
        layers = {
            "xi": (subject.required("map_xi_truth"), subject.by_model("map_xi_gap")),
            "level": (level, subject.by_model("map_return_level")[:, :, :, -1] - level),
        }
        data["places"] = places.describe()
        data["maps"] = {
            name: [
                {
                    "truth": places.layer(truth[tail], trim=2),
                    "gap": places.layer(gap[:, tail], centred=True, trim=2),
                }
                for tail in range(len(truth))
            ]
            for name, (truth, gap) in layers.items()
            if np.isfinite(truth).any()
        }
    return Content(tail_shape, data, leads)


SECTION = Section(
    "shape",
    "Tail shape",
    build,
    follows=("region", "lead", "event"),
    reading="The larger ξ is, the heavier the tail. A model whose ξ is below the truth's runs out "
    "of extremes too soon. Single points are noisy: look for broad patterns, and at the area "
    "means.",
    note="A generalised Pareto distribution is fitted at each point to the values beyond each "
    "data set's own 95th percentile. Model and truth are fitted on the same times and the same "
    "number of peaks, member by member, so the fit's own bias cancels. ξ ignores scale, so the "
    "return level is given too. The maps cover the whole area; the means follow the region.",
    missing="Needs a long record at each point, such as a year or two of daily forecasts.",
)
