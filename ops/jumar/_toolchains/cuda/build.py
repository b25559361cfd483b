"""Builds the CUDA library with nvcc, into the cache."""

import os
import platform
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from jumar._runtime import build_cache
from jumar._runtime.notice import notify
from jumar._toolchains import sources
from jumar._toolchains.cuda import CudaError
from jumar._toolchains.cuda.toolkit import Gpu, Nvcc
from jumar._toolchains.paths import plain, plain_temporary_root
from jumar._verify.acceptance import Candidate

LIBRARY = "libjumar_cuda.so"
ARCHITECTURES = ("sm_80", "sm_90")
# These stay beside the library. They have each kernel's registers and spills, and the PTX.
RESOURCES, PTX = "resources.txt", "kernels.ptx"

_OPTIONS = (
    *("-std=c++17", "-O1", "-shared", "-I.", "-Xptxas=-v", "--keep"),
    "-Xcompiler=-fPIC,-fvisibility=hidden",
    # Only the multiply-adds that the source asks for are fused, so equal arithmetic has equal bits.
    "--fmad=false",
    # The kernels use nothing newer than sm_80, so its PTX serves every card.
    f"-gencode=arch=compute_80,code=[{','.join(ARCHITECTURES)},compute_80]",
)


@dataclass(frozen=True)
class Build:
    nvcc: Nvcc

    @property
    def key(self) -> dict[str, str]:
        """Lists all that the library depends on. It links to no framework."""
        return {
            "Jumar's sources": sources.digest_of(sources.ROOT, sources.cuda_sources()),
            "nvcc": self.nvcc.version,
            "options": " ".join(_OPTIONS),
            "processor": platform.machine(),
        }

    @property
    def folder(self) -> Path:
        return build_cache.path_of("cuda", self.key)

    def ensure(self) -> Path:
        return build_cache.ensure(self.folder, self._make)

    def on(self, gpu: Gpu) -> Candidate:
        library = plain(self.folder) / LIBRARY
        return Candidate("cuda", library, self.key, gpu.name, gpu.index, lambda: os.environ)

    def _make(self, output: Path) -> None:
        notify(f"building the CUDA kernels with {self.nvcc.path}, once")
        files = sources.cuda_sources()
        command = [
            *(self.nvcc.path, *_OPTIONS, "-o", LIBRARY),
            # pip's toolkit keeps the runtime here. Any other nvcc finds it unaided.
            f"-L{self.nvcc.path.resolve().parents[1] / 'lib'}",
            *(path for path in files if path.suffix != ".h"),
        ]
        # nvcc splits paths at commas, so it gets a copy of the sources in a plain place.
        with tempfile.TemporaryDirectory(prefix="jumar-", dir=plain_temporary_root()) as temporary:
            sources.copy(files, Path(temporary))
            result = subprocess.run(
                list(map(str, command)),
                cwd=temporary,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                check=False,
            )
            if result.returncode != 0:
                ending = "\n".join(result.stdout.splitlines()[-25:])
                raise CudaError(f"The CUDA kernels did not build. {self.nvcc.path} ends:\n{ending}")
            for name in (LIBRARY, PTX):
                shutil.move(Path(temporary, name), output / name)
        (output / RESOURCES).write_text(result.stdout)
