"""How every command reads its words and lays out its help."""

import re
from contextlib import suppress
from copy import copy
from pathlib import PurePath
from typing import Any

from typer.core import TyperCommand

from tailcast.cli.terminal import split_name
from tailcast.errors import InputError

_REPEATS = "* Repeat the option to give several."


class Command(TyperCommand):
    """A command whose PATH... options take all the paths that follow, as a shell's glob gives."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = self._one_path_to_a_flag(args)
        self._reject_conflicting_values(ctx, args)
        return super().parse_args(ctx, args)

    def _reject_conflicting_values(self, ctx: Any, args: list[str]) -> None:
        """Raise InputError if a single-valued option has several values: the last would win."""
        collector = copy(self)
        collector.params = [copy(param) for param in self.params]
        for option in collector._options():
            option.multiple = True
        values_by_name = collector.make_parser(ctx).parse_args(list(args))[0]
        for option in self._options():
            values = values_by_name.get(option.name) or []
            if option.multiple or len(values) < 2:
                continue
            if len({_normalize_value(option, value) for value in values}) == 1:
                continue
            flag = max(option.opts, key=len)
            if option.is_flag:
                raise InputError(f"{flag} and {option.secondary_opts[0]} conflict. Give one.")
            from tailcast.sources.storage.addresses import shown

            listed = " and ".join(dict.fromkeys(f"'{shown(value)}'" for value in values))
            raise InputError(f"{flag} takes one value, but is given {listed}. Keep one.")

    def _one_path_to_a_flag(self, words: list[str]) -> list[str]:
        """`--truth a b` as `--truth a --truth b`, which is all that the parser understands."""
        options = {flag: option for option in self._options() for flag in option.opts}
        owners: dict[int, str] = {}  # The flag of each further path, by position.
        unlike: list[int] = []  # Those that no one glob is likely to have given with the first.
        flag, first, awaited, has_argument = "", "", False, False
        for i, word in enumerate(words):
            if awaited:
                first, awaited = word, False
            elif word == "--":
                has_argument = True
                break
            elif word.startswith("-"):
                flag, equals, first = word.partition("=")
                awaited = flag in options and not options[flag].is_flag and not equals
            elif flag in options and _takes(options[flag], word):
                owners[i] = flag
                unlike += [] if split_name(word)[0] or _alike(first, word) else [i]
            else:
                flag, has_argument = "", True
        if owners and not has_argument:
            if len(owners) in (1, len(unlike)):  # As in --truth era5.nc forecast.nc.
                return words
            raise InputError(
                f"{owners[max(owners)]} takes all the paths that follow it. "
                f"Give {self._arguments()[0].metavar} before it."
            )
        if unlike and self._arguments()[0].metavar.startswith("NAME=PATH"):
            from tailcast.sources.storage.addresses import shown

            word, flag = shown(words[unlike[0]]), owners[unlike[0]]
            raise InputError(
                f"'{word}' may be a forecast or belong to {flag}. Name it, as in NAME={word}, or "
                f"put {flag} before it."
            )
        return [
            w
            for i, word in enumerate(words)
            for w in ([owners[i], word] if i in owners else [word])
        ]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        required = [f"{min(o.opts, key=len)} {o.metavar}" for o in self._options() if o.required]
        return [*(argument.metavar for argument in self._arguments()), *required, "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = {"Arguments": [(a.metavar, a.help) for a in self._arguments()], "Options": []}
        options: list[Any] = [*self._options(), self.get_help_option(ctx)]
        for option in options:
            sections.setdefault(option.rich_help_panel or "Options", []).append(_row(option))
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
        if any(map(_repeats, self._options())):
            formatter.write_paragraph()
            formatter.write_text(_REPEATS)

    def _arguments(self) -> list[Any]:
        return [param for param in self.params if param.param_type_name == "argument"]

    def _options(self) -> list[Any]:
        return [param for param in self.params if param.param_type_name == "option"]


def _normalize_value(option: Any, value: Any) -> Any:
    """Return a form in which equivalent spellings are equal: 24h and 1d, 2 and 2.0, a and ./a."""
    if option.is_flag:
        return value
    with suppress(ValueError):
        if option.metavar == "DURATION":
            from tailcast.weather.times import parse_duration

            return parse_duration(value)
        if option.metavar in ("DIR", "OUT", "FILE", "PAGE", "PATH"):
            return PurePath(value)
        return float(value)
    return value


def _takes_paths(option: Any) -> bool:
    return (option.metavar or "").endswith("PATH...")


def _takes(option: Any, word: str) -> bool:
    """Whether a further word is one of the option's paths. NAME=PATH is a forecast."""
    if not _takes_paths(option) or not (name := split_name(word)[0]):
        return _takes_paths(option)
    from tailcast.weather.variables import canonical_name, describe

    return option.metavar.startswith("[VARIABLE=]") and bool(describe(canonical_name(name)).aliases)


def _alike(first: str, other: str) -> bool:
    """Whether two paths differ only in their digits, or in the rest of a name that starts alike."""
    one, two = (PurePath(re.sub(r"\d+", "0", path)) for path in (first, other))
    return (one.parent, one.stem[:3], one.suffix) == (two.parent, two.stem[:3], two.suffix)


def _repeats(option: Any) -> bool:
    return option.multiple and not _takes_paths(option)


def _row(option: Any) -> tuple[str, str]:
    flags = option.secondary_opts or sorted(option.opts, key=len)
    usage = f"{', '.join(flags)} {option.metavar or ''}{' *' * _repeats(option)}".strip()
    default = option.show_default if isinstance(option.show_default, str) else option.default
    stated = default is not None and not option.is_flag and not option.required
    return usage, option.help + f" Default: {default}." * stated
