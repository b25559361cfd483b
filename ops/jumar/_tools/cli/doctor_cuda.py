"""Examines the GPU, nvcc and their build for `jumar doctor`. It builds nothing."""

from collections.abc import Iterator

from jumar._runtime import build_cache
from jumar._toolchains.cuda import CudaError, toolkit
from jumar._toolchains.cuda.build import Build
from jumar._tools.cli.finding import Finding


def findings() -> Iterator[Finding]:
    if (gpu := toolkit.find_gpu()) is None:
        yield Finding("GPU", "note", "no NVIDIA GPU was found")
        return
    try:
        gpu.require_supported()
        build = Build(toolkit.find_nvcc())
    except CudaError as error:
        yield Finding("GPU", "note", f"{gpu.name}: its tensors take the reference back end")
        yield Finding.of_error("CUDA kernels", "note", error)
        return
    yield Finding("GPU", "ok", f"{gpu.name}, with nvcc {build.nvcc.version}")
    if not build_cache.is_whole(build.folder):
        cure = "run `jumar build cuda`, or let the first call do it"
        yield Finding("CUDA kernels", "note", "not built yet", cure)
    elif build.on(gpu).is_accepted():
        yield Finding("CUDA kernels", "ok", f"{build.folder}, checked on this GPU")
    else:
        yield Finding("CUDA kernels", "note", "built, but have passed no check", "jumar build cuda")
