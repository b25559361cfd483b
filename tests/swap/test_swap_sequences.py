"""Random sequences of changes leave a swapped torch model in step with its unswapped twin."""

import contextlib
import copy
import pickle
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrize
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import jumar
from tests.swap.twins import Twins, run_sequences

WIDTH, EPS = 16, 1e-6
STOCK, RMS, GELU, OFFSET, LAST = 1, 4, 2, 5, 6
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-9, torch.float16: 3e-2}


class Rms(nn.Module):
    offset = 0

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(WIDTH))

    def scale(self, x):
        return torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + EPS)

    def forward(self, x):
        wide = x if x.dtype == torch.float64 else x.float()
        return (wide * self.scale(wide) * (self.offset + self.weight)).to(x.dtype)


class Offset(Rms):
    offset = 1


class Tripled(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            result = function(*args, **kwargs or {})
        return result * 3 if function is functional.layer_norm else result


def halve(x):
    return 0.5


def double_output(layer, inputs, y):
    return y * 2


def shifted(forward):
    return lambda self, x: forward(self, x) + 1


PATCHES = {
    "global": (sys.modules[__name__], "EPS", 0.5),
    "class attribute": (Rms, "offset", 1),
    "method": (Rms, "scale", lambda self, x: torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 2)),
    "forward": (Rms, "forward", shifted(Rms.forward)),
    "torch's forward": (nn.LayerNorm, "forward", shifted(nn.LayerNorm.forward)),
    "torch's activation": (nn.GELU, "forward", shifted(nn.GELU.forward)),
}


def new_model():
    torch.manual_seed(0)
    layers = nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH)
    model = nn.Sequential(*layers, Rms(), Offset(), nn.RMSNorm(WIDTH, 1e-6))
    for index in (STOCK, RMS, OFFSET, LAST):
        nn.init.uniform_(model[index].weight, 0.5, 1.5)
    return model


class TorchTwins(Twins):
    changes = (
        *[("swap",), ("restore",), ("swap_with_example",), ("swap_excluding",), ("compare",)],
        *[("duplicate", copy.deepcopy), ("duplicate", lambda m: pickle.loads(pickle.dumps(m)))],
        *[("cast", dtype) for dtype in TOLERANCES],
        *[(action, name) for action in ("patch", "unpatch") for name in PATCHES],
        *[("set", STOCK, "eps", eps) for eps in (1e-5, 0.5, torch.tensor(2.0))],
        *[("set", RMS, "scale", halve), ("set", OFFSET, "offset", 0), ("set", LAST, "eps", 1.0)],
        ("set", GELU, "approximate", "tanh"),
        *[("move", STOCK, name, how) for name in ("weight", "bias") for how in ("none", "buffer")],
        *[("move", STOCK, "weight", "subclass"), ("move", RMS, "weight", "attribute")],
        *[("parametrize", RMS), ("freeze", OFFSET), ("freeze", 0), ("evaluate",)],
        *[("hook", STOCK), ("hook", GELU), ("unhook",)],
        *[
            ("compare_checkpointed", between)
            for between in ("swap", "restore", "count", "reference")
        ],
        ("compare_checkpointed", "nothing", True),
    )

    def __init__(self):
        super().__init__(new_model(), new_model(), PATCHES)
        self.dtype, self.can_copy = torch.float32, True
        self.x, self.dy = torch.randn(2, 6, WIDTH)

    def swap_with_example(self):
        jumar.swap(self.model, example_inputs=self.x.to(self.dtype))

    def swap_excluding(self):
        jumar.swap(self.model, exclude=[Offset, "2"])

    def duplicate(self, function):
        if self.can_copy:
            self.model, self.twin, self.hooks = function(self.model), function(self.twin), []

    def cast(self, dtype):
        if self.can_copy:
            self.model.to(dtype)
            self.twin.to(dtype)
            self.dtype = dtype

    def move(self, index, name, how):
        for layer in self.both(index):
            if parametrize.is_parametrized(layer):
                return
            value = torch.linspace(1, 2, WIDTH, dtype=self.dtype)
            delattr(layer, name)
            if how == "buffer":
                layer.register_buffer(name, value)
            elif how == "subclass":
                setattr(layer, name, value.as_subclass(Tripled))
            else:
                setattr(layer, name, value if how == "attribute" else None)
        # A cast would miss such a weight, and the subclass cannot be copied.
        self.can_copy &= how in ("buffer", "none")

    def parametrize(self, index):
        for layer in self.both(index):
            if isinstance(layer.weight, nn.Parameter):
                parametrize.register_parametrization(layer, "weight", nn.Softplus())
        self.can_copy = False

    def freeze(self, index):
        for layer in self.both(index):
            layer.requires_grad_(False)

    def evaluate(self):
        self.model.eval()
        self.twin.eval()

    def hook(self, index):
        self.hooks += [layer.register_forward_hook(double_output) for layer in self.both(index)]

    def results(self, model, call, between=contextlib.nullcontext):
        x = self.x.to(self.dtype, copy=True).requires_grad_()
        model.zero_grad()
        y = call(model, x)
        with between():
            y.backward(self.dy.to(self.dtype))
        tensors = (y, x.grad, *(parameter.grad for parameter in model.parameters()))
        return [None if tensor is None else tensor.detach().numpy() for tensor in tensors]

    def compare(self, call=nn.Module.__call__, between=contextlib.nullcontext):
        expected = self.results(self.twin, nn.Module.__call__)
        self.agree(self.results(self.model, call, between), expected, TOLERANCES[self.dtype])

    def compare_checkpointed(self, action, is_reentrant=False):
        def between():
            if action in ("swap", "restore"):
                getattr(self, action)()
            if action == "count":
                return FlopCounterMode(display=False)
            return jumar.backend("reference" if action == "reference" else "auto")

        self.compare(lambda model, x: checkpoint(model, x, use_reentrant=is_reentrant), between)


@pytest.mark.filterwarnings("ignore:Mismatch dtype")
def test_a_swapped_model_stays_in_step_with_its_twin():
    run_sequences(TorchTwins, 150)
