"""A swapped torch model follows its state: parameters, checkpoints, sizes, threads and copies."""

import collections
import contextlib
import copy
import io
import pkgutil
import signal
import sys
import threading
import types

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import jumar
from jumar._swap import recognition
from jumar.torch._swap import plan
from tests.support.environments import python
from tests.swap.test_swap_changes import Harmless, backends
from tests.swap.test_swap_recognition import Custom, dialect, rms, swapped_copy


class ZeroCentred(nn.LayerNorm):
    def __init__(self, width):
        super().__init__(width)
        del self.weight
        self.delta = nn.Parameter(torch.full((width,), 2.0))

    @property
    def weight(self):
        return 1 + self.delta if "delta" in self._parameters else self.__getattr__("weight")


class Packed(torch.Tensor):
    """It is stored divided by three, and unpacked by the function that reads it."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is functional.layer_norm:
            return function(
                *args, **kwargs | {"weight": kwargs["weight"].as_subclass(torch.Tensor) * 3}
            )
        return super().__torch_function__(function, types, args, kwargs)


def attach(layer, name, value):
    if hasattr(layer, name):
        delattr(layer, name)
    setattr(layer, name, value)


STATE_CHANGES = {
    "a plain tensor": lambda layer: attach(layer, "weight", torch.full((2,), 3.0)),
    "a subclass": lambda layer: attach(
        layer, "weight", nn.Parameter(torch.ones(2).as_subclass(Packed))
    ),
    "a tensor eps": lambda layer: attach(layer, "eps", torch.tensor(25.0)),
    "no weight": lambda layer: attach(layer, "weight", None),
    "a buffer": lambda layer: (
        delattr(layer, "bias"),
        layer.register_buffer("bias", torch.ones(2)),
    ),
}


@pytest.mark.parametrize("is_before", [True, False])
@pytest.mark.parametrize("name", STATE_CHANGES)
def test_state_that_is_not_where_it_was(name, is_before):
    plain, x = nn.LayerNorm(2), torch.tensor([[-5.0, 5.0]])
    nn.init.constant_(plain.weight, 2)
    layer, before = copy.deepcopy(plain) if is_before else swapped_copy(plain), plain(x)
    for each in (plain, layer):
        STATE_CHANGES[name](each)
    jumar.swap(layer)
    torch.testing.assert_close(layer(x), plain(x))
    assert not torch.allclose(plain(x), before)


def test_a_weight_that_is_a_property_or_arrives_later():
    computed, streamed, x = ZeroCentred(2), nn.LayerNorm(2), torch.tensor([[-5.0, 5.0]])
    del streamed.weight
    jumar.swap(nn.ModuleList([computed, streamed]))
    streamed.weight = torch.full((2,), 3.0)
    for layer in (computed, streamed):
        torch.testing.assert_close(layer(x), torch.tensor([[-3.0, 3.0]]))
    computed(x).square().sum().backward()
    torch.testing.assert_close(computed.delta.grad, torch.full((2,), 6.0))


@pytest.mark.parametrize("shard", [0, 5])
@pytest.mark.parametrize("make", [lambda: nn.LayerNorm(16), lambda: dialect("rounds once")])
def test_a_layer_that_is_swapped_while_partitioned(make, shard):
    layer, x = make(), torch.randn(3, 16)
    expected, whole = layer(x), [parameter.data for parameter in layer.parameters()]
    for parameter in layer.parameters():
        parameter.data = parameter.data[:shard]
    report = jumar.swap(layer)
    for parameter, data in zip(layer.parameters(), whole, strict=True):
        parameter.data = data
    torch.testing.assert_close(layer(x), expected)
    assert report.swapped or (shard == 0 and isinstance(layer, Custom))
    assert backends(layer, x) == ["cpu"] * len(report.swapped)


@pytest.mark.parametrize("name", ["offset", "bias first"])
def test_a_parameter_that_the_layer_does_not_save_may_be_stepped(name):
    def gradient(layer):
        x = torch.linspace(-1, 2, 48).view(3, 16).requires_grad_()
        y = layer(x)
        with torch.no_grad():
            (layer.w if name == "offset" else layer.b).add_(1)
        return torch.autograd.grad(y.pow(3).sum(), x)

    layer = dialect(name)
    torch.testing.assert_close(gradient(swapped_copy(layer)), gradient(layer), rtol=1e-4, atol=1e-3)


def test_a_weight_that_was_made_in_inference_mode():
    with torch.inference_mode():
        layer = dialect("offset").requires_grad_(False)
    jumar.swap(layer)
    with jumar.record() as launches:
        layer(torch.randn(3, 16, requires_grad=True)).sum().backward()
    assert [launch.backend for launch in launches] == ["cpu", "cpu"]


@contextlib.contextmanager
def doing(action, model):
    action(model)
    yield


BETWEEN_THE_PASSES = {
    "a hook": lambda model: model[1].register_forward_hook(lambda *_: None),
    "a counter": lambda model: FlopCounterMode(display=False),
    "a mode": lambda model: Harmless(),
    "the reference": lambda model: jumar.backend("reference"),
    "restore": lambda model: doing(jumar.restore, model),
}


@pytest.mark.parametrize("is_reentrant", [False, True])
@pytest.mark.parametrize("name", [*BETWEEN_THE_PASSES, "swap"])
def test_a_recomputation_follows_the_forward_pass(name, is_reentrant):
    plain = nn.Sequential(
        nn.Linear(16, 16), nn.LayerNorm(16), nn.GELU(), dialect("rounds twice"), nn.Tanh()
    )
    model, x = copy.deepcopy(plain), torch.randn(16, 16, requires_grad=True)
    if name != "swap":
        jumar.swap(model)
    between = BETWEEN_THE_PASSES.get(name, lambda model: doing(jumar.swap, model))
    with jumar.record() as launches:
        loss = checkpoint(model, x, use_reentrant=is_reentrant).pow(3).sum()
    assert [launch.backend for launch in launches] == ["cpu"] * 2 * (name != "swap")
    with between(model):
        loss.backward()
    plain(x).pow(3).sum().backward()
    gradients = ([p.grad for p in each.parameters()] for each in (model, plain))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
    assert (type(model[1]) is nn.LayerNorm) == (name == "restore")


def test_a_change_that_a_recomputation_cannot_follow_is_an_error():
    layer = swapped_copy(dialect("rounds once"))
    loss = checkpoint(layer, torch.randn(3, 16), use_reentrant=False).sum()
    layer.formula = lambda s, x: x * s.w
    with pytest.raises(RuntimeError, match="changed between a checkpointed forward pass"):
        loss.backward()


class Routed(nn.Module):
    def __init__(self, layer, transposes):
        super().__init__()
        self.layer, self.transposes = layer, transposes

    def forward(self, x):
        chosen = x[x[:, 0] > 0]
        return self.layer(chosen.T if self.transposes else chosen)


@pytest.mark.parametrize("tool", ["export", "compile"])
@pytest.mark.parametrize("name", ["gelu", "LayerNorm", "RMSNorm", "rounds twice", "columns"])
def test_a_size_that_depends_on_the_data(name, tool):
    torch.compiler.reset()
    x = torch.randn(9, 16)
    if name == "gelu":
        plain, model = Routed(functional.gelu, True), Routed(jumar.torch.gelu, True)
    elif name == "columns":
        plain = Routed(lambda x: functional.layer_norm(x.T, [16]).T, True)
        model = Routed(lambda x: jumar.torch.layer_norm(x, 16, begin_dim=0), True)
    else:
        plain = Routed(getattr(nn, name)(16) if "Norm" in name else dialect(name), False)
        jumar.swap(model := copy.deepcopy(plain))
    if tool == "export":
        traced = torch.export.export(model, (x,)).run_decompositions().module()
    else:
        traced = torch.compile(model, backend="aot_eager", fullgraph=True)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        torch.testing.assert_close(traced(x), plain(x))
        assert backends(traced, x) == ["cpu"]


def test_a_forward_pass_survives_a_restore_in_the_middle_of_it():
    model = nn.Sequential(nn.Identity(), nn.LayerNorm(8), nn.GELU(), nn.LayerNorm(8))
    x, begun = torch.randn(3, 8), []
    expected = model(x)
    jumar.swap(model)
    begun += [model.forward, model[3].forward]
    with model[0].register_forward_hook(lambda *_: jumar.restore(model)):
        torch.testing.assert_close(model(x), expected)
    torch.testing.assert_close([begun[0](x), begun[1](x)], [expected, model[3](x)])


def test_threads_may_swap_restore_and_run_at_once():
    model, x, results = nn.Sequential(nn.LayerNorm(8), nn.GELU()) * 8, torch.randn(3, 8), []
    expected, interval = model(x), sys.getswitchinterval()

    def work(toggles):
        for _ in range(100):
            for action in (jumar.swap, jumar.restore) * toggles:
                action(model)
            results.append(model(x))

    threads = [threading.Thread(target=work, args=[toggles]) for toggles in (1, 1, 0)]
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    torch.testing.assert_close(results, [expected] * 300, rtol=1e-4, atol=1e-4)


def test_a_thread_that_outlives_the_main_one_can_swap():
    script = """
