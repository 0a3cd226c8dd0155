"""The README's usage, the guides and the pitfalls run as printed, and print what they show."""

import os
import re
import signal
import socket
import subprocess
import sysconfig
from contextlib import ExitStack, suppress

import pytest
from pages import PAGES, ROOT

RUN = [page for page in PAGES if re.match(r"README|docs/(guides/|pitfalls)", str(page))]
INSTALLS = re.compile(r"^(make|pip) ", re.MULTILINE)
NUMBER = re.compile(r"[-+−]?\d+([,.]\d+)*( [kMG]B)?")
DASK_PORTS = ("8786", "8787")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """One folder for all pages, as a reader who follows them in turn has."""
    folder = tmp_path_factory.mktemp("clone")
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


def on_free_ports(script):
    """The one change to what is printed: a real scheduler may be on the usual ports."""
    with ExitStack() as stack:
        taken = {
            port: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in DASK_PORTS
        }
    return re.sub("|".join(taken), lambda port: str(taken[port[0]]), script)


def run_in_shell(script, folder):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    log = folder / "shell.log"
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", on_free_ports(script)],
            cwd=folder,
            env=os.environ | {"PATH": path, "COLUMNS": "100", "PYTHONUTF8": "1"},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        status = shell.wait(timeout=900)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)  # Whatever a failure left in the background.
    assert status == 0, log.read_text("utf-8")
    return log.read_text("utf-8")


def wording(text):
    """Without layout, numbers and sizes, which depend on the machine."""
    return " ".join(NUMBER.sub("0", text.replace("─", "")).split())


@pytest.mark.parametrize("page", RUN, ids=str)
@pytest.mark.slow
def test_page(page, clone, monkeypatch, capsys):
    script = "".join(block for block in page.blocks("sh") if not INSTALLS.search(block))
    printed = run_in_shell(script, clone)
    monkeypatch.chdir(clone / "samples" if script else clone)
    exec("".join(page.blocks("python")), {})
    printed += capsys.readouterr().out
    print(printed)  # To copy from, when a page needs updating: pytest -rA.
    assert printed
    for block in page.blocks("text"):
        for excerpt in re.split(r"^ *\.\.\.$", block, flags=re.MULTILINE):
            assert wording(excerpt) in wording(printed)
