"""The tuning file, what tiling makes of it, and `jumar tune`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jumar
from jumar import _core
from jumar._operators import OPERATORS
from jumar._tools.cli import main
from jumar._tools.timing import evaluators, tuning_file
from jumar._tools.timing.model import plan_of
from jumar._tools.timing.tuning_file import text_of
from jumar._verify.cases import Case
from tests.support import ROOT
from tests.support.calls import DTYPES, check_case
from tests.support.environments import python
from tests.support.families import ELEMENTWISE_NAMES
from tests.support.strategy_cases import FAMILY, map_case, norm_case, sum_case

SAMPLE = (ROOT / "tests/released/tuning-1.txt").read_bytes()
# A call whose default leaves something to gain, and its key.
CALL, KEY = ("softmax", "1024x256", "--option", "dim=0"), "Ascend910B1 softmax 1x1024x256 float16"

DAMAGED = {
    "empty": (b"", "does not begin"),
    "foreign": (b'{"tuning": 1}\n', "does not begin"),
    "binary": (bytes(range(256)), "does not begin"),
    "UTF-16": (SAMPLE.decode().encode("utf-16"), "does not begin"),
    "newer": (SAMPLE.replace(b"tuning 1", b"tuning 2"), "has format 2"),
    "odd version": (SAMPLE.replace(b"tuning 1", b"tuning \xff"), "does not begin"),
    "cut short": (SAMPLE[: SAMPLE.index(b"40-cores")], "cut short"),
    "unknown knob": (SAMPLE.replace(b"tile_rows", b"rows"), "line 2"),
    "no number": (SAMPLE.replace(b"rows=3", b"rows="), "line 2"),
    "negative": (SAMPLE.replace(b"rows=3", b"rows=-3"), "line 2"),
    "huge": (SAMPLE.replace(b"rows=3", b"rows=99999999999"), "line 2"),
    "after the end": (SAMPLE + b"more\n", "line 5"),
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    path = tmp_path / "调 优" / "tuning.txt"
    monkeypatch.setenv("JUMAR_TUNING_FILE", str(path))
    return path


@pytest.fixture
def tune(capsys):
    def run(*arguments, status=0):
        assert main(["tune", *arguments, "--json"]) == status
        return json.loads(capsys.readouterr().out)["cases"]

    return run


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text.rstrip(),
        lambda text: b"# \xd6\xd0\xce\xc4\n\n" + text.replace(b" ", b" \t") + b"\n# end\n",
    ],
    ids=["as written", "CRLF", "BOM", "spaces and comments"],
)
def test_format_1_opens_and_survives_an_update(path, saved):
    write(path, saved(SAMPLE))
    entries = tuning_file.read(path)
    assert {key: {k: v for k, v in knobs.items() if v} for key, knobs in entries.items()} == {
        "48-cores layer_norm 8x131072x1 float16": {"tile_rows": 3},
        "40-cores softmax_backward 64x4096x1 bfloat16": {
            "cores": 16,
            "tile_columns": 1024,
            "segments": 2,
            "buffers": 2,
        },
    }
    tuning_file.update(path, [], {KEY: {"cores": 2}}, "a comment")
    assert tuning_file.read(path).keys() == {*entries, KEY}
    lines = path.read_bytes().split(b"\n")
    assert b"\n".join(line for line in lines if b"a comment" not in line) == saved(SAMPLE)


def test_the_sample_with_the_keys_of_later_operators():
    path = ROOT / "tests/released/0.2.0/tuning-1.txt"
    assert len(tuning_file.read(path)) == 4
    for name, shape, options in (
        ("swiglu", (64, 4096), ()),
        ("cross_entropy", (8, 49152), ()),
        ("group_norm", (1, 512, 64, 64), (("activation", "silu"), ("channels_last", True))),
    ):
        case = Case(OPERATORS[name], shape, "float16", options)
        tuned = plan_of(case, True, 48, path.read_text(), chip="Ascend910B1")
        assert tuned.launches != plan_of(case, True, 48).launches, name


def test_tiling_follows_the_sample():
    case = map_case("softmax", (64, 4096), "bfloat16")
    plan = plan_of(case, True, 40, SAMPLE.decode())
    assert plan.variant == "split_row"
    assert {launch["buffers"] for launch in plan.launches} == {2}
    assert all(512 < launch["tile"][1] <= 1024 for launch in plan.launches)
    assert plan_of(case, True, 40).variant != "split_row"
    assert plan_of(case, True, 48, SAMPLE.decode()).launches == plan_of(case, True, 48).launches


@pytest.mark.parametrize("kind", DAMAGED)
def test_a_damaged_or_foreign_file_is_never_overwritten(path, capsys, kind):
    content, reason = DAMAGED[kind]
    write(path, content)
    assert main(["tune", *CALL]) == 2
    complaint = capsys.readouterr().err
    assert str(path) in complaint
    assert reason in complaint
    assert path.read_bytes() == content


RUN_ON_THE_SIMULATOR = """
import jumar
from jumar._verify.cases import Case
from jumar._verify.checks import check
from jumar._verify.runners import host_runner
from jumar._operators import OPERATORS
for _ in range(2):
    (row,) = check(Case(OPERATORS["rms_norm"], (4, 1024), "float16"), [("sim", host_runner(True))])
