import json

import numpy as np
import pytest

import jumar.torch
from jumar import _core
from jumar._runtime import backend
from jumar._tools.bench.contention import Contention
from jumar._tools.cli import doctor, machine, main
from jumar._verify import runners


def run(capsys, *arguments):
    try:
        status = main(list(map(str, arguments)))
    except SystemExit as stop:
        status = stop.code
    output = capsys.readouterr()
    return status, output.out, output.err


@pytest.mark.parametrize(
    "command", [(), ("doctor",), ("check",), ("bench",), ("build",), ("sim",), ("report",)]
)
def test_help_has_an_example(capsys, command):
    status, out, _ = run(capsys, *command, "--help")
    assert status == 0
    assert f"example:\n  jumar {' '.join(command)}" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "required"),
        (("check", "softmin"), "there is no operator 'softmin'"),
        (("bench", "add"), "invalid choice"),
        (("check", "layer_norm", "4x0"), "expected positive sizes such as 2048x4096"),
        (("check", "layer_norm", "9999999999x9999999999"), "too large"),
        (("check", "layer_norm", "9999999x999999"), "out of memory"),
        (("sim",), "give a command to run"),
        (("sim", "--", "no-such-program"), "cannot run no-such-program"),
        (("sim", "--chip", "310B1", "--", "true"), "The chip 310B1 is not supported"),
        (("sim", "--ulp-seed", "-1", "--", "true"), "expected 0 to 4294967295"),
        (("check", "--device", "cpu", "--route", "acl"), "--route is for --device ascend"),
        (("report", "--timeout", "0"), "expected 1 to"),
        (("report", "--output", "no/such/folder/report.json"), "cannot write"),
        (("build", "tpu"), "invalid choice"),
        (("bench", "--dtype", "int8"), "invalid choice"),
        (("bench", "--plot", "speed.txt"), "--plot must end in"),
        (("bench", "--plot", "no/such/folder/speed.png"), "cannot write"),
        (("bench", "reduce_sum", "--backward"), "no backward kernel"),
    ],
)
def test_bad_usage(capsys, arguments, message):
    status, out, err = run(capsys, *arguments)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("operator", [("rms_norm",), pytest.param((), marks=pytest.mark.slow)])
def test_check_covers_every_back_end(capsys, operator):
    status, out, _ = run(capsys, "check", *operator, "--json")
    report = json.loads(out)
    assert (status, report["passed"]) == (0, True)
    assert {row["backend"] for row in report["checks"]} == {
        "sim",
        *(f"cpu/{level}" for level in _core.simd_levels()),
    }
    assert "bfloat16+float32" in {row["dtype"] for row in report["checks"]}


def test_check_fails_on_a_wrong_gradient(capsys, monkeypatch):
    runner_of = runners.runner_of

    def spoiling(launch):
        def spoiled(*args):
            *others, dweight, dbias = runner_of(launch)(*args)
            return *others, np.roll(dweight, 1), dbias

        return spoiled

    monkeypatch.setattr(runners, "runner_of", spoiling)
    status, out, _ = run(capsys, "check", "layer_norm", "4x33", "--dtype", "float32")
    assert status == 1
    assert "FAIL" in out
    assert "on sim: dweight has relative error" in out


def test_bench_reports_every_peer_and_plots(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(Contention, "was_noticed", lambda _: False)  # Other tests run beside it.
    plot = tmp_path / "speed.png"
    status, out, _ = run(capsys, "bench", "layer_norm", "8x64", "--json", "--plot", plot)
    (case,) = json.loads(out)["cases"]
    timings = case["timings"]
    assert (status, case["left_out"]) == (0, {})
    assert set(timings) == {"jumar", "eager", "compile", "onnxruntime", "mindspore", "copy"}
    fastest = min(timings[peer]["median_us"] for peer in timings.keys() - {"jumar", "copy"})
    assert case["speedup"] == pytest.approx(fastest / timings["jumar"]["median_us"])
    assert set(timings["jumar"]) == {"median_us", "p99_us", "samples", "peak_bytes"}
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "title"),
    [
        (("layer_norm_gelu", "--backward", "--peer", "mindspore"), "(approximate=tanh) + backward"),
        (("reduce_sum", "--peer", "onnxruntime"), "reduce_sum(dim=0)"),
        (("layer_norm_gelu", "--peer", "onnxruntime"), "(begin_dim=0)"),
        (("add_rms_norm", "--peer", "onnxruntime"), "add_rms_norm"),
        (("add_layer_norm", "--backward", "--peer", "mindspore"), "add_layer_norm + backward"),
        (("softmax", "--peer", "eager"), "softmax(dim=0)"),
    ],
)
def test_bench_prints_tables(capsys, arguments, title):
    status, out, _ = run(capsys, "bench", arguments[0], "8x64", *arguments[1:])
    assert status == 0
    assert title in out
    assert "P99" in out
    assert "geometric mean" in out
    assert "left out" not in out


def test_bench_times_no_wrong_result(capsys, monkeypatch):
    right = jumar.torch.layer_norm
    monkeypatch.setattr(jumar.torch, "layer_norm", lambda *args: right(*args) * 1.0001)
    status, out, err = run(capsys, "bench", "layer_norm", "8x64", "--peer", "eager")
    assert (status, out) == (1, "")
    assert "out of tolerance" in err


def findings(capsys):
    status, out, _ = run(capsys, "doctor", "--json")
    return status, {finding["subject"]: finding for finding in json.loads(out)["findings"]}


def test_doctor_runs_both_frameworks(capsys):
    status, found = findings(capsys)
    assert status == 0
    for framework in ("torch", "mindspore"):
        assert found[framework]["detail"].endswith("on the cpu back end")


def test_doctor_gives_cures(capsys, monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("raise RuntimeError('Failed to load torch_npu')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    versions = machine.describe_machine()
    versions["packages"]["numpy"] = "2.4.6"
    monkeypatch.setattr(doctor, "describe_machine", lambda: versions)
    status, found = findings(capsys)
    assert status == 1
    assert "TORCH_DEVICE_BACKEND_AUTOLOAD=0" in found["torch"]["cure"]
    assert found["mindspore"]["cure"] == "pip install 'numpy<2'"

    monkeypatch.setattr(backend, "DEFAULT", "npu")
    status, out, _ = run(capsys, "doctor")
    assert status == 1
    assert "Cure: correct JUMAR_BACKEND" in out
