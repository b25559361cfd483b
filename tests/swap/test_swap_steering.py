"""`exclude=`, and `jumar run`."""

import re
import sys

import pytest
import torch
from torch import nn

import jumar
from tests.support.environments import on_device, run
from tests.swap.test_swap_changes import backends


def blocks():
    shared = nn.LayerNorm(4)
    model = nn.Module()
    model.blocks = nn.ModuleList(nn.Sequential(nn.LayerNorm(4), nn.GELU()) for _ in range(2))
    model.last, model.first, model.again = nn.RMSNorm(4), shared, shared
    return model


@pytest.mark.parametrize(
    ("exclude", "left", "fused"),
    [
        (["blocks.1"], ["blocks.1.0"], 1),
        ("blocks.*.0", ["blocks.0.0", "blocks.1.0"], 0),
        (nn.RMSNorm, ["last"], 2),
        (["again", nn.Sequential], ["blocks.0.0", "blocks.1.0", "first"], 0),
        ([nn.GELU], [], 0),
    ],
)
def test_exclude(exclude, left, fused):
    report = jumar.swap(blocks(), exclude=exclude)
    assert report.skipped == dict.fromkeys(left, "is excluded")
    assert (len(report.swapped), len(report.fused)) == (4 - len(left), fused)


@pytest.mark.parametrize(
    ("exclude", "error", "words"),
    [(["block.0"], ValueError, "'block.0', which names no module"), ([3], TypeError, "got int")],
)
def test_a_bad_exclusion_swaps_nothing(exclude, error, words):
    model = blocks()
    with pytest.raises(error, match=words):
        jumar.swap(model, exclude=exclude)
    assert type(model.last) is nn.RMSNorm


def test_inductor_leaves_an_excluded_layer():
    torch.compiler.reset()
    model = nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 16), nn.LayerNorm(16))
    jumar.swap(model, exclude="2")
    with torch.no_grad():
        assert backends(torch.compile(model), torch.randn(4, 16)) == ["cpu"]


TORCH_SCRIPT = """
import copy, os, pickle, sys
assert "torch" not in sys.modules
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.LayerNorm(8), nn.RMSNorm(8)
        self.head = nn.Sequential(nn.LayerNorm(8), nn.GELU())
    def forward(self, x, layer=None):
        return nn.MSELoss()(self.last(self.head(self.first(x))), x)

model, other, x = Model(), pickle.loads(pickle.dumps(Model())), torch.randn(4, 8)
with sys.modules["jumar"].record() as launches:
    model(x, layer=1), model(x), other.forward(x)
print(__name__, sys.argv[1:], [launch.op for launch in launches])
sys.exit(int(os.environ.get("STATUS", 0)))
"""


@pytest.mark.parametrize("way", [["训练 script.py"], ["-m", "训练 script"]])
def test_run_swaps_each_model_of_a_script_and_returns_its_status(tmp_path, way):
    (tmp_path / "训练 script.py").write_text(TORCH_SCRIPT)
    arguments = ["--exclude", "a b", "-m", "--", "$x"]
    result = run("jumar", "run", "--exclude", "RMSNorm", *way, *arguments, cwd=tmp_path, STATUS=7)
    ops = ["layer_norm", "layer_norm_gelu"] * 3
    assert (result.returncode, result.stdout) == (7, f"__main__ {arguments} {ops}\n"), result.stderr
    assert result.stderr.count("Model: Norm layers: 2 swapped, 1 fused, 1 skipped") == 1


@pytest.mark.parametrize(("arguments", "words"), [([], "give a script"), (["no.py"], "no script")])
def test_run_needs_a_script(arguments, words):
    result = run("jumar", "run", *arguments)
    assert (result.returncode, words in result.stderr) == (2, True)


def test_a_report_that_is_taken_for_the_model_says_so():
    report = jumar.swap(nn.LayerNorm(4))
    with pytest.raises(TypeError, match="changes the model in place"):
        report(torch.ones(4))
    with pytest.raises(AttributeError, match="changes the model in place"):
        report.to("cpu")


