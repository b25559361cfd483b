"""The package as its users meet it: its signatures, its imports and its demos."""

import inspect
import os
import re
import subprocess

import pytest

import jumar
import jumar.mindspore
import jumar.numpy
import jumar.reference
import jumar.torch
from jumar import _core
from jumar._operators import OPERATORS
from jumar._tools.bench.contention import BUSY
from tests.support import ROOT
from tests.support.environments import python

GATED = [("gate", None, True), ("gate_first", False, True)]
ADAPTIVE = [("scale", None, True), ("shift", None, True)]


@pytest.mark.parametrize("module", [jumar.torch, jumar.mindspore, jumar.numpy, jumar.reference])
@pytest.mark.parametrize("name", OPERATORS)
def test_each_function_has_its_declared_signature(module, name):
    operator = OPERATORS[name]
    declared = [
        (
            a.name,
            None if getattr(a, "optional", False) else getattr(a, "default", ...),
            getattr(a, "keyword_only", False),
        )
        for a in operator.public_arguments
    ]
    declared.sort(key=lambda argument: (argument[2], argument[2] and argument[0] == "residual"))
    parameters = inspect.signature(getattr(module, operator.function_name)).parameters.values()
    found = [
        (p.name, ... if p.default is p.empty else p.default, p.kind is p.KEYWORD_ONLY)
        for p in parameters
        if p.name not in dict(operator.unreduced_by)
    ]
    # A norm's function also leads to other operators, by keywords at its end.
    options = {"layer_norm": ADAPTIVE, "rms_norm": GATED + ADAPTIVE}.get(operator.function_name, [])
    assert found[len(found) - len(options) :] == options
    left_out = {name for name, _, _ in options} | ({"residual"} if operator.option_of else set())
    declared, found = ([a for a in each if a[0] not in left_out] for each in (declared, found))
    assert declared == found


def test_importing_jumar_imports_no_framework():
    script = (
        "import sys, jumar.numpy, jumar.reference; print({'torch', 'mindspore'} & set(sys.modules))"
    )
    assert python("-c", script).stdout == "set()\n"


def test_with_no_framework_the_commands_work_and_the_rest_says_what_is_missing():
    script = """
import sys
sys.modules.update(torch=None, mindspore=None)
import jumar
from jumar._tools.cli import main
assert main(["check", "layer_norm", "3x40"]) == 0
assert main(["bench"]) == 2
for name in ("torch", "mindspore"):
    try:
        getattr(jumar, name)
    except ImportError as error:
        print(error)
"""
    result = python("-c", script)
    assert result.returncode == 0, result.stderr
    assert "jumar.torch needs PyTorch: pip install torch" in result.stdout
    assert "jumar.mindspore needs MindSpore: pip install mindspore" in result.stdout


def test_the_native_module_links_to_no_framework():
    dynamic = subprocess.run(["objdump", "-p", _core.__file__], capture_output=True, text=True)
    needed = {name.split(".so")[0] for name in re.findall(r"NEEDED\s+(\S+)", dynamic.stdout)}
    system = {"libc", "libm", "libstdc++", "libgcc_s", "libgomp", "libomp", "libpthread"}
    assert "libc" in needed
    assert {name for name in needed if not name.startswith("ld-linux")} <= system


@pytest.mark.slow
def test_the_demo_says_that_it_is_offline_and_carries_on(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    result = python(ROOT / "examples" / "sentiment.py", env=offline)
    assert result.returncode == 0, result.stderr
    assert "Offline: using a small built-in model" in result.stdout
    assert result.stdout.count("6 of 6 labels agree") == 2
    assert "layer_norm on sim" in result.stdout
    assert re.search(r"layer_norm_gelu +4096x768 +([0-9.]+x|the machine was busy)", result.stdout)


@pytest.mark.slow
def test_the_language_model_of_the_demo_runs_offline(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    result = python(ROOT / "examples" / "language_model.py", env=offline)
    assert result.returncode == 0, result.stderr
    assert "Offline: using a small Llama" in result.stdout
    assert "2 GLU, 2 rotary, 1 loss" in result.stdout
    assert re.search(rf"The speed-up is ([0-9.]+x|not known: {BUSY})", result.stdout)
