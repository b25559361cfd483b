"""What users' programs and files rely on.

The samples in released/ are never written again. Those at its top are from 0.1.0, and each later
release has a folder. The tuning files are opened in test_tuning.py.
"""

import ast
import re
import shutil

import mindspore
import numpy as np
import pytest
import torch
from mindspore.train import mind_ir_pb2

import jumar
import jumar.mindspore
import jumar.torch
from jumar import _core
from tests.package.public_surface import surface
from tests.package.released_models import Block, later_operators
from tests.support import ROOT
from tests.support.environments import run, simulated

RELEASED = ROOT / "tests" / "released"
X = np.linspace(-3, 5, 12, dtype=np.float32).reshape(3, 4) ** 3
# In every sample, the weights and biases are these.
WEIGHT, BIAS = np.float32([1, 2, 3, 4]), np.float32([0.5, 0, -0.5, 1])
LATER_INPUTS = np.sin(X), WEIGHT, np.int32([3, 1, 0])


def expected():
    y = jumar.reference.layer_norm(X, 4, WEIGHT, BIAS, 0.1)
    y = jumar.reference.layer_norm_gelu(y, 4, WEIGHT, BIAS, 0.2, "tanh")
    return pytest.approx(jumar.reference.rms_norm(y, 4, WEIGHT, 0.3), abs=1e-5)


def torch_layers():
    return torch.nn.Sequential(
        jumar.torch.LayerNorm(4, 0.1),
        jumar.torch.LayerNormGELU(4, 0.2, approximate="tanh"),
        jumar.torch.RMSNorm(4, 0.3),
    )


def mindspore_layers():
    return mindspore.nn.SequentialCell(
        jumar.mindspore.LayerNorm((4,), epsilon=0.1),
        jumar.mindspore.LayerNormGELU((4,), epsilon=0.2, approximate="tanh"),
        jumar.mindspore.RMSNorm(4, 0.3),
    )


def assert_computes_the_sample(call):
    with jumar.record() as launches, torch.no_grad():
        assert call().numpy() == expected()
    assert [(launch.op, launch.backend) for launch in launches] == [
        (name, "cpu") for name in ("layer_norm", "layer_norm_gelu", "rms_norm")
    ]


def test_the_public_surface_is_the_listed_one():
    """A line may be added to the list, or gain optional arguments. None may go."""
    assert surface() == (RELEASED / "surface.txt").read_text().splitlines()


def parameters_of(line):
    """Returns a signature's positional parameters and its keyword-only ones, with any defaults."""
    (function,) = ast.parse(f"def f{line[line.index('(') :]}: ...").body
    positional, _, keywords = ast.unparse(function.args).partition("*, ")
    return [re.split(r", (?![^(]*\))", part.removesuffix(", ")) for part in (positional, keywords)]


def is_widened(old, new):
    """Tells whether `new` is `old` with more choices, or with more optional parameters."""
    if old.startswith("jumar "):
        before, after = (line.partition(">") for line in (old, new))
        return before[0] == after[0] and set(before[2].split()) < set(after[2].split())
    if "(" not in old or not new.startswith(old[: old.index("(") + 1]):
        return False
    (positional, keywords), (now_positional, now_keywords) = map(parameters_of, (old, new))
    added = [*now_positional[len(positional) :], *set(now_keywords) - set(keywords)]
    return (
        now_positional[: len(positional)] == positional
        and set(keywords) - {""} <= set(now_keywords)
        and all("=" in parameter for parameter in added)
    )


def test_each_line_of_an_earlier_release_is_kept_or_widened():
    now, (earlier,) = surface(), RELEASED.glob("surface-*.txt")
    changed = set(earlier.read_text().splitlines()) - set(now)
    assert [old for old in changed if not any(is_widened(old, new) for new in now)] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("f(x, y=1)", "f(x, y=2)"),
        ("f(x, y=1)", "f(x, z=0, y=1)"),
        ("f(x, *, y=1)", "f(x, *, y=1, z)"),
        ("f(x, *, y=1)", "f(x, *, z=1)"),
        ("jumar f --chip <1> a b", "jumar f --chip <1> a c d"),
    ],
)
def test_a_change_that_breaks_a_program_is_no_widening(old, new):
    assert not is_widened(old, new)


def test_a_torch_checkpoint():
    model = torch_layers()
    model.load_state_dict(torch.load(RELEASED / "state-dict.pt"))
    assert_computes_the_sample(lambda: model(torch.from_numpy(X)))


