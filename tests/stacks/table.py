"""The stacks that `make test-stacks` tries, and the tests that it runs on each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stack:
    name: str
    gcc: int  # This version builds the wheel, and whatever is built at first use.
    extras: str
    pip: tuple[str, ...]
    tests: tuple[str, ...]
    slow_tests: tuple[str, ...] = ()  # These run although they are marked slow.
    conda: tuple[str, ...] = ()
    torch_npu: str | None = None
    is_aarch64: bool = False


_TOOLS = ("pytest", "pytest-xdist", "hypothesis", "pyyaml", "cmake")
_TRAINING = (*_TOOLS, "accelerate", "peft")

# These have their own processes and take longest, so they start first.
_ON_THE_NPU = (
    "tests/device/test_device.py::test_users_code_for_an_npu",
    "tests/device/test_device.py::test_torch_npu",
    "tests/device/test_device.py::test_torch_npu_under_each_task_queue[1]",
    "tests/simulator/test_simulated_programs.py::test_torch_npus_own_operators",
    "tests/simulator/test_simulated_programs.py::test_two_ranks_train_to_the_losses_of_one_process[hccl]",
)
_ON_THE_HOST = (
    *(f"tests/torch/test_{name}.py" for name in ("autograd", "compile", "compile_backend")),
    *(f"tests/swap/test_swap{part}.py" for part in ("", "_changes", "_classes", "_recognition")),
    "tests/swap/test_swap_state.py",
)
_TORCH_TESTS = (*_ON_THE_NPU, *_ON_THE_HOST)
_REAL_MODELS = (
    "tests/simulator/test_simulated_programs.py::test_qwen3_trains_with_trainer_lora_and_transfer_to_npu",
)
_MINDSPORE_TESTS = (
    "tests/device/test_device.py::test_mindspore",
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
    packages = (*_TRAINING, *pip)
    return Stack(
        name, gcc, "torch,npu,demo", packages, _TORCH_TESTS, _REAL_MODELS, conda, torch_npu
    )


def _mindspore(name, gcc, mindspore):
    """The tests judge MindSpore's results beside torch's."""
    packages = (*_TOOLS, mindspore, "numpy<2", "torch==2.13.0")
    return Stack(name, gcc, "mindspore", packages, _MINDSPORE_TESTS)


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
