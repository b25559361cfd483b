"""swap and restore on torch models."""

import copy
import io
import pickle

import peft
import pytest
import torch
import transformers
from torch import nn
from torch.nn.utils import parametrize

import jumar
from support import python


def network():
    model = nn.Sequential(
        nn.Linear(8, 16),
        nn.LayerNorm(16),
        nn.Sequential(nn.LayerNorm((3, 16), eps=1e-12, bias=False)),
        nn.LayerNorm(16, elementwise_affine=False),
    )
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return model


def count_launches(model, *args, **kwargs):
    with jumar.record() as launches:
        model(*args, **kwargs)
    return len(launches)


def test_swap_and_restore(backend):
    model, x = network(), torch.randn(2, 3, 8)
    untouched, attributes = copy.deepcopy(model), set(vars(model[1]))
    report = jumar.swap(model)
    assert str(report) == "Norm layers: 3 swapped, 0 skipped\n  swapped 1, 2.0, 3"
    torch.testing.assert_close(model(x), untouched(x))
    assert (count_launches(model, x), count_launches(untouched, x)) == (3, 0)
    assert isinstance(model[1], nn.LayerNorm)
    assert repr(model) == repr(untouched)

    assert jumar.swap(model).swapped == ()
    jumar.restore(model)
    assert (type(model[1]), set(vars(model[1]))) == (nn.LayerNorm, attributes)
    assert torch.equal(model(x), untouched(x))


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_copies_stay_swapped_and_can_be_restored(backend, duplicate):
    model, x = network(), torch.randn(2, 3, 8)
    jumar.swap(model)
    twin = duplicate(model)
    assert torch.equal(twin(x), model(x))
    jumar.restore(twin)
    assert (count_launches(twin, x), count_launches(model, x)) == (0, 3)


def test_a_pickle_names_only_public_modules():
    model = nn.Sequential(nn.LayerNorm(4), jumar.torch.LayerNormGELU(4))
    jumar.swap(model)
    assert b"jumar.torch" in pickle.dumps(model)
    assert b"jumar.torch." not in pickle.dumps(model)


def test_checkpoints_optimisers_and_hooks_carry_on(backend):
    model, plain, x = network(), network(), torch.randn(2, 3, 8)
    optimiser, seen = torch.optim.SGD(model.parameters(), lr=0.1), []
    model[1].register_forward_hook(lambda *_: seen.append(True))
    jumar.swap(model)
    assert list(model.state_dict()) == list(plain.state_dict())
    torch.save(plain.state_dict(), file := io.BytesIO())
    file.seek(0)
    model.load_state_dict(torch.load(file), strict=True)
    model(x).pow(3).sum().backward()
    optimiser.step()
    assert not torch.equal(model[1].weight, plain[1].weight)
    plain.load_state_dict(model.state_dict(), strict=True)
    assert seen == [True]


def test_a_shared_layer_and_a_bare_layer(backend):
    layer = nn.LayerNorm(4)
    model = nn.Sequential(layer, layer)
    assert jumar.swap(model).swapped == ("0",)
    assert count_launches(model, torch.randn(4)) == 2
    assert "swapped (the model itself)" in str(jumar.swap(nn.LayerNorm(4)))


def test_whatever_may_compute_something_else_is_left_alone():
    class Offset(nn.LayerNorm):
        def forward(self, x):
            return super().forward(x) + 1

    hooked, parametrized = nn.LayerNorm(4), nn.LayerNorm(4)
    hooked.forward = hooked.forward
    parametrize.register_parametrization(parametrized, "weight", nn.Softplus())
    gemma = transformers.models.gemma.modeling_gemma.GemmaRMSNorm(4)
    own = jumar.torch.LayerNorm(4)
    model = nn.Sequential(Offset(4), hooked, parametrized, gemma, own)
    types = list(map(type, model))
    report = jumar.swap(model)
    jumar.restore(model)
    assert (report.swapped, list(report.skipped)) == ((), list("01234"))
    assert "skipped 0: Offset is a subclass of LayerNorm" in str(report)
    assert list(map(type, model)) == types


def test_restore_changes_nothing_if_it_cannot_finish():
    model = network()
    jumar.swap(model)
    parametrize.register_parametrization(model[2][0], "weight", nn.Softplus())
    with pytest.raises(RuntimeError, match=r"layer '2\.0' has since become a Parametrized"):
        jumar.restore(model)
    assert type(model[1]) is jumar.torch.LayerNorm


