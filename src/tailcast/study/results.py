"""Results, and the folder that stores them."""

import hashlib
import json
import os
import re
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.errors import InputError
from tailcast.outputs import WORK, contents, file_sha256, require_local, require_permission, staged
from tailcast.sources.redaction import map_strings
from tailcast.study.storing.csv_files import kinds_of, read_table, write_table
from tailcast.study.storing.migrations import add_coverage_codes, mark_custom_metrics
from tailcast.study.storing.netcdf_file import write_arrays
from tailcast.study.storing.portable_paths import make_receipt_redactor, relativise_sources

FORMAT_VERSION = 2
PAGE = "report.html"
PAGE_MARK = '<meta name="generator" content="tailcast">'  # A page with it may be replaced.
_RECEIPT = "receipt.json"
_LONGEST_SUFFIX = 200  # NetCDF allows a name 256 bytes.
_LITTER = {".DS_Store", "Thumbs.db"}  # Left by merely looking at the folder.
_DAMAGE_ERRORS = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    EOFError,
    zipfile.BadZipFile,
)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What a study, a backtest or a fit of extremes found. A notebook shows its summary.

    Attributes:
        scores: A row for each model, variable, region, lead, metric and event, with its interval.
        differences: Each model less the reference, with the paired interval and p-value.
        coverage: What was scored, what was left out, and why.
        receipt: The settings, versions and inputs.
        arrays: Curves, histograms and maps. See also `arrays_of`.
        tables: Any others, such as "storms", by the name of their file.
        ledger: The sums from which the scores derive.
        parts: Further results, which are saved in subfolders and shown on the page.

    Examples:
        >>> import pandas as pd
        >>> import tailcast
        >>> days = pd.date_range("2024-01-01", periods=3)
        >>> table = pd.DataFrame({"time": days, "obs": [1.0, 2.0, 3.0], "mine": [2.0, 2.0, 5.0]})
        >>> results = tailcast.verify(table, metrics=["mae", "bias"])
        >>> results
        <Results: 2 scores of mine for value>
        >>> results.coverage.pairs.dropna().tolist()
        [3]
    """

    scores: pd.DataFrame
    differences: pd.DataFrame
    coverage: pd.DataFrame
    receipt: dict[str, Any]
    arrays: xr.Dataset = field(default_factory=xr.Dataset)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    ledger: list[dict[str, np.ndarray]] = field(default_factory=list)
    parts: dict[str, "Results"] = field(default_factory=dict)

    def save(self, folder: str | os.PathLike) -> Path:
        """Write the folder, whole or not at all, and return its path.

        Raises:
            InputError: If it holds anything but earlier results as tailcast left them.
        """
        folder = Path(folder).expanduser()
        redact_paths(self)._write(folder, final_directory=folder)
        return folder

    def _write(self, folder: Path, final_directory: Path) -> None:
        """Write to `folder`, which for a part is a draft of its `final_directory`."""
        require_writable(folder)
        tables = {"scores": self.scores, "differences": self.differences, "coverage": self.coverage}
        tables |= self.tables
        with staged(folder, index=_RECEIPT) as draft:
            (draft / "ledger").mkdir(parents=True)
            for name, table in tables.items():
                write_table(table, draft / f"{name}.csv")
            for number, arrays in enumerate(self.ledger):
                np.savez(draft / "ledger" / f"{number:03}.npz", allow_pickle=False, **arrays)
            self._write_arrays(draft / "results.nc")
            for name, part in self.parts.items():
                part._write(draft / name, final_directory / name)
            self.report(draft / PAGE)
            receipt = self.receipt | {
                **relativise_sources(self.receipt, final_directory),
                "format": "tailcast results",
                "format_version": FORMAT_VERSION,
                "tables": {name: kinds_of(table) for name, table in tables.items()},
                "parts": list(self.parts),
                "sha256": {name: file_sha256(draft / name) for name in files_in(draft)},
            }
            text = json.dumps(receipt, indent=1, ensure_ascii=False, allow_nan=False)
            (draft / _RECEIPT).write_text(text, encoding="utf-8")
            require_writable(folder)  # Again: writing takes a while.

    def report(self, page: str | os.PathLike = PAGE) -> Path:
        """Write the report, one HTML file that works offline, and return its path."""
        from tailcast.report import write_report

        return write_report([self], Path(page).expanduser())

    @property
    def figures(self) -> list[str]:
        """The names that `figure` takes."""
        from tailcast.report import figure_names

        return figure_names(self)

    def figure(self, name: str, **settings: Any) -> Any:
        """One figure of the report. Settings: variable, group, region, lead, event and models."""
        from tailcast.report import Figure

        return Figure.of(self, name, **settings)

    def _repr_html_(self) -> str:
        from tailcast.report import results_html

        return results_html(self)

    def arrays_of(self, variable: str, group: str = "") -> xr.Dataset:
        """One variable's maps and series, without the suffix that keeps them apart in `arrays`."""
        suffix = array_suffix(variable, group)
        names = [str(name) for name in self.arrays.variables if str(name).endswith(suffix)]
        own = self.arrays[names]
        return own.rename({n: n.removesuffix(suffix) for n in {*names, *map(str, own.dims)}})

    def _write_arrays(self, path: Path) -> None:
        title = "Simulated results" if self.receipt.get("simulated") else "Results"
        arrays = self.arrays.assign_attrs(Conventions="CF-1.11", title=f"{title} from tailcast")
        write_arrays(arrays, path)

    def __repr__(self) -> str:
        models, variables = (", ".join(self.scores[key].unique()) for key in ("model", "variable"))
        return f"<Results: {len(self.scores):,} scores of {models} for {variables}>"


