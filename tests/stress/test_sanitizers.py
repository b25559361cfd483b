"""The host code, the CPU kernels and the simulated Ascend C kernels under the sanitizers."""

import subprocess

import pytest

from tests.support import native_build

CPU = {"rows", "split_rows", "columns", "panels", "split_panels", "elementwise", "broadcast"}
SIM = {"multi_row", "single_row", "split_row", "columns", "long_columns", "elementwise"}


@pytest.mark.slow  # Each build takes minutes.
@pytest.mark.parametrize(
    ("sanitizers", "portable_only", "calls", "threads"),
    [
        ("address,undefined", False, 5000, 2),
        ("thread", True, 300, 8),
    ],
)
def test_random_calls_raise_no_report(sanitizers, portable_only, calls, threads):
    options = f"-DJUMAR_SANITIZE={sanitizers}", f"-DJUMAR_PORTABLE_ONLY={portable_only}"
    folder = f"{sanitizers.split(',')[0]}-{'portable' if portable_only else 'all'}"
    program = native_build.build("stress", folder, *options)
    # ThreadSanitizer cannot cope with a new kernel's random addresses.
    fixed = ["setarch", "-R"] if subprocess.call(["setarch", "-R", "true"]) == 0 else []
    command = [*fixed, program, str(calls), str(threads)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr[-6000:]) == (0, "")
    reached = {line.split("/")[0] for line in result.stdout.split()}
    assert reached >= {f"cpu:{name}" for name in CPU} | {f"sim:{name}" for name in SIM}
