"""Install the last commit outside the checkout, as a user would, and check that it works.

Needs git, uv and a POSIX system. CONTRIBUTING.md says what each check covers.
"""

import argparse
import http.server
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
OLDEST_PYTHON, LATEST_PYTHON = "3.14", "3.15"
UNPRIVILEGED_USER = {"user": 65534, "group": 65534, "extra_groups": []}
# These would make an install depend on files outside it, or make every command slow.
UNSET_VARIABLES = ("PYTHONPATH", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "PYTHONDONTWRITEBYTECODE")

IMPORT_ALL = """
import importlib, pkgutil, re, tailcast
for module in pkgutil.walk_packages(tailcast.__path__, "tailcast.", onerror=lambda name: None):
    try:
        module.name.endswith("__main__") or importlib.import_module(module.name)
    except (ModuleNotFoundError, tailcast.InputError) as error:
        if not re.search("torch|safetensors|aiohttp|yarl|s3fs|gcsfs|distributed|grib", str(error)):
            raise
"""
WRITE_GRIB = """
import eccodes
message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
open("map.grib", "wb").write(eccodes.codes_get_message(message))
"""
USE_CLUSTER = """
import tailcast
from distributed import Client
loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
with Client(processes=False, n_workers=1, **loopback) as client:
    results = tailcast.verify(
        {"ens": "simulated.csv#m*"}, "simulated.csv#obs", metrics="bias", scheduler=client
    )
assert results.scores.value.notna().any()
"""
FORECAST = "tailcast forecast ept-1 --initial initial.nc --lead 12h --start 2001-04-10T18 -o out.nc"
# The commands that must name an extra while it is missing, and those that must work with it.
EXTRAS = {
    "grib": (
        ["tailcast inspect map.grib", "tailcast verify map.grib --truth initial.nc -o run"],
        [f"python -c {shlex.quote(WRITE_GRIB)}", "tailcast inspect map.grib"],
    ),
    "cloud": (
        [f"tailcast inspect {root}/initial.nc" for root in ("http://SERVER", "s3://a", "gs://a")],
        ["tailcast inspect http://SERVER/initial.nc", "python -c 'import gcsfs, s3fs'"],
    ),
    "cluster": (
        ["tailcast verify simulated.csv --scheduler tcp://SERVER -o run"],
        [f"python -c {shlex.quote(USE_CLUSTER)}"],
    ),
    "models": (
        [
            FORECAST,
            "tailcast train ept --data initial.nc -o model",
            "tailcast train gencast --data initial.nc -o model",
        ],
        [FORECAST],
    ),
}


