"""jumar.backend and jumar.record."""

import os
import threading

import pytest
import torch

import jumar
from jumar import _core
from jumar.torch import layer_norm, reduce_sum
from tests.support.environments import python


def backends(launches):
    return [launch.backend for launch in launches]


def test_what_an_entry_says():
    with jumar.record() as launches:
        for name in ("auto", "sim", "reference"):
            with jumar.backend(name):
                reduce_sum(torch.ones(4, 40), 0)
    assert [(e.op, e.backend, e.variant, e.simulated) for e in launches] == [
        ("reduce_sum", "cpu", f"columns/{_core.simd_level()}", False),
        ("reduce_sum", "sim", "columns", True),
        ("reduce_sum", "reference", "formula", False),
    ]


def test_a_record_is_a_list_that_fills_while_it_is_open():
    x = torch.ones(4)
    with jumar.record() as outer:
        assert isinstance(outer, list)
        assert not outer
        reduce_sum(x)
        assert len(outer) == 1
        with jumar.record() as inner:
            layer_norm(x, 4)
        assert outer[-1] == inner[0]
        reduce_sum(x)
        outer.clear()
        reduce_sum(x)
    reduce_sum(x)
    assert ([e.op for e in outer], [e.op for e in inner]) == (["reduce_sum"], ["layer_norm"])


def test_choices_nest_and_survive_an_exception():
    x = torch.ones(4)
    with jumar.record() as launches:
        with jumar.backend("sim"):
            with pytest.raises(KeyError), jumar.backend("reference"):
                raise KeyError
            reduce_sum(x)
        reduce_sum(x)
    assert backends(launches) == ["sim", "cpu"]


def test_a_choice_holds_for_one_thread_and_a_record_for_all():
    with jumar.backend("sim"), jumar.record() as launches:
        thread = threading.Thread(target=reduce_sum, args=(torch.ones(4),))
        thread.start()
        thread.join()
    assert backends(launches) == ["cpu"]


@pytest.mark.parametrize(
    ("forward", "backward"), [("sim", "auto"), ("auto", "sim"), ("reference", "sim")]
)
def test_a_backward_pass_uses_the_back_end_of_its_forward(forward, backward):
    with jumar.record() as launches:
        with jumar.backend(forward):
            y = layer_norm(torch.randn(4, requires_grad=True), 4)
        with jumar.backend(backward):
            y.sum().backward()
    assert backends(launches) == ["cpu" if forward == "auto" else forward] * 2


@pytest.mark.parametrize("name", ["cpu", "", None])
def test_an_unknown_back_end(name):
    with pytest.raises(ValueError, match="must be 'auto', 'sim' or 'reference'"):
        jumar.backend(name)


def test_the_environment_sets_the_default():
    script = """
import torch, jumar
with jumar.record() as launches:
    jumar.torch.reduce_sum(torch.ones(4))
print(launches[0].backend)
"""
    assert python("-c", script, env=os.environ | {"JUMAR_BACKEND": "sim"}).stdout == "sim\n"
    wrong = python("-c", script, env=os.environ | {"JUMAR_BACKEND": "npu"})
    assert "JUMAR_BACKEND must be 'auto', 'sim' or 'reference', got 'npu'" in wrong.stderr
