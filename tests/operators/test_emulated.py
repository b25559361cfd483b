"""The CPU kernels on processors that this machine is not.

These need Debian's qemu-user and g++-aarch64-linux-gnu, on an x86-64 host.
"""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from jumar._operators import OPERATORS
from jumar._operators.dtypes import ABSENT, CODES, by_code
from jumar.reference._arrays import dtype_named
from tests.support import native_build
from tests.support.calls import DTYPES, judge_arrays
from tests.support.environments import run
from tests.support.families import elementwise_cases, label
from tests.support.strategy_cases import (
    CPU_COLUMNS,
    CPU_NORMS,
    CPU_SOFTMAX,
    CPU_SUMS,
    FAMILY,
    NORM_DTYPES,
    image_cases,
    language_cases,
    map_case,
    norm_case,
    sum_case,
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
            if array is None:
                request += b"%d 0\n" % ABSENT
                continue
            header = [CODES[array.dtype.name], array.ndim, *array.shape]
            request += f"{' '.join(map(str, header))}\n".encode() + array.tobytes()
        self.process.stdin.write(request)
        self.process.stdin.flush()
        variant, count = self.process.stdout.readline().decode().split()
        return variant, [self._read_array() for _ in range(int(count))]

    def _read_array(self):
        index, _, *shape = map(int, self.process.stdout.readline().split())
        if index == ABSENT:
            return None
        dtype = by_code(dtype_named)[index]
        data = self.process.stdout.read(int(np.prod(shape)) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(shape)

    def check(self, case, **input_options):
        operator, (arrays, dys) = case.operator, case.inputs(**input_options)
        encoded, tensors, count = (
            operator.encode(case.attributes),
            case.placed(arrays),
            len(operator.results),
        )
        variant, outputs = self.run(operator.name, encoded, tensors)
        variants, results = [variant], outputs[: operator.returned]
        if operator.backward_kernel:
            inputs = [
                *(*dys, None)[:count],
                *operator.inputs_to_save(tensors, outputs),
                *outputs[count:],
            ]
            variant, gradients = self.run(operator.backward_name, encoded, inputs)
            variants.append(variant)
            slots = zip(operator.gradient_places, tensors, strict=True)
            places = case.differentiable([slot for slot, tensor in slots if tensor is not None])
            results += [gradients[place] for place in places]
        judge_arrays(case, arrays, dys, results, has_gradients=operator.backward_kernel)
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


@pytest.mark.parametrize("flavour", FAMILY)
@pytest.mark.parametrize("dtypes", NORM_DTYPES, ids="+".join)
@pytest.mark.parametrize("shape", CPU_NORMS, ids=str)
def test_aarch64_norms(aarch64, shape, dtypes, flavour):
    for mean in (0.125, 3.0):
        variants = aarch64.check(norm_case(flavour, shape, dtypes), mean=mean)
        assert variants == [f"{strategy}/{aarch64.level}" for strategy in CPU_NORMS[shape]]


@pytest.mark.parametrize("flavour", FAMILY)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", CPU_COLUMNS, ids=str)
def test_aarch64_channels_first_norms(aarch64, shape, dtype, flavour):
    variants = aarch64.check(norm_case(flavour, shape, (dtype, dtype), begin_dim=1))
    assert variants == [f"{CPU_COLUMNS[shape]}/{aarch64.level}"] * 2


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "dim"), CPU_SOFTMAX, ids=str)
def test_aarch64_softmax(aarch64, shape, dim, dtype):
    variants = aarch64.check(map_case("softmax", shape, dtype, dim=dim))
    assert variants == [f"{strategy}/{aarch64.level}" for strategy in CPU_SOFTMAX[shape, dim]]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", elementwise_cases(), ids=label)
def test_aarch64_elementwise_operators(aarch64, case, dtype):
    variants = aarch64.check(replace(case, shape=(7, 901), dtype=dtype))
    assert variants == [f"elementwise/{aarch64.level}"] * 2


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", [*language_cases(), *image_cases()], ids=str)
def test_aarch64_language_operators(aarch64, case, dtype):
    variants = aarch64.check(replace(case, dtype=dtype))
    assert [variant.split("/")[1] for variant in variants] == [aarch64.level] * 2


@pytest.mark.parametrize("dim", [0, 1])
def test_aarch64_masked_softmax(aarch64, dim):
    inf, nan = np.inf, np.nan
    x = np.array([[-inf, -inf], [-inf, 0], [inf, 0], [0, nan], [nan, 0]], np.float32)
    _, (y,) = aarch64.run("softmax", ([dim, 0], []), [x if dim else x.T.copy()])
    np.testing.assert_array_equal(y if dim else y.T, [[nan, nan], [0, 1], *[[nan, nan]] * 3])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "dim"), CPU_SUMS, ids=str)
def test_aarch64_sums(aarch64, shape, dim, dtype):
    assert aarch64.check(sum_case(shape, dim, dtype)) == [f"{CPU_SUMS[shape, dim]}/{aarch64.level}"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("flavour", [0, 1])
def test_aarch64_special_values(aarch64, dtype, flavour):
    x, weight = np.zeros(19, dtype_named(dtype)), np.ones(19, np.float32)
    bias = np.array([np.nan, np.inf, -np.inf, -14, 11] * 4, np.float32)[:19]
    encoded = [flavour, 0, 0, 0, ABSENT, 19], [1.0, 0.0]
    _, (y, _, _) = aarch64.run("layer_norm_gelu", encoded, [x, None, weight, bias])
    np.testing.assert_array_equal(y.astype(np.float32), ([np.nan, np.inf, 0, 0, 11] * 4)[:19])


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("processor", ["Nehalem", "SandyBridge"])
def test_an_x86_processor_without_avx2(processor, op):
    command = ["qemu-x86_64", "-cpu", processor, sys.executable, "-m", "jumar", "check", op]
    # A machine may name its own processor to NumPy's OpenBLAS, which would then use AVX2.
    result = run(*command, "33x70", "--json", OPENBLAS_CORETYPE=None)
    assert result.returncode == 0, result.stderr
    backends = {row["backend"] for row in json.loads(result.stdout)["checks"]}
    assert backends == {"cpu/portable", "sim"}
