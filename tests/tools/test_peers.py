"""Every operator has peers that compute what it does, and `jumar bench` checks all it times."""

import pytest
import torch

import jumar.torch
from jumar._operators import OPERATORS
from jumar._tools import peers
from jumar._tools.bench import measure
from jumar._tools.bench.contenders import Job
from jumar._tools.cli import main
from jumar._verify.cases import Case

CASES = [
    Case(operator, (8, 64), "float32", options)
    for operator in OPERATORS.values()
    for options in operator.examples.variants
]


def checked(case, backward, names=()):
    return measure._checked_contenders(Job(case, backward, *case.inputs()), names)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_peer_agrees_with_the_formula(case):
    for backward in (False, True) if case.operator.backward_kernel else (False,):
        contenders, left_out, _ = checked(case, backward, ["eager", "onnxruntime", "mindspore"])
        assert set(left_out.values()) <= {"no kernel"}
        assert "eager" in contenders
        assert backward or "onnxruntime" in contenders


def test_an_operator_without_peers_is_an_error(monkeypatch, capsys):
    monkeypatch.delitem(peers._all_peers(), "softmax")
    with pytest.raises(ValueError, match="softmax has no peers"):
        peers.torch_baseline("softmax", torch.ones(3))
    assert main(["bench", "softmax", "8x64"]) == 2
    assert "softmax has no peers" in capsys.readouterr().err


@pytest.mark.parametrize(("place", "name"), [(0, "dx"), (1, "dresidual"), (3, "dweight")])
def test_bench_checks_every_gradient(monkeypatch, place, name):
    right = jumar.torch.add_rms_norm

    def spoiled(*arguments):
        arguments = list(arguments)
        arguments[place] = arguments[place].clone()
        arguments[place].register_hook(lambda gradient: gradient * 1.01)
        return right(*arguments)

    # It has enough rows that only some are checked.
    case = Case(OPERATORS["add_rms_norm"], (300, 512), "float32")
    checked(case, backward=True)
    monkeypatch.setattr(jumar.torch, "add_rms_norm", spoiled)
    with pytest.raises(measure.WrongResultError, match=f"float32: {name} "):
        checked(case, backward=True)
