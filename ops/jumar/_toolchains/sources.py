"""The native sources that are built on the user's machine."""

import hashlib
import shutil
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds a copy. An editable install has the checkout.
ROOT = PACKAGE / "_native_sources" if (PACKAGE / "_native_sources").is_dir() else PACKAGE.parents[1]
RUNTIME = PACKAGE / "libjumar_runtime.a"

_FOLDERS = (
    *("kernels/ascend", "op_host"),
    *(
        "framework/backends/acl",
        "framework/mindspore/ascend",
        "framework/custom",
        "framework/torch/npu",
    ),
)
_OPERATORS = (
    *("backend.h", "call.h", "operator.*"),
    *(f"operators/{name}" for name in ("arithmetic.cpp", "map.cpp", "norm.*", "reduce_sum.cpp")),
)
_CUDA_FILES = (
    *("kernels/*.h", "kernels/cuda/*", "framework/backends/cuda/*", "framework/mindspore/aot.*"),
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


def copy_simulated_cann(home: Path) -> None:
    for folder, target in (("sim/cann", home), ("sim/include", home / "include")):
        for path in (path for path in (ROOT / folder).rglob("*") if path.is_file()):
            (copied := target / path.relative_to(ROOT / folder)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(path, copied)


def digest_of(root: Path, paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(f"{path}\0".encode() + (root / path).read_bytes())
    return digest.hexdigest()[:16]


@cache
def simulator_digests() -> tuple[str, str]:
    """Of its headers and tools, and of its library."""
    files = [path for folder in ("sim/cann", "sim/include") for path in (ROOT / folder).rglob("*")]
    interface = sorted(path.relative_to(ROOT) for path in files if path.is_file())
    return digest_of(ROOT, interface), digest_of(PACKAGE, [Path(RUNTIME.name)])


@cache
def device_digest() -> str:
    return digest_of(ROOT, device_sources())
