"""The page's sections, in the order that they are read."""

from importlib import import_module

from tailcast.report.section import Section

_ORDER = (
    "verdict",
    "scorecard",
    "storm",
    "extremes",
    "shape",
    "fit",
    "calibration",
    "records",
    "value",
    "desks",
    "desks_storm",
    "skill",
    "spread",
    "quantiles",
    "spectra",
    "fields",
    "errors",
    "stations",
    "cyclones",
    "cyclones_lead",
    "cyclones_rapid",
    "cyclones_cones",
    "cyclones_storm",
)

SECTIONS: tuple[Section, ...] = tuple(import_module(f"{__name__}.{n}").SECTION for n in _ORDER)
