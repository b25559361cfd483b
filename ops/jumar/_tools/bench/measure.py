"""Checks and then times the contenders of one case, interleaved."""

import ctypes
import gc
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

import jumar
from jumar._operators.arguments import Role
from jumar._tools.bench.contenders import COPY, OURS, PEERS, Contender, Job, copy, ours
from jumar._tools.bench.contention import Contention
from jumar._tools.linear_loss import LinearLossCase
from jumar._tools.peers._interface import Sample
from jumar._verify.accuracy import judge_bound, relative_error
from jumar._verify.cases import Case
from jumar._verify.checks import truths_of
from jumar.reference._truth import Truth

_TURN_SECONDS = 0.02
_ROUNDS = 5
_ATTEMPTS = 3  # Even an idle machine is disturbed now and then.
# A peer that takes this many times as long as the fastest in the first round sits out the others.
_HOPELESS = 3
# A peer that is further off than this does not compute the same thing, or has lost its accuracy.
PEER_TOLERANCE = 0.05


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
    case: Case | LinearLossCase
    backward: bool
    variant: str
    traffic_bytes: int  # Each input is read once, and each output written once.
    timings: dict[str, Timing]
    left_out: dict[str, str]
    is_contended: bool  # Other work took the cores, so a ratio of the timings would mean nothing.

    @property
    def fastest_peer(self) -> str | None:
        rivals = [name for name in self.timings if name not in (OURS, COPY)]
        return min(rivals, key=lambda name: self.timings[name].median_us, default=None)

    def speedup_over(self, name: str) -> float:
        return self.timings[name].median_us / self.timings[OURS].median_us


