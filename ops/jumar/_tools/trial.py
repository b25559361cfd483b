"""Runs cases on the device by one route. `Candidate.try_out` starts this as a process."""

import json
import pickle
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jumar import _core
from jumar._custom.declaration import declare
from jumar._operators import DECLARED, Tensors
from jumar._operators.dtypes import CODES
from jumar._runtime.native import bind
from jumar._toolchains.ascend import loading
from jumar._toolchains.ascend.arrays import launcher
from jumar._toolchains.ascend.npu import Npu
from jumar._toolchains.cuda.arrays import host_runner
from jumar._toolchains.cuda.loading import Library
from jumar._toolchains.custom_sources import entry_address
from jumar._tools.peers import torch_baseline
from jumar._tools.tensors import as_tuple, to_mindspore, to_numpy, to_torch
from jumar._verify.accuracy import judge_acceptance, judge_bound
from jumar._verify.cases import Case
from jumar._verify.checks import Runner, check
from jumar._verify.runners import runner_of


def _arguments(case: Case, tensors: Tensors, framework: Any) -> tuple[str, Tensors, Tensors]:
    return case.operator.key, case.placed(tensors), case.values_of(case.keywords_in(framework))


def torch_runner(device: int, ours: bool) -> Runner:
    """Returns a runner of Jumar's operators if `ours`, and else of the vendor's."""
    import torch

    # Without this, torch_npu would open the first device too.
    torch.get_device_module("npu").set_device(device)

    from jumar.torch import _dispatch

    def run(case: Case, arrays: Tensors, dys: Tensors) -> Tensors:
        tensors = tuple(to_torch(a, f"npu:{device}") for a in arrays)
        leaves = [tensor.requires_grad_() for tensor in case.differentiable(tensors)]
        results = as_tuple(
            _dispatch.run(*_arguments(case, tensors, torch))
            if ours
            else torch_baseline(case.operator.key, **case.named(tensors), **case.keywords_in(torch))
        )
        if dys and case.operator.backward_kernel:
            results += torch.autograd.grad(
                results, leaves, [to_torch(dy, f"npu:{device}") for dy in dys]
            )
        return tuple(map(to_numpy, results))

    return run


def start_mindspore(device: int) -> None:
    import mindspore

    mindspore.set_device("Ascend", device)
    mindspore.runtime.set_memory(max_size="2GB")  # By default it reserves nearly all of the device.
    # Programs run other operators before ours is loaded, so the check does too.
    (mindspore.Tensor([1.0]) * mindspore.Tensor([2.0])).asnumpy()


def mindspore_function(case: Case) -> Callable[..., Any]:
    """Returns the operator as a function of the case's tensors alone."""
    import mindspore

    from jumar.mindspore import _dispatch

    return lambda *tensors: _dispatch.run(*_arguments(case, tensors, mindspore))


def _raise_refusal(case: Case) -> None:
    """Raises the refusal of a user's tiling, of which aclnn would give MindSpore only a status."""
    custom, library = case.operator.custom, loading.on_trial
    if custom is None or library is None:
        return
    try:
        tile = entry_address(library.path, "JumarCustomTile")
    except AttributeError:  # CANN's linker may hide the symbol.
        return
    _core.attach(custom.text, True, tile, 0)
    inputs = [(spec.shape, CODES[spec.dtype]) for spec in case.specs]
    _core.Plan(bind(case.operator, case.attributes).forward, inputs, library.cores)


def _mindspore_runner(device: int) -> Runner:
    import mindspore

    start_mindspore(device)

    def run(case: Case, arrays: Tensors, dys: Tensors) -> Tensors:
        _raise_refusal(case)
        forward = mindspore_function(case)
        tensors, gradients = tuple(map(to_mindspore, arrays)), tuple(map(to_mindspore, dys))
        results = as_tuple(forward(*tensors))
        if case.operator.backward_kernel:
            backward = mindspore.ops.GradOperation(get_all=True, sens_param=True)(forward)
            results += case.differentiable(
                backward(*tensors, gradients if len(dys) > 1 else gradients[0])
            )
        return tuple(map(to_numpy, results))

    return run


def main() -> None:
    request = pickle.load(sys.stdin.buffer)
    path, chip, simulated = request["library"]
    loading.on_trial = loading.Library(Path(path), chip, simulated)
    if request["custom"]:
        declare(request["custom"], formula=lambda *_: None)
    backend, vendor = f"ascend/{request['route']}", None
    if request["route"] == "cuda":
        backend, ours = "cuda", host_runner(Library(Path(path)), request["device"])
    elif request["route"] == "torch_npu":
        import torch_npu  # noqa: F401 (torch may have been told not to load it)

        ours = torch_runner(request["device"], True)
        if not request["for_acceptance"]:
            vendor = torch_runner(request["device"], False)
    elif request["route"] == "acl":
        ours = runner_of(launcher(Npu(request["device"])))
    else:
        ours = _mindspore_runner(request["device"])
    runners = [(backend, ours)]
    measure = judge_acceptance if request["for_acceptance"] else judge_bound
    cases = [
        Case(**fields | {"operator": DECLARED[fields["operator"]]}) for fields in request["cases"]
    ]
    is_310p = request["route"] != "cuda" and loading.on_trial.is_310p
    rows = [
        asdict(row)
        for case, truths in zip(cases, request["truths"], strict=True)
        if not (is_310p and case.has_bfloat16)
        for row in check(case, runners, vendor, truths, measure, forward_only=is_310p)
    ]
    Path(sys.argv[1]).write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
