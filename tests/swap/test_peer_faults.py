"""Other libraries of fused operators have shipped each of these faults."""

import copy
import math
import mmap

import peft
import pytest
import torch
from torch import nn, tensor
from transformers.activations import ACT2FN
from transformers.models.llama.modeling_llama import LlamaRMSNorm, apply_rotary_pos_emb, rotate_half

import jumar
from jumar.torch import _chunked_loss, cross_entropy, linear_cross_entropy, rms_norm, rotary, swiglu
from tests.swap.sites import attention, causal, compare, kernels, swapped, trained

# These are the tables of two positions, at 0 and at 90 degrees.
COS, SIN = tensor([[1.0, 1], [0, 0]]), tensor([[0.0, 0], [1, 1]])


def assert_is(found, expected, atol=5e-5):
    """The values are given to four places."""
    torch.testing.assert_close(found.detach(), tensor(expected).to(found), rtol=0, atol=atol)


def on_our_kernel(op, model, *args, **kwargs):
    with jumar.record() as launches:
        result = model(*args, **kwargs)
    assert kernels(launches)[op]
    return result


def rotated(*arguments, function=apply_rotary_pos_emb):
    return on_our_kernel("rotary", swapped(attention(function)), *arguments)


def test_each_sequence_is_turned_by_its_own_table(backend):
    q = tensor([1.0, 0]).repeat(2, 1, 1, 1)
    for y in rotated(q, q, COS[:, None], SIN[:, None]):
        assert_is(y[:, 0, 0], [[1, 0], [0, 1]], atol=0)


def test_the_fifth_argument_of_rotary_names_the_axis_of_the_heads(backend):
    q = tensor([1.0, 0]).repeat(1, 2, 2, 1)
    for y in rotated(q, q, COS[None], SIN[None], 2):
        assert_is(y[0], [[[1, 0], [1, 0]], [[0, 1], [0, 1]]], atol=0)


def turn_a_part(x, cos, sin):
    part, rest = x[..., : cos.shape[-1]], x[..., cos.shape[-1] :]
    return torch.cat((part * cos + rotate_half(part) * sin, rest), -1)


def test_only_the_width_of_the_table_is_turned(backend):
    y = rotated(tensor([[1.0, 0, 5, 7]]), COS[1:], SIN[1:], function=turn_a_part)
    assert_is(y, [[0, 1, 5, 7]], atol=0)


def test_rotary_leaves_its_inputs_unchanged(backend):
    inputs = torch.randn(1, 4, 3, 8), torch.randn(1, 1, 3, 8), *torch.randn(2, 1, 3, 8)
    before = copy.deepcopy(inputs)
    rotated(*inputs)
    torch.testing.assert_close(inputs, before, rtol=0, atol=0)


def test_the_backward_pass_of_swiglu_leaves_its_inputs_unchanged(backend):
    x = tensor([0.0, 1], requires_grad=True)
    # The derivative of exp reads its result, which is the gate.
    swiglu(x.exp(), torch.ones(2)).sum().backward()
    assert_is(x.grad, [0.9277, 2.9791])


def test_the_gradient_of_the_value_is_rounded_once(backend):
    gate, up, dy = (tensor([value], dtype=torch.bfloat16) for value in (0.375, 1, 7))
    swiglu(gate, up.requires_grad_()).backward(dy)
    assert up.grad.item() == 1.5546875


