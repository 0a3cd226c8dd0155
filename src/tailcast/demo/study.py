"""The demo's study."""

import os
from dataclasses import replace
from pathlib import Path

from tailcast.demo.desks import run_desks
from tailcast.demo.world import simulate
from tailcast.study.results import Results, require_writable
from tailcast.study.run import verify
from tailcast.study.work.comparing import Progress


def run(output: str | os.PathLike | None = None, *, progress: Progress | None = None) -> Results:
    """Verify the simulated world's three models, and trade on them. The twin of `tailcast demo`.

    Args:
        output: A folder in which to save the results and their report.
        progress: Called with what is being done and the share done.

    Returns:
        The verification, with both desks' results as its `parts`.
    """
    if output:
        require_writable(Path(output))
    if progress:
        progress("Simulating the weather", 0)
    world = simulate()
    results = verify(
        world.forecasts,
        world.truth,
        history=world.history,
        regions=["british-isles", "all-land"],
        metrics=["default", "spectrum", "spectrum_of_truth"],
        progress=progress,
    )
    results = replace(results, parts={desk.receipt["kind"]: desk for desk in run_desks(world)})
    if output:
        results.save(output)
    return results
