"""swap and restore on torch models."""

import copy
import io
import pickle
import re

import peft
import pytest
import torch
import transformers
from torch import nn
from torch.nn.utils import parametrize

import jumar
from tests.support.calls import with_gradients
from tests.support.environments import python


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
    assert (report.swapped, report.ran) == (("1", "2.0", "3"), None)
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


def test_a_pickle_holds_only_the_fact_of_the_swap():
    model = nn.Sequential(nn.LayerNorm(4), nn.GELU(), jumar.torch.LayerNormGELU(4))
    jumar.swap(model)
    names = set(re.findall(rb"c(jumar[\w.]*\n\w+)", pickle.dumps(model, 2)))
    assert names == {b"jumar._swap.classes\nunpickle", b"jumar.torch\nLayerNormGELU"}
    with pytest.raises(RuntimeError, match="newer Jumar"):
        jumar._swap.classes.unpickle(2, nn.LayerNorm)


def test_a_pickle_loads_in_a_process_that_has_not_imported_jumar(tmp_path):
    jumar.swap(model := nn.Sequential(nn.LayerNorm(4), nn.GELU()))
    torch.save(model, tmp_path / "model.pt")
    script = """
import torch
model = torch.load("model.pt", weights_only=False)
import jumar
with jumar.record() as launches:
    model(torch.ones(4))
print(*[launch.op for launch in launches])
"""
    assert python("-c", script, cwd=tmp_path).stdout == "layer_norm_gelu\n"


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
    assert "(the model)" in str(jumar.swap(nn.LayerNorm(4)))


def test_layers_that_others_have_changed_are_left_alone():
    replaced, parametrized = nn.LayerNorm(4), nn.LayerNorm(4)
    replaced.forward = lambda x: x
    parametrize.register_parametrization(parametrized, "weight", nn.Softplus())
    model = nn.Sequential(replaced, parametrized, jumar.torch.LayerNorm(4))
    types = list(map(type, model))
    report = jumar.swap(model)
    jumar.restore(model)
    assert report.skipped == {
        "0": "has had its forward replaced",
        "1": "has a parametrized weight",
        "2": "is already Jumar's",
    }
    assert (report.swapped, list(map(type, model))) == ((), types)


def test_the_report_is_a_short_table():
    model = nn.Sequential(nn.LayerNorm(4), nn.GELU(), *(nn.RMSNorm(4) for _ in range(9)))
    model.append(nn.BatchNorm1d(4))
    assert str(jumar.swap(model)).splitlines() == [
        "Norm layers: 10 swapped, 1 fused, 1 skipped",
        "  swapped  1  LayerNorm as layer_norm  0",
        "  swapped  9  RMSNorm as rms_norm      2, ...",
        "  fused    1  LayerNorm as layer_norm  0       with the GELU after it",
        "  skipped  1  BatchNorm1d              11      "
        "computes no LayerNorm, RMSNorm or GroupNorm",
    ]


def ops_of(model, x):
    with jumar.record() as launches:
        model(x)
    return [launch.op for launch in launches]


@pytest.mark.parametrize("activation", ["gelu", "gelu_python", "gelu_new", "gelu_pytorch_tanh"])
def test_a_gelu_is_fused_and_still_serves_elsewhere(backend, activation):
    gelu = transformers.activations.get_activation(activation)
    plain, x = nn.Sequential(nn.LayerNorm(8), gelu, nn.Linear(8, 8), gelu), torch.randn(64, 8)
    model = copy.deepcopy(plain)
    assert jumar.swap(model).fused == ("0",)
    assert ops_of(model, x) == ops_of(copy.deepcopy(model), x) == ["layer_norm_gelu"]
    torch.testing.assert_close(with_gradients(model, [x], x), with_gradients(plain, [x], x))
    torch.testing.assert_close([model[0](x), model[:2](x)], [plain[0](x), plain[:2](x)])
    assert (repr(model), jumar.swap(model).fused) == (repr(plain), ())
    jumar.restore(model)
    assert (type(model), ops_of(model, x)) == (nn.Sequential, [])


