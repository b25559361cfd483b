"""Builds diffusers' models from their configs, with random weights and with inputs to match."""

from typing import Any

import torch

Model = tuple[Any, dict[str, Any]]  # These are the module and the keyword arguments of a call.


def _build(class_name: str, **config: Any) -> Any:
    # Only these models need the package, and the other benchmarks run without it.
    import diffusers

    torch.manual_seed(0)
    return getattr(diffusers, class_name)(**config).eval()


def vae(widths: tuple[int, ...] = (16, 32), layers: int = 1, groups: int = 8) -> Model:
    model = _build(
        "AutoencoderKL",
        down_block_types=("DownEncoderBlock2D",) * len(widths),
        up_block_types=("UpDecoderBlock2D",) * len(widths),
        block_out_channels=widths,
        layers_per_block=layers,
        norm_num_groups=groups,
    )
    return model, {"sample": torch.randn(1, 3, 8, 8)}


def unet() -> Model:
    model = _build(
        "UNet2DConditionModel",
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        block_out_channels=(16, 32),
        layers_per_block=1,
        norm_num_groups=8,
        cross_attention_dim=16,
        attention_head_dim=2,
    )
    return model, {
        "sample": torch.randn(2, 4, 8, 8),
        "timestep": torch.tensor([10, 500]),
        "encoder_hidden_states": torch.randn(2, 5, 16),
    }


def dit(heads: int = 2, head_width: int = 16, layers: int = 2, side: int = 8) -> Model:
    model = _build(
        "DiTTransformer2DModel",
        num_attention_heads=heads,
        attention_head_dim=head_width,
        num_layers=layers,
        sample_size=side,
    )
    return model, {
        "hidden_states": torch.randn(2, 4, side, side),
        "timestep": torch.tensor([10, 500]),
        "class_labels": torch.tensor([1, 7]),
    }


def flux() -> Model:
    model = _build(
        "FluxTransformer2DModel",
        in_channels=4,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=16,
        pooled_projection_dim=16,
        axes_dims_rope=(4, 6, 6),
    )
    return model, {
        "hidden_states": torch.randn(2, 12, 4),
        "encoder_hidden_states": torch.randn(2, 5, 16),
        "pooled_projections": torch.randn(2, 16),
        "timestep": torch.tensor([0.1, 0.7]),
        "img_ids": torch.rand(12, 3),
        "txt_ids": torch.rand(5, 3),
    }


def stable_diffusion_decoder() -> Model:
    """The latents are those of one image of 256 by 256 pixels."""
    return vae((128, 256, 512, 512), 2, 32)[0].decoder, {"sample": torch.randn(1, 4, 32, 32)}


def dit_b() -> Model:
    """The inputs are those of one denoising step with guidance, for 256 by 256 pixels."""
    return dit(12, 64, 12, 32)
