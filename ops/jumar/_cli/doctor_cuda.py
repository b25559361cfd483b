"""What `jumar doctor` says about the GPU, nvcc and their build. It builds nothing."""

from collections.abc import Iterator

from jumar import _cache
from jumar._cli.finding import Finding
from jumar._cuda import CudaError, toolkit
from jumar._cuda.build import Build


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
    if not _cache.is_whole(build.folder):
        cure = "run `jumar build cuda`, or let the first call do it"
        yield Finding("CUDA kernels", "note", "not built yet", cure)
    elif build.on(gpu).is_accepted():
        yield Finding("CUDA kernels", "ok", f"{build.folder}, checked on this GPU")
    else:
        yield Finding("CUDA kernels", "note", "built, but have passed no check", "jumar build cuda")
