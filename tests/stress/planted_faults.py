"""Shows that the tests can fail: plants each fault of the table in a copy, and runs them.

    python -m tests.stress.planted_faults [NAME]...

The tests must first pass on the copy as it is. The exit status is 1 if they miss a fault.
"""

import re
import sys

from tests.stress.checkout_copy import CheckoutCopy
from tests.stress.fault_table import FAULTS, KERNEL_TESTS, SWAP_FAULTS, SWAP_TESTS


def tests_for(name):
    return tuple(SWAP_TESTS if name in SWAP_FAULTS else KERNEL_TESTS)


def first_failure(copy, tests):
    result = copy.build_and_test("--tb=no", *tests)
    if result.returncode < 0:
        return "a crash"
    failed = re.search(r"^(?:FAILED|ERROR) tests/([^ \[\n]+)", result.stdout, re.MULTILINE)
    if bool(failed) != bool(result.returncode):
        sys.exit(result.stdout + result.stderr)
    return failed and failed[1]


def main(names):
    copy = CheckoutCopy("planted")
    for tests in dict.fromkeys(map(tests_for, names)):
        if failure := first_failure(copy, tests):
            sys.exit(f"{failure} fails without a fault")
    missed = 0
    for name in names:
        file, right, wrong = FAULTS[name]
        text = (copy.root / file).read_text()
        (copy.root / file).write_text(text.replace(right, wrong))
        failure = first_failure(copy, tests_for(name))
        (copy.root / file).write_text(text)
        print(f"{name}: {failure or 'MISSED'}", flush=True)
        missed += not failure
    print(f"{len(names) - missed} of {len(names)} faults were caught")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or FAULTS))
