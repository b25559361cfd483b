"""Runs tests/device and the accuracy suite on this machine's NPU, or else under `jumar sim`."""

import json
import re
import sys

import pytest

from tests.support import ROOT
from tests.support.environments import IS_REAL_DEVICE, on_device

ACCURACY_SUITE = {
    "tensors": ["operators/test_dtypes.py", "operators/test_layouts.py"],
    "arithmetic": [
        "operators/test_numerics.py",
        "operators/test_properties.py",
        "operators/test_rms_norm.py",
        "operators/test_softmax.py",
    ],
}


def pytest_command(files, only, marks):
    return (
        *(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short"),
        *(
            "--disable-warnings",
            "--show-capture=stderr",
            "-m",
            f"{marks} and not host_memory",
            "-k",
            only,
        ),
        *(ROOT / "tests" / file for file in files),
    )


def run_tests(framework, *files, only="", marks="not slow", **variables):
    command = pytest_command(files, only, marks)
    result = on_device(*command, JUMAR_TEST_FRAMEWORK=framework, **variables)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-2000:]
    assert "skipped" not in result.stdout.splitlines()[-1]


@pytest.mark.parametrize("queue", ["0", "1", "2"])
def test_torch_npu_under_each_task_queue(queue):
    run_tests("torch_npu", "device/torch_npu/test_torch_queue.py", TASK_QUEUE_ENABLE=queue)


def test_torch_npu():
    simulated_only = [] if IS_REAL_DEVICE else ["device/torch_npu/test_simulated_streams.py"]
    run_tests(
        "torch_npu",
        "device/torch_npu/test_torch_npu.py",
        *simulated_only,
        "custom/test_custom_operator.py",
        only="not in_mindspore",
    )


def test_users_code_for_an_npu():
    run_tests("torch_npu", "device/torch_npu/test_users_code.py")


def test_jumar_numpy():
    run_tests("numpy", "numpy/test_numpy.py", "device/numpy/test_numpy_on_npu.py")


def test_the_numpy_example_needs_no_framework_and_says_whose_times_it_shows():
    script = "import runpy, sys; sys.modules.update(torch=None, mindspore=None); "
    script += "runpy.run_path(sys.argv[1], run_name='__main__')"
    result = on_device("python", "-c", script, ROOT / "examples/numpy_speed.py")
    assert result.returncode == 0, result.stderr
    assert ("not a device's" in result.stdout) != IS_REAL_DEVICE
    assert re.search(r"npu:0.*\nadd .*x\n(.*\n)*matmul .*x\n", result.stdout)


# A simulated device does the same arithmetic as the `sim` back end, which `make test` covers.
@pytest.mark.parametrize(
    "part",
    ["tensors", pytest.param("arithmetic", marks=() if IS_REAL_DEVICE else pytest.mark.slow)],
)
def test_the_accuracy_suite(part):
    run_tests("torch_npu", *ACCURACY_SUITE[part], only="ascend")


@pytest.mark.parametrize("marks", ["not slow", pytest.param("slow", marks=pytest.mark.slow)])
def test_mindspore(marks):
    files = "device/mindspore/test_mindspore_ascend.py", "custom/test_custom_operator.py"
    run_tests("mindspore", *files, only="not in_torch and not in_numpy", marks=marks)


def test_the_aclnn_operators():
    run_tests("mindspore", "device/mindspore/test_aclnn.py")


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


def test_the_acl_example_as_the_docs_build_it(tmp_path):
    (commands,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/aclnn.md").read_text(), re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    result = on_device("sh", "-ec", commands, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split()[-4:] == ["1000", "2000", "3000", "4000"]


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