def redact_paths(results: Results) -> Results:
    """Return `results` with absolute input paths shortened in its coverage and receipt.

    The receipt's `directory` and `sources`, which locate the inputs, are unchanged.
    """
    redact = make_receipt_redactor(results.receipt)
    receipt = {
        key: value if key in ("directory", "sources") else map_strings(value, redact)
        for key, value in results.receipt.items()
    }
    return replace(
        results,
        coverage=results.coverage.assign(reason=results.coverage.reason.map(redact).astype(str)),
        receipt=receipt,
        parts={name: redact_paths(part) for name, part in results.parts.items()},
    )


def array_suffix(variable: str, group: str) -> str:
    """Variables may lie on different grids, so each has its own arrays and axes in results.nc."""
    label = f"{variable}.{group}" if group else variable
    label = re.sub(r"[^\w.]|_(?=_)", lambda match: f"-{ord(match[0]):x}-", label)
    if len(label.encode()) > _LONGEST_SUFFIX:
        label = hashlib.sha256(label.encode()).hexdigest()[:16]
    return f"__{label}"


def suffixed(arrays: xr.Dataset, variable: str, group: str = "") -> xr.Dataset:
    suffix = array_suffix(variable, group)
    return arrays.rename({name: f"{name}{suffix}" for name in {*arrays.variables, *arrays.dims}})


