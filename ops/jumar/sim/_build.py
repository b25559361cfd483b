"""Builds the program that runs one kernel, with the simulated compiler."""

import hashlib
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jumar._runtime import build_cache
from jumar._runtime.errors import CompileError
from jumar._toolchains import host_compiler, sources
from jumar.sim._arguments import Argument

_UNKNOWN_STRUCT = "a dict needs its struct. Cure: name it with tiling_struct."
_UNKNOWN_FIELD = re.compile(
    r"jumar_launch\.asc:.*\{aka '(?:struct )?(.+?)'\} has no member named (.*)"
)


def _simulated_cann() -> Path:
    """Returns a lasting copy of the headers and the compiler, which a debugger can show."""
    key = {"interface": sources.simulator_digests()[0]}
    return build_cache.ensure(build_cache.path_of("headers", key), sources.copy_simulated_cann)


@dataclass(frozen=True)
class Source:
    file: Path
    include: Sequence[Path]
    macros: Mapping[str, object]
    npu_arch: str
    # These go before and after the file.
    prologue: str = ""
    epilogue: str = ""

    def _run(self, *command: str | Path, folder: str | None = None) -> bytes:
        try:
            return host_compiler.run(command, str(self.file), folder)
        except CompileError as error:
            if unknown := _UNKNOWN_FIELD.search(str(error)):
                raise ValueError(f"{unknown[1]} has no field {unknown[2]}") from None
            raise

    def _compile(self, *options: str | Path) -> bytes:
        with tempfile.TemporaryDirectory(prefix="jumar-") as folder:
            Path(folder, "jumar_tiling_structs.h").write_text(self.prologue + "\n")
            Path(folder, "jumar_launch.asc").write_text(self.epilogue)
            return self._run(
                *("sh", _simulated_cann() / "bin/bisheng", f"--npu-arch={self.npu_arch}"),
                *options,
                *(f"-D{name}={value}" for name, value in self.macros.items()),
                *(f"-I{path}" for path in (self.file.parent, *self.include)),
                # The file may be a whole program.
                "-Dmain=jumar_sim_unused_main",
                *("-include", "jumar_tiling_structs.h", "-include", self.file, "jumar_launch.asc"),
                folder=folder,
            )

    def preprocessed(self, *options: str) -> str:
        return self._compile("-E", "-P", *options).decode(errors="replace")

    def program(self) -> Path:
        compiler = host_compiler.command()

        def build(output: Path) -> None:
            kernel = output / "kernel.o"
            self._compile("-c", "-g", "-ffunction-sections", "-fdata-sections", "-o", kernel)
            # Unused host code may call libraries that are not here, so the linker drops it.
            options = ("-pthread", "-Wl,--gc-sections", "-o", output / "kernel")
            self._run(*compiler, kernel, sources.RUNTIME, *options)
            kernel.unlink()

        # The text has the files' names and line numbers, which the faults give too.
        key = {
            "text": hashlib.sha256(self._compile("-E")).hexdigest(),
            "compiler": compiler,
            "simulator": sources.simulator_digests(),
        }
        return build_cache.ensure(build_cache.path_of("kernel", key), build) / "kernel"


def main_function(kernel: str, arguments: Sequence[Argument], tiling_struct: str | None) -> str:
    """Returns the C++ that fills in the structs and starts the kernel. It holds no values."""
    lines = [
        '#undef main\n#include "sim/job.h"',
        "int main(int, char** jumar_sim_words) {",
        "  ::jumar::sim::Job jumar_sim_job(jumar_sim_words[1]);",
        f"  const auto jumar_sim_kernel = &{kernel};",
    ]
    for index, argument in enumerate(arguments):
        if argument.has_fields:
            types = f"std::decay_t<decltype(jumar_sim_kernel)>, {index}, {tiling_struct or 'void'}"
            lines += [
                f"  {{ using JumarSimStruct = ::jumar::sim::StructOf<{types}>;",
                f'    static_assert(!std::is_void_v<JumarSimStruct>, "{_UNKNOWN_STRUCT}");',
                "    JumarSimStruct tiling{};",
                *(
                    f'    jumar_sim_job.Fill({index}, "{it}", tiling.{it});'
                    for it in argument.numbers
                ),
                f"    jumar_sim_job.SetBytes({index}, &tiling, sizeof tiling); }}",
            ]
    return "\n".join([*lines, "  return jumar_sim_job.Run(jumar_sim_kernel);\n}\n"])