class Experts(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.act_fn = ACT2FN[activation]

    def _apply_gate(self, packed):
        gate, up = packed.chunk(2, dim=-1)
        return self.act_fn(gate) * up

    def forward(self, packed):
        return self._apply_gate(packed)


def test_experts_keep_their_own_activation(backend):
    silu, gelu = swapped(Experts("silu")), swapped(Experts("gelu_pytorch_tanh"))
    assert_is(on_our_kernel("swiglu", silu, tensor([1.0, 2])), [1.4621])
    assert_is(on_our_kernel("geglu", gelu, tensor([1.0, 2])), [1.6824])


@pytest.mark.parametrize(
    ("activation", "expected"), [("gelu", -0.009361), ("gelu_pytorch_tanh", -0.008888)]
)
def test_geglu_keeps_the_form_of_its_gelu(backend, activation, expected):
    y = on_our_kernel("geglu", swapped(Experts(activation)), tensor([-2.7, 1]))
    assert_is(y, [expected], atol=1e-6)


def test_small_weights_are_not_taken_for_an_offset(backend):
    norm = LlamaRMSNorm(2)
    nn.init.constant_(norm.weight, 0.1)
    assert_is(on_our_kernel("rms_norm", swapped(norm), tensor([3.0, 4])), [0.0849, 0.1131])


def test_each_row_of_an_unreduced_loss_has_its_own_gradient(backend):
    weight = torch.zeros(2, 1, requires_grad=True)
    losses = linear_cross_entropy(torch.ones(2, 1), weight, tensor([0, 1]), reduction="none")
    losses.backward(tensor([0.0, 2]))
    assert_is(weight.grad, [[1], [-1]], atol=1e-6)


def loss_of(head, hidden, fuse_loss, **arguments):
    """Runs a Llama without layers, so that its head is given these hidden states."""
    model = causal(vocab_size=len(head), hidden_size=2, num_hidden_layers=0)[0].eval()
    model.model.norm, model.lm_head.weight = nn.Identity(), nn.Parameter(head)
    jumar.swap(model, fuse_loss=fuse_loss)
    op = "linear_cross_entropy" if fuse_loss else "cross_entropy"
    with torch.no_grad():
        return on_our_kernel(op, model, inputs_embeds=hidden[None], **arguments).loss


@pytest.mark.parametrize("fuse_loss", [False, True])
def test_the_count_of_items_divides_the_loss(backend, fuse_loss):
    def loss(labels, **count):
        zeros = torch.zeros(4, 2), torch.zeros(3, 2)
        return loss_of(*zeros, fuse_loss, labels=tensor([labels]), **count)

    assert_is(loss([0, 1, 2], num_items_in_batch=8), 0.3466)
    assert_is(loss([0, 1, 2]), 1.3863)
    assert loss([-100] * 3, num_items_in_batch=8) == 0
    assert loss([-100] * 3).isnan()


class ShiftedOnly(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.loss_function = nn.Linear(2, 2, bias=False), causal()[0].loss_function
        nn.init.eye_(self.head.weight)

    def forward(self, hidden, shift_labels):
        logits = self.head(hidden)
        return self.loss_function(logits, None, 2, shift_labels=shift_labels)


@pytest.mark.parametrize("fuse_loss", [False, True])
def test_shifted_labels_alone_give_a_loss_in_evaluation(backend, fuse_loss):
    model = swapped(ShiftedOnly().eval(), fuse_loss=fuse_loss)
    logits, labels = tensor([[[0, math.log(3)], [0, 0]]]), tensor([[1, -100]])
    op = "linear_cross_entropy" if fuse_loss else "cross_entropy"
    with torch.no_grad():
        assert_is(on_our_kernel(op, model, logits, shift_labels=labels), 0.2877)


def test_the_gradient_of_the_weight_is_summed_in_float32(backend, monkeypatch):
    monkeypatch.setattr(
        _chunked_loss, "training_chunks", lambda n, *_: [(k, k + 1) for k in range(n)]
    )
    x = torch.full((1024, 1), 2.0, dtype=torch.bfloat16)
    weight = torch.zeros(2, 1, dtype=torch.bfloat16, requires_grad=True)
    with jumar.record() as launches:
        linear_cross_entropy(x, weight, torch.ones(1024).long(), reduction="sum").backward()
    assert kernels(launches)["cross_entropy_backward"] == 1024
    assert weight.grad.tolist() == [[1024], [-1024]]


WIDTH = 151936
ROW_FUNCTIONS = {
    "rms_norm": lambda x: rms_norm(x, WIDTH),
    "rotary": lambda x: rotary(x[:, :64], *torch.arange(128.0).cos().half().view(2, 64)),
    "swiglu": lambda x: swiglu(*x.chunk(2, -1)),
    "cross_entropy": lambda x: cross_entropy(x, torch.full((len(x),), 7), reduction="none"),
}


@pytest.mark.host_memory
@pytest.mark.parametrize("op", ROW_FUNCTIONS)
def test_a_row_that_starts_past_32_bits_is_read_where_it_is(backend, op):
    """Only the first and the last of 14,136 rows are used, so the others take no memory."""
    no_reserve = getattr(mmap, "MAP_NORESERVE", 0x4000)
    untouched = mmap.mmap(-1, 14136 * WIDTH * 2, mmap.MAP_PRIVATE | no_reserve)
    x = torch.frombuffer(untouched, dtype=torch.float16).view(14136, WIDTH)[::14135]
    x.copy_(torch.randn(2, WIDTH))
    torch.testing.assert_close(ROW_FUNCTIONS[op](x)[1:], ROW_FUNCTIONS[op](x[1:].clone()))


@pytest.mark.parametrize("swaps_first", [True, False])
@pytest.mark.parametrize("choice", ["auto", "sim"])
def test_lora_trains_its_copies_of_a_norm_and_the_head(choice, swaps_first):
    """The wrapped head runs its own code, which the `backend` fixture would not allow."""

    def with_lora(model):
        torch.manual_seed(1)
        config = peft.LoraConfig(
            r=2,
            target_modules=["q_proj", "gate_proj"],
            modules_to_save=["input_layernorm", "lm_head"],
            init_lora_weights=False,
        )
        model = peft.get_peft_model(model, config)
        for parameter in model.parameters():
            if parameter.requires_grad:
                nn.init.normal_(parameter, std=0.3)
        return model

    model, ids = causal()
    twin = with_lora(swapped(model, fuse_loss=True) if swaps_first else copy.deepcopy(model))
    if not swaps_first:
        jumar.swap(twin, fuse_loss=True)
    with jumar.backend(choice):
        ran = compare(with_lora(model), twin, ids, run=trained)
    assert (ran["rms_norm"], ran["swiglu"], ran["cross_entropy"]) == (3, 1, 1)
    copies = [p for name, p in twin.named_parameters() if "modules_to_save" in name]
    assert [bool(parameter.grad.any()) for parameter in copies] == [True, True]