def load_results(folder: str | os.PathLike) -> Results:
    """Open a folder that `Results.save` or a command wrote.

    Args:
        folder: The one that `-o` or `output` named.

    Returns:
        The results, as they were saved.

    Raises:
        InputError: If it is not such a folder, or a file in it has changed.

    Examples:
        >>> import pandas as pd
        >>> import tailcast
        >>> days = pd.date_range("2024-01-01", periods=3)
        >>> table = pd.DataFrame({"time": days, "obs": [1.0, 2.0, 3.0], "mine": [2.0, 2.0, 5.0]})
        >>> _ = tailcast.verify(table, metrics="mae", output="run")
        >>> tailcast.load_results("run").scores.value.tolist()
        [1.0]
    """
    folder = Path(folder).expanduser()
    require_local(folder, "A results folder")
    receipt = read_receipt(folder)
    if receipt is None and os.path.lexists(folder / WORK):
        raise InputError(f"The run in {folder} has not finished. Wait for it, or run it again.")
    if receipt is None:
        raise InputError(
            f"{folder} is not a results folder: it has no readable {_RECEIPT}. "
            "Give the folder that -o named."
        )
    if receipt["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer tailcast. Upgrade to open it.")
    try:
        tables = {
            name: read_table(folder / f"{name}.csv", kinds)
            for name, kinds in receipt["tables"].items()
        }
        arrays = xr.load_dataset(folder / "results.nc", engine="netcdf4", decode_timedelta=False)
        ledger = [
            _read_arrays(folder / name) for name in receipt["sha256"] if name.startswith("ledger/")
        ]
        scores, differences, coverage = (
            tables.pop(n) for n in ("scores", "differences", "coverage")
        )
        changed = _changed(folder, receipt)
        if receipt["format_version"] == 1 and not changed:
            coverage, receipt = add_coverage_codes(coverage), mark_custom_metrics(receipt)
    except _DAMAGE_ERRORS as error:
        raise InputError(
            f"{folder} is damaged ({error}). Restore it, or run the study again."
        ) from None
    if changed:
        raise InputError(
            f"{folder / changed[0]} has changed since it was written. "
            "Restore it, or run the study again."
        )
    if receipt["format_version"] > 1 and receipt.get("directory") == ".":
        receipt["directory"] = str(folder.resolve())
    parts = {name: load_results(folder / name) for name in receipt["parts"]}
    return Results(scores, differences, coverage, receipt, arrays, tables, ledger, parts)


def require_writable(folder: Path) -> None:
    """Refuse a folder that holds anything but results as we left them."""
    folder = folder.expanduser()
    require_permission(folder)
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder. Choose another output with -o.")
    if foreign := _foreign(folder):
        raise InputError(
            f"{folder} holds {min(foreign)}, which tailcast did not write or which was edited. "
            "Choose a new or empty folder with -o."
        )


def _foreign(folder: Path) -> list[str]:
    """What we did not write, or was edited. Only a folder that looks like ours is searched."""
    if not (receipt := read_receipt(folder)):
        return [name for name in contents(folder) if name not in _LITTER]
    ours = {*receipt["sha256"], _RECEIPT}
    known = {name.partition("/")[0] for name in ours} | {"ledger"} | _LITTER
    return (
        [name for name in contents(folder) if name not in known]
        or [name for name in files_in(folder) if name not in ours]
        or _changed(folder, receipt)
        or [PAGE] * ((folder / PAGE).exists() and not is_our_page(folder / PAGE))
    )


def is_our_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as page:
        return PAGE_MARK.encode() in page.read(2048)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def read_receipt(folder: Path) -> dict[str, Any] | None:
    try:
        receipt = json.loads((folder / _RECEIPT).read_bytes())
        ours = receipt["format"] == "tailcast results" and receipt["format_version"] >= 1
        names = [*receipt["sha256"].keys(), *receipt["tables"].keys(), *receipt["parts"]]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    inside = all(re.fullmatch(r"(\w[\w.-]*/)*\w[\w.-]*", name) for name in names)
    return receipt if ours and inside else None


def _changed(folder: Path, receipt: dict[str, Any]) -> list[str]:
    """The page is exempt: `tailcast report` rebuilds it."""
    return [
        name
        for name, digest in receipt["sha256"].items()
        if Path(name).name != PAGE
        and (folder / name).exists()
        and file_sha256(folder / name) != digest
    ]


def files_in(folder: Path) -> list[str]:
    entries = [folder / name for name in contents(folder)]
    found = (path for entry in entries for path in (entry, *entry.rglob("*")))
    paths = (path for path in found if not path.is_dir() and path.name not in _LITTER)
    return sorted(path.relative_to(folder).as_posix() for path in paths)
