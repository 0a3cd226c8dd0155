"""What needs more than sums by region: each point's own values, or a look at chosen times.

Each module has `MEASURES`, the scores that it gives, and `start(context)`, which returns an
`Analysis` and is called if the study wants any of them.
"""

from tailcast.study.analyses import error_maps, records, snapshots, storm, tails

ANALYSES = (storm, tails, records, error_maps, snapshots)
