"""The shared checks fail when they should."""

import pytest
import torch

from tests.support.calls import assert_all_equal, case_in_torch, judge_arrays, ours, to_numpy
from tests.support.strategy_cases import map_case


def test_results_are_refused_without_their_gradients_or_with_wrong_ones():
    case = map_case("softmax", (5, 40), "float32")
    y, dx = map(to_numpy, ours("softmax", *case_in_torch(case)))
    judge_arrays(case, *case.inputs(), [y, dx])
    with pytest.raises(ValueError, match="zip"):
        judge_arrays(case, *case.inputs(), [y])
    with pytest.raises(AssertionError, match="relative error"):
        judge_arrays(case, *case.inputs(), [y, dx * 2])


def test_sequences_of_different_lengths_are_not_equal():
    x = torch.ones(3)
    with pytest.raises(ValueError, match="zip"):
        assert_all_equal([x], [x, x])