TRAINER_SCRIPT = """
import contextlib, sys, torch, transformers
torch.manual_seed(0)
config = transformers.Qwen3Config(
    vocab_size=64, hidden_size=32, intermediate_size=64, num_hidden_layers=1,
    num_attention_heads=2, num_key_value_heads=1, head_dim=16,
)
model = transformers.Qwen3ForCausalLM(config)
data = [{"input_ids": row, "labels": row} for row in torch.randint(64, (8, 8))]
arguments = transformers.TrainingArguments(
    "out", max_steps=3, per_device_train_batch_size=2, learning_rate=1e-2, report_to=[],
    save_strategy="no", disable_tqdm=True, use_cpu=sys.argv[1] == "cpu",
    bf16="bf16" in sys.argv,
)
trainer = transformers.Trainer(model=model, args=arguments, train_dataset=data)
jumar = sys.modules.get("jumar")
with jumar.record() if jumar else contextlib.nullcontext([]) as seen:
    loss = trainer.train().training_loss
print("result", loss, *{launch.backend for launch in seen})
print("operators", *{launch.op for launch in seen})
"""


def losses_and_backends(result):
    assert result.returncode == 0, result.stderr
    found = re.findall(r"result ([\d.]+) ?([a-z]*)", result.stdout)
    return [float(loss) for loss, _ in found], [backend for _, backend in found]


def test_run_with_transformers_trainer(tmp_path):
    """In mixed precision, accelerate wraps the model's `forward` before its first call."""
    (tmp_path / "train.py").write_text(TRAINER_SCRIPT)
    script = "train.py", "cpu", "bf16"
    expected, _ = losses_and_backends(run(sys.executable, *script, cwd=tmp_path))
    result = run("jumar", "run", "--fuse-loss", *script, cwd=tmp_path)
    assert losses_and_backends(result) == (pytest.approx(expected, rel=1e-3), ["cpu"])
    assert "linear_cross_entropy" in result.stdout
    assert result.stderr.count("Norm layers:") == 1
    assert result.stderr.count("Norm layers: 5 swapped") == 1


TORCHRUN = ("torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ("python", "-m", *TORCHRUN, "-m", "jumar", "run"),
        ("jumar", "run", "-m", *TORCHRUN),
    ],
    ids=["inside", "outside"],
)
def test_run_with_torchrun_on_two_npus(tmp_path, command):
    (tmp_path / "train.py").write_text(TRAINER_SCRIPT)
    result = on_device(*command, "train.py", "npu", cwd=tmp_path)
    assert losses_and_backends(result)[1] == ["ascend"] * 2
    assert result.stderr.count("Norm layers: 5 swapped") == 1


MINDSPORE_SCRIPT = """
import contextlib, sys, mindspore, numpy as np
from mindspore import nn
mindspore.set_seed(0)
model = nn.SequentialCell([nn.Dense(8, 8, "normal", "zeros"), nn.LayerNorm((8,)), nn.GELU()])
optimiser = nn.SGD(model.trainable_params(), 0.1)
x = mindspore.Tensor(np.linspace(-1, 1, 32).reshape(4, 8), mindspore.float32)
loss_of = lambda x: nn.MSELoss()(model(x), x)
gradients_of = mindspore.value_and_grad(loss_of, None, optimiser.parameters)
def step(x):
    loss, gradients = gradients_of(x)
    optimiser(gradients)
    return loss
jumar = sys.modules.get("jumar")
with jumar.record() if jumar else contextlib.nullcontext([]) as seen:
    losses = [float(step(x)) for _ in range(3)]
print("result", losses[-1], *{launch.backend for launch in seen if "gelu" in launch.op})
"""


def test_run_with_mindspore(tmp_path):
    (tmp_path / "train.py").write_text(MINDSPORE_SCRIPT)
    expected, _ = losses_and_backends(run(sys.executable, "train.py", cwd=tmp_path))
    result = run("jumar", "run", "train.py", cwd=tmp_path)
    assert losses_and_backends(result) == (pytest.approx(expected, rel=1e-4), ["cpu"])
    assert result.stderr.count("Norm layers: 1 swapped, 1 fused") == 1
