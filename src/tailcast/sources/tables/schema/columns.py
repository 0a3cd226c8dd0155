"""Descriptors that depend on several columns: ensembles, medians and user-defined variables."""

import re
from collections import defaultdict
from dataclasses import replace

from tailcast.sources.tables.headers import describe_column, parse_header
from tailcast.sources.tables.table import ColumnDescriptor, Table, normalize_name

MEDIAN = -1.0  # A quantile level that is independent of the scale of the other levels.

_MEMBER_WORDS = {"m", "mem", "member", "mbr", "ens", "ensemble", "e", "pf", "realization", "sample"}
# Stems that name members if the numbers count up from 0 or 1. A single letter does too, unless
# it abbreviates a lead.
_MEMBER_STEM = re.compile(
    r"(?i)[^dht]?|realisation|scenario|sim|simulation|draw|path|pert\w*|.*(?:eps|efs|ifs|ens)|gep"
    r"|ecmwf|gencast|mogreps"
)
_MEMBER_NUMBER = re.compile(r"(.*member_?)(\d{1,6})(.*)", re.ASCII | re.IGNORECASE)
_SINGLE_LETTER = re.compile(r"(?<![^\W_])[a-zA-Z](?![^\W_])")
_LENGTH_SUFFIX = re.compile(r"(?i)(model|vendor|provider|system)?[_ ]([kcm]?m|in)$")
_NUMBERED = re.compile(r"(.*?)(\d{1,6})(\D*)", re.ASCII | re.DOTALL)


def describe_columns(table: Table, columns: list[str]) -> list[ColumnDescriptor]:
    """Return the descriptor of each value column, without rejecting unknown tokens."""
    members = find_members(table, columns)
    descriptors = [members.get(c) or describe_column(table, c, strict=False) for c in columns]
    if not table.declared:
        descriptors = _restore_length_suffixes(table, descriptors)
        descriptors = separate_statistics(_assign_user_variables(_restore_letters(descriptors)))
    with_quantiles = {(d.model, d.variable) for d in descriptors if d.kind == "quantile"}
    for index, descriptor in enumerate(descriptors):
        model = re.sub(r"(?i)[\W_]*median", "", descriptor.model)
        if model != descriptor.model and (model, descriptor.variable) in with_quantiles:
            median = replace(descriptor, kind="quantile", quantile_level=MEDIAN, model=model)
            descriptors[index] = median
    return descriptors


def _restore_length_suffixes(
    table: Table, descriptors: list[ColumnDescriptor]
) -> list[ColumnDescriptor]:
    """Keep the suffix of `model_m` or `vendor_km` in the name, unless other names end in units."""
    matches = {d.column: m for d in descriptors if (m := _LENGTH_SUFFIX.search(d.column))}
    if not all(match[1] and match[2].lower() in ("m", "km") for match in matches.values()):
        return descriptors
    return [
        replace(d, model=f"{d.model}_{matches[d.column][2]}", units=None)
        if d.column in matches and d.units in ("m", "km") and not table.units.get(d.column)
        else d
        for d in descriptors
    ]


def _restore_letters(descriptors: list[ColumnDescriptor]) -> list[ColumnDescriptor]:
    """Keep the `f` of `t2m_model_f` in the model's name if `t2m_model_a` or `_b` exists too."""
    siblings = {
        _SINGLE_LETTER.sub("*", d.column): d
        for d in descriptors
        if _SINGLE_LETTER.findall(d.column.lower()) in (["a"], ["b"])
    }
    for index, d in enumerate(descriptors):
        sibling = siblings.get(_SINGLE_LETTER.sub("*", d.column))
        if sibling and (letter := _SINGLE_LETTER.findall(d.column)[0]) not in d.model.split("_"):
            model = _SINGLE_LETTER.sub(letter, sibling.model)
            is_units = d.variable == sibling.variable and d.units != sibling.units
            if is_units and model != d.model:
                descriptors[index] = replace(d, model=model, units=sibling.units)
    return descriptors


