"""The host code, the kernels, the simulator and the Python bindings under the sanitizers."""

import subprocess

import pytest

from tests.stress.checkout_copy import CheckoutCopy
from tests.support import native_build
from tests.support.environments import under_asan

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


# Between them, these reach each file of framework/python, torch's shortcut and MindSpore's entries.
THROUGH_THE_BINDINGS = [
    *(f"tests/operators/test_{name}.py" for name in ("errors", "layouts", "roles", "linear_loss")),
    *(f"tests/torch/test_{name}.py" for name in ("autograd", "edge_storage")),
    *(f"tests/swap/test_swap_{name}.py" for name in ("changes", "glus", "rotary")),
    "tests/runtime/test_backend_choice.py",
    "tests/numpy/test_numpy.py",
    "tests/mindspore/test_mindspore_layers.py",
    "tests/tools/test_profile.py",
]


@pytest.mark.slow
def test_the_python_bindings_raise_no_report():
    copy = CheckoutCopy("sanitized", "-DJUMAR_SANITIZE=address,undefined")
    # With Python's objects on malloc, a reference that is dropped too early is seen too.
    result = copy.build_and_test(
        "--capture=sys", *THROUGH_THE_BINDINGS, **under_asan(), PYTHONMALLOC="malloc"
    )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-6000:]
    assert b"__asan_report" in next((copy.root / "ops/jumar").glob("_core*.so")).read_bytes()
