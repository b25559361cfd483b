"""The helpers that several folders share, and the tests of those helpers."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
