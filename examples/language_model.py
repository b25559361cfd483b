"""Swap a real language model, and compare a training step's time, memory and results."""

import copy
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
import transformers

import jumar
from jumar._tools.bench.measure import peak_bytes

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
    models = {"unswapped": plain, "swapped": swapped}
    for model in models.values():
        step(model, tokens[:1, :8])
    peaks = {name: peak_bytes(lambda m=m: step(m, tokens)) or 0 for name, m in models.items()}  # type: ignore[misc]
    times: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(ROUNDS):
        for name, model in models.items():
            start = time.perf_counter()
            step(model, tokens)
            times[name].append(time.perf_counter() - start)
    print(f"\nForward and backward on {tokens.numel()} tokens in {plain.dtype}, measured now:")
    seconds = {name: statistics.median(taken) for name, taken in times.items()}
    for name in models:
        print(f"  {name:10} {seconds[name]:6.2f} s {peaks[name] / 2**20:6.0f} MiB at the peak")
    print(f"  The swapped step is {seconds['unswapped'] / seconds['swapped']:.2f}x as fast.\n")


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
