"""What the pages mention exists. Most of their examples name the reader's files, so cannot run."""

import ast
import inspect
import re
import shlex
from pkgutil import resolve_name
from urllib.parse import urlsplit

import pytest
from pages import PAGES, ROOT, Page
from typer.main import get_command

import tailcast
from tailcast.cli import app

each_page = pytest.mark.parametrize("page", PAGES, ids=str)

CLI = get_command(app)
COMMAND_LINE = re.compile(r"^(?:\S*/|torchrun .* )?tailcast ([^|&\n]+)", re.MULTILINE)
USUAL_NAMES = {"tailcast": "tailcast", "results": "tailcast.Results"}
OF_OTHER_PROGRAMS = {"CONTRIBUTING.md", "docs/install.md", "docs/performance.md", "docs/study.md"}


def parse(arguments):
    command = CLI
    while arguments[0] in getattr(command, "commands", ()):
        command, arguments = command.commands[arguments[0]], arguments[1:] or ["--help"]
    assert command is not CLI or arguments[0].startswith("-"), f"No command {arguments[0]}"
    if not {"--help", "--version"} & set(arguments):
        command.make_context("tailcast", arguments)


def flags_of(command):
    below = getattr(command, "commands", {}).values()
    own = {flag for option in command.params for flag in option.opts + option.secondary_opts}
    return own.union(*map(flags_of, below))


@each_page
def test_command_lines_parse(page):
    for block in page.blocks("sh", "bash", ""):
        for line in COMMAND_LINE.findall(block.replace("\\\n", " ")):
            parse(shlex.split(line, comments=True))


@pytest.mark.parametrize("mistake", ["verfy a.nc", "verify a.nc --events p99", "track a.nc"])
def test_a_mistake_in_a_command_is_noticed(mistake):
    with pytest.raises(Exception, match=r"No command|No such option|Missing"):
        parse(mistake.split())


@pytest.mark.parametrize("page", [p for p in PAGES if str(p) not in OF_OTHER_PROGRAMS], ids=str)
def test_flags_in_the_text_exist(page):
    spans = [s.content for s in page.inline("code_inline") if re.match("--|tailcast ", s.content)]
    assert set(re.findall(r"--[a-z-]+", " ".join(spans))) <= flags_of(CLI) | {"--help"}


def resolve(node, names):
    """The object of ours that a dotted name stands for, if any."""
    first, *rest = ast.unparse(node).split(".")
    if first not in names or not all(part.isidentifier() for part in rest):
        return None
    found = resolve_name(names[first])
    for part in rest:
        if part in getattr(found, "__dataclass_fields__", ()):
            return None
        found = getattr(found, part)
    return found


def keywords_of(function):
    settings = {
        tailcast.verify: [tailcast.Study],
        tailcast.dry_run: [tailcast.Study],
        tailcast.backtest: [tailcast.desks.WindDesk, tailcast.desks.DegreeDayDesk],
    }
    fields = [model.model_fields for model in settings.get(function, ())]
    return set(inspect.signature(function).parameters).union(*fields)


def check_python(source):
    nodes = list(ast.walk(ast.parse(source)))
    names = dict(USUAL_NAMES)
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tailcast"):
            names |= {name.asname or name.name: f"{node.module}.{name.name}" for name in node.names}
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute):
            resolve(node, names)
        elif isinstance(node, ast.Call) and (function := resolve(node.func, names)):
            given = {keyword.arg for keyword in node.keywords if keyword.arg}
            assert given <= keywords_of(function) or function is tailcast.Results.figure


@each_page
def test_python_names_and_keywords_exist(page):
    spans = [span.content for span in page.inline("code_inline")]
    dotted = [name[0] for span in spans if (name := re.match(r"tailcast(\.\w+)+", span))]
    for name in dotted:
        resolve_name(name)
    check_python("".join(page.blocks("python")))


@pytest.mark.parametrize(
    "mistake",
    [
        "tailcast.scores.crsp",
        "tailcast.verify('a.nc', event='>p99')",
        "from tailcast.models import forecast\nforecast('model', leads='5d')",
        "results.difference",
    ],
)
def test_a_mistake_in_python_is_noticed(mistake):
    with pytest.raises((AssertionError, AttributeError)):
        check_python(mistake)


def anchors(page):
    """As GitHub makes them. `mkdocs build --strict` checks the site's."""
    titles = [
        title.content
        for opening, title in zip(page.tokens, page.tokens[1:], strict=False)
        if opening.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_relative_links_resolve(page):
    targets = [link.attrs["href"] for link in page.inline("link_open")]
    targets += [image.attrs["src"] for image in page.inline("image")]
    for link in (link for link in map(urlsplit, targets) if not link.scheme):
        path = (page.path.parent / link.path).resolve() if link.path else page.path
        assert path.exists(), link.geturl()
        if link.fragment and path.name != "api.md":  # Its headings come from the docstrings.
            assert link.fragment in anchors(Page(path)), link.geturl()


def test_the_readme_lists_every_page():
    listed = {link.attrs["href"] for link in Page(ROOT / "README.md").inline("link_open")}
    assert {str(page) for page in PAGES} - listed == {"README.md", "docs/index.md"}


def test_every_command_has_a_python_twin():
    rows = re.findall(
        r"^\| `tailcast (\w+)` \| \[`([\w.]+)`", (ROOT / "docs/api.md").read_text("utf-8"), re.M
    )
    assert {command for command, _ in rows} == set(CLI.commands)
    assert all(callable(eval(twin)) for _, twin in rows)


@pytest.mark.parametrize("package", ["", ".scores", ".cyclones", ".desks", ".models", ".demo"])
def test_the_api_page_has_every_export(package):
    module = resolve_name(f"tailcast{package}")
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    documented = [resolve_name(name) for name in listed]
    exports = {name: getattr(module, name) for name in module.__all__}
    assert not [n for n, own in exports.items() if callable(own) and own not in documented]
