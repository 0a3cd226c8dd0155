import inspect
import re
import subprocess
import sys

import pytest
import typer

import tailcast
from tailcast.cli import app
from tailcast.cli.terminal import progress_bar
from tailcast.desks import DegreeDayDesk, WindDesk

COMMANDS = typer.main.get_command(app).commands
COMMANDS |= {f"backtest {name}": c for name, c in COMMANDS.pop("backtest").commands.items()}
LISTS = ("forecasts", "truth", "history", "initial")


def parsed(line):
    name, *words = line.split()
    values = COMMANDS[name].make_context(name, words).params
    return {key: list(value) for key, value in values.items() if value and key in LISTS}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "verify f.nc --truth a1.nc a2.nc --history=era_t.nc era_p.nc --history e.nc --lead 24h",
            {
                "forecasts": ["f.nc"],
                "truth": ["a1.nc", "a2.nc"],
                "history": ["era_t.nc", "era_p.nc", "e.nc"],
            },
        ),
        (
            "verify --truth 1/a.nc 2/a.nc x=f.nc g.nc",
            {"forecasts": ["x=f.nc", "g.nc"], "truth": ["1/a.nc", "2/a.nc"]},
        ),
        ("verify --truth a.nc f.nc g.nc", {"forecasts": ["f.nc", "g.nc"], "truth": ["a.nc"]}),
        (
            "verify x=f.nc --truth=a.nc y=g.nc",
            {"forecasts": ["x=f.nc", "y=g.nc"], "truth": ["a.nc"]},
        ),
        ("verify --truth t2m=a.nc x=f.nc", {"forecasts": ["x=f.nc"], "truth": ["t2m=a.nc"]}),
        ("verify --truth a.nc f.nc", {"forecasts": ["f.nc"], "truth": ["a.nc"]}),
        (
            "verify x=f.nc --truth a.nc tp=b.nc msl=c.nc --dry-run y=g.nc",
            {"forecasts": ["x=f.nc", "y=g.nc"], "truth": ["a.nc", "tp=b.nc", "msl=c.nc"]},
        ),
        (
            "forecast persistence --initial a.nc b.nc --lead 1d -o out.nc",
            {"initial": ["a.nc", "b.nc"]},
        ),
    ],
)
def test_an_option_takes_all_the_paths_of_a_shells_glob(line, expected):
    assert parsed(line) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--truth a1.nc a2.nc f.nc", "--truth takes all the paths that follow it"),
        ("f.nc --truth a.nc g.nc", "'g.nc' may be a forecast or belong to --truth"),
    ],
)
def test_paths_that_may_be_either_truth_or_forecasts_are_refused(command, line, cause):
    status, _, message = command("verify", *line.split())
    assert status == 2 and cause in message


@pytest.mark.parametrize("name", COMMANDS)
def test_help_names_every_option_and_no_python_type(command, name):
    status, text, _ = command(*name.split(), "--help")
    assert status == 0
    assert not re.search(r"<(bool|str|list)|[{}]|\[default|None", text)
    options = [p for p in COMMANDS[name].params if p.param_type_name == "option"]
    assert all(option.opts[0].lstrip("-") in text for option in options)


@pytest.mark.parametrize("name", COMMANDS)
def test_two_values_for_a_single_valued_option_are_an_error(name):
    options = [param for param in COMMANDS[name].params if param.param_type_name == "option"]
    for option in (option for option in options if not option.multiple):
        first, last = option.opts[0], option.opts[-1]
        words = [first, *option.secondary_opts] if option.is_flag else [first, "1", f"{last}=2"]
        if len(words) > 1:
            with pytest.raises(tailcast.InputError, match=max(option.opts, key=len)):
                COMMANDS[name].make_context(name, ["input", *words])


def test_equivalent_values_for_one_option_are_accepted():
    line = "a.csv --lead 24h --lead=1d --shear 0.2 --shear .20 -orun --output ./run/"
    command = COMMANDS["backtest wind-power"]
    values = command.make_context("wind-power", line.split()).params
    assert (values["lead"], values["shear"], str(values["output"])) == ("1d", 0.2, "run")


def test_help_imports_nothing_heavy():
    code = (
        "import sys, tailcast.cli\n"
        "tailcast.cli.app(['verify', '--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'pandas', 'numba', 'rich'} & set(sys.modules)"
    )
    assert b"--truth" in subprocess.check_output([sys.executable, "-c", code])


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"demo", "inspect", "report"}))
def test_each_option_is_a_keyword_of_the_python_twin(name):
    settings = {
        "verify": tailcast.Study,
        "backtest wind-power": WindDesk,
        "backtest degree-days": DegreeDayDesk,
    }
    if name in settings:
        keywords = {*settings[name].model_fields, "dry_run"}
    else:
        twin = tailcast.cyclones.verify if name == "cyclones" else getattr(tailcast, name)
        keywords = set(inspect.signature(twin).parameters)
    assert {parameter.name for parameter in COMMANDS[name].params} <= keywords


@pytest.mark.parametrize(("silent_for", "lines"), [(0, [" 15%  Work", " 25%  Work"]), (30, [])])
def test_a_log_gets_a_line_for_each_tenth_of_a_long_job(capsys, silent_for, lines):
    with progress_bar(silent_for=silent_for) as progress:
        for share in (0.05, 0.15, 0.16, 0.25, 1):
            progress("Work", share)
    assert capsys.readouterr().err.splitlines() == lines