@pytest.mark.parametrize("name", ["layers.pt", "swapped-1.pt"])
def test_a_pickled_model(name):
    model = torch.load(RELEASED / name, weights_only=False)
    assert_computes_the_sample(lambda: model(torch.from_numpy(X)))


def test_an_exported_program():
    program = torch.export.load(RELEASED / "exported.pt2").module()
    assert_computes_the_sample(lambda: program(torch.from_numpy(X)))


def test_a_mindspore_checkpoint():
    model = mindspore_layers()
    loaded = mindspore.load_checkpoint(str(RELEASED / "layers.ckpt"))
    assert mindspore.load_param_into_net(model, loaded) == ([], [])
    assert_computes_the_sample(lambda: model(mindspore.Tensor(X)))


def mindir_graph(name, folder):
    """A sample has a placeholder for the path of the library."""
    model = mind_ir_pb2.ModelProto.FromString((RELEASED / name).read_bytes())
    for attribute in (a for primitive in model.primitives for a in primitive.attribute):
        if attribute.s:
            attribute.s = attribute.s.replace(b"LIBRARY", _core.__file__.encode())
    (folder / "graph.mindir").write_bytes(model.SerializeToString())
    return mindspore.nn.GraphCell(mindspore.load(str(folder / "graph.mindir")))


@pytest.mark.usefixtures("mindspore_directory")
def test_a_mindir_file(tmp_path):
    graph = mindir_graph("graph-1.mindir", tmp_path)
    assert_computes_the_sample(lambda: graph(mindspore.Tensor(X)))


def assert_computes_the_later_operators(function, tensor):
    with jumar.record() as launches:
        result = function(*map(tensor, LATER_INPUTS)).numpy()
    assert result == pytest.approx(later_operators(jumar.reference, *LATER_INPUTS), abs=1e-5)
    assert [launch.backend for launch in launches] == ["cpu"] * 8


def test_an_exported_program_with_the_later_operators():
    program = torch.export.load(RELEASED / "0.2.0/exported.pt2").module()
    assert_computes_the_later_operators(program, torch.from_numpy)


@pytest.mark.usefixtures("mindspore_directory")
def test_a_mindir_file_with_the_later_operators(tmp_path):
    graph = mindir_graph("0.2.0/graph-1.mindir", tmp_path)
    assert_computes_the_later_operators(graph, mindspore.Tensor)


def test_a_pickled_model_with_redirected_calls():
    model = torch.load(RELEASED / "0.2.0/swapped-1.pt", weights_only=False)
    inputs = torch.from_numpy(LATER_INPUTS[0]), torch.tensor([0, 4, 2])
    with jumar.record() as launches:
        torch.testing.assert_close(model(*inputs), Block()(*inputs))
    ran = {launch.op for launch in launches if launch.backend == "cpu"}
    assert ran >= {"group_norm", "rotary", "swiglu", "linear_cross_entropy"}


def test_a_pickled_group_norm():
    layer = torch.load(RELEASED / "0.2.0/layers.pt", weights_only=False)
    truth = jumar.reference.group_norm(X, 2, WEIGHT, BIAS, 0.1, activation="silu")
    assert layer(torch.from_numpy(X)).detach().numpy() == pytest.approx(truth, abs=1e-5)


def test_a_project_that_jumar_new_wrote():
    arguments = RELEASED / "project-0.1.0/scale_relu.py", "5x300", "--dtype", "float16"
    result = run("jumar", "check", *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"\b([1-9]\d*) of \1 checks pass", result.stdout)


@pytest.mark.parametrize("name", ["bundle-1", "0.2.0/bundle-1"])
def test_a_bundle_of_other_sources_is_read_and_asks_to_be_built_again(tmp_path, name):
    """A sample has no binaries, and has zeros for the digest of its sources."""
    bundle = shutil.copytree(RELEASED / name, tmp_path / "bundle")
    (bundle / "acl/lib").mkdir()
    (bundle / "acl/lib/libjumar_acl.so").touch()
    script = "import jumar.numpy; jumar.numpy.ones(3) + 1"
    result = simulated("python", "-c", script, JUMAR_ASCEND_BUNDLE=bundle)
    assert "was built for Jumar's sources" in result.stderr
    assert "Cure: run `jumar build ascend --output` again" in result.stderr
