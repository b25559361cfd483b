"""Checks and then times the linear loss, beside torch's."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

import jumar
from jumar._tools.bench.contenders import OURS
from jumar._tools.bench.measure import PEER_TOLERANCE, Result, WrongResultError, take_turns
from jumar._tools.linear_loss import LinearLossCase
from jumar._tools.linear_loss.calls import operands, results_of, unfused
from jumar.torch import linear_cross_entropy

_CHUNK_ROWS = 256


def _functions(peer_names: Sequence[str]) -> dict[str, Callable[..., Tensor]]:
    functions: dict[str, Callable[..., Tensor]] = {OURS: linear_cross_entropy}
    if "eager" in peer_names:
        functions["eager"] = getattr(nn.functional, "linear_cross_entropy", unfused)
    if "eager" in peer_names and hasattr(nn, "LinearCrossEntropyOptions"):
        options = nn.LinearCrossEntropyOptions(batch_chunk_size=_CHUNK_ROWS, chunking_method=None)
        functions["chunked"] = partial(functions["eager"], options=options)
    if "compile" in peer_names:
        torch.compiler.reset()
        functions["compile"] = torch.compile(unfused, dynamic=False, fullgraph=True)
    return functions


def measure(case: LinearLossCase, backward: bool, peer_names: Sequence[str], device: str) -> Result:
    tensors, wait = operands(case, device), torch.get_device_module(device).synchronize

    def call(function: Callable[..., Tensor]) -> tuple[Tensor, ...]:
        results = results_of(function, case, tensors, backward)
        wait()
        return results

    expected, calls, left_out = [t.float() for t in call(unfused)], {}, {}
    with jumar.backend("auto"):
        for name, function in _functions(peer_names).items():
            try:
                pairs = zip(call(function), expected, strict=True)
                errors = [float((found - right).norm() / right.norm()) for found, right in pairs]
            except Exception as failure:  # torch.compile fails where there is no compiler.
                if name == OURS:
                    raise
                left_out[name] = f"failed: {type(failure).__name__}"
                continue
            if all(error <= PEER_TOLERANCE for error in errors):
                calls[name] = partial(call, function)
            elif name == OURS:
                raise WrongResultError(f"{case}: the results differ from torch's by {errors}")
            else:
                left_out[name] = f"relative error {max(errors):.2e}"
        timings, is_contended = take_turns(dict(calls), device)
    traffic_bytes = sum(tensor.nbytes for tensor in tensors) * (1 + backward)
    return Result(case, backward, "chunks", traffic_bytes, timings, left_out, is_contended)