@pytest.mark.parametrize("function", [jumar.swap, jumar.restore])
def test_only_models_are_accepted(function):
    with pytest.raises(
        TypeError, match=r"must be a torch\.nn\.Module or a mindspore\.nn\.Cell, got dict"
    ):
        function({})


def test_a_compiled_model_notices_the_swap():
    torch.compiler.reset()
    model, x = network(), torch.randn(2, 3, 8)
    compiled = torch.compile(model, backend="aot_eager")
    assert count_launches(compiled, x) == 0
    jumar.swap(model)
    assert count_launches(compiled, x) == 3
    jumar.restore(model)
    assert count_launches(compiled, x) == 0


def test_peft_adapters_still_switch(backend):
    base = nn.Sequential()
    base.linear, base.norm = nn.Linear(4, 4), nn.LayerNorm(4)
    model = peft.get_peft_model(
        base, peft.LoraConfig(target_modules=["linear"], modules_to_save=["norm"])
    )
    nn.init.constant_(base.norm.modules_to_save["default"].weight, 2)
    assert len(jumar.swap(model).swapped) == 2
    x = torch.randn(3, 4)
    trained = model(x)
    with model.disable_adapter():
        assert torch.equal(model(x) * 2, trained)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_the_nested_tensors_of_a_transformer_encoder():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1).eval()
    nested = []
    model.layers[0].norm1.register_forward_hook(lambda _, x, y: nested.append(y.is_nested))
    x, padding = torch.randn(2, 3, 8), torch.tensor([[False] * 3, [False, False, True]])
    with torch.no_grad():
        expected = model(x, src_key_padding_mask=padding)
        jumar.swap(model)
        assert torch.equal(model(x, src_key_padding_mask=padding), expected)
    assert nested == [True, True]


def test_a_transformers_model(backend):
    config = transformers.DistilBertConfig(
        vocab_size=50, dim=32, hidden_dim=64, n_heads=2, n_layers=2
    )
    model, tokens = transformers.DistilBertModel(config).eval(), torch.randint(50, (2, 9))
    expected = model(tokens).last_hidden_state
    assert len(jumar.swap(model).swapped) == count_launches(model, tokens) == 5
    torch.testing.assert_close(model(tokens).last_hidden_state, expected)


SEQUENCE_PARALLEL = """
import sys, torch, jumar
from torch import distributed, nn
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.parallel import SequenceParallel, parallelize_module

def work(rank, store):
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    torch.manual_seed(0)
    x, plain = torch.randn(2, 4, 8), nn.LayerNorm(8)
    (expected := plain(x)).pow(3).sum().backward()
    for choice in ("auto", "sim"):
        layer = parallelize_module(nn.LayerNorm(8), mesh, SequenceParallel())
        assert len(jumar.swap(layer).swapped) == 1
        with jumar.backend(choice), jumar.record() as launches:
            y = layer(distribute_tensor(x, mesh, [Shard(1)])).full_tensor()
        y.pow(3).sum().backward()
        torch.testing.assert_close(y, expected)
        torch.testing.assert_close(layer.weight.grad.full_tensor(), plain.weight.grad)
        assert [launch.backend for launch in launches] == ["reference"]
    distributed.destroy_process_group()

if __name__ == "__main__":
    torch.multiprocessing.spawn(work, (sys.argv[1],), nprocs=2)
"""


def test_a_sequence_parallel_layer_on_two_ranks(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    (script := tmp_path / "ranks.py").write_text(SEQUENCE_PARALLEL)
    result = python(script, tmp_path / "store")
    assert result.returncode == 0, result.stderr


def test_training_follows_the_built_in_layers(backend):
    def losses(fused):
        torch.manual_seed(0)
        x, target = torch.randn(64, 8), torch.randn(64, 1)
        activated = (
            jumar.torch.LayerNormGELU(32) if fused else nn.Sequential(nn.LayerNorm(32), nn.GELU())
        )
        model = nn.Sequential(
            nn.Linear(8, 32), activated, nn.Linear(32, 32), nn.LayerNorm(32), nn.Linear(32, 1)
        )
        if fused:
            jumar.swap(model)
        total = jumar.torch.reduce_sum if fused else torch.sum
        optimiser, history = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9), []
        for _ in range(60):
            optimiser.zero_grad()
            loss = total((model(x) - target).square()) / len(x)
            loss.backward()
            optimiser.step()
            history.append(loss.item())
        return history

    expected = losses(fused=False)
    assert expected[-1] < expected[0] / 2
    assert losses(fused=True) == pytest.approx(expected, rel=1e-4)
