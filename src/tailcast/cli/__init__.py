"""The command line. Commands import what they need when they run, so that --help is instant."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from tailcast.cli.command import Command
from tailcast.errors import InputError
from tailcast.outputs import WRITE_ERRNOS
from tailcast.versions import VERSION

_COMMANDS = (
    "demo",
    "verify",
    "inspect",
    "report",
    "audit",
    "extremes",
    "calibrate",
    "backtest",
    "cyclones",
    "track",
    "train",
    "forecast",
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tailcast {VERSION}")
        raise typer.Exit


@app.callback()
def _tailcast(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Does a weather forecast get the extremes right, and what is it worth?

    New here? Run: tailcast demo
    """


for _name in _COMMANDS:
    _command = getattr(import_module(f"tailcast.cli.{_name}"), _name)
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command(_name, cls=Command)(_command)


def main() -> None:
    # Collecting cycles among the libraries' many objects, at import and at exit, takes 0.5 s.
    gc.set_threshold(100_000)
    atexit.register(_skip_final_collection)
    try:
        try:
            app()
        finally:
            sys.stdout.flush()  # At exit, a failure would be ignored with a traceback.
    except InputError as error:
        _exit_with_error(str(error))
    except BrokenPipeError:  # As after `| head`.
        _discard_stdout()
        sys.exit(1)
    except OSError as error:
        if error.errno not in WRITE_ERRNOS:
            raise
        _discard_stdout()
        target = error.filename or "the output or a temporary file"
        _exit_with_error(f"Cannot write {target}: {error.strerror}.")


def _skip_final_collection() -> None:
    if "triton" not in sys.modules:  # It prints a long leak report if its objects are never freed.
        gc.freeze()


def _discard_stdout() -> None:
    """Keep the interpreter from flushing unwritable output again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _exit_with_error(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
