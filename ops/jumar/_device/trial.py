"""The process that runs cases on the device, by one route. See `Candidate.try_out`."""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jumar._ascend import loading
from jumar._cases import Case
from jumar._checks import Runner, check
from jumar._cuda.arrays import case_runner
from jumar._cuda.loading import Library
from jumar._operators import OPERATORS, Tensors
from jumar.reference._arrays import Array, cast


def _as_tuple(results: Any) -> Tensors:
    return results if isinstance(results, tuple) else (results,)


def torch_runner(device: int, ours: bool) -> Runner:
    """Runs Jumar's operators, or else the vendor's."""
    import torch

    import jumar.torch
    from jumar._bench.peers import to_torch
    from jumar._torch_own import torch_own

    def run(case: Case, arrays: Tensors, dys: Tensors) -> Tensors:
        name = case.operator.name
        function = getattr(jumar.torch, name) if ours else partial(torch_own, name)
        tensors = tuple(to_torch(a, f"npu:{device}").requires_grad_() for a in arrays)
        results = _as_tuple(function(**case.named(tensors), **case.keywords_in(torch)))
        if case.operator.backward_kernel:
            results += torch.autograd.grad(
                results, tensors, [to_torch(dy, f"npu:{device}") for dy in dys]
            )
        return tuple(
            cast(t.detach().cpu().float().numpy(), str(t.dtype).split(".")[1]) for t in results
        )

    return run


def _mindspore_runner() -> Runner:
    import mindspore

    import jumar.mindspore

    mindspore.set_device("Ascend")
    mindspore.runtime.set_memory(max_size="2GB")  # it would reserve nearly all of the device
    # Programs run other operators before ours is loaded, so the check does too.
    (mindspore.Tensor([1.0]) * mindspore.Tensor([2.0])).asnumpy()

    def to_tensor(array: Array) -> Any:
        return mindspore.Tensor(array.astype(np.float32), getattr(mindspore, array.dtype.name))

    def run(case: Case, arrays: Tensors, dys: Tensors) -> Tensors:
        def forward(*tensors: Any) -> Any:
            function = getattr(jumar.mindspore, case.operator.name)
            return function(**case.named(tensors), **case.keywords_in(mindspore))

        tensors, gradients = tuple(map(to_tensor, arrays)), tuple(map(to_tensor, dys))
        results = _as_tuple(forward(*tensors))
        if case.operator.backward_kernel:
            backward = mindspore.ops.GradOperation(get_all=True, sens_param=True)(forward)
            results += backward(*tensors, gradients if len(dys) > 1 else gradients[0])
        return tuple(cast(t.float().asnumpy(), str(t.dtype).lower()) for t in results)

    return run


def main() -> None:
    request = json.load(sys.stdin)
    path, chip, simulated = request["library"]
    loading.on_trial = loading.Library(Path(path), chip, simulated)
    backend, vendor = f"ascend/{request['route']}", None
    if request["route"] == "cuda":
        backend, ours = "cuda", case_runner(Library(Path(path)), request["device"])
    elif request["route"] == "torch_npu":
        import torch_npu  # noqa: F401 (torch may have been told not to load it)

        ours, vendor = (
            torch_runner(request["device"], True),
            torch_runner(request["device"], False),
        )
    else:
        ours = _mindspore_runner()
    runners = [(backend, ours)]
    rows = [
        asdict(row)
        for name, shape, dtype, options, parameter_dtype in request["cases"]
        for row in check(
            Case(OPERATORS[name], tuple(shape), dtype, tuple(map(tuple, options)), parameter_dtype),
            runners,
            vendor,
        )
    ]
    Path(sys.argv[1]).write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
