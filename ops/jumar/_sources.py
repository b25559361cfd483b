"""The native sources that are built on the user's machine."""

import hashlib
import shutil
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel holds a copy. An editable install has the checkout.
ROOT = PACKAGE / "_native_sources" if (PACKAGE / "_native_sources").is_dir() else PACKAGE.parents[1]

_FOLDERS = ("kernels/ascend", "op_host", "framework/torch_npu")
_OPERATORS = ("backend.h", "call.h", "map.cpp", "norm.*", "operators.*", "reduce_sum.cpp")
_CUDA_FILES = (
    *("kernels/*.h", "kernels/cuda/*", "framework/cuda/*", "framework/mindspore_aot.*"),
    *(f"op_host/{name}" for name in _OPERATORS),
)


def device_sources() -> list[Path]:
    """What an Ascend build reads, relative to ROOT."""
    paths = [*ROOT.glob("kernels/*.h"), *(p for f in _FOLDERS for p in (ROOT / f).rglob("*"))]
    return sorted(path.relative_to(ROOT) for path in paths if path.is_file())


def cuda_sources() -> list[Path]:
    """The same for the CUDA library."""
    return sorted(path.relative_to(ROOT) for pattern in _CUDA_FILES for path in ROOT.glob(pattern))


def copy(paths: list[Path], folder: Path) -> None:
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / path, folder / path)


def digest_of(root: Path, paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(f"{path}\0".encode() + (root / path).read_bytes())
    return digest.hexdigest()[:16]


@cache
def device_digest() -> str:
    return digest_of(ROOT, device_sources())
