"""Builds the routes to the device with CANN's CMake, into the cache.

A route is one way to launch our kernels. "acl" has them for direct launch, "torch_npu" adds the
extension for torch, and "aclnn" is the operator project. A custom operator has no "torch_npu",
because our extension launches its "acl".
"""

import importlib.util
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from jumar._operators.custom import CustomOperator
from jumar._runtime import build_cache
from jumar._runtime.notice import notify
from jumar._toolchains import custom_sources, host_compiler, sources
from jumar._toolchains.ascend import AscendError, flags
from jumar._toolchains.ascend.cann import SUPPORTED_RELEASES, Cann
from jumar._toolchains.paths import plain, plain_temporary_root
from jumar._verify.acceptance import Candidate


class Route(NamedTuple):
    framework: str  # The route is checked through this package.
    project: str
    library: str


ROUTES = {
    "torch_npu": Route("torch_npu", "framework/torch/npu", "libjumar_torch_npu.so"),
    "aclnn": Route("mindspore", "op_host/aclnn", "libcust_opapi.so"),
    "acl": Route("numpy", "framework/backends/acl", "libjumar_acl.so"),
}
CUSTOM_ROUTES = {
    "aclnn": ROUTES["aclnn"]._replace(project="framework/custom/aclnn"),
    "acl": Route("numpy", "framework/custom", "libjumar_own_kernel.so"),
}
CUSTOM_TILING = "libjumar_own_tiling.so"
KEY_FILE = "built_for.json"
FLAGS_KEY = "compiler flags"


def package_folder(name: str) -> Path | None:
    """Returns an installed package's folder, without importing it."""
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:
        return None
    return Path(spec.origin).parent if spec and spec.origin else None


@dataclass(frozen=True)
class Build:
    route: str
    cann: Cann
    chip: str
    custom: CustomOperator | None = None

    @property
    def name(self) -> str:
        return f"{self.custom.name}.{self.route}" if self.custom else self.route

    @property
    def _route(self) -> Route:
        return (CUSTOM_ROUTES if self.custom else ROUTES)[self.route]

    @property
    def is_310p(self) -> bool:
        return self.cann.chip(self.chip).is_310p

    @property
    def exists_for_chip(self) -> bool:
        return self.route != "aclnn" or not self.is_310p

    @property
    def library(self) -> str:
        return f"lib/{self._route.library}"

    @property
    def key(self) -> dict[str, str]:
        """Lists all that the binaries depend on."""
        key = {
            "Jumar's sources": sources.device_digest(),
            "CANN": self.cann.version
            + (f" (simulator {self.cann.simulator})" if self.cann.simulated else ""),
            "chip family": self.cann.chip(self.chip).compute_unit,
            "processor": platform.machine(),
        }
        if self.route == "torch_npu":
            key |= {package: metadata.version(package) for package in ("torch", "torch_npu")}
        if chosen := flags.chosen():
            key[FLAGS_KEY] = shlex.join(chosen)
        return key | ({"the operator": custom_sources.digest(self.custom)} if self.custom else {})

    @property
    def folder(self) -> Path:
        return build_cache.path_of(self.name, self.key)

    @property
    def log(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.log")

    def ensure(self) -> Path:
        self.cann.require_supported()
        if not self.exists_for_chip:
            raise AscendError(
                f"The {self.chip} has no {self.route} route. Cure: use torch_npu or jumar.numpy."
            )
        return build_cache.ensure(self.folder, self._make)

    def candidate(self, folder: Path, device: int = 0) -> Candidate:
        """Returns the library in `folder`, which is in the cache or a bundle, for checking."""
        library, cann = plain(folder) / self.library, self.cann
        return Candidate(
            self.route,
            library,
            self.key,
            self.chip,
            device,
            cann.environment,
            cann.simulated,
            self.custom,
            has_bfloat16=not self.is_310p,
        )

    def _options(self) -> list[str]:
        chip = self.cann.chip(self.chip)
        if self.route == "aclnn":
            return [
                f"-DASCEND_COMPUTE_UNIT={chip.compute_unit}",
                f"-DASCEND_PYTHON_EXECUTABLE={sys.executable}",
            ]
        packages = ("torch", "torch_npu") if self.route == "torch_npu" else ()
        folders = [f"-D{name.upper()}_DIR={package_folder(name)}" for name in packages]
        return [f"-DJUMAR_NPU_ARCH={chip.npu_arch}", *folders]

    def _make(self, output: Path) -> None:
        environment = dict(self.cann.environment())
        # pip's cmake is beside Python, which need not be on the PATH.
        environment["PATH"] = f"{sysconfig.get_path('scripts')}:{environment.get('PATH', '')}"
        for tool in ("cmake", "make", host_compiler.command()[0]):
            if not shutil.which(tool, path=environment["PATH"]):
                raise AscendError(
                    f"Building for the device needs {tool}. Cure: install it, or load a bundle "
                    "that `jumar build ascend --output` wrote on another machine."
                )
        notify(f"building the {self.name} route for {self.chip}, once; it may take minutes")
        if self.cann.is_newer_than_supported:
            notify(f"CANN {self.cann.version} is newer than the supported {SUPPORTED_RELEASES}")
        # CANN's scripts split paths at spaces, so they get a copy of the sources in a plain place.
        with tempfile.TemporaryDirectory(prefix="jumar-", dir=plain_temporary_root()) as temporary:
            source, build, installed = (Path(temporary, n) for n in ("source", "build", "install"))
            sources.copy(sources.device_sources(), source)
            if self.custom:
                custom_sources.stage(self.custom, source)
            # Other kernels run on a simulated device as compiled, and ours under every check.
            # A fault there names a file without this folder, which will be gone by then.
            when_simulated = ["-DJUMAR_SIM_STRICT", f"-fmacro-prefix-map={source}/="]
            kernel_flags = flags.chosen() + when_simulated * self.cann.simulated
            configure = [
                *("-S", str(source / self._route.project), "-B", str(build)),
                *("-G", "Unix Makefiles", "-DCMAKE_BUILD_TYPE=Release"),
                *(f"-DCMAKE_INSTALL_PREFIX={installed}", *self._options()),
                f"-DCMAKE_PREFIX_PATH={plain(self.cann.home) / 'lib64/cmake'}",
                f"-DJUMAR_KERNEL_FLAGS={';'.join(kernel_flags)}",
            ]
            jobs = f"-j{min(len(os.sched_getaffinity(0)), 32)}"
            # One target does it all: CANN would compile the kernels again for each other one.
            install = ["--build", str(build), jobs, "--target", "install"]
            self._run([configure, install], environment, temporary)
            # The CMake package is left out, because it names the temporary folder.
            shutil.copytree(
                installed, output, dirs_exist_ok=True, ignore=shutil.ignore_patterns("cmake")
            )
        (output / KEY_FILE).write_text(json.dumps(self.key, indent=1))

    def _run(self, steps: list[list[str]], environment: dict[str, str], directory: str) -> None:
        log = self.log
        with log.open("w", errors="backslashreplace") as stream:
            for step in steps:
                command = ["cmake", *step]
                print(*command, file=stream, flush=True)
                status = subprocess.call(
                    command, env=environment, cwd=directory, stdout=stream, stderr=stream
                )
                if status != 0:
                    ending = "\n".join(log.read_text(errors="replace").splitlines()[-25:])
                    raise AscendError(f"The {self.name} route did not build. {log} ends:\n{ending}")
