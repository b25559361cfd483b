"""A swapped rotary call gives what the function's own code gives."""

import sys

import pytest
import torch
from transformers.models.cohere import modeling_cohere as cohere
from transformers.models.deepseek_v3 import modeling_deepseek_v3 as deepseek
from transformers.models.glm4 import modeling_glm4 as glm4
from transformers.models.gpt_neox import modeling_gpt_neox as neox
from transformers.models.gpt_oss import modeling_gpt_oss as gpt_oss
from transformers.models.llama import modeling_llama as llama
from transformers.models.olmo2 import modeling_olmo2 as olmo2

from tests.swap.sites import attention, compare, rotary_inputs, swapped, turn_both


def widened(q, k, cos, sin):
    return turn_both(q.float(), k.float(), cos.float(), sin.float())


def backwards(q, k, cos, sin):
    return turn_both(q, k, cos, -sin)


def only_queries(q, k, cos, sin):
    return turn_both(q, k, cos, sin)[0], k * 1


def scaled(q, k, cos, sin):
    return turn_both(q * 1.001, k, cos, sin)


def narrowed_tables(q, k, cos, sin):
    return turn_both(q, k, cos.bfloat16(), sin.bfloat16())


def only_when_short(q, k, cos, sin):
    return turn_both(q, k, cos, sin if q.shape[2] < 30 else -sin)


def only_the_first_tokens(q, k, cos, sin):
    first = turn_both(q[:, :, :30], k[:, :, :30], cos[:, :30], sin[:, :30])
    return torch.cat((first[0], q[:, :, 30:]), 2), torch.cat((first[1], k[:, :, 30:]), 2)


DIALECTS = {
    "halves": (llama.apply_rotary_pos_emb, 8),
    "neighbours": (cohere.apply_rotary_pos_emb, 8),
    "neighbours with a table of halves": (glm4.apply_rotary_pos_emb, 4),
    "a part of the head": (neox.apply_rotary_pos_emb, 4),
    "each angle once": (gpt_oss.apply_rotary_pos_emb, 4),
    "neighbours into halves": (deepseek.apply_rotary_pos_emb_interleave, 8),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_rotary_dialects(backend, dialect):
    function, width = DIALECTS[dialect]
    model, inputs = attention(function), rotary_inputs(width)
    twin = swapped(model)
    assert compare(model, twin, *inputs) == {"rotary": 2, "rotary_backward": 2}
    for ours, theirs in zip(twin(*inputs), model(*inputs), strict=True):
        assert ours.is_contiguous() == theirs.is_contiguous()


@pytest.mark.parametrize(
    ("function", "table_dtype"),
    [
        (turn_both, torch.bfloat16),
        (olmo2.apply_rotary_pos_emb, torch.float32),
        (widened, torch.bfloat16),
    ],
    ids=["narrow", "wide tables", "wide result"],
)
def test_rotary_keeps_the_dtypes_of_its_function(backend, function, table_dtype):
    model, inputs = attention(function), rotary_inputs(8, torch.bfloat16, table_dtype)
    assert compare(model, swapped(model), *inputs)["rotary"] == 2


@pytest.mark.parametrize(
    "function",
    [backwards, only_queries, scaled, narrowed_tables, only_when_short, only_the_first_tokens],
)
def test_what_is_nearly_rotary_keeps_its_code(function):
    model = attention(function)
    assert not compare(model, swapped(model), *rotary_inputs())


def test_tables_that_learn_get_their_gradients():
    model, inputs = attention(turn_both), rotary_inputs()
    compare(model, swapped(model), *(x.detach().requires_grad_() for x in inputs))


def test_a_patch_of_what_the_rotary_function_calls_is_followed(monkeypatch):
    model, inputs = attention(turn_both), rotary_inputs()
    twin = swapped(model)
    assert compare(model, twin, *inputs)["rotary"] == 2
    with monkeypatch.context() as patches:
        patches.setattr(
            sys.modules[turn_both.__module__], "turn", lambda x, cos, sin: x * cos + x * sin
        )
        assert not compare(model, twin, *inputs)
    assert compare(model, twin, *inputs)["rotary"] == 2
