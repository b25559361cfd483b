"""Builds tiny models of transformers' architectures from their configs, with inputs to match."""

import re
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch import Tensor, nn

Inputs = dict[str, Tensor]

WIDTH, VOCABULARY, BATCH, LENGTH, IMAGE = 64, 96, 4, 24, 32
# Each of these applies to the configs that have the attribute.
_TINY = {
    **dict.fromkeys(("hidden_size", "d_model", "embedding_size", "pooler_hidden_size"), WIDTH),
    **dict.fromkeys(("intermediate_size", "d_ff", "encoder_ffn_dim", "decoder_ffn_dim"), 96),
    **dict.fromkeys(("num_hidden_layers", "decoder_layers", "num_decoder_layers"), 2),
    **dict.fromkeys(("num_attention_heads", "num_key_value_heads", "decoder_attention_heads"), 4),
    **dict.fromkeys(("head_dim", "d_kv"), 16),
    **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 0),
    "vocab_size": VOCABULARY,
    "image_size": IMAGE,
    "patch_size": 8,
}
_AUDIO = {
    **{"conv_dim": (32,) * 3, "conv_stride": (4, 2, 2), "conv_kernel": (8, 3, 3)},
    **{"num_conv_pos_embeddings": 16, "feat_extract_norm": "layer"},
}
_STAGES = {"num_stages": 2, "hidden_sizes": [16, 32], "depths": [1, 1], "patch_size": 4}
_PER_LAYER = {"vocab_size_per_layer_input": VOCABULARY, "hidden_size_per_layer_input": 16}
_TWO_KINDS = {"layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = {
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "experts_implementation": "eager",
}

