"""Prepares each contender's call for a case: ours, a plain copy, and the peers'."""

import importlib.util
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

import jumar.torch
from jumar._operators import Tensors
from jumar._tools.peers import peers_of
from jumar._tools.peers._interface import Expression, Peers
from jumar._tools.tensors import as_tuple, to_torch
from jumar._verify.cases import Case
from jumar.reference._arrays import Array

OURS, COPY = "jumar", "copy"


@dataclass(frozen=True)
class Job:
    case: Case
    backward: bool
    tensors: Tensors
    dys: Tensors
    device: str = "cpu"

    @property
    def repeats(self) -> int:
        """A timed sample has this many calls, since waiting for a GPU takes as long as a kernel."""
        return 20 if self.device == "cuda" else 1

    @property
    def peers(self) -> Peers:
        return peers_of(self.case.operator.key)


@dataclass(frozen=True)
class Contender:
    call: Callable[[], Any]
    # This turns what `call` returns into arrays: the results, or each tensor's gradient.
    read: Callable[[Any], Iterable[Array]]


def _first(results: Any) -> Any:
    return results[0] if isinstance(results, (tuple, list)) else results


def _awaited(job: Job, call: Callable[[], Any]) -> Callable[[], Any]:
    def call_and_wait() -> Any:
        for _ in range(job.repeats - 1):
            call()
        result = call()
        torch.accelerator.synchronize()
        return result

    return call if job.device == "cpu" else call_and_wait


def _in_torch(job: Job, function: Expression) -> Contender:
    first, *others = (to_torch(array, job.device) for array in job.tensors)
    tensors = [job.peers.arrange(first), *others]
    leaves = [t.requires_grad_(job.backward) for t in job.case.differentiable(tuple(tensors))]
    dys = [job.peers.arrange(to_torch(dy, job.device)) for dy in job.dys if job.backward]
    call = (
        (lambda: torch.autograd.grad(function(*tensors), leaves, dys))
        if job.backward
        else (lambda: function(*tensors))
    )
    return Contender(
        _awaited(job, call), lambda results: (t.cpu().float().numpy() for t in as_tuple(results))
    )


def ours(job: Job) -> Contender:
    return _in_torch(
        job, job.peers.ours(job.case, getattr(jumar.torch, job.case.operator.function_name))
    )


def copy(job: Job) -> Contender:
    """NumPy asks for huge pages under a fresh array as we do, and torch copies on all threads."""
    if job.device != "cpu":
        return _in_torch(job, lambda x, *_: x.clone())
    x = to_torch(job.tensors[0]).view(torch.uint8)
    return Contender(lambda: torch.from_numpy(np.empty(x.shape, np.uint8)).copy_(x), as_tuple)


def _eager(job: Job) -> Contender:
    return _in_torch(job, job.peers.torch(job.case))


def _compiled(job: Job) -> Contender:
    torch.compiler.reset()
    return _in_torch(job, torch.compile(job.peers.torch(job.case), dynamic=False, fullgraph=True))


def _onnxruntime(job: Job) -> Contender | None:
    case = job.case
    if job.backward or case.dtype == "bfloat16":
        return None
    import onnxruntime
    from onnx import helper, numpy_helper

    arrays = case.named(job.tensors)
    feed = {t.name: arrays.pop(t.name) for t in case.tensors if not t.is_parameter}
    element = helper.np_dtype_to_tensor_dtype
    results = zip(case.operator.results, job.dys, strict=False)
    graph = helper.make_graph(
        job.peers.onnx(case, helper.make_node),
        case.operator.name,
        [
            helper.make_tensor_value_info(name, element(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [helper.make_tensor_value_info(name, element(dy.dtype), dy.shape) for name, dy in results],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=11)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return Contender(lambda: session.run(None, feed), list)


def _mindspore(job: Job) -> Contender | None:
    if job.case.dtype == "bfloat16" or job.peers.mindspore is None:
        return None
    import mindspore
    from mindspore import ops

    if mindspore.get_context("device_target") != "CPU":
        logging.getLogger(__name__).warning("MindSpore is left out: its device is not the CPU")
        return None
    tensors, dys = (tuple(map(mindspore.Tensor, arrays)) for arrays in (job.tensors, job.dys))
    forward = job.peers.mindspore(job.case, ops)
    # asnumpy() is how a caller waits for a result, and it does not copy.
    if job.backward:
        gradients = ops.GradOperation(get_all=True, sens_param=True)(forward)
        given = dys if len(dys) > 1 else dys[0]
        return Contender(
            lambda: [g.asnumpy() for g in job.case.differentiable(gradients(*tensors, given))], list
        )
    return Contender(lambda: _first(forward(*tensors)).asnumpy(), as_tuple)


# A peer gives None for a case that it has no kernel for.
PEERS: dict[str, Callable[[Job], Contender | None]] = {
    "eager": _eager,
    "compile": _compiled,
    "onnxruntime": _onnxruntime,
    "mindspore": _mindspore,
}
_NEEDS = {"onnxruntime": ("onnx", "onnxruntime"), "mindspore": ("mindspore",)}


def installed(peer: str) -> bool:
    return all(importlib.util.find_spec(package) for package in _NEEDS.get(peer, ()))
