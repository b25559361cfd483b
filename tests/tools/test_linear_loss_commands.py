"""`check`, `bench` and `profile` take the linear loss."""

import json

import pytest
import torch

from jumar._tools.cli import main
from jumar._tools.linear_loss.calls import unfused
from jumar.torch import _chunked_loss

NAME = "linear_cross_entropy"


@pytest.fixture
def run(capsys):
    def command(text):
        verb, *arguments = text.split()
        status = main([verb, NAME, *arguments, "--json"])
        out, err = capsys.readouterr()
        return status, json.loads(out) if out else err

    return command


def test_check_covers_the_loss_and_both_gradients(run):
    status, report = run("check 9x8x50")
    assert (status, report["passed"]) == (0, True)
    assert len(report["checks"]) == 2 * 3 * 2  # These are options, dtypes and back ends.
    assert {row["backend"] for row in report["checks"]} == {"cpu", "sim"}
    assert all(row["errors"].keys() == {"loss", "dx", "dweight"} for row in report["checks"])


def test_a_wrong_gradient_fails_the_check_and_is_not_timed(run, monkeypatch):
    monkeypatch.setattr(_chunked_loss, "_add_product", lambda total, a, b, _: 1.1 * a @ b)
    status, report = run("check 9x8x50 --dtype float32")
    assert status == 1
    assert all(row["faults"][0].startswith("dweight has") for row in report["checks"])
    status, message = run("bench 9x8x50 --backward --peer eager")
    assert status == 1
    assert "differ from torch's" in message


def test_bench_times_torchs_own_forms_beside_it(run):
    status, report = run("bench 9x8x50 --backward --peer eager")
    (case,) = report["cases"]
    assert (status, case["op"], case["left_out"]) == (0, NAME, {})
    assert {"jumar", "eager"} <= case["timings"].keys()


def test_the_compiled_peer_is_one_graph():
    x, weight, labels = torch.randn(9, 8), torch.randn(50, 8), torch.arange(9)
    loss = torch.compile(unfused, backend="eager", fullgraph=True)(x, weight, labels)
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(x @ weight.T, labels))


def test_profile_adds_up_the_chunks(run):
    one, four = (run(f"profile {rows}x512x32000 --backward")[1] for rows in (1024, 4096))
    assert (one["chunks"], four["chunks"], four["chunk_rows"]) == (1, 4, 1024)
    assert four["time_us"] == pytest.approx(4 * (one["kernels_us"] + one["products_us"]))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check 4x4", "TOKENSxWIDTHxCLASSES"),
        ("check 4x4x4 --option dim=0", "has no option dim"),
        ("profile 4x4x4 --option softcap=0", "softcap must be"),
        ("profile 4x4x4 --warm", "Cure: profile cross_entropy"),
        ("tune 4x4x4", "Cure: give cross_entropy"),
    ],
)
def test_bad_usage_is_explained(run, command, message):
    status, error = run(command)
    assert status == 2
    assert message in error