ARCHITECTURES: dict[str, dict[str, Any]] = {
    **{
        name: {}
        for name in """
        albert bart bert bloom deberta deberta-v2 dinov2 distilbert electra gemma gemma2
        gemma3_text gpt2 gpt_neox granite helium llama mamba mistral modernbert moshi mpt mt5
        nemotron olmo olmo2 phi phi3 qwen2 qwen3 roberta squeezebert stablelm starcoder2 t5 vit
        voxtral_realtime_text
        """.split()  # noqa: SIM905
    },
    "chameleon": {
        "vocabulary_map": {"<image>": VOCABULARY - 1},
        "vq_config": {"base_channels": 32, "channel_multiplier": [1], "num_embeddings": 8},
    },
    "cohere": {"use_qk_norm": True},
    "convnext": _STAGES,
    "convnextv2": _STAGES,
    "eomt": {"num_blocks": 1, "num_queries": 8},
    "gemma3n_text": _PER_LAYER
    | _TWO_KINDS
    | {"num_kv_shared_layers": 0, "activation_sparsity_pattern": [0.0, 0.0], "laurel_rank": 8},
    "gemma4_text": _PER_LAYER | _TWO_KINDS | {"global_head_dim": 16},
    "hubert": _AUDIO,
    "hy_v4": _EXPERTS | {"n_routed_experts": 2, "q_lora_rank": 32, "kv_lora_rank": 32},
    "mamba2": {"num_heads": 8, "n_groups": 1, "state_size": 16, "chunk_size": 8},
    "qwen3_next": _EXPERTS
    | {"num_experts": 2, "layer_types": ["linear_attention", "full_attention"]}
    | {"linear_key_head_dim": 16, "linear_value_head_dim": 16, "mlp_only_layers": [0, 1]},
    "sam": {
        "vision_config": {
            **{"hidden_size": WIDTH, "output_channels": WIDTH, "num_pos_feats": WIDTH // 2},
            **{"num_hidden_layers": 2, "num_attention_heads": 4, "global_attn_indexes": [1]},
            **{"image_size": IMAGE, "patch_size": 8, "window_size": 2, "mlp_dim": 96},
            "initializer_range": 0.02,
        },
        "prompt_encoder_config": {"hidden_size": WIDTH, "image_size": IMAGE, "patch_size": 8},
        "mask_decoder_config": {"hidden_size": WIDTH, "mlp_dim": 96, "iou_head_hidden_dim": 32},
    },
    "swin": {"embed_dim": 16, "depths": [1, 1], "num_heads": [2, 2], "window_size": 2}
    | {"patch_size": 4},
    "videoprism_vision_model": {"num_spatial_layers": 2, "num_temporal_layers": 1}
    | {"num_frames": 2, "tubelet_size": [1, 8, 8]},
    "vitdet": {"residual_block_indices": [1], "pretrain_image_size": IMAGE},
    "wav2vec2": _AUDIO,
    "whisper": {"num_mel_bins": 8, "max_source_positions": LENGTH},
}

_MOE = _EXPERTS | {"num_experts": 4}
_LOCAL_MOE = {"num_local_experts": 4, "num_experts_per_tok": 2, "experts_implementation": "eager"}
_LATENT = _EXPERTS | {"n_routed_experts": 4, "first_k_dense_replace": 1, "n_group": 1}
_LATENT |= {"topk_group": 1, "q_lora_rank": 32, "kv_lora_rank": 32, "qk_rope_head_dim": 16}
# These are tried as causal language models, with their loss.
CAUSAL_MODELS: dict[str, dict[str, Any]] = {
    **{
        name: ARCHITECTURES.get(name, {})
        for name in """
        apertus arcee cohere cohere2 ernie4_5 exaone4 gemma gemma2 gemma3_text gemma3n_text
        gemma4_text glm glm4 gpt2 gpt_neox granite helium llama mamba2 mistral nemotron olmo olmo2
        olmo3 phi phi3 qwen2 qwen3 qwen3_next seed_oss smollm3 stablelm starcoder2
        """.split()  # noqa: SIM905
    },
    **dict.fromkeys(("mixtral", "granitemoe", "gpt_oss"), _LOCAL_MOE),
    **dict.fromkeys(("qwen2_moe", "qwen3_moe"), _MOE),
    "deepseek_v3": _LATENT,
    "olmoe": {"num_experts": 4, "num_experts_per_tok": 2, "experts_implementation": "eager"},
}

# These are only named like norms: one gives just the scale, and the other is an MLP.
_IMPOSTORS = ("HYV4UnweightedRMSNorm", "VoxtralRealtimeTextAdaRmsNorm")


def true_norms(model: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """Goes by name, so that the count owes nothing to `swap`. Gated norms are among them."""
    for name, layer in model.named_modules():
        kind = type(layer).__name__
        is_named_so = re.search("layernorm|rmsnorm|groupnorm", kind, re.IGNORECASE)
        if is_named_so and kind not in _IMPOSTORS and not list(layer.children()):
            yield name, layer


def _config(architecture: str) -> Any:
    cls = transformers.CONFIG_MAPPING[architecture]
    usual = cls().to_dict()
    names = {cls.attribute_map.get(name, name): value for name, value in _TINY.items()}
    tiny = {name: value for name, value in names.items() if name in usual}
    return cls(**tiny | (CAUSAL_MODELS | ARCHITECTURES)[architecture])


def _inputs(architecture: str, model: Any) -> Inputs:
    kind = {"voxtral_realtime_text": "input_ids"}.get(architecture, model.main_input_name)
    tokens = torch.randint(1, VOCABULARY - 1, (BATCH, LENGTH))
    shapes = {
        "pixel_values": (3, IMAGE, IMAGE),
        "pixel_values_videos": (2, 3, IMAGE, IMAGE),
        "input_values": (400,),
        "input_features": (8, 2 * LENGTH),
    }
    inputs = {kind: torch.randn(BATCH, *shapes[kind]) if kind in shapes else tokens}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = tokens
    if architecture == "voxtral_realtime_text":
        inputs["t_cond"] = torch.randn(1, WIDTH)
    if architecture == "sam":
        inputs["input_masks"] = torch.randn(BATCH, 1, IMAGE // 2, IMAGE // 2)
    return inputs


def _model(architecture: str, auto_class: Any) -> Any:
    config = _config(architecture)
    if architecture == "voxtral_realtime_text":  # No auto class finds this one.
        voxtral = transformers.models.voxtral_realtime.modeling_voxtral_realtime
        return voxtral.VoxtralRealtimeTextModel(config)
    if architecture == "eomt":
        auto_class = transformers.AutoModelForUniversalSegmentation
    return auto_class.from_config(config)


def build(architecture: str, auto_class: Any = transformers.AutoModel) -> tuple[Any, Inputs]:
    """Builds the same model at every call, in float32 and evaluation mode, with random norms."""
    torch.manual_seed(0)
    model = _model(architecture, auto_class).eval()
    with torch.no_grad():
        for _, layer in true_norms(model):
            for parameter in layer.parameters():
                parameter.add_(torch.randn_like(parameter), alpha=0.3)
    return model, _inputs(architecture, model)
