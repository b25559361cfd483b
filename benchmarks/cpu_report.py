"""Takes every CPU measurement that the manual quotes, and writes its tables.

It needs an idle machine for hours, and Debian's libtcmalloc-minimal4. Each measurement's output is
kept under build/bench, so a run that is interrupted goes on where it stopped, unless the product's
source has changed.
"""

import ctypes.util
import hashlib
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import cpu_tables
from jumar._operators import OPERATORS
from pages import ROOT, preformatted, put, without_last_column

PRODUCT = ("ops", "kernels", "op_host", "framework", "sim")
TCMALLOC = "tcmalloc_minimal"
SMOLLM2 = ("--model", "HuggingFaceTB/SmolLM2-135M-Instruct")
DIFFUSION = ("--model", "Stable-Diffusion-VAE", "--model", "DiT-B/2")
BFLOAT16 = ("--dtype", "bfloat16")


@cache
def _folder() -> Path:
    state = b"".join(
        subprocess.check_output(["git", *command, *PRODUCT], cwd=ROOT)
        for command in (("ls-files", "--stage"), ("diff", "--"))
    )
    folder = ROOT / "build" / "bench" / hashlib.sha256(state).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def output(name: str, *arguments: str, under_tcmalloc: bool = False) -> str:
    """Returns what Python prints with these arguments. A failure ends the report."""
    if not (kept := _folder() / f"{name}.txt").exists():
        print(f"Measuring {name}", file=sys.stderr, flush=True)
        preload = {"LD_PRELOAD": str(ctypes.util.find_library(TCMALLOC))} if under_tcmalloc else {}
        command = [sys.executable, *arguments]
        kept.write_bytes(subprocess.check_output(command, cwd=ROOT, env=os.environ | preload))
    return kept.read_text()


def jumar(name: str, *arguments: str, under_tcmalloc: bool = False) -> Any:
    command = "-m", "jumar", *arguments, "--device", "cpu", "--json"
    return json.loads(output(name, *command, under_tcmalloc=under_tcmalloc))


def report_operators() -> None:
    reports = [jumar(name, "bench", name, "--full") for name in OPERATORS]
    cases = [case for report in reports for case in report["cases"]]
    put("cpu.md", "machine", cpu_tables.machine(reports[0]["machine"]))
    put("cpu.md", "operators", cpu_tables.operators(cases))
    put("cpu.md", "losses", cpu_tables.losses(cases))
    put("cpu.md", "copy", cpu_tables.beside_a_copy(cases))
    put("cpu.md", "memory", cpu_tables.memory(cases))
    put("cpu-cases.md", "cases", cpu_tables.every_case(cases))
    put(ROOT / "README.md", "operators", cpu_tables.headline(cases, "forward", "with backward"))
    put(ROOT / "README.zh.md", "operators", cpu_tables.headline(cases, "前向", "前向加反向"))
    pooled = [
        jumar(f"{name}-tcmalloc", "bench", name, *shapes, "--dtype=float32", under_tcmalloc=True)
        for name, shapes in cpu_tables.LARGE_FLOAT32.items()
    ]
    put("cpu.md", "tcmalloc", cpu_tables.under_tcmalloc(cases, pooled))
    linear = jumar("linear-loss", "bench", "linear_cross_entropy", "--full", "--backward")
    put("cpu.md", "linear loss", cpu_tables.linear_loss(linear["cases"]))


def report_models() -> None:
    def rows(name: str, *arguments: str, under_tcmalloc: bool = False) -> str:
        script = "benchmarks/whole_models.py"
        return output(name, script, *arguments, under_tcmalloc=under_tcmalloc)

    put("cpu.md", "language model", rows("eager", *SMOLLM2, "--mode", "eager"))
    training = *SMOLLM2, *BFLOAT16, "--mode", "eager", "--workload", "training"
    pooled = rows("eager-tcmalloc", *training, under_tcmalloc=True)
    # The peak is left out, because a call that reuses pages does not raise the resident set.
    put("cpu.md", "model under tcmalloc", without_last_column(pooled))
    put("cpu.md", "compiled", rows("compiled", *SMOLLM2, *BFLOAT16, "--mode", "compiled"))
    put("cpu.md", "image models", rows("image", *DIFFUSION, *BFLOAT16))


def report_the_rest() -> None:
    def of(script: str) -> str:
        return output(Path(script).stem, script)

    sweep = of("benchmarks/shape_sweep.py")
    put("cpu.md", "other shapes", sweep[sweep.index("| Operator") :])
    put("cpu.md", "larger models", of("benchmarks/model_scaling.py"))
    put("cpu.md", "larger calls", preformatted(of("benchmarks/scaling.py")))
    put("cpu.md", "numpy", preformatted(of("examples/numpy_speed.py")))
    put("cpu.md", "simulator", preformatted(of("benchmarks/simulator_speed.py")))
    put("cpu.md", "errors", cpu_tables.errors(jumar("errors", "check")["checks"]))
    put("models.md", "checkpoints", of("benchmarks/checkpoints.py"))
    put("models.md", "architectures", of("benchmarks/architectures.py"))
    put("models.md", "causal models", of("benchmarks/causal_models.py"))
    put("models.md", "fine-tuning", of("benchmarks/fine_tuning.py").splitlines()[0])


if __name__ == "__main__":
    if not ctypes.util.find_library(TCMALLOC):
        sys.exit("tcmalloc was not found. Cure: install Debian's libtcmalloc-minimal4.")
    report_models()
    report_operators()
    report_the_rest()
