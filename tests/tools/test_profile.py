"""`jumar profile`."""

import json

import pytest

from jumar._operators import OPERATORS
from jumar._tools.cli import main
from jumar._tools.timing.chips import caveat


@pytest.fixture
def profiled(capsys):
    def run(*arguments):
        assert main(["profile", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)
def test_every_operator_has_a_profile(profiled, operator):
    for direction in ([], ["--backward"])[: 1 + operator.backward_kernel]:
        result = profiled(operator.name, "200x512", *direction)
        assert 0 < result["roofline_us"] < result["time_us"]
        assert result["variant"] in ("multi_row", "elementwise", "halves", "held_channels_last")
        assert result["basis"] == "modelled"
        assert result["model_error"]["median"] > 0
        launches = result["launches"]
        assert ("backward" in launches[0]["kernel"]) == bool(direction)
        assert sum(launch["time_us"] for launch in launches) == pytest.approx(result["time_us"])
        for launch in launches:
            assert all(0 < share < 1 for share in launch["pipe_busy"].values())
            assert 0 < launch["ub_bytes"] <= 188160


def test_it_counts_the_bytes_that_the_kernel_moves(profiled):
    result = profiled("add_rms_norm", "480x1024", "--dtype", "float32")
    (launch,) = result["launches"]
    assert launch["stored_bytes"] == 2 * 480 * 4096
    assert launch["loaded_bytes"] == (2 * 480 + launch["cores"]) * 4096  # each loads the weight
    assert result["least_bytes"] == (4 * 480 + 1) * 4096


def test_the_chip_sets_the_cores_and_the_speed(profiled):
    b1, b4 = (profiled("rms_norm", "960x4096", "--chip", f"Ascend910B{k}") for k in (1, 4))
    assert [result["launches"][0]["cores"] for result in (b1, b4)] == [48, 40]
    assert b4["time_us"] > 1.5 * b1["time_us"]


@pytest.mark.parametrize(
    ("call", "limit", "words"),
    [
        ("layer_norm 4x256", "launch", "more rows"),
        ("rms_norm 1024x4096 --dtype float32", "memory", "fewer bytes"),
        ("rms_norm 8192x373 --dtype float32", "memory", "512 bytes"),
        ("layer_norm_gelu 512x4096", "vector", "jumar tune"),
        ("layer_norm 65536x16", "vector", "lanes idle"),
        ("layer_norm 8192x128 --option begin_dim=0", "cores", "more lines"),
    ],
)
def test_it_names_the_bottleneck(profiled, call, limit, words):
    result = profiled(*call.split())
    assert result["limit"] == limit
    assert words in result["suggestion"]


def test_the_text_says_that_it_is_modelled_and_how_well(capsys):
    assert main(["profile", "softmax", "64x100x8", "--option", "dim=1", "--warm"]) == 0
    text = capsys.readouterr().out
    for words in ("us modelled", "strategy columns", "L2 warm", "roofline", "Bottleneck", caveat()):
        assert words in text


def test_it_writes_a_timeline_and_a_picture(profiled, tmp_path):
    trace, picture = tmp_path / "时间 线.json", tmp_path / "pipes.png"
    result = profiled("layer_norm", "64x1024", "--backward", "--trace", trace, "--plot", picture)
    events = json.loads(trace.read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    threads = {event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert threads == {"scalar", "vector", "load", "store"}
    assert {span["args"]["kernel"] for span in spans} == {"norm_backward", "sum_columns"}
    assert all(span["args"]["source"].startswith("kernels/ascend/") for span in spans)
    end = max(span["ts"] + span["dur"] for span in spans)
    assert end == pytest.approx(result["time_us"], abs=0.05)
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("reduce_sum 4x4 --backward", "no backward kernel"),
        ("softmax 4x4 --option axis=0", "no option axis, only dim, dtype"),
        ("softmax 4x4 --option dim=2", "dim"),
        ("softmax 4x4 --option dim={}", "dim"),
        ("softmax 4x4 --option dtype=float64", "kernels alone"),
        ("layer_norm 4x4 --option begin_dim=x", "layer_norm"),
        ("gelu 4 --trace /no/such/folder/trace.json", "cannot write"),
        ("gelu 4 --plot pipes.txt", "must end in"),
        ("gelu 65536x65536", "more than the model holds"),
    ],
)
def test_what_it_cannot_profile_is_explained(capsys, call, complaint):
    assert main(["profile", *call.split()]) == 2
    assert complaint in capsys.readouterr().err
