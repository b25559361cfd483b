"""`jumar.sim.launch`, which compiles a kernel's file and runs it on NumPy arrays."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jumar._toolchains.ascend import AscendError, chips
from jumar._tools.timing.chips import chip_names, figures_of
from jumar.sim import _kernels
from jumar.sim._arguments import Argument, arguments_for, count_of
from jumar.sim._build import Source, main_function
from jumar.sim._job import Job
from jumar.sim._project import HostTiling, dtype_macros
from jumar.sim._run import Run

StrPath = str | os.PathLike[str]


def _source_of(
    file: StrPath, include: StrPath | Sequence[StrPath], macros: Any, npu_arch: str
) -> Source:
    path = Path(file).absolute()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    folders = [include] if isinstance(include, (str, os.PathLike)) else include
    paths = [Path(folder).absolute() for folder in folders]
    for folder in paths:
        if not folder.is_dir():
            raise NotADirectoryError(f"include must list folders, and {folder} is not one")
    if not isinstance(macros, Mapping):
        raise TypeError(f"defines must be a dict, got {type(macros).__name__}")
    return Source(
        path,
        paths,
        {name: int(it) if isinstance(it, bool) else it for name, it in macros.items()},
        npu_arch,
    )


def _as_in_a_project(
    source: Source, kernel: str, arguments: Sequence[Argument], key: int, struct: str | None
) -> tuple[Source, str | None]:
    """Returns the source with what an operator project's build adds, and the tiling's struct."""
    source = replace(source, macros=dtype_macros(arguments, source.macros))
    is_given_as_bytes = any(it.kind == "struct" and not it.has_fields for it in arguments)
    host, text = HostTiling(source.file, source.include, is_given_as_bytes), source.preprocessed()
    struct = struct or host.default_struct(text, kernel.partition("<")[0], key)
    if struct is None and "ReadTiling<" in text and any(it.has_fields for it in arguments):
        raise ValueError(
            f"{source.file.name} does not say which struct its tiling is. Cure: name it with "
            "tiling_struct, and add the folder of the host's header for it to include."
        )
    macros = {"JUMAR_SIM_TILING": struct, **source.macros} if struct else source.macros
    return replace(source, macros=macros, prologue=host.definitions_for(text, struct)), struct


def launch(
    file: StrPath,
    *arguments: Any,
    blocks: int = 1,
    kernel: str | None = None,
    workspace: int | None = None,
    tiling: Any = None,
    tiling_key: int = 0,
    tiling_struct: str | None = None,
    defines: Mapping[str, object] | None = None,
    include: StrPath | Sequence[StrPath] = (),
    chip: str | None = None,
    strict: bool = False,
    check_multicore: bool = False,
    profile: bool = True,
    debug: bool = False,
) -> Run:
    """Compiles an Ascend C file, runs its kernel on `blocks` simulated cores, and checks it.

    `arguments` are the kernel's, in order. An array is an input, `Out` and `InOut` mark what the
    kernel writes, None is a null address, and a struct is a dict of its fields or its bytes.
    An `Out` or `InOut` that is given twice is one tensor, with one result.
    `workspace`, a number of bytes, and `tiling`, a struct, follow them as the last two.

    `kernel` picks one of several, and gives any template arguments, as in "add<half, 2>".
    The kernel runs as CANN would compile it, or under every check if `strict`. With `debug` it runs
    in gdb. docs/reference/launch.md has the details.

    A mistake in the kernel is not raised: it is listed in the result's `faults`.
    """
    blocks = count_of("blocks", blocks, 1, 65535)
    tiling_key = count_of("tiling_key", tiling_key, 0, 2**64 - 1)
    try:
        model = chips.named(chip or chips.DEFAULT_CHIP, chips.CHIPS)
    except AscendError:
        names = ", ".join(known.name for known in chips.CHIPS)
        raise ValueError(f"chip must be one of {names}, got {chip!r}") from None
    source = _source_of(file, include, {} if defines is None else defines, model.npu_arch)
    source = replace(source, macros={"TILING_KEY_VAR": f"{tiling_key}UL", **source.macros})
    marked = source.preprocessed(*_kernels.MARK_OPTIONS)
    entry = _kernels.choose(marked, source.file.name, kernel)
    given = arguments_for(entry.name, entry.parameters, arguments, workspace, tiling)
    if tiling is not None:
        source, tiling_struct = _as_in_a_project(
            source, entry.name, given, tiling_key, tiling_struct
        )
    program = replace(source, epilogue=main_function(entry.name, given, tiling_struct)).program()
    figures = figures_of(model.name) if profile and model.name in chip_names() else {}
    job = Job(
        given,
        blocks,
        model,
        tiling_key,
        entry.is_vector_only,
        strict,
        check_multicore,
        figures,
    )
    return job.run(program, entry.name, debug)
