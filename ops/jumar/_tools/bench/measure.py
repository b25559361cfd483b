"""Checks and then times the contenders of one case, interleaved."""

import ctypes
import gc
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

import jumar
from jumar._tools.bench import peers
from jumar._tools.bench.peers import COPY, OURS, Contender, Job
from jumar._verify.accuracy import judge_bound, relative_error
from jumar._verify.cases import Case
from jumar.reference._truth import Truth, truths

_TURN_SECONDS = 0.02
_ROUNDS = 5
# A peer that takes this many times as long as the fastest in the first round sits out the others.
_HOPELESS = 3
# A peer that is further off than this does not compute the same thing, or has lost its accuracy.
_PEER_TOLERANCE = 0.05


class WrongResultError(RuntimeError):
    pass


@dataclass(frozen=True)
class Timing:
    median_us: float
    p99_us: float
    samples: int
    peak_bytes: int | None


@dataclass(frozen=True)
class Result:
    case: Case
    backward: bool
    variant: str
    traffic_bytes: int  # each input read once and each output written once
    timings: dict[str, Timing]
    left_out: dict[str, str]

    @property
    def fastest_peer(self) -> str | None:
        rivals = [name for name in self.timings if name not in (OURS, COPY)]
        return min(rivals, key=lambda name: self.timings[name].median_us, default=None)

    def speedup_over(self, name: str) -> float:
        return self.timings[name].median_us / self.timings[OURS].median_us


def _truth(job: Job) -> tuple[Any, Truth]:
    """An index into the result, and the truth there. Lines are sampled, unless they are summed."""
    case = job.case
    index: tuple[Any, ...] = (...,)
    if job.dys[0].shape == case.shape and len(case.shape) > 1:
        axis = -1 if 0 in (case.keywords.get("dim"), case.keywords.get("begin_dim")) else 0
        size = case.shape[axis]
        count = max(2, 2**17 * size // math.prod(case.shape))
        lines = np.unique(np.linspace(0, size - 1, count).astype(int))
        index = (..., lines) if axis else (lines, ...)
    pairs = zip(case.tensors, job.tensors, strict=True)
    tensors = case.placed(tuple(a if tensor.is_parameter else a[index] for tensor, a in pairs))
    dys = tuple(dy[index] for dy in job.dys) if job.backward else None
    results, gradients = truths(case.operator, tensors, case.attributes, dys)
    truth = (gradients or results)[0]
    assert truth is not None
    return index, truth


def _wait_until_idle() -> None:
    """A runtime's workers spin on after a call, on the cores that the next one needs."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def _take_turn(call: Callable[[], Any], samples: list[int]) -> None:
    _wait_until_idle()
    clock = time.perf_counter_ns
    warm_up: list[int] = []  # wakes the workers and fills the caches
    for kept in (warm_up, samples):
        end = now = clock()
        end += int(_TURN_SECONDS * 1e9)
        while now < end:
            start = clock()
            call()
            now = clock()
            kept.append(now - start)
        if warm_up[-1] > 1e9:  # that cannot matter to a call of over a second
            samples += warm_up
            return


def peak_device_bytes(call: Callable[[], Any]) -> int:
    device: Any = torch.get_device_module()
    device.reset_peak_memory_stats()
    before = device.memory_allocated()
    call()
    return int(device.max_memory_allocated() - before)


def peak_bytes(call: Callable[[], Any]) -> int | None:
    """How far one call raises the resident set. A runtime that keeps its buffers shows little."""

    def kibibytes(field: str) -> int:
        found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
        assert found
        return int(found[1])

    try:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except (OSError, AttributeError):
        return None
    before = kibibytes("VmRSS")
    result = call()
    peak = kibibytes("VmHWM")
    del result
    return max(0, peak - before) * 1024


def _checked_contenders(
    job: Job, peer_names: Sequence[str]
) -> tuple[dict[str, Contender], dict[str, str], str]:
    rows, truth = _truth(job)

    def error_of(contender: Contender) -> float:
        return relative_error(contender.read(contender.call())[rows], truth.value)

    contenders, left_out = {OURS: peers.ours(job)}, {}
    with jumar.record() as launches:
        result = contenders[OURS].read(contenders[OURS].call())[rows]
    if {launch.backend for launch in launches} != {job.device.replace("npu", "ascend")}:
        raise WrongResultError(f"{job.case}: expected Jumar's kernels, but ran {launches}")
    if fault := judge_bound(result, truth).fault:
        raise WrongResultError(f"{job.case}: the result {fault}")
    del result

    for name in peer_names:
        try:
            if (contender := peers.PEERS[name](job)) is None:
                left_out[name] = "no kernel"
            elif (error := error_of(contender)) <= _PEER_TOLERANCE:
                contenders[name] = contender
            else:
                left_out[name] = f"relative error {error:.2e}"
        except Exception as failure:  # any peer may fail, such as torch.compile with no compiler
            left_out[name] = f"failed: {type(failure).__name__}"
    if not job.backward and [dy.shape for dy in job.dys] == [job.case.shape]:
        contenders[COPY] = peers.copy(job)
    return contenders, left_out, launches[-1].variant


def measure(case: Case, backward: bool, peer_names: Sequence[str], device: str) -> Result:
    # A sum must not be all cancellation, which no tolerance could judge, nor overflow float16.
    job = Job(case, backward, *case.inputs(mean=min(0.125, 30_000 / math.prod(case.shape))), device)
    peak = peak_bytes if device == "cpu" else peak_device_bytes
    with jumar.backend("auto"):
        contenders, left_out, variant = _checked_contenders(job, peer_names)
        samples: dict[str, list[int]] = {name: [] for name in contenders}
        gc.collect()
        order = list(contenders)
        for round_index in range(_ROUNDS):
            for name in order:
                _take_turn(contenders[name].call, samples[name])
            order.reverse()
            if round_index == 0:
                times = {name: min(samples[name]) for name in order if name not in (OURS, COPY)}
                limit = _HOPELESS * min(times.values(), default=0)
                order = [name for name in order if times.get(name, 0) <= limit]
        timings = {
            name: Timing(
                median_us=float(np.median(taken)) / 1e3 / job.repeats,
                p99_us=float(np.percentile(taken, 99)) / 1e3 / job.repeats,
                samples=len(taken),
                peak_bytes=peak(contenders[name].call)
                if name in order or name == "eager"
                else None,
            )
            for name, taken in samples.items()
        }
    inputs = sum(array.nbytes for array in job.tensors)
    outputs = sum(dy.nbytes for dy in job.dys)
    kept = job.tensors[0].nbytes
    traffic = inputs + 2 * outputs + 2 * kept if backward else inputs + outputs
    return Result(case, backward, variant, traffic, timings, left_out)
