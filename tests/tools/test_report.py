"""`jumar report`: what it holds, what it survives, and what it leaves out."""

import json
import os
import sys
from pathlib import Path

import pytest

from jumar._toolchains.ascend.chips import Chip
from jumar._tools.cli import main
from jumar._tools.report import privacy, steps, timing
from jumar._tools.report.plan import Plan
from tests.support.environments import run, simulated

PERSON = {"USER": "zhangsan", "LOGNAME": "li", "HOSTNAME": "npu-node7.lab.example"}
CALL = ("rms_norm", "2x300", "--dtype", "float16")


def by_name(report):
    return {step["name"]: step for step in report["steps"]}


@pytest.mark.parametrize(
    "routes", [["acl"], pytest.param(["acl", "torch_npu", "aclnn"], marks=pytest.mark.slow)]
)
def test_a_report_from_the_simulated_device(tmp_path, routes):
    (folder := tmp_path / "zhangsan's folder").mkdir()
    result = simulated(
        *("jumar", "report", *CALL, *(f"--route={route}" for route in routes)),
        options=("--chip", "Ascend910_9363" if len(routes) > 1 else "Ascend910B3"),
        cwd=folder,
        JUMAR_TUNING_FILE=folder / "tuning.txt",
        A_TOKEN="a secret",
        **PERSON,
    )
    text = (folder / "jumar-report.json").read_text()
    assert result.returncode == 0, text
    assert [path.name for path in folder.iterdir()] == ["jumar-report.json"]
    report = json.loads(text)
    assert (report["complete"], report["simulated"], report["cann"]) == (True, True, "9.1.0")
    assert "not a device's" in result.stdout
    assert "not a device's" in report["times"]
    assert "measured_us" not in text
    found = by_name(report)
    for route in routes:
        assert any("--target install" in line for line in found[f"build {route}"]["log"])
        assert found[f"accept {route}"]["status"] == "passed"
        checks = found[f"check {route} rms_norm"]["result"]["checks"]
        assert {row["backend"] for row in checks} == {f"ascend/{route}"}
        times = found[f"time {route} rms_norm"]["result"]["times"]
        assert [row["backward"] for row in times] == [False, True][: 1 + (route != "aclnn")]
        for row in times:
            assert row["simulated_us"] > 0
            assert 0.3 < row["modelled_warm_us"] / row["modelled_cold_us"] < 1
            assert 1 < row["modelled_cold_us"] < 10
    assert ("bench ascend rms_norm" in found) == ("torch_npu" in routes)
    for private in ("zhangsan", "a secret", str(tmp_path), sys.prefix, f"{Path.home()}/"):
        assert private not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "routes", "skipped", "passes"),
    [
        (
            "Ascend310P3",
            ["acl", "torch_npu", "aclnn"],
            ["build aclnn", "time torch_npu rms_norm"],
            [False],
        ),
        ("Ascend950PR_9579", ["acl"], [], [False, True]),
    ],
)
def test_a_report_from_a_chip_that_is_not_modelled(tmp_path, chip, routes, skipped, passes):
    command = "jumar", "report", *CALL, *(f"--route={route}" for route in routes), "--json"
    result = simulated(*command, options=("--chip", chip), cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    found = by_name(json.loads(result.stdout))
    assert [name for name, step in found.items() if step["status"] != "passed"] == skipped
    times = found["time acl rms_norm"]["result"]["times"]
    assert [row["backward"] for row in times] == passes
    assert all(row["simulated_us"] > 0 and row["modelled_cold_us"] is None for row in times)


def test_the_plan_goes_on_past_a_failed_build_a_refusal_and_a_hang(monkeypatch):
    outcomes = {
        "build torch_npu": "failed",
        "accept aclnn": "failed",
        "check acl gelu": "timed out",
    }
    monkeypatch.setattr(
        steps, "run", lambda name, *_: steps.Step(name, outcomes.get(name, "passed"))
    )
    monkeypatch.setattr("jumar._tools.report.plan.package_folder", Path)
    routes = ["torch_npu", "aclnn", "acl"]
    plan = Plan(["gelu", "softmax"], ["add"], [], [], routes, False, False, 1)
    taken = [(s.name, s.status) for s in plan.run() if "version" not in s.name]
    assert [name for name, _ in taken] == [
        *("doctor", "check cpu gelu", "check cpu softmax", "check cpu add"),
        *("build torch_npu", "check and time torch_npu", "build aclnn", "build acl"),
        *("accept aclnn", "check aclnn gelu", "check aclnn softmax"),
        *("accept acl", "check acl gelu", "check acl softmax", "check acl add"),
        *("time aclnn gelu", "time aclnn softmax", "time acl gelu", "time acl softmax"),
    ]
    assert {name: status for name, status in taken if status != "passed"} == outcomes | {
        "check and time torch_npu": "skipped"
    }


def test_a_step_that_hangs_ends_with_its_descendants_and_keeps_its_log(tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe")
    script = """
        mkdir -p "$ASCEND_PROCESS_LOG_PATH/debug" && cd "$ASCEND_PROCESS_LOG_PATH/debug"
        printf '[INFO] fine\\n[ERROR] aicore exception\\n' > plog.log
        printf 'noise\\n{\\n "log": 1\\n}\\nlast words \\377\\n'
        sleep 1000 > "$0" & wait
    """
    wait, opened = steps._wait, []

    def wait_once_it_hangs(process, seconds):
        opened.append(pipe.open())  # This returns when `sleep` has the other end.
        return wait(process, seconds)

    monkeypatch.setattr(steps, "_wait", wait_once_it_hangs)
    step = steps.run("hang", ["sh", "-c", script, str(pipe)], 0.01)
    assert (step.status, step.exit_status, step.result) == ("timed out", None, {"log": 1})
    assert step.log == ["noise", "last words \N{REPLACEMENT CHARACTER}"]
    assert step.cann_log == ["[ERROR] aicore exception"]
    with opened[0] as reader:
        assert reader.read() == ""  # It would block while `sleep` lived.


@pytest.mark.parametrize(
    ("command", "exit_status"), [(["sh", "-c", "kill -KILL $$"], -9), (["no-such-program"], None)]
)
def test_a_step_that_crashes_or_cannot_start(command, exit_status):
    step = steps.run("crash", command, 600)
    assert (step.status, step.exit_status) == ("failed", exit_status)


def test_a_long_log_keeps_both_ends():
    lines = steps.excerpt("\n".join(map(str, range(1000))))
    assert lines[299:302] == ["299", "(400 lines are left out)", "700"]
    assert (lines[0], lines[-1]) == ("0", "999")


def test_an_interrupted_report_is_kept_and_says_so(tmp_path, monkeypatch):
    def interrupted(_):
        yield steps.Step("doctor", "failed", log=["no /home/wang/cann"])
        raise KeyboardInterrupt

    monkeypatch.setattr(Plan, "run", interrupted)
    assert main(["report", "--output", str(tmp_path / "report.json")]) == 130
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["complete"], report["steps"][0]["log"]) == (False, ["no <path>"])


@pytest.mark.slow
def test_without_cann_the_report_says_why(tmp_path):
    variables = {"ASCEND_HOME_PATH": tmp_path / "nowhere"}
    result = run("jumar", "report", *CALL, "--route=acl", "--json", cwd=tmp_path, **variables)
    assert result.returncode == 1
    found = by_name(json.loads(result.stdout))
    assert "There is no CANN toolkit at <path>" in found["build acl"]["log"][0]
    assert found["check cpu rms_norm"]["status"] == "passed"


def test_no_file_is_overwritten(tmp_path, capsys):
    (tmp_path / "report.json").write_text("mine")
    assert main(["report", "--output", str(tmp_path / "report.json")]) == 2
    assert "is in the way" in capsys.readouterr().err
    assert (tmp_path / "report.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("zhangsan and ZhangSan2 own it", "<name> and <name>2 own it"),
        ("li: a split line of li_x", "<name>: a split line of <name>_x"),
        ("on npu-node7.lab.example, npu-node7 and real-host", "on <name>, <name> and <name>"),
        ("/data/wang/src/map.h:3: error", "<path>/map.h:3: error"),
        ("cd /data/wang.wu; ls ~wang/x ../wang/x", "cd <path>; ls <path> <path>"),
        ("Building k.dir/data/wang/tmp/k.asc.o", "Building k.dir<path>/k.asc.o"),
        ("c++ -I/home/wang/include -isystem/home/wang", "c++ -I<path> -isystem<path>"),
        ("File '/data/wang wu/王五/a.py', line 3", "File '<path>/a.py', line 3"),
        ("/home/wang/env/lib/site-packages/torch/x.py", "<packages>/torch/x.py"),
        (
            "/usr/lib/libm.so:/opt/wang/lib:/usr/lib/../../home/wang",
            "/usr/lib/libm.so:<path>:<path>",
        ),
        ("/srv/wang wu/cann/lib64 /srv/wang wu/cann2/x", "<cann>/lib64 <path>"),
        (
            "wang@build3 at tcp://build3:29500 or 10.2.3.4",
            "<address> at tcp://<address> or <address>",
        ),
        ("driver 24.1.0.3 on ascend/acl, at 3 GB/s", "driver 24.1.0.3 on ascend/acl, at 3 GB/s"),
    ],
)
def test_names_are_taken_out(monkeypatch, text, left):
    for name, value in PERSON.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(privacy.platform, "node", lambda: "real-host")
    anonymise = privacy.Anonymiser({"cann": ["/srv/wang wu/cann"]})
    assert anonymise({"log": [text, 1]}) == {"log": [left, 1]}


@pytest.mark.parametrize(
    ("chip", "model"),
    [
        (Chip("Ascend910B3", "Ascend910B", 40, 1800), "Ascend910B3"),
        (Chip("Ascend910_9363", "Ascend910_93", 40, 1500), "Ascend910B4"),
        (Chip("Ascend910_9391", "Ascend910_93", 48, 1850), "Ascend910B1"),
        (Chip("Ascend310P3", "Ascend310P", 8, 1060), None),
        (Chip("Ascend950PR_9579", "Ascend950", 56, 1650), None),
    ],
)
def test_a_chip_that_the_model_lacks_takes_the_nearest_of_its_architecture(chip, model):
    assert timing.modelled_as(chip) == model
