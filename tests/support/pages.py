"""Reads the pages of the manual."""

import re
from typing import NamedTuple

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "README.zh.md", *sorted((ROOT / "docs").rglob("*.md"))]


class Block(NamedTuple):
    language: str
    text: str
    words: str  # These stand between the previous block and this one.


def blocks(page):
    found = re.findall(r"(.*?)```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)
    return [Block(language, text, words) for words, language, text in found]


def snippets(page):
    return [block.text for block in blocks(page) if block.language == "python"]


def on_one_line(text):
    """A page may break a long line of output anywhere."""
    return " ".join(text.split())
