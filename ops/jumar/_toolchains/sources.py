"""Lists and copies the native sources that are built on the user's machine."""

import hashlib
import shutil
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds a copy. An editable install has the checkout.
ROOT = PACKAGE / "_native_sources" if (PACKAGE / "_native_sources").is_dir() else PACKAGE.parents[1]
RUNTIME = PACKAGE / "libjumar_runtime.a"

_SHARED_FILES = ("kernels/*.h", "kernels/generated/*")
_ASCEND_FOLDERS = (
    *("kernels/ascend", "op_host", "framework/backends/acl", "framework/custom"),
    *("framework/mindspore/ascend", "framework/torch/npu"),
)
_CUDA_FILES = (
    *("kernels/cuda/**/*", "framework/backends/cuda/*", "framework/mindspore/aot.*"),
    *("op_host/*.h", "op_host/operator.cpp", "op_host/operators/*.h"),
    *("op_host/generated/declarations.h", "op_host/generated/operators.cpp"),
)


def _matching(*patterns: str, root: Path = ROOT) -> list[Path]:
    paths = (path for pattern in patterns for path in root.glob(pattern))
    return sorted(path.relative_to(root) for path in paths if path.is_file())


def device_sources() -> list[Path]:
    """Lists what an Ascend build reads, relative to ROOT."""
    return _matching(*_SHARED_FILES, *(f"{folder}/**/*" for folder in _ASCEND_FOLDERS))


def cuda_sources() -> list[Path]:
    """Lists what the build of the CUDA library reads, relative to ROOT."""
    return _matching(*_SHARED_FILES, *_CUDA_FILES)


def copy(paths: list[Path], folder: Path, root: Path = ROOT) -> None:
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root / path, folder / path)


def copy_simulated_cann(home: Path) -> None:
    for root, target in ((ROOT / "sim/cann", home), (ROOT / "sim/include", home / "include")):
        copy(_matching("**/*", root=root), target, root)
    for name in (home / "compiler/empty_headers.txt").read_text().splitlines():
        if not name.startswith("#"):
            header = home / "compiler/empty" / name
            header.parent.mkdir(parents=True, exist_ok=True)
            header.touch()


def digest_of(root: Path, paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(bytes(path) + b"\0" + (root / path).read_bytes())
    return digest.hexdigest()[:16]


@cache
def simulator_digests() -> tuple[str, str]:
    """Gives a digest of the simulator's headers and tools, and one of its library."""
    interface = _matching("sim/cann/**/*", "sim/include/**/*")
    return digest_of(ROOT, interface), digest_of(PACKAGE, [Path(RUNTIME.name)])


@cache
def device_digest() -> str:
    return digest_of(ROOT, device_sources())
