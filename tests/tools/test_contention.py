"""A measurement that other work has disturbed gives no ratio."""

import json

import pytest

from jumar._tools.bench import contention
from jumar._tools.bench.pairs import compare_in_pairs
from jumar._tools.cli import main


@pytest.mark.parametrize(
    ("queued", "others", "stolen", "is_noticed"),
    [
        pytest.param(0.05, 0.05, 0.0, False, id="idle"),
        pytest.param(0.9, 0.9, 0.0, True, id="another process takes a core"),
        pytest.param(0.9, 0.0, 0.0, False, id="its own threads outnumber the cores"),
        pytest.param(0.0, 30.0, 0.0, False, id="others use spare cores"),
        pytest.param(0.0, 0.0, 0.5, True, id="the host withholds the cores"),
    ],
)
def test_what_counts_as_contention(monkeypatch, queued, others, stolen, is_noticed):
    readings = iter([(5.0, 1.0, 2.0, 3.0), (6.0, 1.0 + queued, 2.0 + others, 3.0 + stolen)])
    monkeypatch.setattr(contention, "_seconds_so_far", lambda: next(readings))
    assert contention.Contention().was_noticed() is is_noticed


@pytest.fixture
def busy(monkeypatch):
    monkeypatch.setattr(contention, "_TOLERATED_SHARE", -1e6)


def test_bench_says_so_in_place_of_a_ratio(busy, capsys):
    command = ["bench", "rms_norm", "8x64", "--peer", "eager"]
    assert main(command) == 0
    assert "1 of 1 cases have no ratio, because the machine was busy" in capsys.readouterr().out
    assert main([*command, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [(case["speedup"], case["contended"]) for case in report["cases"]] == [(None, True)]
    assert report["summary"] == []


def test_a_comparison_of_models_says_so_too(busy):
    assert compare_in_pairs(list, dict, 3).speedup == "not known: the machine was busy"
