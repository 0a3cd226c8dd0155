"""The built-in metrics, in the order that tables list them."""

from tailcast.scores.families import (
    average,
    climate,
    contingency,
    decisions,
    exceedance,
    multivariate,
    neighbourhoods,
    quantiles,
    rarity,
    severity,
    spectra,
    value,
)

_FAMILIES = (
    average,
    exceedance,
    severity,
    value,
    decisions,
    contingency,
    rarity,
    climate,
    quantiles,
    neighbourhoods,
    multivariate,
    spectra,
)
METRICS = tuple(metric for family in _FAMILIES for metric in family.METRICS)
