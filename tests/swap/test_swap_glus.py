"""A swapped gated product gives what the layer's own code gives."""

from contextlib import contextmanager
from functools import partial

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional

import jumar
from tests.swap.sites import (
    ByMethod,
    Gated,
    assert_agree,
    causal,
    compare,
    leaf,
    results,
    swapped,
    trained,
)


class PackedGateSecond(Gated):
    def forward(self, x):
        up, gate = self.up(x).chunk(2, -1)
        return up * functional.gelu(gate, approximate="tanh")


class ByVariable(Gated):
    def forward(self, x):
        hidden = functional.silu(self.gate(x))
        up = self.up(x)
        hidden = hidden * up
        return hidden


class UsedTwice(Gated):
    def forward(self, x):
        hidden = self.act(self.gate(x))
        product = hidden * self.up(x)
        return product + hidden


class Broadcast(Gated):
    def forward(self, x):
        return self.act(self.gate(x)) * self.up(x)[:1]


class ChangesItsGate(Gated):
    def forward(self, x):
        gate = self.gate(x)
        return self.act(gate) * gate.neg_()


class PermutedUp(Gated):
    def forward(self, x):
        up = self.up(x).T.contiguous().T
        return (up * self.act(self.gate(x))).T.view(-1)


class ClampedSiLU(nn.Module):
    def forward(self, x):
        return functional.silu(x.clamp(max=50))


GLUS = {
    "silu": (Gated, "swiglu"),
    "erf": (lambda: Gated(nn.GELU()), "geglu"),
    "spelt-out tanh": (lambda: Gated(transformers.activations.NewGELUActivation()), "geglu"),
    "packed": (PackedGateSecond, "geglu"),
    "variable": (ByVariable, "swiglu"),
    "method": (ByMethod, "swiglu"),
}
NOT_GLUS = {
    "relu": lambda: Gated(nn.ReLU()),
    "quick gelu": lambda: Gated(transformers.activations.QuickGELUActivation()),
    "clamped": lambda: Gated(ClampedSiLU()),
    "parameters": lambda: Gated(nn.PReLU()),
    "used twice": UsedTwice,
    "broadcast": Broadcast,
    "permuted": PermutedUp,
}


@pytest.mark.parametrize("form", GLUS)
def test_a_gated_product_is_one_kernel(backend, form):
    make, op = GLUS[form]
    model = make()
    assert compare(model, swapped(model), leaf(3, 8)) == {op: 1, f"{op}_backward": 1}


@pytest.mark.parametrize("form", NOT_GLUS)
def test_another_product_keeps_its_code(form):
    model = NOT_GLUS[form]()
    assert not compare(model, swapped(model), leaf(3, 8))


class Product(nn.Module):
    def forward(self, gate, up):
        return functional.silu(gate) * up


def test_the_factors_may_change_afterwards_if_the_gate_needs_no_gradient():
    def run(model, gate, up):
        def call(gate, up):
            gate, up = gate.clone(), up.clone()
            return model(gate, up) + gate.add_(1) + up.add_(1)

        return results(model, gate, up, call=call)

    compare(Product(), swapped(Product()), torch.randn(3, 8), leaf(3, 8), run=run)


class CheapInInference(nn.Module):
    def forward(self, x):
        return functional.gelu(x) if torch.is_grad_enabled() else functional.silu(x)


class CheapUnderAutocast(nn.Module):
    def forward(self, x):
        return functional.silu(x) if torch.is_autocast_enabled("cpu") else functional.gelu(x)


class CheapByDefaultDtype(nn.Module):
    def forward(self, x):
        is_usual = torch.get_default_dtype() == torch.float32
        return functional.gelu(x) if is_usual else functional.silu(x)


@contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    ("activation", "mode"),
    [
        (CheapInInference, torch.no_grad),
        (CheapUnderAutocast, partial(torch.autocast, "cpu")),
        (CheapByDefaultDtype, float64_by_default),
    ],
    ids=["grad mode", "autocast", "default dtype"],
)
@pytest.mark.parametrize(
    "make", [Gated, lambda act: nn.Sequential(nn.LayerNorm(8), act)], ids=["gated", "after a norm"]
)
def test_an_activation_that_depends_on_a_mode_follows_it(make, activation, mode):
    model, x = make(activation()), torch.randn(3, 8)
    twin = swapped(model)
    with mode():
        assert_agree([twin(x)], [model(x)])


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_gate_may_change_between_the_activation_and_the_product(mode):
    model, x = ChangesItsGate(), torch.randn(3, 8)
    twin = swapped(model)
    with mode():
        assert_agree([twin(x)], [model(x)])


@pytest.mark.parametrize(
    ("architecture", "settings", "op"),
    [
        ("phi3", {}, "swiglu"),
        ("gemma", {}, "geglu"),
        ("mixtral", {"num_local_experts": 2, "experts_implementation": "eager"}, "swiglu"),
        ("mixtral", {"num_local_experts": 2, "experts_implementation": "batched_mm"}, "swiglu"),
    ],
    ids=["packed", "two projections", "looped experts", "batched experts"],
)
def test_the_gated_products_of_transformers(backend, architecture, settings, op):
    model, ids = causal(architecture, **settings)
    ran = compare(model, swapped(model), ids, run=trained)
    assert ran[op] == ran[f"{op}_backward"] > 0


class ChangesAnAlias(nn.Module):
    def halve(self, alias, up):
        alias.mul_(0.5)
        return up

    def forward(self, gate, up):
        alias = gate.view_as(gate)
        return functional.silu(gate) * self.halve(alias, up)


def test_a_gate_that_changes_through_an_alias_before_its_product_raises():
    model = ChangesAnAlias()
    assert jumar.swap(model).glus
    with pytest.raises(RuntimeError, match="changed its gate in place"):
        model(torch.randn(2, 8), torch.randn(2, 8))
