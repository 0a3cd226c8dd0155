"""The project's Markdown pages, parsed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Page:
    path: Path

    @cached_property
    def tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.path.read_text("utf-8"))

    def blocks(self, *languages):
        return [t.content for t in self.tokens if t.type == "fence" and t.info in languages]

    def inline(self, kind):
        return [child for t in self.tokens for child in t.children or () if child.type == kind]

    def __str__(self):
        return self.path.relative_to(ROOT).as_posix()


PAGES = [Page(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])]
