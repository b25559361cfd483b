"""Holds all that the simulator uses of torch's and torch_npu's private API, from 2.7.1 on."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

__all__ = ["tree_leaves", "tree_map", "tree_map_only"]

NPU_KEY = "PrivateUse1"
NPU_AUTOGRAD_KEY = "AutogradPrivateUse1"
COMPOSITE_KEY = "CompositeImplicitAutograd"


class Parameter(NamedTuple):
    name: str
    default: Any
    is_written: bool


def operators_with_kernels(namespace: str, *keys: str) -> Iterator[tuple[str, Any]]:
    """Yields each overload with a kernel for one of the keys, with a name like "add.Tensor"."""
    registered = torch._C._dispatch_get_registrations_for_dispatch_key
    for qualified in sorted({name for key in keys for name in registered(key)}):
        its_namespace, _, full_name = qualified.partition("::")
        if its_namespace != namespace:
            continue
        name, _, overload = full_name.partition(".")
        packet = getattr(getattr(torch.ops, namespace), name, None)
        # torch_npu registers kernels for some operators that this torch does not define.
        if (op := getattr(packet, overload or "default", None)) is not None:
            yield full_name, op


@cache
def parameters_of(op: Any) -> list[Parameter]:
    return [
        Parameter(a.name, a.default_value, bool(a.alias_info and a.alias_info.is_write))
        for a in op._schema.arguments
    ]


def result_count(op: Any) -> int:
    return len(op._schema.returns)


def host_autograd_kernel(op: Any) -> Callable[..., Any]:
    """Returns torch's own autograd kernel for an operator, which torch_npu may have hidden."""
    return partial(op._op_dk, torch._C.DispatchKey.Autograd)


def atb_functions() -> Iterator[tuple[ModuleType, str]]:
    """Yields the module and name of each function by which torch_npu reaches the ATB library."""
    atb = sys.modules.get("torch_npu.op_plugin.atb._atb_ops")
    for module, listing in (("torch_npu", "API_LIST"), ("torch_npu.atb", "ATB_API_LIST")):
        for name in getattr(atb, listing, ()):
            yield sys.modules[module], name


def has_python_kernel(op: Any) -> bool:
    """Says whether Python has given the operator an NPU kernel, which cannot be replaced."""
    return f"{op.namespace}/{op.name().partition('::')[2]}/{NPU_KEY}" in torch.library._impls


def has_host_kernel(op: Any) -> bool:
    return bool(torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU"))


# The next functions serve process groups.


def _npu_c10d() -> Any:
    return sys.modules["torch_npu"]._C._distributed_c10d


def hccl_class() -> Any:
    return _npu_c10d().ProcessGroupHCCL


def npu_backend(boxed_group: Any) -> Any:
    return dist.ProcessGroup.unbox(boxed_group)._get_backend(torch.device("npu"))


def boxed(work: dist.Work) -> Any:
    return work.boxed()


def work_from_future(future: torch.futures.Future[Any]) -> dist.Work:
    c10d: Any = torch._C._distributed_c10d
    work: dist.Work = c10d._create_work_from_future(future)
    return work


def reduction_name(boxed_op: Any) -> str:
    if boxed_op._has_method("op"):
        number = boxed_op.op()
    else:
        # torch 2.7 lets Python read nothing of a boxed ReduceOp. Its capsule, a pybind11 object,
        # points to a pointer to it, and there the number follows a vtable and two counts.
        capsule = boxed_op.capsule
        holder = ctypes.c_void_p.from_address(id(capsule) + object.__basicsize__).value or 0
        reduce_op = ctypes.c_void_p.from_address(holder).value or 0
        number = ctypes.c_uint8.from_address(reduce_op + 16).value
    return str(dist.ReduceOp.RedOpType(number).name)


def loopback_gloo_options(hccl_options: Any) -> Any:
    gloo: Any = dist.ProcessGroupGloo
    options = gloo._Options()
    options._devices = [gloo.create_device(hostname="127.0.0.1")]
    options._timeout = hccl_options._timeout
    return options


def gloo_all_to_all(
    gloo: Any, output: Tensor, input: Tensor, output_rows: list[int], input_rows: list[int]
) -> None:
    gloo.alltoall_base(output, input, output_rows, input_rows, dist.AllToAllOptions()).wait()


def replace_hccl(group_class: Any, lccl: Callable[..., Any]) -> None:
    """Makes torch_npu create `group_class`, and mends two calls that bypass torch's operators."""
    _npu_c10d().ProcessGroupHCCL, _npu_c10d().ProcessGroupLCCL = group_class, lccl
    groups: Any = dist.ProcessGroup
    works: Any = dist.Work
    start, end, is_completed = groups._start_coalescing, groups._end_coalescing, works.is_completed

    def start_coalescing(group: Any, device: torch.device) -> None:
        if isinstance(backend := group._get_backend(device), group_class):
            backend.batch = []
        else:
            start(group, device)

    def end_coalescing(group: Any, device: torch.device) -> Any:
        backend = group._get_backend(device)
        return backend.end_batch(device) if isinstance(backend, group_class) else end(group, device)

    def is_completed_or_done(work: Any) -> bool:
        """Not every torch says that work which was made from a future is complete."""
        try:
            future = work.get_future()
            results = tree_leaves(future.wait()) if future.done() else []
        except RuntimeError:  # The work has failed, or it is of a kind that has no future.
            return bool(is_completed(work))
        devices = {x.device for x in results if isinstance(x, Tensor) and x.device.type == "npu"}
        # From now on the host may rely on the results, on any stream.
        for device in devices:
            sys.modules["torch_npu"].npu.current_stream(device).synchronize()
        return bool(devices or is_completed(work))

    groups._start_coalescing, groups._end_coalescing = start_coalescing, end_coalescing
    works.is_completed = is_completed_or_done


# The next functions load torch_npu beside a CUDA build of torch.


def _load_npu_library(package: Path) -> None:
    """Loads torch_npu's library while torch has forgotten the names of its allocator's settings.

    Newer releases end the process if CUDA's allocator and the NPU's register the same name.
    """
    c10 = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "libc10.so"))
    symbol = "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig14getMutableKeysB5cxx11Ev"
    if (get_names := getattr(c10, symbol, None)) is None:
        return
    get_names.restype = ctypes.c_void_p
    runtime, names = ctypes.CDLL("libascendcl.so"), ctypes.c_void_p(get_names())
    runtime.jumar_sim_set_names_aside(names)
    with suppress(OSError):  # torch_npu's own import will then fail too, and say why.
        for library in package.glob("_C.*.so"):
            ctypes.CDLL(str(library))
    runtime.jumar_sim_add_names_back(names)


@contextmanager
def absent_gpu_hidden(package: Path) -> Iterator[None]:
    """Lets the torch_npu in `package` load beside a CUDA build of torch that sees no GPU.

    torch_npu refuses any build that names another accelerator. Once it has registered its own
    device, torch names that one.
    """
    get_accelerator = torch._C._get_accelerator
    if not torch.backends.cuda.is_built() or torch.cuda.device_count() > 0:
        yield
        return

    def accelerator_but_cuda(*args: Any, **kwargs: Any) -> torch.device:
        device = get_accelerator(*args, **kwargs)
        return torch.device("cpu") if device.type == "cuda" else device

    _load_npu_library(package)
    torch._C._get_accelerator = accelerator_but_cuda
    try:
        yield
    finally:
        torch._C._get_accelerator = get_accelerator
