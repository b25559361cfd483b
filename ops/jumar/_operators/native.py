"""The part of a declaration that describes its C++. Only the generator in ops/codegen reads it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class AscendCost:
    """What an elementwise formula needs on an Ascend core. The tiling is chosen from this."""

    cycles_per_repeat: float  # The vector pipe takes this long for 64 elements.
    cycles_per_tile: float  # Starting the formula's instructions takes this long.
    # The formula uses so many scratch tiles, for each value of the operator's Choice if it has one.
    scratch_tiles: tuple[int, ...]


@dataclass(frozen=True)
class Elementwise:
    """An operator that has a formula in kernels/{ascend,cpu,cuda}/NAME.h, and no other C++."""

    forward: AscendCost
    backward: AscendCost


@dataclass(frozen=True)
class Kernel:
    """A computation that every back end implements. Several operators may share one."""

    name: str
    header: str  # It is in kernels/{ascend,cpu,cuda}/HEADER.h.
    family: str  # Its structs are FAMILYProblem, FAMILYTiling, and by default FAMILYArgs.
    addresses: str  # Its Ascend C class takes these, in this order.
    # Each variant is an entry's suffix and the class's template argument, in that enum's order.
    variants: tuple[tuple[str, str], ...] = (("", ""),)
    args: str = ""
    runs_on_cuda: bool = True


ALONG_ROWS_OR_COLUMNS = (("_rows", "Along::kRow"), ("_columns", "Along::kColumn"))

# Tensors of one slot have one dtype. op_host/aclnn/operators.h explains both of these.
Slot = Literal["Input", "Result", "Parameter", "Stream", "Index", "Float32"]
AttributeKind = Literal["Integer", "Flag", "Real", "DType"]


@dataclass(frozen=True)
class Aclnn:
    """An operator that is registered with CANN, and launches one kernel."""

    name: str
    kernel: Kernel
    inputs: Mapping[str, Slot]
    attributes: Mapping[str, AttributeKind]
    outputs: Mapping[str, Slot]
    optional: tuple[str, ...] = ()
    # It launches only the kernel's variants that have these suffixes, or any if this is empty.
    variants: tuple[str, ...] = ()
    # A tensor is the kernel's address of the same name, unless this gives it another.
    addresses: Mapping[str, str] = field(default_factory=dict)
    recorded_as: str = ""  # `jumar.record` shows this in place of its name.


@dataclass(frozen=True)
class Native:
    """An operator that folds its own shapes, in the class HOSTOperator of op_host/operators/."""

    host: str
    kernels: tuple[Kernel, ...]  # The backward one comes second.
    # These are implemented in op_host/aclnn/HOST.cpp. Without them, each kernel is registered with
    # the operator's own tensors and attributes.
    aclnn: tuple[Aclnn, ...] = ()
    # The host class finds these C++ expressions by name, beside the operator's attributes.
    constants: Mapping[str, str] = field(default_factory=dict)