def _sampled_lines(job: Job) -> tuple[Any, ...]:
    """Returns an index of the lines to check, since float64 would take too long over them all."""
    case = job.case
    has_lines = job.dys[0].shape == case.shape or case.operator.unreduced_by
    if not has_lines or len(case.shape) == 1 or case.operator.tables:
        return (...,)
    axis = -1 if 0 in (case.keywords.get("dim"), case.keywords.get("begin_dim")) else 0
    size = case.shape[axis]
    count = max(2, 2**17 * size // math.prod(case.shape))
    lines = np.unique(np.linspace(0, size - 1, count).astype(int))
    return (..., lines) if axis else (lines, ...)


def _sample_of(job: Job) -> Sample:
    case = job.case
    return job.peers.sample(case) if job.peers.sample else Sample(case, _sampled_lines(job))


def _shared_names(case: Case) -> set[str]:
    """Names the tensors that several lines share, whose gradients are therefore sums over lines."""
    pairs = zip(case.tensors, case.specs, strict=True)
    first = case.specs[0].shape
    return {t.name for t, s in pairs if t.is_parameter or (t.optional and s.shape != first)}


def _index(job: Job, sample: Sample, name: str) -> tuple[Any, ...]:
    """Takes the name of a tensor, a result or a gradient."""
    for shared in _shared_names(job.case):
        if name in (shared, f"d{shared}"):
            return sample.others.get(shared, (...,))
    return sample.lines


def _truths(job: Job, sample: Sample) -> dict[str, Truth]:
    """Returns the truth, on those lines alone, of each array that a contender gives."""
    pairs = zip(job.case.tensors, job.tensors, strict=True)
    tensors = tuple(array[_index(job, sample, tensor.name)] for tensor, array in pairs)
    dys = tuple(dy[sample.lines] for dy in job.dys)
    truths = list(truths_of(sample.case, tensors, dys).items())
    return dict(truths[len(job.dys) :] if job.backward else truths[: len(job.dys)])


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
    warm_up: list[int] = []  # These calls wake the workers and fill the caches.
    for times in (warm_up, samples):
        end = now = clock()
        end += int(_TURN_SECONDS * 1e9)
        while now < end:
            start = clock()
            call()
            now = clock()
            times.append(now - start)
        if warm_up[-1] > 1e9:  # Warming up cannot matter to a call of over a second.
            samples += warm_up
            return


def peak_device_bytes(call: Callable[[], Any]) -> int:
    device: Any = torch.get_device_module()
    device.reset_peak_memory_stats()
    before = device.memory_allocated()
    call()
    return int(device.max_memory_allocated() - before)


def peak_bytes(call: Callable[[], Any]) -> int | None:
    """Returns how far a call raises the resident set. A runtime that reuses buffers shows less."""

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


def _summed_gradients(case: Case) -> set[str]:
    return {f"d{name}" for name in _shared_names(case)}


def _check_ours(job: Job, contender: Contender, sample: Sample, truths: dict[str, Truth]) -> str:
    """Raises unless our kernels give every result or gradient rightly. Returns their variant."""
    with jumar.record() as launches:
        arrays = zip(truths, contender.read(contender.call()), strict=True)
        summed = _summed_gradients(job.case) & truths.keys()
        found = {name: array[sample.lines] for name, array in arrays if name not in summed}
    if {launch.backend for launch in launches} != {job.device.replace("npu", "ascend")}:
        raise WrongResultError(f"{job.case}: expected Jumar's kernels, but ran {launches}")
    if summed:
        # A parameter's gradient adds up all the lines, so in this call the others add zero.
        dys = tuple(np.zeros_like(dy) for dy in job.dys)
        for dy, given in zip(dys, job.dys, strict=True):
            dy[sample.lines] = given[sample.lines]
        masked = ours(replace(job, dys=dys))
        arrays = zip(truths, masked.read(masked.call()), strict=True)
        found |= {
            name: array[_index(job, sample, name)] for name, array in arrays if name in summed
        }
    for name, truth in truths.items():
        if fault := judge_bound(found[name], truth).fault:
            raise WrongResultError(f"{job.case}: {name} {fault}")
    return launches[-1].variant


def _checked_contenders(
    job: Job, peer_names: Sequence[str]
) -> tuple[dict[str, Contender], dict[str, str], str]:
    sample = _sample_of(job)
    truths = _truths(job, sample)

    def error_of(peer: Contender) -> float:
        arrays = zip(truths, peer.read(peer.call()), strict=False)
        errors = [
            relative_error(array[sample.lines].astype(np.float32), truths[name].value)
            for name, array in arrays
            if name not in _summed_gradients(job.case)
        ]
        return float(np.max(errors))  # Unlike Python's max, this keeps a NaN.

    contenders, left_out = {OURS: ours(job)}, {}
    variant = _check_ours(job, contenders[OURS], sample, truths)
    for name in peer_names:
        try:
            if (contender := PEERS[name](job)) is None:
                left_out[name] = "no kernel"
            elif (error := error_of(contender)) <= PEER_TOLERANCE:
                contenders[name] = contender
            else:
                left_out[name] = f"relative error {error:.2e}"
        except Exception as failure:  # Any peer may fail, such as torch.compile with no compiler.
            left_out[name] = f"failed: {type(failure).__name__}"
    # A copy is a fair floor only for a call that reads one activation and writes another like it.
    shared = _shared_names(job.case)
    activations = sum(t.role is Role.ACTIVATION and t.name not in shared for t in job.case.tensors)
    if not job.backward and activations == 1 and job.dys[0].shape == job.tensors[0].shape:
        contenders[COPY] = copy(job)
    return contenders, left_out, variant


def _traffic_bytes(job: Job) -> int:
    """A backward pass reads each result's gradient and each saved activation, and writes theirs."""
    inputs, outputs = (sum(array.nbytes for array in side) for side in (job.tensors, job.dys))
    if not job.backward:
        return inputs + outputs
    operator, shared = job.case.operator, _shared_names(job.case)
    pairs = zip(operator.tensors, operator.gradient_places, strict=True)
    passes = {
        slot: 1 + t.is_saved
        for t, slot in pairs
        if t.role is Role.ACTIVATION and t.name not in shared
    }
    return inputs + 2 * outputs + sum(passes.values()) * int(job.tensors[0].nbytes)


def _take_rounds(calls: dict[str, Callable[[], Any]]) -> tuple[dict[str, list[int]], list[str]]:
    """Returns each contender's times, and the names of those that took part to the end."""
    samples: dict[str, list[int]] = {name: [] for name in calls}
    order = list(calls)
    for round_index in range(_ROUNDS):
        for name in order:
            _take_turn(calls[name], samples[name])
        order.reverse()
        if round_index == 0:
            times = {name: min(samples[name]) for name in order if name not in (OURS, COPY)}
            limit = _HOPELESS * min(times.values(), default=0)
            order = [name for name in order if times.get(name, 0) <= limit]
    return samples, order


def take_turns(
    calls: dict[str, Callable[[], Any]], device: str, repeats: int = 1
) -> tuple[dict[str, Timing], bool]:
    """Returns each contender's timing, and whether other work took the cores meanwhile."""
    peak = peak_bytes if device == "cpu" else peak_device_bytes
    gc.collect()
    for _ in range(_ATTEMPTS):
        contention = Contention()
        samples, order = _take_rounds(calls)
        if not (is_contended := contention.was_noticed()):
            break
    timings = {
        name: Timing(
            median_us=float(np.median(taken)) / 1e3 / repeats,
            p99_us=float(np.percentile(taken, 99)) / 1e3 / repeats,
            samples=len(taken),
            peak_bytes=peak(calls[name]) if name in (*order, "eager", "chunked") else None,
        )
        for name, taken in samples.items()
    }
    return timings, is_contended


def measure(case: Case, backward: bool, peer_names: Sequence[str], device: str) -> Result:
    # A sum must not be all cancellation, which no tolerance could judge, nor overflow float16.
    job = Job(case, backward, *case.inputs(mean=min(0.125, 30_000 / math.prod(case.shape))), device)
    with jumar.backend("auto"):
        contenders, left_out, variant = _checked_contenders(job, peer_names)
        calls = {name: contender.call for name, contender in contenders.items()}
        timings, is_contended = take_turns(calls, device, job.repeats)
    return Result(case, backward, variant, _traffic_bytes(job), timings, left_out, is_contended)
