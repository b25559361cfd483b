"""Long runs and unkind surroundings."""

import ctypes
import gc
import sys
from collections import Counter

import numpy as np
import pytest
import torch

import jumar
import jumar.numpy as jnp
from jumar.torch import add_rms_norm, softmax
from tests.stress import campaign, judging
from tests.stress.fault_table import FAULTS
from tests.support import ROOT
from tests.support.environments import python, run


def test_the_start_of_the_campaign():
    counts, faults = zip(*map(campaign.run_case, range(campaign.STRICT_CASES)), strict=True)
    assert [fault for each in faults for fault in each] == []
    totals = sum(counts, Counter())
    assert totals[judging.WITHIN_BOUND] > 1500
    assert totals[judging.AS_ACCURATE] > 1000
    assert not campaign.too_many_are_only_stable(totals)


def test_ctrl_c_ends_a_simulation_and_the_next_one_works():
    script = """
import os, signal, threading, torch, jumar.torch
x = torch.ones(4096, dtype=torch.float16).expand(100_000, -1)
signal.signal(signal.SIGINT, signal.default_int_handler)
with jumar.backend("sim"), jumar.record() as launches:
    jumar.torch.layer_norm_gelu(x[:1], 4096)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        jumar.torch.layer_norm_gelu(x, 4096)
    except KeyboardInterrupt:
        print("finished:", len(launches), "next:", jumar.torch.reduce_sum(x[0]).item())
"""
    result = python("-c", script)
    assert result.stdout == "finished: 1 next: 4096.0\n", result.stderr


@pytest.mark.parametrize("simulate", [False, True])
def test_whichever_allocation_fails_the_call_raises_and_the_next_one_works(simulate):
    """The room grows until a call succeeds, so its outputs, copies and scratch fail in turn."""
    script = f"""
import pathlib, resource, torch, jumar.torch as jt
import jumar
torch.set_num_threads(2)
x = torch.randn(2, 1 << 19, requires_grad=True)
weight = torch.randn(1 << 19, requires_grad=True)
calls = [
    lambda: torch.autograd.grad(jt.layer_norm(x, len(weight), weight, residual=x), [x, weight], x),
    lambda: (jt.rms_norm(x.T.contiguous(), len(weight), weight, begin_dim=0),),
    lambda: (jt.softmax(x.T, 0),),
]
failures = set()
with jumar.backend("sim" if {simulate} else "auto"):
    for call in calls:
        expected, results, room = call(), None, 1 << 20
        while results is None:
            used = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
            resource.setrlimit(resource.RLIMIT_AS, (used * resource.getpagesize() + room, -1))
            try:
                results = call()
            except (MemoryError, RuntimeError) as error:
                assert isinstance(error, MemoryError) or "allocate memory" in str(error)
                failures.add(type(error).__name__)
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            room += 1 << 20
        assert all(map(torch.equal, results, expected))
print(*sorted(failures))
"""
    # Or else malloc would serve the calls from what earlier ones freed.
    result = run(sys.executable, "-c", script, MALLOC_MMAP_THRESHOLD_=65536, MALLOC_ARENA_MAX=1)
    assert result.stdout == "MemoryError RuntimeError\n", result.stderr


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("check softmax 3x40", 0, "checks pass"),
        ("profile softmax 3x40", 0, "odelled"),
        ("tune softmax 1024x256 --option dim=0", 2, "JUMAR_TUNING_FILE"),
        ("sim -- true", 2, "Cure: set JUMAR_CACHE_DIR"),
    ],
)
def test_a_home_that_cannot_be_written(command, status, words):
    """Not even root can write under /proc."""
    names = "JUMAR_CACHE_DIR", "JUMAR_TUNING_FILE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"
    result = run("jumar", *command.split(), HOME="/proc/self", **dict.fromkeys(names))
    assert result.returncode == status, result.stderr
    assert words in result.stdout + result.stderr


class MallocInfo(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_size_t * 10)]


def allocated():
    """The bytes that malloc has given out, and Python's small objects."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    sizes = mallinfo().sizes
    return np.array([sizes[4] + sizes[7], sys.getallocatedblocks()])


@pytest.mark.parametrize(
    ("backend_name", "calls"),
    [("auto", 100_000), ("sim", 10_000), pytest.param("sim", 100_000, marks=pytest.mark.slow)],
)
def test_many_calls_keep_nothing(backend_name, calls):
    x, weight = torch.randn(3, 40, requires_grad=True), torch.ones(40, requires_grad=True)
    array = jnp.ones((3, 40), device="cpu")

    def after(steps):
        """Each step is five calls. Its numbers are new, so that a cache cannot grow unnoticed."""
        with jumar.backend(backend_name):
            for step in steps:
                y, _ = add_rms_norm(x, x, 40, weight, eps=1e-6 * (1 + step))
                torch.autograd.grad(softmax(y), [x, weight], x)
                array + step
        return allocated()

    before = after(range(3000))
    grown_bytes, grown_objects = after(range(3000, 3000 + calls // 5)) - before
    assert grown_bytes < 2 * calls
    assert grown_objects < calls // 50


def test_each_planted_fault_still_has_its_place():
    places = {name: (ROOT / f).read_text().count(text) for name, (f, text, _) in FAULTS.items()}
    assert places == dict.fromkeys(FAULTS, 1)
