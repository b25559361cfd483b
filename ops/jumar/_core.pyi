from collections.abc import Callable, Sequence
from contextvars import Context, ContextVar
from typing import Any, Protocol

from jumar._runtime.native import Adapter
from jumar._swap.assumptions import Guard
from jumar.torch._dispatch import Hooks

class ArrayLibrary:
    def __init__(self, adapter: Adapter, /) -> None: ...

class _Choice(Protocol):
    @property
    def name(self) -> str: ...

class Kernel:
    def __init__(self, name: str, integers: Sequence[int], reals: Sequence[float], /) -> None: ...
    def run(
        self,
        library: ArrayLibrary,
        inputs: tuple[Any, ...],
        wanted: int,
        simulate: bool,
        into: Any = None,
        /,
    ) -> tuple[Any, ...] | None:
        """The outputs, with None for those whose bit in `wanted` is clear.

        Returns None if an input is not a plain host tensor of a kernel dtype, and raises
        ValueError if the inputs do not fit the operator. The first output is `into`, if given.
        """

    def run_on_npu(
        self,
        library: ArrayLibrary,
        inputs: tuple[Any, ...],
        wanted: int,
        npu: tuple[int, int, int, bool],
        into: Any,
        /,
    ) -> tuple[Any, ...] | None:
        """`npu` is the address of JumarLaunch, the cores, the stream, and if it is simulated."""

    def run_on_cuda(
        self,
        library: ArrayLibrary,
        inputs: tuple[Any, ...],
        wanted: int,
        make_backend: int,
        device: int,
        stream: int,
        /,
    ) -> tuple[Any, ...] | None:
        """The same for tensors on a GPU. `make_backend` is the address of JumarCudaBackend."""

class Plan:
    """The Ascend launches for dense inputs, each given as its shape and dtype's code.

    `tuning` is the text of a tuning file, or None for this process's own. Without the name of a
    `chip`, only the entries for any chip of so many cores apply.
    """

    def __init__(
        self,
        kernel: Kernel,
        inputs: Sequence[tuple[Sequence[int], int]],
        cores: int,
        wanted: int = 0xFFFF,
        tuning: str | None = None,
        chip: str = "",
    ) -> None: ...
    @property
    def variant(self) -> str: ...
    @property
    def keys(self) -> list[str]:
        """Those that tiling looked up, in order."""

    @property
    def launches(self) -> list[dict[str, Any]]: ...
    @property
    def traffic(self) -> tuple[int, int]:
        """The bytes of the inputs, and of the outputs."""

    def replay(self, chip: dict[str, float], conditions: Conditions, /) -> dict[str, Any]: ...

class Conditions:
    def __init__(
        self,
        *,
        warm: bool = False,
        write_back: bool = True,
        overlap: bool = True,
        timeline_steps: int = 0,
        code_is_cached: bool = False,
    ) -> None: ...

def plan_chain(
    kernel: Kernel,
    inputs: Sequence[tuple[Sequence[int], int]],
    output_dtypes: Sequence[int],
    cores: int,
    /,
) -> tuple[list[Any], list[Any], list[int], list[Any], list[int]] | None:
    """Returns the fields of op_host/aclnn/chain.h's Chain, with each dtype as its name."""

def copy_time_us(
    loaded: int, stored: int, chip: dict[str, float], conditions: Conditions, /
) -> float: ...
def declare(declaration: str, /) -> None: ...
def attach(declaration: str, simulated: bool, tile: int, launch: int, /) -> None: ...
def tuning_file_path() -> bytes: ...
def parse_tuning(text: bytes, /) -> dict[str, dict[str, int]]:
    """Raises ValueError, with the reason why the file cannot be used."""

def activate_tuning(text: str, /) -> None: ...
def torch_shortcut(hooks: Hooks, /) -> tuple[Callable[..., Any], Callable[..., Any]]: ...
def check_guard(guard: Guard, layer: Any, /) -> tuple[Any, ...] | None:
    """Gives the layer's tensors if all that the guard assumes still holds, and None otherwise."""

def make_choice(blocks: ContextVar[tuple[list[str], ...]], /) -> _Choice: ...
def copy_context_of(thread: int, /) -> Context: ...
def simd_levels() -> list[str]: ...
def simd_level() -> str: ...
def set_simd_level(name: str, /) -> None: ...
def has_threads() -> bool: ...
def simulated_chip() -> tuple[int, int, str]: ...
def set_simulated_chip(cores: int, ub_bytes: int, name: str = "") -> None: ...
def open_recorder() -> int: ...
def take_launches(recorder: int, /) -> list[tuple[str, str, str, bool]]: ...
def close_recorder(recorder: int, /) -> None: ...
def log_launch(op: str, backend: str, variant: str, simulated: bool, /) -> None: ...
def log_launch_address() -> int: ...
def log_reference(op: str, /) -> None: ...
