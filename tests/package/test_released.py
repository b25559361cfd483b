"""What users' programs and files rely on.

The samples in released/ are never written again: a new format version adds one. The tuning file's
is opened in test_tuning.py.
"""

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
from tests.support import ROOT
from tests.support.environments import simulated

RELEASED = ROOT / "tests" / "released"
X = np.linspace(-3, 5, 12, dtype=np.float32).reshape(3, 4) ** 3
# In every sample, the weights and biases are these.
WEIGHT, BIAS = np.float32([1, 2, 3, 4]), np.float32([0.5, 0, -0.5, 1])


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


@pytest.mark.usefixtures("mindspore_directory")
def test_a_mindir_file(tmp_path):
    """The sample has a placeholder for the path of the library."""
    model = mind_ir_pb2.ModelProto.FromString((RELEASED / "graph-1.mindir").read_bytes())
    for attribute in (a for primitive in model.primitives for a in primitive.attribute):
        if attribute.s:
            attribute.s = attribute.s.replace(b"LIBRARY", _core.__file__.encode())
    (tmp_path / "graph.mindir").write_bytes(model.SerializeToString())
    graph = mindspore.nn.GraphCell(mindspore.load(str(tmp_path / "graph.mindir")))
    assert_computes_the_sample(lambda: graph(mindspore.Tensor(X)))


def test_a_bundle_of_other_sources_is_read_and_asks_to_be_built_again(tmp_path):
    """The sample has no binaries."""
    bundle = shutil.copytree(RELEASED / "bundle-1", tmp_path / "bundle")
    (bundle / "acl/lib").mkdir()
    (bundle / "acl/lib/libjumar_acl.so").touch()
    script = "import jumar.numpy; jumar.numpy.ones(3) + 1"
    result = simulated("python", "-c", script, JUMAR_ASCEND_BUNDLE=bundle)
    assert "was built for Jumar's sources" in result.stderr
    assert "Cure: run `jumar build ascend --output` again" in result.stderr
