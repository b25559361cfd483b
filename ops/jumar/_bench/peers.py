"""Each contender's way of computing a case, through its public API."""

import importlib.util
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import jumar.torch
from jumar._cases import Case
from jumar._operators import Tensors
from jumar.reference._arrays import Array

OURS, COPY = "jumar", "copy"


@dataclass(frozen=True)
class Job:
    case: Case
    backward: bool
    tensors: Tensors
    dy: Array
    device: str = "cpu"


@dataclass(frozen=True)
class Contender:
    call: Callable[[], Any]
    # What `call` returns, as float32: the result, or after a backward pass the input's gradient.
    read: Callable[[Any], Array]


def to_torch(array: Array, device: str = "cpu") -> torch.Tensor:
    return torch.tensor(array.astype(np.float32), dtype=getattr(torch, array.dtype.name)).to(device)


def expression(case: Case, module: Any) -> Callable[..., torch.Tensor]:
    """The case as a function of its tensors. Ours and torch's pass their arguments alike."""
    name, keywords = case.operator.name, case.keywords
    if name == "reduce_sum":
        total, dim = module.reduce_sum if module else torch.sum, keywords["dim"]
        return (lambda x: total(x)) if dim is None else (lambda x: total(x, dim))
    shape, norm = keywords["normalized_shape"], (module or functional).layer_norm
    if name == "layer_norm":
        return lambda x, w, b: norm(x, shape, w, b)
    flavour = keywords["approximate"]
    if module:
        return lambda x, w, b: module.layer_norm_gelu(x, shape, w, b, approximate=flavour)
    return lambda x, w, b: functional.gelu(norm(x, shape, w, b), approximate=flavour)


def _awaited(job: Job, call: Callable[[], Any]) -> Callable[[], Any]:
    def call_and_wait() -> Any:
        result = call()
        torch.accelerator.synchronize()
        return result

    return call if job.device == "cpu" else call_and_wait


def _in_torch(job: Job, function: Callable[..., torch.Tensor]) -> Contender:
    tensors = [to_torch(array, job.device).requires_grad_(job.backward) for array in job.tensors]
    if not job.backward:
        return Contender(
            _awaited(job, lambda: function(*tensors)), lambda y: y.cpu().float().numpy()
        )
    dy = to_torch(job.dy, job.device)
    return Contender(
        _awaited(job, lambda: torch.autograd.grad(function(*tensors), tensors, dy)),
        lambda gradients: gradients[0].cpu().float().numpy(),
    )


def ours(job: Job) -> Contender:
    return _in_torch(job, expression(job.case, jumar.torch))


def copy(job: Job) -> Contender:
    """NumPy asks for huge pages under a fresh array as we do, and torch copies on all threads."""
    if job.device != "cpu":
        return _in_torch(job, lambda x, *_: x.clone())
    x = to_torch(job.tensors[0]).view(torch.uint8)
    return Contender(lambda: torch.from_numpy(np.empty(x.shape, np.uint8)).copy_(x), np.asarray)


def _eager(job: Job) -> Contender:
    return _in_torch(job, expression(job.case, None))


def _compiled(job: Job) -> Contender:
    torch.compiler.reset()
    return _in_torch(job, torch.compile(expression(job.case, None), dynamic=False, fullgraph=True))


def _onnxruntime(job: Job) -> Contender | None:
    case, keywords = job.case, job.case.keywords
    if job.backward or case.dtype == "bfloat16":
        return None
    import onnxruntime
    from onnx import helper, numpy_helper

    x, *parameters = job.tensors
    constants = dict(zip(("w", "b"), parameters, strict=False))
    if case.operator.name == "reduce_sum":
        if keywords["dim"] is not None:
            constants["axes"] = np.array([keywords["dim"]], np.int64)
        nodes = [helper.make_node("ReduceSum", ["x", *constants], ["y"], keepdims=0)]
    else:
        nodes = [
            helper.make_node("LayerNormalization", ["x", "w", "b"], ["y"], epsilon=keywords["eps"])
        ]
        if "approximate" in keywords:
            nodes.append(
                helper.make_node("Gelu", ["y"], ["z"], approximate=keywords["approximate"])
            )
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes,
        case.operator.name,
        [helper.make_tensor_value_info("x", element, x.shape)],
        [helper.make_tensor_value_info(nodes[-1].output[0], element, job.dy.shape)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    feed = {"x": x}
    return Contender(lambda: session.run(None, feed), lambda outputs: outputs[0].astype(np.float32))


def _mindspore(job: Job) -> Contender | None:
    case, keywords = job.case, job.case.keywords
    if case.dtype == "bfloat16":
        return None
    import mindspore
    from mindspore import ops

    if mindspore.get_context("device_target") != "CPU":
        logging.getLogger(__name__).warning("MindSpore is left out: its device is not the CPU")
        return None
    tensors, dy = [mindspore.Tensor(array) for array in job.tensors], mindspore.Tensor(job.dy)
    norm, flavour = ops.LayerNorm(-1, -1, keywords.get("eps", 0.0)), keywords.get("approximate")

    def forward(*inputs: Any) -> Any:
        if case.operator.name == "reduce_sum":
            return ops.sum(inputs[0], keywords["dim"])
        y = norm(*inputs)[0]
        return ops.gelu(y, flavour) if flavour else y

    gradients = ops.GradOperation(get_all=True, sens_param=True)(forward)
    # asnumpy() is how a caller waits for the result, and it does not copy.
    if job.backward:
        return Contender(lambda: [g.asnumpy() for g in gradients(*tensors, dy)], lambda g: g[0])
    return Contender(lambda: forward(*tensors).asnumpy(), np.asarray)


# Each gives None for a case that it has no kernel for.
PEERS: dict[str, Callable[[Job], Contender | None]] = {
    "eager": _eager,
    "compile": _compiled,
    "onnxruntime": _onnxruntime,
    "mindspore": _mindspore,
}
_NEEDS = {"onnxruntime": ("onnx", "onnxruntime"), "mindspore": ("mindspore",)}


def installed(peer: str) -> bool:
    return all(importlib.util.find_spec(package) for package in _NEEDS.get(peer, ()))
