"""The parts of `make gpu` that can be tested without a GPU."""

import re

import pytest

import whole_models
from tests.support import ROOT
from tests.support.environments import run


def test_make_gpu_has_limited_steps_that_ask_for_no_network():
    result = run("make", "--dry-run", "--always-make", "gpu", cwd=ROOT, MAKEFLAGS=None)
    assert result.returncode == 0, result.stderr
    limited = re.findall(r"^timeout .* (\d+) make .* on-gpu-(\w+)$", result.stdout, re.MULTILINE)
    steps = ["build", "check", "swap", "models", "bench", "accuracy", "compile"]
    assert [step for seconds, step in limited if int(seconds) < 600] == steps
    installs = [line for line in result.stdout.splitlines() if "pip install" in line]
    assert installs
    assert all("--no-index" in line and "--no-build-isolation" in line for line in installs)


@pytest.mark.parametrize("name", whole_models.MODELS)
def test_the_whole_model_benchmark_needs_no_checkpoint(name, monkeypatch, capsys):
    """It runs on the host here, with one layer of each model and a short prompt."""
    config = whole_models.MODELS[name]()
    config.num_hidden_layers, config.vocab_size = 1, 1000
    monkeypatch.setitem(whole_models.MODELS, name, lambda: config)
    for constant, value in {"PROMPT_LENGTH": 8, "SECONDS": 0, "LEAST_ROUNDS": 2}.items():
        monkeypatch.setattr(whole_models, constant, value)
    monkeypatch.delattr(whole_models, "load")
    whole_models.main(
        ["--model", name, "--random-weights", "--mode", "eager", "--dtype", "float32"]
    )
    rows = capsys.readouterr().out.splitlines()[2:]
    # There are three norms. SmolLM2 also has two rotations and a GLU, and a fused loss is three.
    forward = 6 if "Smol" in name else 3
    expected = [forward] if "bert" in name else [2 * forward + 3, forward, forward]
    assert [int(row.split(" | ")[4]) for row in rows] == expected
