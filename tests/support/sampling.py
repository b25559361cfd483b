"""The `sampled` mark: `make test` runs a few of a test's cases, and `make test-full` the rest."""

from collections import Counter, defaultdict

import pytest


def covering_sample(cases):
    """Indices of a few of these dicts, among which each parameter takes each of its values."""
    values = [{(name, repr(value)) for name, value in case.items()} for case in cases]
    uses, chosen = Counter(), set()
    while useful := [k for k, pairs in enumerate(values) if not all(uses[p] for p in pairs)]:
        # The least used values come first, so that the sample varies their combinations.
        best = min(useful, key=lambda k: sorted(uses[pair] for pair in values[k]))
        chosen.add(best)
        uses.update(values[best])
    return chosen


def mark_the_rest_slow(items):
    """`sampled(simd_level="avx2")` also keeps every case with that value."""
    tests = defaultdict(list)
    for item in items:
        mark = item.get_closest_marker("sampled")
        if mark and hasattr(item, "callspec") and not item.get_closest_marker("slow"):
            given = item.callspec.params
            if all(given.get(name, quick) != quick for name, quick in mark.kwargs.items()):
                tests[item.path, item.originalname].append(item)
    for cases in tests.values():
        sample = covering_sample([case.callspec.params for case in cases])
        for index, case in enumerate(cases):
            if index not in sample:
                case.add_marker(pytest.mark.slow)
