"""Collects a custom operator's files, and fills in the templates of framework/custom for it."""

import ctypes
import re
from pathlib import Path

from jumar._operators.custom import CustomOperator
from jumar._toolchains import sources

_SUFFIXES = (".h", ".hpp", ".cpp", ".inc")
# framework/custom/enter.h has these names for the dtypes.
_KERNEL_TYPES = {"float32": "float", "float16": "half", "bfloat16": "BFloat16"}


def _files(custom: CustomOperator) -> list[Path]:
    found = (
        path for path in custom.folder.rglob("*") if path.suffix in _SUFFIXES and path.is_file()
    )
    return sorted(
        path.relative_to(custom.folder) for path in found if not path.name.startswith(".")
    )


def digest(custom: CustomOperator) -> str:
    return f"{sources.digest_of(custom.folder, _files(custom))} of {custom.text}"


def _placeholders(custom: CustomOperator) -> dict[str, str]:
    tensors = [f"tensor{k}" for k in range(len(custom.inputs) + len(custom.outputs))]
    pointers = tensors + ["workspace"] * custom.workspace
    several, first = custom.launches > 1, custom.input_dtypes[0]
    declared = [f"GM_ADDR {name}" for name in pointers]
    index = ["int32_t launch"] * several
    addresses = [f"launch->Address({k})" for k in range(len(pointers))]
    lists = {
        "TENSORS": tensors,
        "TENSOR_PARAMETERS": declared[: len(tensors)],
        "PARAMETERS": [*declared, "const Tiling& tiling", *index],
        "ENTRY_PARAMETERS": [*declared, "Tiling tiling", *index],
        "ARGUMENTS": [*pointers, "tiling", *["launch"] * several],
        "LAUNCH_ARGUMENTS": [*addresses, "tiling", *["launch->index"] * several],
    }
    return {name: ", ".join(items) for name, items in lists.items()} | {
        "NAME": custom.name,
        "TYPE": custom.cann_type,
        "FILE": f"own_{custom.name.replace('_', '')}",
        "DECLARATION": custom.text,
        "HAS_T": str(int(custom.has_t)),
        "FIRST_TYPE": _KERNEL_TYPES.get(first, f"{first}_t"),
        "HAS_WORKSPACE": str(int(custom.workspace)),
        "LAUNCHES": str(custom.launches),
        # SyncAll needs this kind of task.
        "TASK_TYPE": "KERNEL_TYPE_MIX_AIV_1_0" if several else "KERNEL_TYPE_AIV_ONLY",
    }


def stage(custom: CustomOperator, root: Path) -> None:
    """Adds to a copy of the device sources. A build sees only these, so `digest` covers it."""
    sources.copy(_files(custom), root / "own", custom.folder)
    values = _placeholders(custom)
    placeholder = re.compile(f"CUSTOM_({'|'.join(values)})")
    for path in (path for path in (root / "framework/custom").rglob("*") if path.is_file()):
        path.write_text(placeholder.sub(lambda found: values[found[1]], path.read_text()))


def entry_address(library: Path, symbol: str) -> int:
    return ctypes.cast(ctypes.CDLL(str(library))[symbol], ctypes.c_void_p).value or 0
