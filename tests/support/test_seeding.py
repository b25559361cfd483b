"""Property tests draw the same examples whatever else the process has imported."""

import importlib

from hypothesis import given, settings
from hypothesis import strategies as st


def examples():
    drawn = []

    @settings(max_examples=200)
    @given(st.integers(1, 3000))
    def draw(value):
        drawn.append(value)

    draw()
    return drawn


def test_a_modules_constants_change_no_example(tmp_path, monkeypatch):
    before = examples()
    (tmp_path / "many_constants.py").write_text(f"SIZES = {list(range(1000, 2000))}")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("many_constants")
    assert examples() == before
