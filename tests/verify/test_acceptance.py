"""The check of a build: what it lets pass, what it refuses, and where it runs."""

import json
import sys

import numpy as np
import pytest

from jumar._verify.accuracy import judge_build
from jumar.reference._arrays import cast
from tests.support import ROOT
from tests.support.baseline import judge
from tests.support.calls import DTYPES
from tests.support.environments import simulated

EXACT = np.random.default_rng(0).standard_normal((3, 20001))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_few_roundings_pass_the_check_of_a_build_but_not_the_fine_one(dtype):
    rounded = cast(EXACT, dtype)
    off = (rounded.view(f"i{rounded.itemsize}") + (16 if dtype == "float32" else 1)).view(dtype)
    assert judge(off, EXACT, rounded).fault
    assert judge_build(off, EXACT, rounded).fault is None


def with_last(value):
    return lambda y: np.concatenate([y.ravel()[:-1], [value(y.ravel()[-1])]]).reshape(y.shape)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (np.zeros_like, "relative error"),
        (lambda y: y * 1.02, "relative error"),
        (lambda y: np.roll(y, 1), "relative error"),
        (with_last(lambda value: value + 0.25), "relative error|far off"),
        (with_last(lambda value: np.nan), "relative error nan"),
        (lambda y: y[:, 1:], "has shape"),
    ],
    ids=["zeros", "scaled", "shifted", "one stray", "one NaN", "short"],
)
def test_broken_results_are_refused(dtype, spoil, fault):
    found = judge_build(cast(spoil(EXACT), dtype), EXACT, cast(EXACT, dtype)).fault
    assert any(words in found for words in fault.split("|"))


def test_float32_that_went_through_a_coarse_instruction_is_refused():
    coarse = (np.float32(EXACT).view(np.int32) & ~0x7FFF).view(np.float32)
    assert "relative error" in judge_build(coarse, EXACT, np.float32(EXACT)).fault


def test_a_seed_moves_exp_sqrt_and_div_by_one_ulp(tmp_path):
    command = '"$ASCEND_HOME_PATH/bin/bisheng" --npu-arch=dav-2201 "$0" -o "$1"'
    command += ' -L"$ASCEND_HOME_PATH/lib64" -Wl,--no-as-needed -lascendcl'
    built = simulated("sh", "-c", command, ROOT / "tests/native/inexact.asc", tmp_path / "inexact")
    assert built.returncode == 0, built.stderr

    def bits(*options, **variables):
        result = simulated(tmp_path / "inexact", options=options, **variables)
        assert result.returncode == 0, result.stderr
        return np.array(result.stdout.split(), np.float32).view(np.int32).reshape(4, 64)

    # Only the option chooses the mode, and an inherited variable does not.
    exact = bits(JUMAR_SIM_ULP_SEED=5)
    first, again, second = (bits("--ulp-seed", seed) - exact for seed in (0, 0, 1))
    np.testing.assert_array_equal(exact[1].view(np.float32), np.sqrt(np.arange(64, dtype="f")))
    for moves in (first, second):
        assert [set(instruction[1:]) for instruction in moves] == [{-1, 1}] * 3 + [{0}]
        assert not moves[1:, 0].any()  # zeros stay
    assert (first == again).all()
    assert (first != second).any(axis=1)[:3].all()


TRIAL = """
import json, sys
from dataclasses import asdict
from jumar._toolchains.ascend import loading
from jumar._verify.checks import acceptance_cases

route, operators = sys.argv[1], sys.argv[2:]
build = loading.build_for_this_machine(route)
candidate = build.candidate(build.ensure())
chosen = [o for o in candidate.operators if o.key in operators or not operators]
cases = acceptance_cases(route, chosen)
rows = candidate.try_out(cases, for_acceptance=True)
print(json.dumps([str(candidate._certificate()), *map(asdict, rows)]))
"""


def trial(route, *operators, seed=None):
    """Gives the certificate's folder, and the rows. An earlier certificate plays no part."""
    options = () if seed is None else ("--ulp-seed", seed)
    result = simulated("python", "-c", TRIAL, route, *operators, options=options)
    assert result.returncode == 0, result.stderr
    certificate, *rows = json.loads(result.stdout)
    assert rows
    return certificate, rows


@pytest.mark.parametrize(
    "seed", [s if s < 2 else pytest.param(s, marks=pytest.mark.slow) for s in range(30)]
)
def test_our_kernels_are_accepted_on_a_device_that_rounds_otherwise(seed):
    assert [row for row in trial("acl", seed=seed)[1] if row["faults"]] == []


@pytest.mark.parametrize("route", ["acl", pytest.param("aclnn", marks=pytest.mark.slow)])
def test_the_seed_reaches_the_check_and_has_a_certificate_of_its_own(route):
    (plain, exact), (seeded, inexact) = (trial(route, "softmax", seed=s) for s in (None, 0))
    assert plain != seeded
    (error, worse) = (
        next(row["errors"]["y"] for row in rows if row["dtype"] == "float32")
        for rows in (exact, inexact)
    )
    assert error < worse < 1e-6


# It takes the place of `python -m jumar._tools.trial`, and notes what that process did.
WATCHED_TRIAL = """#!{python}
import ctypes, json, sys
from jumar._tools import trial

sys.argv, check, notes = sys.argv[2:], trial.check, {{"devices": [], "vendors": []}}

def watched(case, runners, vendor, *others, **options):
    yield from check(case, runners, vendor, *others, **options)
    device = ctypes.c_int(-1)
    ctypes.CDLL("libascendcl.so").aclrtGetDevice(ctypes.byref(device))
    notes["devices"].append(device.value)
    notes["vendors"].append(vendor is not None)

trial.check = watched
trial.main()
json.dump(notes, open({notes!r}, "w"))
"""
FIRST_CALL = """
import pathlib, sys, types
import jumar
from jumar._verify import acceptance

every_case = acceptance.acceptance_cases
acceptance.acceptance_cases = lambda *given: every_case(*given)[:1]
acceptance.Candidate._certificate = lambda _: pathlib.Path("certificate").absolute()
acceptance.sys = types.SimpleNamespace(executable=sys.argv[1], stderr=sys.stderr)
"""
IN_MINDSPORE = """
import mindspore, jumar.mindspore
{choice}
assert jumar.mindspore.reduce_sum(mindspore.Tensor([1.0, 2.0])).asnumpy() == 3
"""
IN_TORCH = """
import torch, jumar.torch
assert jumar.torch.reduce_sum(torch.ones(3, device="npu:1")).item() == 3
"""


@pytest.mark.parametrize(
    "program",
    [
        IN_TORCH,
        IN_MINDSPORE.format(choice="mindspore.set_device('Ascend', 1)"),
        pytest.param(
            IN_MINDSPORE.format(choice="mindspore.set_context(device_id=1)"), marks=pytest.mark.slow
        ),
    ],
    ids=["torch", "set_device", "set_context"],
)
def test_the_first_call_checks_on_its_own_device_without_the_vendors_operators(tmp_path, program):
    watcher, notes = tmp_path / "watcher", tmp_path / "notes.json"
    watcher.write_text(WATCHED_TRIAL.format(python=sys.executable, notes=str(notes)))
    watcher.chmod(0o755)
    result = simulated("python", "-c", FIRST_CALL + program, watcher, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert json.loads(notes.read_text()) == {"devices": [1], "vendors": [False]}
