"""Build the member axis: draws, quantiles, or a mean and a spread, in columns or in rows."""

import re
from dataclasses import dataclass

import numpy as np

from tailcast.sources.source import Role
from tailcast.sources.tables.headers import parse_header
from tailcast.sources.tables.reshaping.cube import factorize_sorted
from tailcast.sources.tables.schema.columns import MEDIAN
from tailcast.sources.tables.schema.selection import Schema
from tailcast.sources.tables.table import ColumnDescriptor, Request
from tailcast.wording import listing

MAX_MEMBERS = 20_000


@dataclass(frozen=True, eq=False)
class MemberAxis:
    columns: list[ColumnDescriptor]  # In the order of the member axis.
    rows: np.ndarray
    codes: np.ndarray | None = None  # The member of each of `rows`, if members are in rows.
    row_members: int = 1
    quantiles: tuple[float, ...] | None = None
    gaussian: bool = False


def arrange_members(
    schema: Schema,
    columns: list[ColumnDescriptor],
    rows: np.ndarray,
    role: Role,
    notes: list[str],
) -> MemberAxis:
    """Return the member axis of one variable, and append each inference to `notes`."""
    request = schema.table.request
    if role == "truth":
        if len(columns) > 1:
            choices = listing(
                request.format_selector((descriptor.column,)) for descriptor in columns
            )
            raise request.build_error(
                f"the truth is one column for each variable. Choose from: {choices}"
            )
        return MemberAxis(columns, rows)
    codes, labels = _read_row_members(schema, rows)
    if len(labels) <= 1:
        order, quantiles, gaussian = _order_members(columns, request, notes)
        return MemberAxis([columns[i] for i in order], rows, None, 1, quantiles, gaussian)
    if any(descriptor.kind not in ("single", "member") for descriptor in columns):
        raise request.build_error(
            "it has several members in rows, and quantiles or means in columns."
        )
    order, quantiles, gaussian = _order_members(labels, request, notes)
    ranks = np.full(len(labels), -1)
    ranks[order] = np.arange(len(order))
    is_kept = ranks[codes] >= 0
    return MemberAxis(
        columns, rows[is_kept], ranks[codes][is_kept], len(order), quantiles, gaussian
    )


def _read_row_members(
    schema: Schema, rows: np.ndarray
) -> tuple[np.ndarray, list[ColumnDescriptor]]:
    """Return the member index of each of `rows`, and a descriptor per member."""
    table, keys = schema.table, schema.keys
    codes, names = np.zeros(rows.size, np.int8), [""]
    # Several models selected together are the members of one ensemble.
    for role in (role for role in ("model", "member", "quantile") if role in keys):
        all_codes, labels = table.get_names(keys[role])
        if not (row_codes := all_codes.take(rows)).size or row_codes.min() == row_codes.max():
            continue
        if (blank := (labels == "")[row_codes]).any():
            invalid = np.arange(len(table)) == rows[np.argmax(blank)]
            raise table.build_cell_error(
                keys[role], invalid, f"is blank. Give that row its {role}."
            )
        if role == "quantile":
            labels = np.array([f"p{label.lstrip('pPqQ')}".replace(",", ".") for label in labels])
        used, codes = factorize_sorted(codes.astype(np.int64) * labels.size + row_codes)
        names = [f"{names[i // labels.size]} {labels[i % labels.size]}".strip() for i in used]
    if len(names) > MAX_MEMBERS:
        raise table.request.build_error(
            f"it has {len(names):,} members; the limit is {MAX_MEMBERS:,}."
        )
    counts_up = {"p1", "p2", "p3", "p4"} <= {re.sub(r"^p0", "p", name.lower()) for name in names}
    if counts_up and len(names) <= 52 and "quantile" not in keys:
        return codes, [ColumnDescriptor(name) for name in names]
    return codes, [_describe_member(name) for name in names]


def _describe_member(label: str) -> ColumnDescriptor:
    # Weather Lab numbers the ensemble mean -1.
    return ColumnDescriptor(label, "mean") if label in ("-1", "-1.0") else parse_header(label)


def _get_natural_sort_key(label: str) -> list[str]:
    return [part.zfill(12) for part in re.split(r"(\d+)", label)]


def _order_members(
    columns: list[ColumnDescriptor], request: Request, notes: list[str]
) -> tuple[list[int], tuple[float, ...] | None, bool]:
    """Return the indices to use, in order, their quantile levels, and whether they are Gaussian."""
    names, kinds = (
        [descriptor.column for descriptor in columns],
        [descriptor.kind for descriptor in columns],
    )
    indices = sorted(range(len(columns)), key=lambda index: _get_natural_sort_key(names[index]))
    if set(kinds) == {"quantile"}:
        levels = _normalize_levels(columns, request)
        notes.append(f"Read {listing(names, 5)} as quantiles, not as members.")
        return sorted(indices, key=levels.__getitem__), tuple(sorted(levels)), False
    if len(columns) == 2 and kinds.count("spread") == 1 and "quantile" not in kinds:
        mean, spread = sorted(indices, key=lambda index: kinds[index] == "spread")
        notes.append(f"Read {names[mean]} and {names[spread]} as a mean and a standard deviation.")
        return [mean, spread], None, True
    draws = [index for index in indices if kinds[index] in ("single", "member")]
    if len(columns) == 1 or len(draws) == len(columns) or set(kinds) == {"mean"}:
        return indices, None, False
    if len(draws) < 2 or ("quantile" in kinds and len(draws) < kinds.count("quantile")):
        raise request.build_error(
            f"{listing(names)} do not make one forecast. Select members, or quantiles, "
            "or a mean with its standard deviation."
        )
    others = [
        name for name, kind in zip(names, kinds, strict=True) if kind not in ("single", "member")
    ]
    notes.append(f"Left out {listing(others)}: a summary of an ensemble is not a member.")
    return draws, None, False


def _normalize_levels(columns: list[ColumnDescriptor], request: Request) -> list[float]:
    written = [
        descriptor.quantile_level for descriptor in columns if descriptor.quantile_level != MEDIAN
    ]
    highest = max(written, default=0)
    scale = 1 if highest <= 1 and any(level % 1 for level in written) else 100
    levels = [
        0.5 if descriptor.quantile_level == MEDIAN else round(descriptor.quantile_level / scale, 9)
        for descriptor in columns
    ]
    # q1 to q3 may be quartiles, and q1 to q9 deciles.
    if len(set(levels)) < len(levels) or (len(written) > 1 and scale == 100 and highest < 10):
        raise request.build_error(
            f"{listing(descriptor.column for descriptor in columns)} are not plainly "
            "one set of quantiles. "
            "Select one set, named by percentage like p10, p50 and p90."
        )
    return levels
