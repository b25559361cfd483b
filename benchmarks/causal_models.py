"""Swaps many tiny language models, and prints their table in docs/figures/models.md."""

import copy
import inspect
import re
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch.overrides import TorchFunctionMode

import jumar
from tiny_models import CAUSAL_MODELS, build

LEAST_SHARE = 0.85
LARGEST_ERROR_RATIO = 2
KINDS = {"GLU": ("swiglu", "geglu"), "rotary": ("rotary",), "loss": ("cross_entropy",)}
_ACTIVATIONS = ("silu", "gelu", "sigmoid", "tanh")


class SiteCounter(TorchFunctionMode):
    """Counts an unswapped model's sites as it runs, by rules that owe nothing to `swap`.

    A GLU is a product of two tensors of one shape, outside norms and attention, of which one came
    from an activation. A rotation is a tensor that is given to a function with a rotary name.
    """

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self._activated: list[torch.Tensor] = []
        self._rotary_frame: Any = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        name = getattr(func, "__name__", "")
        if name == "cross_entropy":
            self.counts["loss"] += 1
        elif name in _ACTIVATIONS:
            self._activated.append(result)
        elif name == "mul" and all(isinstance(value, torch.Tensor) for value in args):
            self._count_product(*args)
        return result

    def _count_product(self, left: torch.Tensor, right: torch.Tensor) -> None:
        frame: Any = inspect.currentframe()
        frame = frame.f_back.f_back
        owner = type(frame.f_locals.get("self")).__name__
        is_activated = any(value is left or value is right for value in self._activated)
        if re.search("apply.*(rotary|rope)", frame.f_code.co_name):
            if frame is not self._rotary_frame:
                self.counts["rotary"] += frame.f_code.co_varnames.index("cos")
            self._rotary_frame = frame
        elif not re.search("Norm|Attention", owner) and left.shape == right.shape:
            self.counts["GLU"] += is_activated


@dataclass
class Outcome:
    sites: dict[str, int]
    on_kernels: dict[str, int]
    is_fused: bool
    loss_change: float
    error_ratio: float  # This is the swapped gradients' error over the unswapped ones'.


def _step(model: Any, inputs: dict[str, Any]) -> tuple[float, torch.Tensor]:
    loss = model(**inputs, labels=inputs["input_ids"], use_cache=False).loss
    loss.backward()
    gradients = [p.grad.flatten().double() for p in model.parameters() if p.grad is not None]
    return loss.item(), torch.cat(gradients)


def examine(architecture: str) -> Outcome:
    plain, inputs = build(architecture, transformers.AutoModelForCausalLM)
    swapped, wide = copy.deepcopy(plain), copy.deepcopy(plain).double()
    with SiteCounter() as counter, torch.no_grad():
        plain(**inputs, labels=inputs["input_ids"], use_cache=False)
    sites = {kind: counter.counts[kind] for kind in KINDS}
    jumar.swap(swapped, fuse_loss=True)
    with jumar.record() as launches:
        loss, gradients = _step(swapped, inputs)
    ran = Counter(launch.op for launch in launches if launch.backend == "cpu")
    (expected, baseline), truth = _step(plain, inputs), _step(wide, inputs)[1]
    return Outcome(
        sites,
        {kind: sum(ran[op] for op in operators) for kind, operators in KINDS.items()},
        ran["linear_cross_entropy"] > 0,
        abs(loss / expected - 1),
        float((gradients - truth).norm() / (baseline - truth).norm()),
    )


def share_on_kernels(outcomes: list[Outcome]) -> tuple[int, int]:
    pairs = [(outcome.on_kernels[k], outcome.sites[k]) for outcome in outcomes for k in KINDS]
    return sum(min(pair) for pair in pairs), sum(sites for _, sites in pairs)


def agrees(outcome: Outcome) -> bool:
    return outcome.loss_change <= 1e-6 and outcome.error_ratio <= LARGEST_ERROR_RATIO


def main() -> None:
    transformers.logging.set_verbosity_error()
    print("| Causal model | GLUs | Rotations | Loss | Head | Loss moved by | Gradients |")
    print("|---|---:|---:|---:|---|---:|---:|")
    outcomes = []
    for architecture in sorted(sys.argv[1:] or CAUSAL_MODELS):
        outcomes.append(outcome := examine(architecture))
        pairs = [(outcome.on_kernels[kind], outcome.sites[kind]) for kind in KINDS]
        cells = [f"{ours} of {sites}" if sites or ours else "" for ours, sites in pairs]
        cells += ["fused" if outcome.is_fused else "left", f"{outcome.loss_change:.0e}"]
        print(f"| {architecture} | {' | '.join(cells)} | {outcome.error_ratio:.2f} |", flush=True)
    ours, total = share_on_kernels(outcomes)
    print(
        f"\nIn {len(outcomes)} models, {ours} of {total} sites run a kernel ({ours / total:.1%})."
    )
    sys.exit(ours < LEAST_SHARE * total or not all(map(agrees, outcomes)))


if __name__ == "__main__":
    main()