print(row.variants[0], row.faults)
"""


@pytest.mark.parametrize("chip", ["48-cores", "Ascend910B1"])
def test_launches_use_the_file_and_ignore_a_damaged_one_with_one_warning(path, chip):
    text = text_of({f"{chip} rms_norm 4x1024x1 float16": {"tile_columns": 256, "segments": 2}})
    write(path, text.encode())
    result = python("-c", RUN_ON_THE_SIMULATOR)
    assert (result.stdout, result.stderr) == ("split_row []\n", "")
    write(path, text.encode()[:-4])
    result = python("-c", RUN_ON_THE_SIMULATOR)
    assert result.stdout == "multi_row []\n"
    assert result.stderr.count(f"warning: the tuning file {path} is ignored") == 1


def test_a_faster_tiling_is_stored_once(path, tune):
    (first,) = tune(*CALL)
    assert first["action"] == "stored"
    assert first["best_us"] < first["before_us"] == first["default_us"]
    content = path.read_text()
    assert f"{KEY} : " in content
    assert "# modelled on the Ascend910B1" in content
    (second,) = tune(*CALL)
    assert (second["action"], second["before_us"]) == ("kept", first["best_us"])
    assert path.read_text() == content


def test_a_dry_run_stores_nothing(path, tune):
    assert tune(*CALL, "--dry-run")[0]["action"] == "found"
    assert not path.parent.exists()


def test_an_entry_that_is_slower_than_the_default_is_removed(path, tune):
    write(path, text_of({"48-cores gelu 1x64x1 float16": {}}).encode())
    tuning_file.update(
        path, [], {"Ascend910B1 rms_norm 2x4096x1 float16": {"tile_columns": 256}}, ""
    )
    assert tune("rms_norm", "2x4096")[0]["action"] == "stored"
    assert list(tuning_file.read(path)) == ["48-cores gelu 1x64x1 float16"]


def test_chips_with_equal_cores_have_entries_of_their_own():
    case, problem = map_case("softmax", (64, 4096), "float16"), "softmax 64x4096x1 float16"
    text = text_of({f"40-cores {problem}": {"cores": 8}, f"Ascend910B4 {problem}": {"cores": 4}})
    plans = [plan_of(case, False, 40, text, chip=chip) for chip in ("Ascend910B3", "Ascend910B4")]
    assert [plan.launches[0]["cores"] for plan in plans] == [8, 4]


def test_a_slow_entry_for_any_chip_is_overridden_and_stays(path, tune):
    problem = "rms_norm 2x4096x1 float16"
    write(path, text_of({f"48-cores {problem}": {"tile_columns": 256}}).encode())
    (outcome,) = tune("rms_norm", "2x4096")
    assert (outcome["action"], outcome["best_us"]) == ("stored", outcome["default_us"])
    assert list(tuning_file.read(path)) == [f"48-cores {problem}", f"Ascend910B1 {problem}"]


@pytest.mark.parametrize("key", [KEY, KEY.replace("Ascend910B1", "48-cores")])
def test_the_model_does_not_replace_what_a_device_measured(path, tune, key):
    tuning_file.update(path, [], {key: {"tile_columns": 512}}, "measured on the Ascend910B1")
    content = path.read_bytes()
    (outcome,) = tune(*CALL)
    assert outcome["action"] == "kept"
    assert outcome["best_us"] < outcome["before_us"]
    assert path.read_bytes() == content


def test_a_tiling_that_computes_wrongly_is_refused(path, tune, monkeypatch):
    def wrong(simulate, right=evaluators.host_runner):
        return lambda *call: tuple(result[::-1] for result in right(simulate)(*call))

    monkeypatch.setattr(evaluators, "host_runner", wrong)
    (outcome,) = tune(*CALL, status=1)
    assert outcome["action"] == "refused"
    assert not path.exists()


def test_concurrent_updates_lose_nothing(path):
    keys = [f"48-cores gelu 1x{size}x1 float16" for size in range(1, 25)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: tuning_file.update(path, [], {key: {"cores": 1}}, ""), keys))
    assert sorted(tuning_file.read(path)) == sorted(keys)
    assert list(path.parent.iterdir()) == [path]


sizes = st.integers(0, 12).flatmap(lambda power: st.integers(2**power, 2 ** (power + 1)))
knobs = st.dictionaries(
    st.sampled_from(["cores", "tile_rows", "tile_columns", "segments", "buffers"]),
    st.integers(1, 4) | sizes,
    min_size=1,
)


@st.composite
def cases(draw):
    width = max(16, draw(sizes))
    rows = min(draw(sizes), 1 + 40_000 // width)
    dtype, axis = draw(st.sampled_from(DTYPES)), draw(st.sampled_from([0, 1, 1]))
    shape = (rows, width) if axis else (width, rows)
    kind = draw(st.sampled_from([*FAMILY, *["softmax"] * 3, *ELEMENTWISE_NAMES, "sum", "sum"]))
    if kind in FAMILY:
        return norm_case(kind, shape, (dtype, dtype), begin_dim=axis)
    if kind == "sum":
        return sum_case(shape, axis, dtype)
    return map_case(kind, shape, dtype, **({"dim": axis} if kind == "softmax" else {}))


@settings(max_examples=200)
@given(cases(), knobs, st.sampled_from([3, 48]))
def test_no_entry_makes_a_result_wrong(case, chosen, cores):
    directions = (False, True)[: 1 + case.operator.backward_kernel]
    keys = [key for backward in directions for key in plan_of(case, backward, cores).keys]
    text = text_of(dict.fromkeys(keys, chosen))
    _core.set_simulated_chip(cores, 188160)
    _core.activate_tuning(text)
    with jumar.backend("sim"):
        launches = check_case(case)
    assert [(launch.backend, launch.variant) for launch in launches] == [
        ("sim", plan_of(case, backward, cores, text).variant) for backward in directions
    ]
