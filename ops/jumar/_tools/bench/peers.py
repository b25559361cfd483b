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
from jumar._operators import Tensors
from jumar._operators.arguments import Epsilon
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
        """Calls in one timed sample. Waiting for a GPU takes as long as a large kernel."""
        return 20 if self.device == "cuda" else 1


@dataclass(frozen=True)
class Contender:
    call: Callable[[], Any]
    # From what `call` returns, as float32: the first result, or after a backward pass dx.
    read: Callable[[Any], Array]


def to_torch(array: Array, device: str = "cpu") -> torch.Tensor:
    return torch.tensor(array.astype(np.float32), dtype=getattr(torch, array.dtype.name)).to(device)


Expression = Callable[..., Any]


def _our_expression(case: Case) -> Expression:
    """The case as a function of its tensors. Ours and torch's pass their arguments alike."""
    name, options = case.operator.name, dict(case.options)
    function, shape = getattr(jumar.torch, name), case.keywords.get("normalized_shape")
    if shape is None:
        setting = next(iter(options.values()), None)
        return (lambda x: function(x)) if setting is None else (lambda x: function(x, setting))
    if options:
        return lambda x, w, b: function(x, shape, w, b, **options)
    forms: dict[str, Expression] = {
        "rms_norm": lambda x, w: function(x, shape, w),
        "add_rms_norm": lambda x, r, w: function(x, r, shape, w),
        "add_layer_norm": lambda x, r, w, b: function(x, r, shape, w, b),
    }
    return forms.get(name, lambda x, w, b: function(x, shape, w, b))


def _torch_expression(case: Case) -> Expression:
    keywords = case.keywords
    shape, dim = keywords.get("normalized_shape", ()), keywords.get("dim", 0)
    flavour = keywords.get("approximate", "none")
    layer_norm, rms_norm, gelu = functional.layer_norm, functional.rms_norm, functional.gelu
    if keywords.get("begin_dim") == 0:
        # As SAM and wav2vec2 do, this leaves the result transposed in memory.
        return lambda x, w, b: gelu(layer_norm(x.movedim(0, -1), shape, w, b).movedim(-1, 0))
    forms: dict[str, Expression] = {
        "layer_norm": lambda x, w, b: layer_norm(x, shape, w, b),
        "layer_norm_gelu": lambda x, w, b: gelu(layer_norm(x, shape, w, b), approximate=flavour),
        "rms_norm": lambda x, w: rms_norm(x, shape, w),
        "add_layer_norm": lambda x, r, w, b: (layer_norm(s := x + r, shape, w, b), s),
        "add_rms_norm": lambda x, r, w: (rms_norm(s := x + r, shape, w), s),
        "reduce_sum": (lambda x: torch.sum(x)) if dim is None else (lambda x: torch.sum(x, dim)),
        "softmax": lambda x: torch.softmax(x, dim),
        "gelu": (lambda x: gelu(x))
        if flavour == "none"
        else (lambda x: gelu(x, approximate=flavour)),
    }
    return forms[case.operator.name]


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
    tensors = [to_torch(array, job.device).requires_grad_(job.backward) for array in job.tensors]
    dys = [to_torch(dy, job.device) for dy in job.dys if job.backward]
    call = (
        (lambda: torch.autograd.grad(function(*tensors), tensors, dys))
        if job.backward
        else (lambda: function(*tensors))
    )
    return Contender(_awaited(job, call), lambda results: _first(results).cpu().float().numpy())


def ours(job: Job) -> Contender:
    return _in_torch(job, _our_expression(job.case))


def copy(job: Job) -> Contender:
    """NumPy asks for huge pages under a fresh array as we do, and torch copies on all threads."""
    if job.device != "cpu":
        return _in_torch(job, lambda x, *_: x.clone())
    x = to_torch(job.tensors[0]).view(torch.uint8)
    return Contender(lambda: torch.from_numpy(np.empty(x.shape, np.uint8)).copy_(x), np.asarray)


def _eager(job: Job) -> Contender:
    return _in_torch(job, _torch_expression(job.case))


def _compiled(job: Job) -> Contender:
    torch.compiler.reset()
    return _in_torch(job, torch.compile(_torch_expression(job.case), dynamic=False, fullgraph=True))


