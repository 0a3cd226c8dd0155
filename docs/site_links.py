"""A MkDocs hook. Links out of docs/ work in a clone; the site only names their files."""

import re


def on_page_markdown(markdown, page, **_):
    outside = re.escape("../" * (page.file.src_uri.count("/") + 1))
    return re.sub(rf"\[([^\]]+)\]\({outside}[^)]+\)", r"\1", markdown)
