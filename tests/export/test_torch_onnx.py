"""Both of torch's exporters write standard nodes, which ONNX Runtime runs at other sizes."""

import warnings
from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM

import jumar
from tests.export.files import CASES, batch_axes, check_cases, node_types, run
from tests.support.calls import as_tuple, to_torch
from tiny_models import VOCABULARY, build

each_exporter = pytest.mark.parametrize("dynamo", [True, False], ids=["dynamo", "torchscript"])


def export(model, inputs, path, dynamo, axes, **options):
    """`axes` has the dynamic axes of each input."""
    names = [f"input_{k}" for k in range(len(inputs))]
    if dynamo:
        shapes = tuple(dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in axes)
        options["dynamic_shapes"] = {"tensors": shapes} if isinstance(model, Calls) else shapes
    else:
        options["dynamic_axes"] = dict(zip(names, map(list, axes), strict=True))
    torch.onnx.export(
        model.eval(), tuple(inputs), path, input_names=names, dynamo=dynamo, **options
    )
    return path


class Calls(nn.Module):
    def forward(self, *tensors):
        rest, results = iter(tensors), []
        for case in CASES:
            named = case.named(list(islice(rest, len(case.tensors))))
            results += as_tuple(case.function_in(jumar.torch)(**named, **case.keywords_in(torch)))
        return tuple(results)


@pytest.mark.parametrize("dynamo", [pytest.param(True, marks=pytest.mark.slow), False])
def test_every_operator_with_every_option(dynamo, tmp_path):
    inputs = [to_torch(array) for case in CASES for array in case.inputs()[0]]
    axes = [(0,) * is_batch for case in CASES for is_batch in batch_axes(case)]
    with warnings.catch_warnings():
        warnings.simplefilter("error", torch.jit.TracerWarning)
        path = export(Calls(), inputs, tmp_path / "calls.onnx", dynamo, axes, opset_version=18)
    check_cases(path, CASES)


def our_layers():
    torch.manual_seed(0)
    layers = jumar.torch.LayerNormGELU(16), jumar.torch.LayerNorm(16), jumar.torch.RMSNorm(16)
    model = nn.Sequential(*layers).eval()
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return model


@each_exporter
def test_our_layers_become_the_nodes_that_runtimes_know(dynamo, tmp_path):
    model, x = our_layers(), torch.randn(5, 16)
    path = export(model, [x[:2]], tmp_path / "layers.onnx", dynamo, [(0,)], opset_version=20)
    assert [name for name in node_types(path) if name != "Cast"][:3] == [
        "LayerNormalization",
        "Gelu",
        "LayerNormalization",
    ]
    np.testing.assert_allclose(run(path, x.numpy())[0], model(x).detach(), 2e-5, 2e-5)


def test_a_program_that_was_exported_earlier(tmp_path):
    model, x = our_layers().half(), torch.randn(5, 16).half()
    program = torch.export.export(model, (x,))
    assert "jumar.layer_norm" in str(program.graph)
    torch.onnx.export(program, (x,), tmp_path / "program.onnx", dynamo=True)
    assert "LayerNormalization" in node_types(tmp_path / "program.onnx")
    (y,) = run(tmp_path / "program.onnx", x.numpy())
    torch.testing.assert_close(torch.from_numpy(y), model(x), rtol=4e-3, atol=4e-3)


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens, use_cache=False).logits


@pytest.mark.parametrize(
    ("architecture", "auto_class", "dynamo"),
    [
        pytest.param("distilbert", AutoModelForMaskedLM, True, marks=pytest.mark.slow),
        ("distilbert", AutoModelForMaskedLM, False),
        pytest.param("llama", AutoModelForCausalLM, True, marks=pytest.mark.slow),
    ],
)
def test_a_swapped_model(architecture, auto_class, dynamo, tmp_path):
    model = Logits(build(architecture, auto_class)[0])
    assert jumar.swap(model).swapped
    batches = [torch.randint(1, VOCABULARY - 1, shape) for shape in ((2, 7), (5, 9))]
    path = export(model, batches[:1], tmp_path / "model.onnx", dynamo, [(0, 1)])
    node_types(path)
    for tokens in batches:
        with jumar.record() as launches:
            expected = model(tokens).detach()
        assert {launch.backend for launch in launches} == {"cpu"}
        np.testing.assert_allclose(run(path, tokens.numpy())[0], expected, 1e-4, 1e-4)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.entry = nn.Sequential(nn.LayerNorm(16), nn.GELU())
        self.gate, self.up, self.activation = nn.Linear(16, 16), nn.Linear(16, 16), nn.SiLU()

    def forward(self, x):
        x = self.entry(x)
        return self.activation(self.gate(x)) * self.up(x)


@each_exporter
def test_a_swapped_model_gives_the_nodes_of_the_unswapped_one(dynamo, tmp_path):
    model, x = Block(), torch.randn(2, 16)
    before = node_types(export(model, [x], tmp_path / "before.onnx", dynamo, [(0,)]))
    jumar.swap(model, example_inputs=(x,))
    assert node_types(export(model, [x], tmp_path / "after.onnx", dynamo, [(0,)])) == before
    with jumar.record() as launches:
        model(x)
    assert [launch.op for launch in launches] == ["layer_norm_gelu", "swiglu"]
