"""Measures whole models' time and peak memory with and without Jumar."""

import argparse
import copy
import warnings
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import torch
import transformers

import diffusion_models
import jumar
from checkpoints import CHECKPOINTS, load
from jumar._tools.bench.measure import peak_bytes, peak_device_bytes
from jumar._tools.bench.pairs import compare_in_pairs

# Each has the sizes of its checkpoint, for a machine that cannot download that.
MODELS: dict[str, Callable[[], Any]] = {
    "openai-community/gpt2": transformers.GPT2Config,
    "google-bert/bert-base-uncased": transformers.BertConfig,
    "HuggingFaceTB/SmolLM2-135M-Instruct": lambda: transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        rms_norm_eps=1e-5,
        tie_word_embeddings=True,
    ),
}
# Each has one workload, and random weights.
DIFFUSION_MODELS: dict[str, tuple[str, Callable[[], diffusion_models.Model]]] = {
    "Stable-Diffusion-VAE": ("image", diffusion_models.stable_diffusion_decoder),
    "DiT-B/2": ("denoising", diffusion_models.dit_b),
}
MODES = ("eager", "compiled")
DTYPES = ("bfloat16", "float32")
WORKLOADS = ("training", "prefill", "decoding", "image", "denoising")
PROMPT_LENGTH, CONTEXT_LENGTH, BATCH = 512, 64, 2
SECONDS, LEAST_ROUNDS = 8, 7
# These are the largest relative L2 changes of a result. bfloat16's own rounding, through all of
# a model's layers, moves a gradient by a few percent.
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 0.1}

Call = Callable[[], torch.Tensor]
Workload = Callable[[Any, Any], Call]  # It takes the model, and what to call in its place.
Workloads = dict[str, Workload]


def _tokens(length: int, model: Any, batch: int = 1) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randint(1000, (batch, length), generator=generator).to(model.device)


def training_step(model: Any, forward: Any) -> Call:
    """The step is the forward and the backward pass. It gives the gradient of the embeddings."""
    tokens, weights = _tokens(PROMPT_LENGTH, model, BATCH), list(model.parameters())

    @torch.enable_grad()
    def call() -> Any:
        loss = forward(tokens, labels=tokens, use_cache=False).loss
        return torch.autograd.grad(loss, weights)[0]

    return call


def long_prompt(model: Any, forward: Any) -> Call:
    tokens = _tokens(PROMPT_LENGTH, model)
    options = {"logits_to_keep": 1, "use_cache": False} if model.can_generate() else {}
    return lambda: forward(tokens, **options)[0]


def one_token(model: Any, forward: Any) -> Call:
    cache, token = model(_tokens(CONTEXT_LENGTH, model)).past_key_values, _tokens(1, model)
    layers = [(layer, layer.keys, layer.values) for layer in cache.layers]

    def call() -> Any:
        for layer, keys, values in layers:
            layer.keys, layer.values = keys, values
        return forward(token, past_key_values=cache)[0]

    return call


def _computes(event: Any) -> bool:
    """A view or an allocation launches nothing, unless it has had to copy."""
    packet = getattr(torch.ops.aten, event.name.removeprefix("aten::"))
    is_view = any(getattr(packet, overload).is_view for overload in packet.overloads())
    return any(map(_computes, event.cpu_children)) if is_view else "empty" not in event.name


def _operator_count(call: Call) -> int:
    """Counts our launches, and the outermost of torch's operators that compute or copy."""
    with torch.profiler.profile() as profile, jumar.record() as launches:
        call()

    def count(event: Any) -> int:
        is_torchs = event.name.startswith("aten::")
        return _computes(event) if is_torchs else sum(map(count, event.cpu_children))

    return len(launches) + sum(count(e) for e in profile.events() if e.cpu_parent is None)


