"""The stacks that `make test-stacks` tries, and the tests that it runs on each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stack:
    name: str
    gcc: int  # This version builds the wheel, and whatever is built at first use.
    extras: str
    pip: tuple[str, ...]
    tests: tuple[str, ...]
    # These name rows of tests/support/suite_table.py. `tests` are the host's.
    suites: tuple[str, ...] = ()
    slow_suites: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    torch_npu: str | None = None
    is_aarch64: bool = False


_TOOLS = ("pytest", "pytest-xdist", "hypothesis", "pyyaml", "cmake")
_TRAINING = (*_TOOLS, "accelerate", "peft")

_TORCH_TESTS = (
    "tests/simulator/test_simulated_programs.py"
    "::test_two_ranks_train_to_the_losses_of_one_process[hccl]",
    *(f"tests/torch/test_{name}.py" for name in ("autograd", "compile", "compile_backend")),
    *(f"tests/swap/test_swap{part}.py" for part in ("", "_changes", "_classes", "_recognition")),
    "tests/swap/test_swap_state.py",
)
_TORCH_SUITES = ("torch-npu-users-code", "torch-npu", "torch-npu-queue-1", "torch-npu-builtins")
_MINDSPORE_TESTS = (
    "tests/simulator/test_simulated_mindspore.py",
    "tests/mindspore",
    *(f"tests/swap/test_mindspore_swap{part}.py" for part in ("", "_changes")),
)

# pip cannot resolve for another processor without the host's markers, so each package is named.
_AARCH64_PACKAGES = (
    *("torch==2.10.0", "filelock", "typing-extensions", "sympy", "mpmath<1.4", "networkx"),
    *("jinja2", "markupsafe", "fsspec", "pyyaml", "numpy", "packaging"),
    *("ml_dtypes", "rich", "markdown-it-py", "mdurl", "pygments"),
)


def _torch(name, gcc, torch_npu, *pip, conda=()):
    return Stack(
        name,
        gcc,
        extras="torch,npu,demo",
        pip=(*_TRAINING, *pip),
        tests=_TORCH_TESTS,
        suites=_TORCH_SUITES,
        slow_suites=("torch-npu-trainer",),
        conda=conda,
        torch_npu=torch_npu,
    )


def _mindspore(name, gcc, mindspore):
    """The tests judge MindSpore's results beside torch's."""
    packages = (*_TOOLS, mindspore, "numpy<2", "torch==2.13.0")
    return Stack(
        name, gcc, "mindspore", packages, _MINDSPORE_TESTS, ("mindspore", "mindspore-builtins")
    )


STACKS = (
    _torch(
        "torch-2.10",
        11,
        "torch_npu==2.10.0",
        "transformers>=5,<6",
        conda=("pytorch=2.10.0=cpu_generic*",),
    ),
    _torch("torch-2.7", 10, "torch_npu==2.7.1.post2", "torch==2.7.1", "transformers==4.57.*"),
    _torch("torch-2.14", 11, "torch_npu==2.14.0", "torch==2.14.0", "transformers>=5,<6"),
    _mindspore("mindspore-2.7", 10, "mindspore==2.7.0"),
    _mindspore("mindspore-2.10", 11, "mindspore==2.10.0"),
    Stack(
        "aarch64",
        gcc=11,
        extras="",
        torch_npu="torch_npu==2.10.0",
        pip=_AARCH64_PACKAGES,
        tests=("tests/stacks/on_aarch64.py",),
        is_aarch64=True,
    ),
)