@pytest.mark.parametrize("activation", ["quick_gelu", "gelu_10", "silu"])
def test_what_only_resembles_gelu_is_not_fused(activation):
    model = nn.Sequential(nn.LayerNorm(8), transformers.activations.get_activation(activation))
    assert jumar.swap(model).fused == ()


def test_fusion_gives_way_to_hooks_and_edits():
    model, x, seen = nn.Sequential(nn.LayerNorm(8), nn.GELU()), torch.randn(3, 8), []
    jumar.swap(model)
    with model[0].register_forward_hook(lambda _, inputs, y: seen.append(y)):
        assert ops_of(model, x) == ["layer_norm"]
    assert torch.equal(*seen, model[0](x))
    assert ops_of(model, x) == ["layer_norm_gelu"]
    for activation in (nn.GELU("tanh"), nn.ReLU()):
        model[1] = activation
        assert torch.equal(model(x), activation(model[0](x)))


def test_an_example_shows_which_layers_are_bypassed():
    model = nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), nn.LayerNorm(8))
    report = jumar.swap(model.eval(), example_inputs=torch.randn(2, 3, 8))
    assert (report.swapped, report.ran) == (("0.norm1", "0.norm2", "1"), ("1",))
    assert report.difference < 1e-6
    assert re.search(r"did not run +2 .* 0\.norm1", str(report))


def test_an_example_changes_nothing():
    model = nn.Sequential(nn.ReLU(True), nn.BatchNorm1d(8), nn.Dropout(), nn.LayerNorm(8))
    x = torch.randn(4, 8)
    before = copy.deepcopy([x, model.state_dict(), torch.get_rng_state()])
    assert jumar.swap(model, example_inputs={"input": x}).ran == ("3",)
    torch.testing.assert_close(
        [x, model.state_dict(), torch.get_rng_state()], before, rtol=0, atol=0
    )
    assert model.training


class Fussy(nn.Module):
    """It can tell that its norm has been swapped."""

    def __init__(self, react):
        super().__init__()
        self.layers, self.react = nn.Sequential(nn.LayerNorm(8), nn.GELU()), react

    def forward(self, x):
        y = self.layers(x)
        return y if type(self.layers[0]) is nn.LayerNorm else self.react(y)


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("react", "error", "words"),
    [
        (lambda y: y * 1.01, RuntimeError, r"output changed by 1\.0e-02 .* rolled back"),
        (lambda y: y * torch.nan, RuntimeError, "rolled back"),
        (lambda y: y.half(), RuntimeError, "float16.* rolled back"),
        (interrupt, KeyboardInterrupt, None),
    ],
)
def test_a_mismatch_or_a_failure_is_rolled_back(react, error, words):
    model = Fussy(react)
    types = list(map(type, model.modules()))
    with pytest.raises(error, match=words):
        jumar.swap(model, example_inputs=(torch.randn(3, 8),))
    assert list(map(type, model.modules())) == types


def test_restore_changes_nothing_if_it_cannot_finish():
    model = network()
    jumar.swap(model)
    parametrize.register_parametrization(model[2][0], "weight", nn.Softplus())
    with pytest.raises(RuntimeError, match=r"layer '2\.0' has since become a Parametrized"):
        jumar.restore(model)
    assert type(model[1]) is not nn.LayerNorm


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


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("tool", ["fx", "trace", "script", "export", "strict export"])
def test_a_swapped_model_can_be_traced(tool):
    model, x = network().append(nn.GELU()), torch.randn(2, 3, 8)
    expected = model(x)
    jumar.swap(model)
    if "export" in tool:
        traced = torch.export.export(model, (x,), strict="strict" in tool).module()
    elif tool == "fx":
        traced = torch.fx.symbolic_trace(model)
    else:
        traced = torch.jit.trace(model, x) if tool == "trace" else torch.jit.script(model)
    torch.testing.assert_close(traced(x), expected)
    assert count_launches(traced, x) == (0 if tool == "script" else 3)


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
