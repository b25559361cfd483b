"""Small models, and comparisons with their unswapped twins, for the tests of swapped sites."""

import copy
from collections import Counter

import torch
import transformers
from torch import nn
from transformers.models.llama import modeling_llama as llama

import jumar

VOCABULARY = 40
SIZES = {
    **{"vocab_size": VOCABULARY, "hidden_size": 16, "intermediate_size": 24, "head_dim": 8},
    **{"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1},
    **{"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "initializer_range": 0.3},
}


def causal(architecture="llama", **settings):
    """The weights are large, so that every step of the model shows in its results."""
    config = transformers.AutoConfig.for_model(architecture, **SIZES | settings)
    ids = torch.randint(3, VOCABULARY, (2, 5))
    return transformers.AutoModelForCausalLM.from_config(config), ids


def swapped(model, **options):
    twin = copy.deepcopy(model)
    jumar.swap(twin, **options)
    return twin


def kernels(launches):
    return Counter(launch.op for launch in launches if launch.backend != "reference")


def assert_agree(found, expected):
    """Compares by the L2 norm, to a few roundings of the dtype."""
    assert [value is None for value in found] == [value is None for value in expected]
    for a, b in zip(found, expected, strict=True):
        if b is not None:
            assert (a.shape, a.dtype) == (b.shape, b.dtype)
            tolerance = 2e-5 if b.dtype == torch.float32 else 4 * torch.finfo(b.dtype).eps
            assert (a.double() - b.double()).norm() <= tolerance * b.double().norm()


def assert_as_accurate(found, expected, exact):
    """In 16 bits the two models round differently, so each is measured against float32."""
    assert [value.dtype for value in found] == [value.dtype for value in expected]
    ours, theirs = (
        sum((a.float() - b).norm() / b.norm() for a, b in zip(values, exact, strict=True))
        for values in (found, expected)
    )
    assert ours <= 2 * theirs


def results(model, *inputs, call=None):
    model.zero_grad()
    inputs = [x.detach().requires_grad_(x.requires_grad) for x in inputs]
    outputs = (model if call is None else call)(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    sum((y.flatten() * torch.arange(y.numel()).cos()).sum() for y in outputs).backward()
    return [*outputs, *(leaf.grad for leaf in (*inputs, *model.parameters()))]


def trained(model, ids, **arguments):
    model.zero_grad()
    output = model(ids, **{"labels": ids, "use_cache": False} | arguments)
    output.loss.backward()
    return [output.loss, output.logits, *(parameter.grad for parameter in model.parameters())]


def compare(model, twin, *inputs, run=results):
    """Returns how often each of our kernels ran."""
    with jumar.record() as launches:
        found = run(twin, *inputs)
    assert_agree(found, run(model, *inputs))
    return kernels(launches)


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def turn(x, cos, sin):
    return x * cos + llama.rotate_half(x) * sin


def turn_both(q, k, cos, sin):
    return turn(q, cos[:, None], sin[:, None]), turn(k, cos[:, None], sin[:, None])


def attention(rotate):
    class Attention(nn.Module):
        def forward(self, *arguments, **keywords):
            return rotate(*arguments, **keywords)

    return Attention()


def rotary_inputs(width=8, dtype=torch.float32, table_dtype=None):
    q, k = (leaf(2, 33, heads, 8, dtype=dtype).transpose(1, 2) for heads in (4, 2))
    return q, k, *torch.randn(2, 2, 33, width, dtype=table_dtype or dtype)


class Gated(nn.Module):
    def __init__(self, act=None):
        super().__init__()
        self.gate, self.up, self.act = nn.Linear(8, 8), nn.Linear(8, 8), act or nn.SiLU()

    def forward(self, x):
        return self.act(self.gate(x)) * self.up(x)


class ByMethod(Gated):
    def product(self, x):
        return self.act(self.gate(x)) * self.up(x)

    def forward(self, x):
        return self.product(x)


def double(layer, inputs, output):
    return 2 * output


def wrap_forward(layer):
    forward = layer.forward
    layer.forward = lambda x: forward(x) + 1


def under_autocast(dtype, model, ids):
    model.zero_grad()
    with torch.autocast("cpu", dtype):
        output = model(ids, labels=ids)
    output.loss.backward()
    return [output.loss, output.logits, *(parameter.grad for parameter in model.parameters())]