import threading, torch, jumar.torch._swap
class Norm(torch.nn.Module):
    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
def serve():
    threading.main_thread().join()
    print(jumar.swap(Norm()).swapped)
threading.Thread(target=serve).start()
"""
    assert python("-c", script).stdout == "('',)\n"


@pytest.mark.parametrize("when", ["probing", "running"])
def test_a_signal_handlers_error_reaches_the_caller(when, monkeypatch):
    def handler(*_):
        raise ValueError("time is up")

    def interrupted(*_):
        signal.raise_signal(signal.SIGUSR1)

    layer = swapped_copy(nn.LayerNorm(8))
    monkeypatch.setattr(
        *((recognition, "_eps") if when == "probing" else (plan, "run")), interrupted
    )
    earlier = signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(ValueError, match="time is up"):
            jumar.swap(Custom(lambda s, x: rms(x))) if when == "probing" else layer(torch.ones(8))
    finally:
        signal.signal(signal.SIGUSR1, earlier)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.step, self.lock = nn.LayerNorm(8), torch.zeros(()), threading.Lock()
        self.recent, self.calls = collections.deque(), collections.defaultdict(int)
        self.cache = types.SimpleNamespace(keys={"all": [torch.zeros(1, requires_grad=True) * 1]})

    def forward(self, x):
        with self.lock:
            self.step += 1
        self.recent.append(len(x))
        self.calls["forward"] += 1
        self.cache.keys["all"][0] += 1
        self.added = True
        return self.norm(x) * self.step


def test_an_example_leaves_no_state():
    model = Stateful()
    before = dict(vars(model))
    assert jumar.swap(model, example_inputs=torch.randn(2, 8)).ran == ("norm",)
    assert {name: id(v) for name, v in vars(model).items()} == {n: id(v) for n, v in before.items()}
    assert not any([model.step, model.recent, model.calls, model.cache.keys["all"][0]])


def test_loading_with_weights_only():
    jumar.swap(model := nn.Sequential(nn.LayerNorm(8), nn.GELU()))
    torch.save(model, file := io.BytesIO())
    names = torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(file.getvalue()))
    with torch.serialization.safe_globals([pkgutil.resolve_name(name) for name in names]):
        loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert backends(loaded, torch.randn(3, 8)) == ["cpu"]


def test_a_wrong_keyword_is_still_an_error():
    layer, x = swapped_copy(nn.LayerNorm(8)), torch.randn(3, 8)
    torch.testing.assert_close(layer(input=x), layer(x))
    with pytest.raises(TypeError, match="unexpected keyword"):
        layer(x=x)