def _compare(before: Call, after: Call, device: str, counts: bool) -> list[str]:
    expected = before()
    with jumar.record() as launches:
        result = after()
    assert all(launch.backend == device for launch in launches)
    change = (result.float() - expected).norm() / expected.float().norm()
    assert change <= TOLERANCES[expected.dtype], change
    del result, expected
    wait = torch.get_device_module(device).synchronize
    peak = peak_bytes if device == "cpu" else peak_device_bytes
    wait()
    timed = compare_in_pairs(
        lambda: (before(), wait()), lambda: (after(), wait()), LEAST_ROUNDS, SECONDS
    )
    calls = before, after
    return [
        str(len(launches)),
        " / ".join(str(_operator_count(call)) for call in calls) if counts else "",
        f"{1e3 * timed.before_seconds:.1f} / {1e3 * timed.after_seconds:.1f}",
        timed.speedup,
        " / ".join(f"{(peak(call) or 0) / 2**20:.1f}" for call in calls),
    ]


def _with_random_weights(name: str) -> Any:
    torch.manual_seed(0)
    return getattr(transformers, CHECKPOINTS[name].head).from_config(MODELS[name]()).eval()


def _language_model(model: Any) -> tuple[Any, Workloads]:
    if not model.can_generate():
        return model.base_model, {"prefill": long_prompt}
    return model, {"prefill": long_prompt, "training": training_step, "decoding": one_token}


def _diffusion_model(name: str) -> tuple[Any, Workloads]:
    title, make = DIFFUSION_MODELS[name]
    module, inputs = make()

    def workload(model: Any, forward: Any) -> Call:
        weight = next(model.parameters())
        moved = {
            k: x.to(weight if x.is_floating_point() else weight.device) for k, x in inputs.items()
        }
        return lambda: forward(**moved)[0]

    return module, {title: workload}


def _rows(
    name: str, plain: Any, workloads: Workloads, titles: Sequence[str], modes: Sequence[str]
) -> None:
    # The weights are shared, so that neither model is luckier in where they lie.
    swapped = copy.deepcopy(plain, {id(weight): weight for weight in plain.parameters()})
    jumar.swap(swapped, fuse_loss=name in MODELS)
    weight = next(plain.parameters())
    device, dtype = weight.device.type, str(weight.dtype).removeprefix("torch.")
    for title in filter(workloads.__contains__, titles):
        torch.compiler.reset()
        for mode in modes:
            before, after = plain, swapped
            if mode == "compiled":
                before, after = torch.compile(plain), torch.compile(plain, backend="jumar")
            calls = workloads[title](plain, before), workloads[title](plain, after)
            figures = _compare(*calls, device, counts=(title, mode) == ("decoding", "eager"))
            cells = [name.split("/")[1] if name in MODELS else name, dtype, title, mode, *figures]
            print(f"| {' | '.join(cells)} |", flush=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*MODELS, *(DIFFUSION_MODELS if find_spec("diffusers") else ())]
    parser.add_argument("--model", action="append", choices=names, help="all by default")
    parser.add_argument("--mode", action="append", choices=MODES, help="both by default")
    parser.add_argument("--dtype", action="append", choices=DTYPES, help="both by default")
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="all by default")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--random-weights", action="store_true", help="download no checkpoint")
    arguments = parser.parse_args(argv)
    make = _with_random_weights if arguments.random_weights else load
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore", FutureWarning)
    print("| Model | Type | Workload | Mode | Kernel calls | Operators | Time, ms ", end="")
    print("| Speed-up | Peak, MiB |\n|---|---|---|---|---:|---:|---:|---:|---:|")
    with torch.no_grad():
        for name in arguments.model or names:
            for dtype in arguments.dtype or DTYPES:
                model, workloads = (
                    _language_model(make(name)) if name in MODELS else _diffusion_model(name)
                )
                # Some of diffusers' models warn of a cast by their own method.
                torch.nn.Module.to(model, arguments.device, getattr(torch, dtype))
                titles = arguments.workload or WORKLOADS
                _rows(name, model, workloads, titles, arguments.mode or MODES)


if __name__ == "__main__":
    main()
