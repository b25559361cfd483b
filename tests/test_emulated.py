"""The CPU kernels on processors that this machine is not.

These need Debian's qemu-user and g++-aarch64-linux-gnu, on an x86-64 host.
"""

import json
import subprocess
import sys

import numpy as np
import pytest

import native_build
from jumar._operators.arguments import KERNEL_DTYPES
from jumar.reference._arrays import dtype_named
from strategy_cases import CPU_NORMS, CPU_SUMS, NORM_DTYPES, norm_case, sum_case
from support import (
    DTYPES,
    NORMS,
    assert_accurate,
    to_numpy,
    to_torch,
    torch_own,
    truths,
    with_gradients,
)

pytestmark = pytest.mark.slow


class Driver:
    """Talks to tests/native/cpu_driver.cpp."""

    def __init__(self, process, level):
        self.process, self.level = process, level

    def run(self, name, encoded, arrays):
        lists = (" ".join(map(str, [len(values), *values])) for values in encoded)
        request = f"{self.level} {name} {' '.join(lists)}\n".encode()
        for array in arrays:
            header = [KERNEL_DTYPES.index(array.dtype.name), array.ndim, *array.shape]
            request += f"{' '.join(map(str, header))}\n".encode() + array.tobytes()
        self.process.stdin.write(request)
        self.process.stdin.flush()
        variant, count = self.process.stdout.readline().decode().split()
        return variant, [self._read_array() for _ in range(int(count))]

    def _read_array(self):
        index, _, *shape = map(int, self.process.stdout.readline().split())
        dtype = dtype_named(KERNEL_DTYPES[index])
        data = self.process.stdout.read(int(np.prod(shape)) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(shape)

    def check(self, case, **input_options):
        operator, (arrays, dy) = case.operator, case.inputs(**input_options)
        encoded = operator.encode(case.attributes)
        variant, (y, *saved) = self.run(operator.name, encoded, arrays)
        variants, results = [variant], [y]
        if operator.backward_kernel:
            variant, gradients = self.run(operator.backward_name, encoded, [dy, *arrays, *saved])
            variants, results = [*variants, variant], [y, *gradients]
        baselines = with_gradients(
            lambda *args: torch_own(operator.name, *args, **case.keywords),
            list(map(to_torch, arrays)),
            to_torch(dy),
        )
        expected = truths(operator.name, arrays, dy, **case.keywords)
        for result, truth, baseline in zip(results, expected, baselines, strict=False):
            assert_accurate(result, truth, to_numpy(baseline))
        return variants


@pytest.fixture(scope="module", params=["neon", "portable"])
def aarch64(request):
    program = native_build.build(
        "cpu_driver",
        "aarch64",
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
    )
    # The oldest kind of aarch64 core, so that a newer instruction would fail.
    command = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Driver(process, request.param)


@pytest.mark.parametrize("flavour", NORMS)
@pytest.mark.parametrize("dtypes", NORM_DTYPES, ids="+".join)
@pytest.mark.parametrize("shape", CPU_NORMS, ids=str)
def test_aarch64_norms(aarch64, shape, dtypes, flavour):
    for mean in (0.125, 3.0):
        variants = aarch64.check(norm_case(flavour, shape, dtypes), mean=mean)
        assert variants == [f"{strategy}/{aarch64.level}" for strategy in CPU_NORMS[shape]]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "dim"), CPU_SUMS, ids=str)
def test_aarch64_sums(aarch64, shape, dim, dtype):
    assert aarch64.check(sum_case(shape, dim, dtype)) == [f"{CPU_SUMS[shape, dim]}/{aarch64.level}"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("flavour", [0, 1])
def test_aarch64_special_values(aarch64, dtype, flavour):
    x, weight = np.zeros(19, dtype_named(dtype)), np.ones(19, np.float32)
    bias = np.array([np.nan, np.inf, -np.inf, -14, 11] * 4, np.float32)[:19]
    _, (y, _) = aarch64.run("layer_norm_gelu", ([flavour, 19], [1.0]), [x, weight, bias])
    np.testing.assert_array_equal(y.astype(np.float32), ([np.nan, np.inf, 0, 0, 11] * 4)[:19])


@pytest.mark.parametrize("op", ["layer_norm", "layer_norm_gelu", "reduce_sum"])
@pytest.mark.parametrize("processor", ["Nehalem", "SandyBridge"])
def test_an_x86_processor_without_avx2(processor, op):
    command = ["qemu-x86_64", "-cpu", processor, sys.executable, "-m", "jumar", "check", op]
    result = subprocess.run([*command, "33x70", "--json"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    backends = {row["backend"] for row in json.loads(result.stdout)["checks"]}
    assert backends == {"cpu/portable", "sim"}
