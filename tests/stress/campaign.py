"""Random cases of operator, option, shape, stride, dtype and values, against float64.

    python -m tests.stress.campaign [--cases 100000] [--first 0] [--jobs 2] [--strict] [--on TARGET]

Without `--on`, each of TARGETS gets its share of the cases. A case is a function of its number and
its target, so `--on TARGET --first N --cases 1` repeats one.

The first 480 cases, which the tests run, or with `--strict` all of them, are also compared with
NumPy's float32. About 1% of those results are only backward stable, and more than 2% is a failure.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from functools import partial
from multiprocessing import Pool

import numpy as np

import jumar
from tests.stress.drawing import Drawer
from tests.stress.judging import (
    AS_ACCURATE,
    ONLY_STABLE,
    PASSING,
    can_compare_with_numpy,
    verdicts_on,
)
from tests.stress.targets import TARGETS
from tests.support.environments import SHARING_THE_MACHINE, environment_with

STRICT_CASES = 480
LARGEST_SHARE_ONLY_STABLE = 0.02


def run_case(number, strict=False, target_name="host"):
    """Returns counts, and a line for each fault."""
    target, counts, faults = TARGETS[target_name], Counter(), []
    drawer = Drawer(number, target.dtypes, target.names)
    with np.errstate(all="ignore"), jumar.record() as launches:
        call = drawer.call()
        strict = (strict or number < STRICT_CASES) and can_compare_with_numpy(call)
        before = [t if t is None else t.tobytes() for t in call.tensors]
        for backend, launch in target.launchers(call):
            try:
                found = list(verdicts_on(call, launch, drawer, strict, target.has_backward))
            except (RuntimeError, ValueError) as error:
                found = [str(error)]
            if before != [t if t is None else t.tobytes() for t in call.tensors]:
                found.append("an input was changed")
            counts.update(v if v in PASSING else "faults" for v in found)
            faults += [
                f"case {number} on {backend}: {v}: {call}" for v in found if v not in PASSING
            ]
    counts.update(f"{each.backend} {each.variant.split('/')[0]}" for each in launches)
    return counts, faults


def too_many_are_only_stable(totals):
    """Chance decides a short run, so that may have up to ten such results."""
    compared = totals[AS_ACCURATE] + totals[ONLY_STABLE]
    return totals[ONLY_STABLE] > max(10, LARGEST_SHARE_ONLY_STABLE * compared)


def run_here(arguments):
    numbers, totals = range(arguments.first, arguments.first + arguments.cases), Counter()
    run = partial(run_case, strict=arguments.strict, target_name=arguments.on)
    with Pool(arguments.jobs) as pool:
        for done, (counts, faults) in enumerate(pool.imap(run, numbers, 20), 1):
            totals.update(counts)
            for fault in faults:
                print(fault, flush=True)
            if done % 1000 == 0:
                print(f"{done} cases", file=sys.stderr)
    strategies = sorted(set(totals) - {*PASSING, "faults"})
    print(", ".join(f"{name}: {totals[name]}" for name in strategies))
    verdicts = ", ".join(f"{totals[verdict]} {verdict}" for verdict in PASSING)
    print(f"{arguments.on}: {len(numbers)} cases, with {verdicts}, {totals['faults']} wrong")
    if too_many := too_many_are_only_stable(totals):
        print(f"More than {LARGEST_SHARE_ONLY_STABLE:.0%} of those compared are {ONLY_STABLE}.")
    return int(totals["faults"] > 0 or too_many)


def run_in_its_environment(name, first, cases, arguments):
    prefix, variables = TARGETS[name].environment()
    command = [*prefix, sys.executable, "-m", "tests.stress.campaign", "--here", f"--on={name}"]
    command += [f"--first={first}", f"--cases={cases}", f"--jobs={arguments.jobs}"]
    command += ["--strict"] * arguments.strict
    return subprocess.call(command, env=environment_with(**SHARING_THE_MACHINE, **variables))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("--on", choices=TARGETS)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        return run_here(arguments)
    shares = {arguments.on: 1} if arguments.on else {n: t.share for n, t in TARGETS.items()}
    first, statuses = arguments.first, []
    for name, share in shares.items():
        cases = round(arguments.cases * share)
        statuses.append(run_in_its_environment(name, first, cases, arguments))
        first += cases
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
