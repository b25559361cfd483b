"""`jumar sim`, and the mistakes in a host program that it exposes."""

import os
import signal

import pytest

from tests.support import ROOT
from tests.support.environments import run, simulated


@pytest.fixture(scope="module")
def hazards(tmp_path_factory):
    program = tmp_path_factory.mktemp("hazards") / "hazards"
    command = '"$ASCEND_HOME_PATH/bin/bisheng" --npu-arch=dav-2201 "$0" -o "$1"'
    command += ' -L"$ASCEND_HOME_PATH/lib64" -Wl,--no-as-needed -lascendcl'
    result = simulated("sh", "-c", command, ROOT / "tests/native/hazards.asc", program)
    assert result.returncode == 0, result.stderr
    return lambda mistake, *options: simulated(
        program, mistake, options=options, cwd=program.parent
    )


def test_a_correct_program_runs(hazards):
    result = hazards("none")
    assert (result.returncode, result.stdout, result.stderr) == (0, "6\n", "")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("foreign_stream", "a stream of device 1 while device 0 is current"),
        ("foreign_memory", "runs on device 0 and reads memory of device 1"),
        ("no_wait", "on stream 2 reads memory that the kernel launched at"),
        ("overwrite", "on stream 2 may still be reading"),
        ("no_synchronise", "missing wait: aclrtMemcpy reads memory"),
        ("freed", "uses a GlobalTensor that points into no argument"),
        ("overrun", "0 to 64 of the allocation of the kernel's pointer 1, which has 32"),
        ("kind", "a copy from the device to the host is given another aclrtMemcpyKind"),
    ],
)
def test_a_mistake_is_reported(hazards, mistake, message):
    result = hazards(mistake)
    assert result.returncode == 1
    assert message in result.stderr


def test_fresh_memory_is_not_zero(hazards):
    assert "nan" in hazards("no_upload").stdout


def test_a_kernel_for_another_chip_does_not_run(hazards):
    result = hazards("none", "--chip", "Ascend310P3")
    assert result.returncode == 1
    assert "was compiled for dav-2201, and the Ascend310P3 is dav-2002" in result.stderr


def test_the_host_cannot_read_device_memory(hazards):
    result = hazards("host_read")
    assert result.returncode == -signal.SIGSEGV
    assert "the host read or wrote device memory" in result.stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("#define ENTRY(name) \\\n  __global__ __vector__ void name() {}", "2: error: CANN 8.5"),
        ("__global__ void a() {}\n__global__ __vector__ void b() {}", "1: error: a kernel beside"),
    ],
)
def test_the_compiler_refuses_entries_that_cann_would_misread(tmp_path, source, message):
    (tmp_path / "entries.asc").write_text(source)
    command = "sh", ROOT / "sim/cann/bin/bisheng", "--npu-arch=dav-2201", "-c", "entries.asc"
    result = run(*command, "-DJUMAR_SIM_STRICT", cwd=tmp_path)
    assert result.returncode == 1
    assert f"entries.asc:{message}" in result.stderr


def test_the_program_keeps_its_arguments_status_and_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customised')")
    script = "import sys; print(sys.argv[1:]); sys.exit(7)"
    result = simulated("python", "-c", script, "--help", "a b", cwd=tmp_path, PYTHONPATH=tmp_path)
    # Once for the `jumar` command itself, and once for the program.
    assert (result.returncode, result.stdout) == (7, "customised\n" * 2 + "['--help', 'a b']\n")
    assert {path.name for path in tmp_path.iterdir()} <= {"sitecustomize.py", "__pycache__"}
    assert "JUMAR_SIM" not in os.environ


def test_an_a3_is_simulated_with_its_cores():
    script = """
from jumar._toolchains.ascend.cann import find_cann, installed_chip
from jumar._toolchains.ascend.npu import Npu
print(*find_cann().chip(installed_chip(find_cann())), Npu(0)._cores)
"""
    result = simulated("python", "-c", script, options=("--chip", "Ascend910_9363"))
    assert result.stdout == "Ascend910_9363 Ascend910_93 40 1500 40\n", result.stderr


def test_the_chip_and_the_number_of_devices():
    script = "import torch; print(torch.npu.device_count(), torch.npu.get_device_name(2))"
    result = simulated("python", "-c", script, options=("--chip", "910b4", "--devices", "3"))
    assert result.stdout == "3 Ascend910B4\n", result.stderr


@pytest.mark.slow
def test_jumar_runs_on_an_a3_of_40_cores():
    script = """
import jumar.numpy
from jumar._toolchains.ascend import loading
print((jumar.numpy.ones(3) + 1).sum().numpy(), loading.library("acl").cores)
"""
    result = simulated("python", "-c", script, options=("--chip", "Ascend910_9363"))
    assert result.stdout == "6.0 40\n", result.stderr
