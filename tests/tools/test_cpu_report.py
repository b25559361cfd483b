"""The tables that `make bench` writes into the manual."""

import re

import pytest

import cpu_tables
import pages
from tests.support import ROOT


def case(dtype, ours, eager, backward=False, shape=(8192, 4096), contended=False):
    times = {"jumar": ours, "eager": eager, "copy": 1.0}
    return {
        "op": "layer_norm",
        "options": {},
        "shape": shape,
        "dtype": dtype,
        "backward": backward,
        "speedup": None if contended else eager / ours,
        "contended": contended,
        "timings": {name: {"median_us": t, "peak_bytes": t * 2**20} for name, t in times.items()},
    }


CASES = [
    *(case("float32", 2, 1), case("float16", 2, 16), case("bfloat16", 3, 3, contended=True)),
    *(case(dtype, 1, 3, backward=True) for dtype in ("float32", "float16", "bfloat16")),
]


def test_a_mean_is_geometric_and_says_what_it_leaves_out():
    text = cpu_tables.operators(CASES)
    assert "| `layer_norm` | 2.00x | 0.50x at 8192x4096 float32 | 3.00x |" in text
    assert "all 5 cases is 2.55x. Another 1 got no ratio" in text


def test_the_single_cases_and_the_losses():
    assert "| 8192x4096 | 0.5 / 8.0 / busy | 3.0 / 3.0 / 3.0 |" in cpu_tables.every_case(CASES)
    assert "1 are under 0.9x of the fastest peer. 1 of those lose" in cpu_tables.losses(CASES)
    assert "| 2 MiB / 1 MiB | 1 MiB / 3 MiB |" in cpu_tables.memory(CASES)
    assert "| 2.00 / 2.00 / busy |" in cpu_tables.beside_a_copy(CASES[:3])


def test_each_table_has_its_place_in_a_page():
    source = (ROOT / "benchmarks/cpu_report.py").read_text()
    places = re.findall(r'put\("([\w-]+\.md)", "([\w -]+)"', source)
    assert len(places) > 20
    text = {page: (pages.FIGURES / page).read_text() for page, _ in places}
    assert [name for page, name in places if f"<!-- {name} -->\n" not in text[page]] == []


def test_a_table_replaces_only_its_own_place(tmp_path):
    (page := tmp_path / "page.md").write_text("a\n<!-- x -->\nold\n<!-- end -->\nb\n")
    pages.put(page, "x", "new")
    assert page.read_text() == "a\n<!-- x -->\nnew\n<!-- end -->\nb\n"
    with pytest.raises(ValueError, match="has no line"):
        pages.put(page, "y", "new")
