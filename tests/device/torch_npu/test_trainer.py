"""A script that was written for a GPU, and ported by one import."""

from collections import Counter

import peft
import torch
import transformers

import jumar

STEPS, LAYERS = 50, 2
# Each layer has two norms around its attention, and one each for its queries and keys.
NORMS = 4 * LAYERS + 1


def tiny_qwen3():
    torch.manual_seed(0)
    config = transformers.Qwen3Config(
        vocab_size=64,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=LAYERS,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=8,
        initializer_range=0.2,
    )
    model = transformers.Qwen3ForCausalLM(config)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            torch.nn.init.uniform_(parameter, 0.5, 1.5)
    return peft.get_peft_model(model, peft.LoraConfig(r=4, target_modules="all-linear"))


def losses_of(model, folder):
    tokens = torch.randint(64, (4, 12), generator=torch.Generator().manual_seed(1))
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=STEPS,
        per_device_train_batch_size=4,
        learning_rate=0.01,
        logging_steps=1,
        save_strategy="no",
        report_to=[],
    )
    rows = [{"input_ids": row, "labels": row} for row in tokens]
    trainer = transformers.Trainer(model, arguments, train_dataset=rows)
    trainer.train()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def test_a_swapped_qwen3_follows_the_losses_of_the_unswapped(tmp_path):
    from torch_npu.contrib import transfer_to_npu  # noqa: F401

    plain, model = tiny_qwen3().cuda(), tiny_qwen3().cuda()
    expected = losses_of(plain, tmp_path)
    assert len(jumar.swap(model, fuse_loss=True).swapped) == NORMS
    with jumar.record() as launches:
        losses = losses_of(model, tmp_path)
    assert {parameter.device.type for parameter in model.parameters()} == {"npu"}
    # Nothing before the first norm is trained, so that one has no backward pass.
    assert Counter((launch.op, launch.backend) for launch in launches) == {
        ("rms_norm", "ascend"): STEPS * NORMS,
        ("rms_norm_backward", "ascend"): STEPS * (NORMS - 1),
        **{(op, "ascend"): STEPS * 2 * LAYERS for op in ("rotary", "rotary_backward")},
        **{(op, "ascend"): STEPS * LAYERS for op in ("swiglu", "swiglu_backward")},
        **{(op, "ascend"): STEPS for op in ("cross_entropy", "cross_entropy_backward")},
        ("linear_cross_entropy", "ascend"): STEPS,
    }
    assert len(expected) == STEPS
    assert expected[-1] < expected[0] - 0.5
    # transformers 4 rounds the losses that it logs to four places.
    torch.testing.assert_close(losses, expected, rtol=0, atol=2e-4)
    prompt = torch.tensor([[1, 2, 3]]).cuda()
    texts = [m.eval().generate(prompt, max_new_tokens=12, do_sample=False) for m in (plain, model)]
    assert texts[0].tolist() == texts[1].tolist()
