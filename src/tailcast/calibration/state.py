"""What is remembered about one lead at one point, and how firmly.

Saved fits hold these records by position, under the names in fit_format.py.
"""

import numpy as np

DAY = 86_400.0
MEMORY = 3 * 365 * DAY  # Forecast systems change, so old errors fade.
RECENT = (1 * DAY, 20 * DAY)  # Errors persist for a spell of weather, and for some weeks.
INDEPENDENT = DAY / 2  # Cases closer than this share their errors, so each counts only in part.
CLOCK = 4  # Sine and cosine of the time of year, then of the time of day.

# How many cases each coefficient's prior of zero is worth. Both regressions start with a constant,
# the clock and the forecast. The centre adds forecast times season, and the recent errors; the
# width adds the spread.
CENTRE_PRIOR = np.array([0.0, 30, 30, 10, 10, 5, 100, 100, 100, 100])
WIDTH_PRIOR = np.array([0.0, 60, 60, 30, 30, 30, 15])
SHAPE_PRIOR = 100  # The same for a normal shape, and for having no margin at the bounds.
TRUST = 0.5  # The same for leaving an ensemble as it is, in cases that it misses by 2 widths.
CENTRE, WIDTH = CENTRE_PRIOR.size, WIDTH_PRIOR.size

ROUGH = 4  # Cases before an error says anything about the width,
SETTLED = 10  # and before the width is worth using.

STATE = np.dtype(
    [
        ("cases", "f8"),
        ("time", "f8"),  # When the latest observation became known.
        ("level", "f8"),  # The forecasts' mean,
        ("range", "f8", (2,)),  # and their least and greatest.
        ("widest", "f8"),  # The greatest spread.
        ("worst", "f8"),  # The raw forecast's greatest error.
        ("size", "f8"),  # The usual width.
        ("recent", "f8", (2, 2)),  # Fading sums of errors, and of their weights.
        ("centre_sums", "f8", (CENTRE * (CENTRE + 3) // 2,)),
        ("centre", "f8", (CENTRE,)),
        ("width_sums", "f8", (WIDTH * (WIDTH + 3) // 2,)),
        ("width", "f8", (WIDTH,)),
        ("mixing", "f8", (2,)),  # The CRPS's slope and curvature in the raw members' share.
        ("margin", "f8", (2,)),  # How near each bound a value is moved onto it, in usual widths.
        # For each guessed bound: has an observation passed it, or a member; how many lay on it.
        ("passed", "f8", (2,)),
        ("strayed", "f8", (2,)),
        ("touched", "f8", (2,)),
    ]
)

# What a forecast will teach, held back until its observation is known.
LESSON = np.dtype(
    [
        ("truth", "f8"),
        ("mean", "f8"),
        ("spread", "f8"),
        ("recent", "f8", (2,)),
        ("mixing", "f8", (2,)),
        ("landed", "f8", (2,)),  # The share of members on each bound; NaN if none was issued.
    ]
)
