"""Fine-tunes SmolLM2 with transformers' Trainer, unswapped and swapped, and compares the two."""

import copy
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

import jumar
from checkpoints import PROMPT, load

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = Path(__file__).parents[1] / "LICENSE"
STEPS, LENGTH, NEW_TOKENS = 50, 32, 24
LARGEST_CHANGE = 1e-3  # This is a step's relative change of the loss.


def fine_tune(model: Any, tokenizer: Any) -> tuple[list[float], str]:
    """Returns each step's loss, and the trained model's greedy text."""
    tokens = tokenizer(" ".join(TEXT.read_text().split()), return_tensors="pt").input_ids[0]
    rows = [{"input_ids": row, "labels": row} for row in tokens.unfold(0, LENGTH, LENGTH)]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=STEPS,
            per_device_train_batch_size=1,
            logging_steps=1,
            save_strategy="no",
            report_to=[],
            use_cpu=True,
        )
        trainer = transformers.Trainer(model, arguments, train_dataset=rows)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.remove_callback(transformers.ProgressCallback)
        trainer.train()
    prompt = tokenizer(PROMPT, return_tensors="pt")
    text = model.eval().generate(**prompt, max_new_tokens=NEW_TOKENS, do_sample=False)[0]
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    return losses, tokenizer.decode(text)


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer, plain = transformers.AutoTokenizer.from_pretrained(CHECKPOINT), load(CHECKPOINT)
    swapped = copy.deepcopy(plain)
    jumar.swap(swapped, fuse_loss=True)
    expected, expected_text = fine_tune(plain, tokenizer)
    with jumar.record() as launches:
        losses, text = fine_tune(swapped, tokenizer)
    fused = sum(launch.op == "linear_cross_entropy" for launch in launches)
    change = float((torch.tensor(losses) / torch.tensor(expected) - 1).abs().max())
    print(f"{fused} of {len(losses)} steps fused the loss, which moved by at most {change:.0e}.")
    print(f"Unswapped: {expected_text!r}\nSwapped:   {text!r}")
    sys.exit(fused != STEPS or not change <= LARGEST_CHANGE or text != expected_text)


if __name__ == "__main__":
    main()
