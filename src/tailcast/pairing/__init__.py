"""The one place where forecasts meet the truth: in variable, units, window, space and time."""

from tailcast.pairing.coverage import Entry
from tailcast.pairing.fields import read_at
from tailcast.pairing.options import Options
from tailcast.pairing.pairing import Pairing, align, pair
from tailcast.pairing.temporal.truth import as_truth
from tailcast.pairing.variables import match_variables

__all__ = ["Entry", "Options", "Pairing", "align", "as_truth", "match_variables", "pair", "read_at"]
