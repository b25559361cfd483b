"""`jumar.estimate`."""

import copy
from collections import Counter

import pytest
import torch
import transformers
from torch import nn

import jumar
from jumar._tools.timing.chips import caveat, figures_of, peak_flops_per_us
from jumar.torch import _compat

LAYERS, WIDTH, HIDDEN, VOCABULARY = 2, 64, 96, 500
KINDS = {"rms_norm": "norms", "swiglu": "GLUs", "rotary": "rotary", "cross_entropy": "loss"}


def qwen3(device="cpu"):
    config = transformers.Qwen3Config(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        intermediate_size=HIDDEN,
        num_hidden_layers=LAYERS,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=16,
    )
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def training_inputs():
    tokens = torch.arange(24).reshape(2, 12)
    return {"input_ids": tokens, "labels": tokens, "use_cache": False}


@torch.no_grad()
def decoding_inputs(model):
    cache = model(torch.arange(24).reshape(2, 12)).past_key_values
    return {"input_ids": torch.tensor([[1], [2]]), "past_key_values": cache}


class Launches(_compat.TorchDispatchMode):
    """Counts the operators of a real run that leave a new value in memory."""

    _jumar_only_watches = True

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        name = func.overloadpacket.__name__
        if not func.is_view and "empty" not in name and name != "_unsafe_view":
            self.counts[name] += 1
        return result


@pytest.fixture(scope="module")
def training():
    return jumar.estimate(qwen3("meta"), training_inputs(), backward=True)


def test_the_launches_of_a_decoded_token_are_those_of_a_real_run():
    model = qwen3().eval()
    inputs = decoding_inputs(model)
    estimate = jumar.estimate(model, inputs, chip="Ascend910B4-1")
    for costs in (estimate.unswapped, estimate.swapped):
        arguments = copy.deepcopy(inputs)
        with torch.no_grad(), Launches() as real:
            model(**arguments)
        assert costs["total"].launches == real.counts.total()
        assert costs["matrix products"].launches == real.counts["mm"] + real.counts["bmm"]
        jumar.swap(model, fuse_loss=True)
    assert estimate.speedup > 1.2


def test_the_kernels_of_a_training_step_are_those_of_a_real_run(training):
    model = qwen3()
    jumar.swap(model, fuse_loss=True)
    with jumar.record() as launches:
        model(**training_inputs()).loss.backward()
    real = Counter(launch.op for launch in launches)
    calls = {kind: training.swapped[kind].calls for kind in KINDS.values()}
    assert calls == {"norms": 4 * LAYERS + 1, "GLUs": LAYERS, "rotary": LAYERS, "loss": 1}
    assert calls == {kind: training.unswapped[kind].calls for kind in KINDS.values()}
    for op in ("swiglu", "rotary"):
        assert training.swapped[KINDS[op]].launches == real[op] + real[f"{op}_backward"]
    # Each norm saves a copy of its input, and two in a layer add their gradient to the residual's.
    others = real["rms_norm"] + 2 * LAYERS
    assert (
        training.swapped["norms"].launches == real["rms_norm"] + real["rms_norm_backward"] + others
    )


def test_a_swap_changes_the_sites_and_not_the_products(training):
    before, after = training.unswapped, training.swapped
    for kind in ("norms", "GLUs", "rotary"):
        assert after[kind].time_us < before[kind].time_us
        assert after[kind].launches < before[kind].launches
    assert after["loss"].bytes_moved < before["loss"].bytes_moved
    assert before["attention"] == after["attention"]
    assert before["matrix products"].launches == after["matrix products"].launches
    assert before["matrix products"].time_us == pytest.approx(after["matrix products"].time_us)
    # torch saves the gate, its activation and the other factor, and we save no activation.
    saved = [costs["GLUs"].saved_bytes for costs in (before, after)]
    assert saved == [count * LAYERS * 24 * HIDDEN * 2 for count in (3, 2)]


def test_a_large_product_takes_its_share_of_the_peak():
    layer = nn.Linear(8192, 8192, bias=False, device="meta", dtype=torch.float16)
    cost = jumar.estimate(layer, torch.empty(8192, 8192, device="meta").half()).swapped["total"]
    peak = peak_flops_per_us(figures_of("Ascend910B1"), "float16")
    assert peak == pytest.approx(364e6, rel=0.01)
    assert (cost.launches, cost.bytes_moved) == (1, 3 * 8192 * 8192 * 2)
    assert cost.time_us == pytest.approx(2 * 8192**3 / (0.7 * peak))


def test_the_model_and_its_inputs_are_left_as_they_were():
    model = qwen3().eval()
    inputs, classes = decoding_inputs(model), [type(layer) for layer in model.modules()]
    jumar.estimate(model, inputs, backward=True)
    assert [type(layer) for layer in model.modules()] == classes
    assert all(type(p) is nn.Parameter and p.grad is None for p in model.parameters())
    assert inputs["past_key_values"].get_seq_length() == 12


class Sorting(nn.Module):
    def forward(self, x):
        return x.sort().values


class Branching(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


def test_it_says_its_error_and_what_it_could_not_model(training):
    assert training.not_modelled == ()
    text = " ".join(repr(jumar.estimate(Sorting(), torch.ones(8))).split())
    assert caveat() in text
    assert text.endswith("longer than a copy: sort.")


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (len, {}, TypeError, "model must be a torch.nn.Module"),
        (Sorting(), {"chip": "Ascend310P3"}, ValueError, "chip must be one of Ascend910B1"),
        (Sorting(), {"backward": 1}, TypeError, "backward must be True or False"),
        (Sorting(), {"backward": True}, ValueError, "must depend on a parameter"),
        (Branching(), {}, ValueError, "depends on a tensor's values"),
    ],
)
def test_what_it_cannot_estimate_is_explained(model, options, error, message):
    with pytest.raises(error, match=message):
        jumar.estimate(model, torch.ones(8), **options)