def _onnx_nodes(case: Case) -> list[Any]:
    """From the tensors, by their names, to y and the sum. It uses each fused operator there is."""
    from onnx import helper

    node, name, keywords = helper.make_node, case.operator.name, case.keywords
    inputs, results = (
        [t.name for t in case.tensors],
        case.operator.results[: case.operator.returned],
    )
    eps = keywords.get("eps") or Epsilon.OF_FLOAT32
    if name == "reduce_sum":
        if keywords["dim"] is None:
            return [node("ReduceSum", inputs, results, keepdims=0)]
        axes = node("Constant", [], ["axes"], value_ints=[keywords["dim"]])
        return [axes, node("ReduceSum", ["x", "axes"], results, keepdims=0)]
    if name == "softmax":
        return [node("Softmax", inputs, results, axis=keywords["dim"])]
    if name == "gelu":
        return [node("Gelu", inputs, results, approximate=keywords["approximate"])]
    if name.startswith("add_"):
        fused = f"Skip{'Simplified' * name.endswith('rms_norm')}LayerNormalization"
        return [node(fused, inputs, ["y", "", "", "sum"], domain="com.microsoft", epsilon=eps)]
    if name != "layer_norm_gelu":
        norm = "RMSNormalization" if name == "rms_norm" else "LayerNormalization"
        return [node(norm, inputs, results, epsilon=eps)]
    rank, moves = len(case.shape), keywords["begin_dim"] == 0
    return [
        node("Transpose", ["x"], ["rows"], perm=[*range(moves, rank), *[0] * moves]),
        node("LayerNormalization", ["rows", *inputs[1:]], ["normalised"], epsilon=eps),
        node("Gelu", ["normalised"], ["activated"], approximate=keywords["approximate"]),
        node("Transpose", ["activated"], results, perm=[*[rank - 1] * moves, *range(rank - moves)]),
    ]


def _onnxruntime(job: Job) -> Contender | None:
    case = job.case
    if job.backward or case.dtype == "bfloat16":
        return None
    import onnxruntime
    from onnx import helper, numpy_helper

    arrays = case.named(job.tensors)
    feed = {t.name: arrays.pop(t.name) for t in case.tensors if not t.is_parameter}
    element = helper.np_dtype_to_tensor_dtype(job.tensors[0].dtype)
    results = zip(case.operator.results, job.dys, strict=False)
    graph = helper.make_graph(
        _onnx_nodes(case),
        case.operator.name,
        [helper.make_tensor_value_info(name, element, case.shape) for name in feed],
        [helper.make_tensor_value_info(name, element, dy.shape) for name, dy in results],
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
    return Contender(lambda: session.run(None, feed), lambda outputs: outputs[0].astype(np.float32))


def _mindspore(job: Job) -> Contender | None:
    case, keywords = job.case, job.case.keywords
    if case.dtype == "bfloat16" or case.operator.name.endswith("rms_norm"):
        return None
    import mindspore
    from mindspore import ops

    if mindspore.get_context("device_target") != "CPU":
        logging.getLogger(__name__).warning("MindSpore is left out: its device is not the CPU")
        return None
    tensors, dys = (tuple(map(mindspore.Tensor, arrays)) for arrays in (job.tensors, job.dys))
    norm, flavour = ops.LayerNorm(-1, -1, keywords.get("eps", 0.0)), keywords.get("approximate")
    forms: dict[str, Expression] = {
        "layer_norm": lambda x, w, b: norm(x, w, b)[0],
        "layer_norm_gelu": lambda x, w, b: ops.gelu(norm(x, w, b)[0], flavour),
        "add_layer_norm": lambda x, r, w, b: (norm(s := x + r, w, b)[0], s),
        "reduce_sum": lambda x: ops.sum(x, keywords["dim"]),
        "softmax": lambda x: ops.softmax(x, keywords["dim"]),
        "gelu": lambda x: ops.gelu(x, flavour),
    }
    along_rows = forms[case.operator.name]

    def channels_first(x: Any, *parameters: Any) -> Any:
        return along_rows(x.movedim(0, -1), *parameters).movedim(-1, 0)

    forward = channels_first if keywords.get("begin_dim") == 0 else along_rows
    # asnumpy() is how a caller waits for a result, and it does not copy.
    if job.backward:
        gradients = ops.GradOperation(get_all=True, sens_param=True)(forward)
        given = dys if len(dys) > 1 else dys[0]
        return Contender(lambda: [g.asnumpy() for g in gradients(*tensors, given)], _first)
    return Contender(lambda: _first(forward(*tensors)).asnumpy(), np.asarray)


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