def separate_statistics(descriptors: list[ColumnDescriptor]) -> list[ColumnDescriptor]:
    """Make `t2m_max_24h` a variable of its own where one source has another statistic of t2m."""
    statistics = defaultdict(set)
    for d in descriptors:
        statistics[d.variable, d.model, d.observed].add(d.statistic if d.window else None)
    return [
        replace(
            d,
            variable=f"{d.variable or d.model}_{d.statistic}",
            model=d.model if d.variable else "",
        )
        if d.window
        and d.statistic not in (None, "sum")
        and len(statistics[d.variable, d.model, d.observed]) > 1
        else d
        for d in descriptors
    ]


def _assign_user_variables(descriptors: list[ColumnDescriptor]) -> list[ColumnDescriptor]:
    """In `load_obs, load_fc, price_obs, price_fc`, make load and price the variables."""
    observed = [d for d in descriptors if d.observed]
    names = {d.model.lower(): d.model for d in observed if d.model and not d.variable}
    for key in sorted(names, key=len, reverse=True) if 1 < len(observed) <= 100 else ():
        word = re.compile(rf"(?i)(?:^|[\W_]){re.escape(key)}(?=$|[\W_])")
        matches = {
            i: d for i, d in enumerate(descriptors) if not d.variable and word.search(d.model)
        }
        if not all(d.observed for d in matches.values()):
            for index, descriptor in matches.items():
                model = word.sub("", descriptor.model).strip("_ ")
                descriptors[index] = replace(descriptor, variable=names[key], model=model)
    return descriptors


def find_members(table: Table, columns: list[str]) -> dict[str, ColumnDescriptor]:
    """Return the descriptors of the columns that differ only by a member number."""
    families: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for column in columns:
        is_parsed = len(column) < 200 and column not in table.declared
        if is_parsed and (match := _MEMBER_NUMBER.fullmatch(column) or _NUMBERED.fullmatch(column)):
            families[match[1], match[3]][column] = int(match[2])
    members = {}
    for (prefix, suffix), numbers in families.items():
        if not _are_members(prefix, suffix, sorted(numbers.values())):
            continue
        pattern = f"{prefix}*{suffix}" if prefix or suffix else "[0-9]*"
        # The member word goes first: in rain_m01, "m" is not a unit.
        words = [
            w for w in re.split(r"[_ ]", f"{prefix} {suffix}") if w.lower() not in _MEMBER_WORDS
        ]
        for column in numbers:
            shared = parse_header(" ".join(["value", *words]), table.units.get(column, ""))
            tokens = re.findall(r"[^\W_]+", shared.model)
            model = "_".join(token for token in tokens if token.lower() not in _MEMBER_WORDS)
            model = model if len(model) > 1 else ""
            members[column] = replace(
                shared, column=column, kind="member", model=model, member_pattern=pattern
            )
    return members


def _are_members(prefix: str, suffix: str, numbers: list[int]) -> bool:
    word = ["", *re.findall(r"[^\W_]+", prefix.lower())][-1]
    if word in _MEMBER_WORDS:
        return len(numbers) > 1
    counts_up = numbers[0] <= 1 and numbers[-1] - numbers[0] < 1.1 * len(numbers)
    if len(numbers) < 3 or not counts_up:
        return False
    if parse_header(f"{prefix}5{suffix}").kind == "quantile":
        # Perturbed members are sometimes p01 to p50; percentiles in steps of one reach 99.
        return word == "p" and 4 <= numbers[-1] <= 51
    is_lead = normalize_name(suffix) in ("h", "d", "hr") or prefix.endswith("+") or word == "t"
    stem = parse_header(f"{prefix} {suffix}")
    last_word = ["", *re.findall(r"[^\W_]+", stem.model)][-1]
    return not is_lead and not stem.observed and bool(_MEMBER_STEM.fullmatch(last_word))
