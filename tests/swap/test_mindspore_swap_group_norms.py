"""MindSpore's GroupNorms, swapped and replaced."""

import mindspore
import pytest
from mindspore import mint, nn

import jumar
from jumar.mindspore import GroupNorm
from tests.mindspore.test_mindspore_layers import randomised
from tests.support.mindspore_calls import in_mode, pynative_and_slow_graph
from tests.swap.test_mindspore_swap import assert_close, ops_of, randn, results_of

pytestmark = pytest.mark.usefixtures("mindspore_directory")


class InFloat32(nn.GroupNorm):
    def construct(self, x):
        return super().construct(x.astype(mindspore.float32)).astype(x.dtype)


class Doubled(nn.GroupNorm):
    def _cal_output(self, x):
        return 2 * super()._cal_output(x)


@pynative_and_slow_graph
@pytest.mark.parametrize("after", [nn.SiLU, nn.Tanh])
@pytest.mark.parametrize("cls", [nn.GroupNorm, mint.nn.GroupNorm, InFloat32])
def test_a_swapped_group_norm(mode, cls, after):
    model, x = randomised(nn.SequentialCell([cls(4, 12), after()])), randn(2, 12, 3, 5)
    expected, report = results_of(model, x), jumar.swap(model)
    assert ("with the SiLU after it" in str(report)) == (after is nn.SiLU)
    with in_mode(mode, model) as cell:
        assert ops_of(cell, x) == ["group_norm"]
        assert_close(results_of(cell, x), expected)


def test_a_subclass_with_other_arithmetic_is_left():
    assert list(jumar.swap(Doubled(4, 12)).skipped) == [""]


@pynative_and_slow_graph
def test_our_layer_stands_in_for_mindspores(backend, mode):
    theirs, x = randomised(nn.SequentialCell([nn.GroupNorm(4, 12), nn.SiLU()])), randn(2, 12, 7)
    expected = results_of(theirs, x)
    with in_mode(mode, randomised(GroupNorm(4, 12, activation="silu"))) as cell:
        assert ops_of(cell, x) == ["group_norm"]
        assert_close(results_of(cell, x), expected)
