"""Swap a real language model, and compare a training step's time, memory and results."""

import copy
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

import jumar
from jumar._tools.bench.measure import peak_bytes
from jumar._tools.bench.pairs import compare_in_pairs

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = Path(__file__).parents[1] / "LICENSE"
BATCH, LENGTH, ROUNDS = 2, 512, 3


def load() -> tuple[Any, torch.Tensor]:
    """Returns the model, and a batch of tokens."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(CHECKPOINT)
        model = transformers.AutoModelForCausalLM.from_pretrained(CHECKPOINT)
    except Exception as error:  # Being offline shows up as any of several libraries' errors.
        print(f"Could not download {CHECKPOINT} ({type(error).__name__}).")
        print("Offline: using a small Llama with random weights instead.")
        sizes = {"hidden_size": 128, "intermediate_size": 384, "num_attention_heads": 2}
        config = transformers.AutoConfig.for_model("llama", num_hidden_layers=2, **sizes)
        return transformers.AutoModelForCausalLM.from_config(config), torch.randint(
            config.vocab_size, (BATCH, LENGTH)
        )
    print(f"Loaded {CHECKPOINT}.")
    tokens = tokenizer(TEXT.read_text(), return_tensors="pt").input_ids
    return model, tokens[0, : BATCH * LENGTH].reshape(BATCH, LENGTH)


def step(model: Any, tokens: torch.Tensor) -> tuple[float, tuple[torch.Tensor, ...]]:
    loss = model(tokens, labels=tokens, use_cache=False).loss
    return loss.item(), torch.autograd.grad(loss, list(model.parameters()))


def agreement(plain: Any, swapped: Any, tokens: torch.Tensor) -> bool:
    """Compares in float32, whose own rounding would hide no mistake."""
    (expected, before), (loss, after) = (step(m, tokens[:1, :64]) for m in (plain, swapped))
    differences = [old - new for old, new in zip(before, after, strict=True)]
    change = float(
        torch.nn.utils.get_total_norm(differences) / torch.nn.utils.get_total_norm(before)
    )
    print(f"\nIn float32 the loss is {expected:.6f} unswapped and {loss:.6f} swapped,")
    print(f"and the gradients differ by {change:.0e} of their size.")
    return abs(loss / expected - 1) < 1e-5 and change < 1e-4


def show_a_step(plain: Any, swapped: Any, tokens: torch.Tensor) -> None:
    for model in (plain, swapped):
        step(model, tokens[:1, :8])
    before, after = partial(step, plain, tokens), partial(step, swapped, tokens)
    peaks = [peak_bytes(call) or 0 for call in (before, after)]
    timed = compare_in_pairs(before, after, ROUNDS)
    print(f"\nForward and backward on {tokens.numel()} tokens in {plain.dtype}, measured now:")
    seconds = timed.before_seconds, timed.after_seconds
    for name, taken, peak in zip(("unswapped", "swapped"), seconds, peaks, strict=True):
        print(f"  {name:10} {taken:6.2f} s {peak / 2**20:6.0f} MiB at the peak")
    print(f"  The speed-up is {timed.speedup}.\n")


def has_fast_bfloat16() -> bool:
    """Without such instructions, torch's bfloat16 matrix products are many times slower."""
    return not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(
        Path("/proc/cpuinfo").read_text().split()
    )


if __name__ == "__main__":
    original, batch = load()
    changed = copy.deepcopy(original.float())
    print(jumar.swap(changed, fuse_loss=True))
    if not agreement(original, changed, batch):
        sys.exit("The swapped model does not agree with the original.")
    dtype = torch.bfloat16 if has_fast_bfloat16() else torch.float32
    show_a_step(original.to(dtype), changed.to(dtype), batch)
