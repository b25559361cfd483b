"""Examples and commands, each in its own process on this machine's NPU or a simulated one."""

import json
import re

import pytest

from tests.support import ROOT
from tests.support.environments import IS_REAL_DEVICE, on_device


def test_the_numpy_example_needs_no_framework_and_says_whose_times_it_shows():
    script = "import runpy, sys; sys.modules.update(torch=None, mindspore=None); "
    script += "runpy.run_path(sys.argv[1], run_name='__main__')"
    result = on_device("python", "-c", script, ROOT / "examples/numpy_speed.py")
    assert result.returncode == 0, result.stderr
    assert ("not a device's" in result.stdout) != IS_REAL_DEVICE
    assert re.search(r"npu:0.*\nadd .*x\n(.*\n)*matmul .*x\n", result.stdout)


@pytest.mark.parametrize("before", ["x.move_to('Ascend')", "(x * x).asnumpy()"])
def test_jumar_must_be_imported_before_mindspores_first_operator(tmp_path, before):
    script = f"""
from mindspore import Tensor
x = Tensor([1.0, 2.0])
{before}
import jumar.mindspore
print("softmax", jumar.mindspore.softmax(x).asnumpy()[1] > 0.7)
"""
    result = on_device("python", "-c", script, cwd=tmp_path)
    assert ("softmax True" in result.stdout) == ("move_to" in before), result.stderr
    assert ("Cure: `import jumar` before" in result.stderr) == ("move_to" not in before)


def test_check_compares_with_the_built_in_operators():
    arguments = ("layer_norm", "5x300", "--dtype", "float16", "--device", "ascend", "--json")
    result = on_device("jumar", "check", *arguments)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["simulated_device"] != IS_REAL_DEVICE
    by_route = {row["backend"]: row for row in report["checks"]}
    assert list(by_route) == ["ascend/torch_npu", "ascend/aclnn", "ascend/acl"]
    assert all(0 < row["errors"]["y"] < 1e-3 for row in by_route.values())
    assert 0 < by_route["ascend/torch_npu"]["vendor_errors"]["y"] < 1e-3


def test_bench_says_whether_the_device_is_simulated():
    result = on_device("jumar", "bench", "layer_norm", "64x768", "--json")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["basis"].startswith("measured on" if IS_REAL_DEVICE else "as simulated")
    (case,) = report["cases"]
    assert (case["variant"], case["fastest_peer"]) == ("multi_row", "eager")
    assert case["timings"]["jumar"]["peak_bytes"] >= 64 * 768 * 4


def test_tune_times_and_checks_on_the_device_and_stores_no_simulated_time(tmp_path):
    arguments = ("rms_norm", "2x512", "--backward", "--device", "ascend", "--json")
    result = on_device("jumar", "tune", *arguments, JUMAR_TUNING_FILE=tmp_path / "tuning.txt")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["basis"] == ("measured" if IS_REAL_DEVICE else "simulated")
    assert IS_REAL_DEVICE or not (report["file"] or any(tmp_path.iterdir()))
    (case,) = report["cases"]
    assert case["tried"] > 1
    assert case["best_us"] > 0
