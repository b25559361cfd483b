"""Estimates a training step and a decoding step of Qwen3-8B, with no weights."""

from typing import Any

import torch
import transformers

import jumar

TRAINING_TOKENS, DECODING_BATCH, CONTEXT_LENGTH = 4096, 8, 1024


def _qwen3_8b() -> Any:
    config = transformers.Qwen3Config(
        vocab_size=151936,
        hidden_size=4096,
        intermediate_size=12288,
        num_hidden_layers=36,
        num_attention_heads=32,
        num_key_value_heads=8,
        head_dim=128,
    )
    with torch.device("meta"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def training() -> str:
    tokens = torch.zeros(1, TRAINING_TOKENS, dtype=torch.int64)
    inputs = {"input_ids": tokens, "labels": tokens, "use_cache": False}
    return repr(jumar.estimate(_qwen3_8b(), inputs, backward=True))


def decoding() -> str:
    model = _qwen3_8b().eval()
    config, cache = model.config, transformers.DynamicCache()
    shape = DECODING_BATCH, config.num_key_value_heads, CONTEXT_LENGTH, config.head_dim
    for layer in range(config.num_hidden_layers):
        cache.update(*torch.empty(2, *shape, dtype=torch.bfloat16, device="meta"), layer)
    tokens = torch.zeros(DECODING_BATCH, 1, dtype=torch.int64)
    return repr(jumar.estimate(model, {"input_ids": tokens, "past_key_values": cache}))