def run_command(*command: object, expected_status: int = 0, **options) -> str:
    """Return the command's stdout and stderr. Exit unless its status is `expected_status`."""
    arguments = [str(argument) for argument in command]
    result = subprocess.run(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    require(
        result.returncode == expected_status,
        f"{shlex.join(arguments)} exited with status {result.returncode}:\n{result.stdout}",
    )
    return result.stdout


def require(condition: object, message: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {message}")


def build_distributions(clone: Path) -> tuple[Path, Path]:
    """Return the wheel and the sdist that it was built from."""
    if not (dist := clone.with_name("dist")).exists():
        run_command("uv", "build", clone, "--out-dir", dist)
    return next(dist.glob("*.whl")), next(dist.glob("*.tar.gz"))


def install_wheel(clone: Path, python: str, name: str) -> Path:
    """Return a new virtual environment, `name`, with the wheel installed on version `python`."""
    environment = clone.with_name(name)
    wheel, _ = build_distributions(clone)
    run_command("uv", "venv", "--seed", "--python", python, environment)
    run_command("uv", "pip", "install", "--python", environment, wheel)
    return environment


def check_packages(clone: Path) -> None:
    wheel, sdist = build_distributions(clone)
    source = set(run_command("git", "-C", clone, "ls-files", "src").splitlines())
    with zipfile.ZipFile(wheel) as file:
        in_wheel = {re.sub(r".*\.dist-info/", "", name) for name in file.namelist()}
    with tarfile.open(sdist) as file:
        in_sdist = {name.partition("/")[2] for name in file.getnames()}
    for_wheel = {"METADATA", "RECORD", "WHEEL", "entry_points.txt"}
    for_wheel |= {"licenses/LICENSE", "licenses/NOTICE", *(n.removeprefix("src/") for n in source)}
    for_sdist = {"PKG-INFO", "pyproject.toml", ".gitignore", "LICENSE", "NOTICE", "README.md"}
    for_sdist |= {"CHANGELOG.md", "CITATION.cff", *source}
    for path, found, expected in ((wheel, in_wheel, for_wheel), (sdist, in_sdist, for_sdist)):
        require(found == expected, f"{path.name} lacks or adds {sorted(found ^ expected)}")
        print(f"{path.name}: {len(found)} files, {path.stat().st_size // 1000} kB")


def check_git_url(clone: Path) -> None:
    environment = install_wheel(clone, OLDEST_PYTHON, "git-url")
    records = []
    for origin in (build_distributions(clone)[0], f"git+{clone.as_uri()}"):
        run_command(environment / "bin/pip", "uninstall", "--yes", "tailcast")
        run_command(environment / "bin/pip", "install", "--no-compile", origin)
        (record,) = environment.glob("lib/*/site-packages/tailcast-*.dist-info/RECORD")
        records.append({line for line in record.read_text().split() if "dist-info" not in line})
    require(records[0] == records[1], f"The two installs differ in {records[0] ^ records[1]}")
    print("The wheel and the git URL install the same files")


def run_demo(environment: Path, expected_cache: str, **user) -> None:
    """Run the demo, and check where it caches kernels: "install", "home" or "nowhere"."""
    directory = environment.with_name(f"cache-{expected_cache}")
    directory.mkdir()
    directory.chmod(0o777)
    home = "/nonexistent" if expected_cache == "nowhere" else str(directory)
    options = {"cwd": directory, "env": os.environ | {"HOME": home}, **user}
    output = run_command(environment / "bin/tailcast", "demo", **options)
    output += run_command(environment / "bin/python", "-c", IMPORT_ALL, **options)
    require("Warning" not in output, output)
    require((directory / "tailcast-demo/report.html").exists(), "The demo wrote no report.")
    candidates = {"install": environment, "home": directory}
    caches = [name for name, path in candidates.items() if any(path.rglob("*.nbc"))] or ["nowhere"]
    require(caches == [expected_cache], f"Kernel caches are {caches}, not {expected_cache!r}")
    python = run_command(environment / "bin/python", "--version").strip()
    print(f"{python}: the demo ran from the wheel (kernel cache: {expected_cache})")


def check_demo(clone: Path) -> None:
    environment = install_wheel(clone, LATEST_PYTHON, "demo")
    with_extras = f"{build_distributions(clone)[0]}[dev]"
    resolve_only = ("--dry-run", "--only-binary", ":all:")
    run_command("uv", "pip", "install", "--python", environment, *resolve_only, with_extras)
    run_demo(environment, "install")


def check_read_only(clone: Path) -> None:
    """Root ignores file modes, so it runs the demo as a user who must be able to read Python."""
    environment = install_wheel(clone, OLDEST_PYTHON, "read-only")
    run_command(environment / "bin/python", "-c", IMPORT_ALL)  # Caches the bytecode.
    change_modes = partial(run_command, "find", environment, "-type", "d", "-exec", "chmod")
    change_modes("a-w", "{}", "+")
    try:
        for expected_cache in ("home", "nowhere"):
            run_demo(environment, expected_cache, **UNPRIVILEGED_USER if os.geteuid() == 0 else {})
    finally:
        change_modes("u+w", "{}", "+")


@contextmanager
def serve_directory(directory: Path) -> Iterator[str]:
    """Serve `directory` over HTTP on loopback, and yield the server's host and port."""

    class QuietHandler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

    handler = partial(QuietHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def check_extras(clone: Path) -> None:
    environment = install_wheel(clone, OLDEST_PYTHON, "extras")
    directory = shutil.copytree(clone / "tests/stored", clone.with_name("inputs"))
    (directory / "map.grib").write_bytes(b"GRIB\0\0\0\2" + (20).to_bytes(8) + b"7777")
    core_requirements = run_command("uv", "pip", "freeze", "--quiet", "--python", environment)
    with serve_directory(directory) as server:
        # Bucket URLs must resolve to the loopback server.
        endpoints = dict.fromkeys(("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST"), f"http://{server}")
        options = {"cwd": directory, "env": os.environ | endpoints}

        def run_installed(command: str, expected_status: int = 0) -> str:
            program, *arguments = shlex.split(command.replace("SERVER", server))
            executable = environment / "bin" / program
            return run_command(executable, *arguments, expected_status=expected_status, **options)

        for extra, (failing_commands, working_commands) in EXTRAS.items():
            messages = [run_installed(command, expected_status=2) for command in failing_commands]
            (install_command,) = {parse_install_command(message, extra) for message in messages}
            require(
                str(environment) in install_command,
                f"{install_command!r} does not name the environment {environment}",
            )
            run_command(*shlex.split(install_command), "--no-compile")
            run_installed(f"pip install --no-index tailcast[{extra}]")  # Nothing more is needed.
            for command in working_commands:
                run_installed(command)
            print(f"{extra}: works alone, after: {install_command}")
            run_command("uv", "pip", "sync", "--python", environment, "-", input=core_requirements)


def parse_install_command(message: str, extra: str) -> str:
    match = re.fullmatch(rf"Error: .* needs the '{extra}' extra\. Run: (.+?)( \(.*)?\n", message)
    require(match, f"This is not one line that names the {extra} extra:\n{message}")
    return match[1]


CHECKS = {
    "packages": check_packages,
    "demo": check_demo,
    "git-url": check_git_url,
    "read-only": check_read_only,
    "extras": check_extras,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checks", nargs="*", choices=CHECKS, help="by default, all")
    arguments = parser.parse_args()
    for program in ("git", "uv"):
        require(shutil.which(program), f"{program} is not on PATH.")
    for name in UNSET_VARIABLES:
        os.environ.pop(name, None)
    sys.stdout.reconfigure(line_buffering=True)

    work_directory = Path(tempfile.mkdtemp(prefix="tailcast-install-"))
    work_directory.chmod(0o755)
    print(f"Working in {work_directory}, which is kept if a check fails.")
    run_command("git", "clone", CHECKOUT, work_directory / "clone")
    for name in arguments.checks or CHECKS:
        CHECKS[name](work_directory / "clone")
    shutil.rmtree(work_directory)


if __name__ == "__main__":
    main()
