"""Which variables can be scored, and which field of each source holds them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tailcast.errors import InputError
from tailcast.pairing.coverage import Entry
from tailcast.pairing.fields import owned_by
from tailcast.sources.field import Field
from tailcast.weather.variables import canonical_name
from tailcast.wording import listing

UNNAMED = "value"  # For tables that do not say what they hold.

Fields = Mapping[str, Field]


def match_variables(
    truth: Fields, forecasts: Mapping[str, Fields], wanted: Sequence[str]
) -> tuple[dict[str, tuple[Field, dict[str, Field]]], list[Entry]]:
    """The truth and forecasts of each variable, and what has no counterpart."""
    names = list(dict.fromkeys(canonical_name(name) for name in wanted))
    truth = _owned(truth, "the truth")
    forecasts = {model: _owned(fields, model) for model, fields in forecasts.items()}
    spellings = {_normalize_variable(name): name for name in truth}
    names = [
        name if name in truth else spellings.get(_normalize_variable(name), name) for name in names
    ]
    forecasts = {model: _respell(fields, truth, spellings) for model, fields in forecasts.items()}
    truth = named(truth, names or [name for fields in forecasts.values() for name in fields])
    forecasts = {model: named(fields, names or list(truth)) for model, fields in forecasts.items()}
    for name in names:
        if name not in truth:
            raise InputError(f"The truth has no {name}. {_holdings(truth)} Choose with --variable.")
        if not any(name in fields for fields in forecasts.values()):
            held = " ".join(_holdings(fields) for fields in forecasts.values())
            raise InputError(f"No forecast has {name}. {held} Choose with --variable.")

    matched = {
        name: (truth[name], {model: f[name] for model, f in forecasts.items() if name in f})
        for name in names or truth
        if any(name in fields for fields in forecasts.values())
    }
    entries = []
    for model, fields in forecasts.items():
        if not fields.keys() & truth.keys() and not names:
            raise InputError(
                f"{model} and the truth share no variable. {_holdings(fields)} {_holdings(truth)} "
                "If two of these are the same, say so after a path, as in #temp,variable=t2m."
            )
        entries += [
            Entry(
                "not available",
                f"{model} does not forecast it.",
                name,
                model,
                code="variable_not_forecast",
            )
            for name in matched
            if name not in fields
        ]
        entries += [
            Entry("left out", "The truth does not have it.", name, model)
            for name in fields
            if name not in truth and not names
        ]
    return matched, entries


def named(fields: Fields, candidates: Sequence[str]) -> Fields:
    """Give a field that does not know its variable the only name that it could have."""
    if list(fields) == [UNNAMED]:
        fields = {"": fields[UNNAMED]}
    if "" not in fields:
        return fields
    names = [name for name in dict.fromkeys(candidates) if name not in (UNNAMED, *fields)]
    if len(names) > 1:
        raise InputError(
            f"{fields[''].origin} does not say which variable it holds. Add one of "
            f"{', '.join(names)} after its path, as in #variable={names[0]}."
        )
    name = names[0] if names else UNNAMED
    return {key or name: replace(field, variable=key or name) for key, field in fields.items()}


def require_one_pressure_level(fields: Iterable[Field]) -> None:
    """Raise InputError if `fields` have different scalar pressure levels."""
    by_level = {f.pressure_level: f for f in fields if f.pressure_level is not None}
    if len(by_level) > 1:
        first, second, *_ = by_level.values()
        raise InputError(
            f"{first.origin} has {first.variable} at {first.pressure_level:g} hPa, but "
            f"{second.origin} has it at {second.pressure_level:g} hPa. Use files of one level. "
            f"If the level does not apply to it, add #variable={first.variable} to either path."
        )


def _normalize_variable(name: str) -> str:
    """Return a key that is equal for Temperature_2m_max and 2m_temperature_max."""
    base, *suffix = re.split(r"(?=_(?:max|min|daily_mean)$)", name.lower())
    return canonical_name(base) + suffix[0] if suffix else base


def _respell(fields: Fields, truth: Fields, spellings: Mapping[str, str]) -> Fields:
    """Rename the fields whose names differ from one of the truth's only in case or by an alias."""
    result = {}
    for name, field in fields.items():
        spelling = spellings.get(_normalize_variable(name), name)
        if name in truth or spelling in fields:
            result[name] = field
        else:
            result[spelling] = replace(field, variable=spelling)
    return result


def _owned(fields: Fields, owner: str) -> Fields:
    return {name: owned_by(field, owner) for name, field in fields.items()}


def _holdings(fields: Fields) -> str:
    origins = " and ".join(dict.fromkeys(field.origin for field in fields.values()))
    return f"{origins} has {listing(fields, 8)}."
