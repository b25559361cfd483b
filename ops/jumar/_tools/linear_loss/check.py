"""Checks the linear loss and its gradients against float64."""

from collections.abc import Iterator, Sequence

import jumar
from jumar._tools.linear_loss import LinearLossCase
from jumar._tools.linear_loss.calls import RESULTS, operands, results_of, unfused
from jumar._verify.accuracy import judge_build
from jumar._verify.checks import Row, errors_of
from jumar.reference._arrays import cast
from jumar.torch import linear_cross_entropy

_DEVICES = {"cpu": "cpu", "sim": "cpu", "ascend": "npu", "cuda": "cuda"}


def check(case: LinearLossCase, backends: Sequence[str]) -> Iterator[Row]:
    """The products are the framework's, so the error is judged beside that of its own two steps."""
    truths, baselines = (
        [t.double().numpy() for t in results_of(unfused, case, operands(case, "cpu", dtype), True)]
        for dtype in ("float64", None)
    )
    for backend in backends:
        with jumar.backend("sim" if backend == "sim" else "auto"), jumar.record() as launches:
            found = results_of(linear_cross_entropy, case, operands(case, _DEVICES[backend]), True)
        arrays = [cast(tensor.cpu().float().numpy(), case.dtype) for tensor in found]
        verdicts = dict(zip(RESULTS, map(judge_build, arrays, truths, baselines), strict=True))
        faults = [f"{name} {v.fault}" for name, v in verdicts.items() if v.fault]
        if (reached := {launch.backend for launch in launches}) != {backend}:
            faults.append(f"ran on {sorted(reached)}")
        variants = [launch.variant.split("/")[0] for launch in launches]
        yield Row(
            case.label, case.shape_text, case.dtype, backend, variants, errors_of(verdicts), faults
        )
