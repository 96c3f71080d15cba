"""The README and the pages of the manual, as GitHub reads them."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from tests.harness import ROOT

GUIDE = ROOT / "docs/first-agent.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "db/README.md"]


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    """Empty if it names none, or is only indented."""
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file(self):
        """The name that its first line gives it, as in `# study.yaml`."""
        named = re.match(r"# ([\w-]+\.(?:py|yaml))\n", self.text)
        return named and named[1]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@cache
def _tokens(page: Path):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def _inline(page):
    return (child for token in _tokens(page) for child in token.children or ())


def blocks(*pages, language=None):
    return [
        Block(name_of(page), token.map[0] + 1, token.info, token.content)
        for page in pages or PAGES
        for token in _tokens(page)
        if token.type in ("fence", "code_block") and language in (None, token.info)
    ]


def spans(page):
    """The code within its sentences and tables."""
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    return [
        token.attrs.get("href") or token.attrs["src"] for token in _inline(page) if token.type in ("link_open", "image")
    ]


def anchors(page):
    found = []
    for opening, title in pairwise(_tokens(page)):
        if opening.type == "heading_open":
            words = "".join(child.content for child in title.children)
            found.append(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    return found
