"""tailcast verify"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit

from tailcast.cli import options
from tailcast.cli.options import (
    COMPARISON,
    FORECASTS,
    MACHINE,
    SAMPLE,
    End,
    History,
    Leads,
    Reference,
    Resamples,
    Start,
    Variables,
    argument,
    option,
    switch,
)
from tailcast.cli.terminal import (
    given,
    lone_or_named,
    progress_bar,
    show,
    split_name,
    tell,
)
from tailcast.wording import counted

_DEFAULT_OUTPUT = Path("tailcast-results")
_MATCHING = "Matching"
_sample, _scores, _matching, _machine = (
    partial(option, section=title) for title in (SAMPLE, "Scores", _MATCHING, MACHINE)
)
Texts = list[str] | None


def verify(
    forecasts: Annotated[list[str], argument("NAME=PATH...", f"{FORECASTS} Or a STUDY.toml.")],
    truth: Annotated[
        Texts, option("[VARIABLE=]PATH...", "What happened. A variable may have its own.")
    ] = None,
    history: History = None,
    output: Annotated[
        Path | None,
        options.output(
            "DIR",
            "The results folder. Running again on it does only what is left or new.",
            default=str(_DEFAULT_OUTPUT),
        ),
    ] = None,
    dry_run: Annotated[
        bool, switch("--dry-run", "Only show the sample, the bytes to read and the memory needed.")
    ] = False,
    variables: Variables = None,
    leads: Leads = None,
    start: Start = None,
    end: End = None,
    regions: Annotated[
        Texts,
        _sample(
            "REGION",
            "Also score europe, europe-land, station:ID or NAME=south,north,west,east.",
            "--region",
        ),
    ] = None,
    by: Annotated[Texts, _sample("season|hour", "Also score each of these apart.")] = None,
    metrics: Annotated[
        Texts, _scores("NAME", "Keep to this metric; 'default' adds the usual ones.", "--metric")
    ] = None,
    events: Annotated[
        Texts,
        _scores(
            "EVENT",
            "'>15', '>25 degC', '<p1', '>regional-p99' or '>record'.",
            "--event",
            default="the variable's 5% and 1% tails",
        ),
    ] = None,
    storms: Annotated[
        Texts,
        _scores(
            "DATE",
            "A storm to look at closely. VARIABLE=DATE gives a variable its own.",
            "--storm",
            default="the strongest",
        ),
    ] = None,
    tail_leads: Annotated[
        Texts,
        _scores(
            "DURATION",
            "A lead for tail fits, reach, storms and maps.",
            "--tail-lead",
            default="24h",
        ),
    ] = None,
    record_rate: Annotated[
        float | None,
        _scores("RATE", "How often records fall, for record_skill.", default="as in the sample"),
    ] = None,
    regrid: Annotated[
        str | None,
        _matching(
            "METHOD", "Between grids: conservative, bilinear or nearest.", default="conservative"
        ),
    ] = None,
    to_stations: Annotated[
        str | None,
        _matching("METHOD", "From a grid to stations: bilinear or nearest.", default="bilinear"),
    ] = None,
    height_correction: Annotated[
        bool,
        switch(
            "--height-correction", "Bring temperatures to each station's height.", section=_MATCHING
        ),
    ] = False,
    window: Annotated[
        str | None,
        _matching(
            "DURATION",
            "The period of rain, radiation or other intervals.",
            default="the shortest shared",
        ),
    ] = None,
    reference: Reference = None,
    resamples: Resamples = None,
    gate: Annotated[
        Texts,
        option(
            "METRIC",
            "Exit with 1 if a model is significantly worse than the reference on this.",
            section=COMPARISON,
        ),
    ] = None,
    workers: Annotated[int | None, _machine("N", "Threads.", default="one per core")] = None,
    memory: Annotated[
        str | None, _machine("SIZE", "The most to use, as in 2GB.", default="half of the machine's")
    ] = None,
    scheduler: Annotated[
        str | None, _machine("ADDRESS", "Score on this dask cluster, as in tcp://127.0.0.1:8786.")
    ] = None,
) -> None:
    """Score forecasts, on average and in the tails."""
    # A switch that is off leaves a study file's own setting alone.
    flags = {key: value for key, value in given(locals()).items() if value is not False}
    from tailcast.study import run
    from tailcast.study.settings import make_study, read_settings

    flags.pop("dry_run", None)
    flags["forecasts"] = source = lone_or_named(forecasts)
    if truth:
        flags["truth"] = _by_variable(truth)
    origin = ""
    if isinstance(source, str) and source.lower().endswith(".toml"):
        origin = flags.pop("forecasts")
        flags = read_settings(Path(origin)) | flags
    study = make_study({"output": _DEFAULT_OUTPUT} | flags, origin=origin)
    if dry_run:
        print(run.dry_run(study))
        return
    failures: list[str] = []
    try:
        with progress_bar() as progress:
            results = run.verify(study, progress=progress)
    except run.GateFailed as failed:
        results, failures = failed.results, failed.failures
    except KeyboardInterrupt:
        tell("Stopped. The same command resumes from here.")
        raise
    if (work := results.receipt["work"])["reused"]:
        tell(
            f"Reused {work['reused']:,} of {counted(work['blocks'], 'block')} from an earlier run."
        )
    show(results, study.output or _DEFAULT_OUTPUT)
    if failures:
        tell("\n".join(["The gate failed.", *failures]))
        raise Exit(1)
    if study.gate:
        tell(f"The gate passed on {', '.join(study.gate)}.")


def _by_variable(arguments: list[str]) -> dict[str, list[str]]:
    by_variable: dict[str, list[str]] = {}
    for variable, path in map(split_name, arguments):
        by_variable.setdefault(variable, []).append(path)
    return by_variable
