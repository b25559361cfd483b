"""Sorts the declared operators into families, so that the tests need no list of operators.

It imports no framework, because the campaign uses it.
"""

from jumar._operators import OPERATORS
from jumar._verify.cases import Case, checked_options

# tests/operators/test_language_operators.py has the strategies of these.
LANGUAGE_NAMES = ["rotary", "cross_entropy", "gated_rms_norm"]
# tests/operators/test_group_norm.py and test_adaptive_norm.py have those of these.
IMAGE_NAMES = ["adaptive_layer_norm", "adaptive_rms_norm", "group_norm"]
NORM_NAMES = [
    name
    for name, operator in OPERATORS.items()
    if any(attribute.name == "normalized_shape" for attribute in operator.attributes)
    and name not in (*LANGUAGE_NAMES, *IMAGE_NAMES)
]
# Every other operator is tested as an elementwise one. A new operator of another family therefore
# fails those tests, until it is left out here and is given tests of its own strategies.
ELEMENTWISE_NAMES = [
    name
    for name in OPERATORS
    if name not in (*NORM_NAMES, *LANGUAGE_NAMES, *IMAGE_NAMES, "softmax", "reduce_sum")
]


def cases_of(names, shape, dtype):
    """Returns a case for each set of options that `jumar check` gives each of these operators."""
    return [
        Case(OPERATORS[name], shape, dtype, options)
        for name in names
        for options in checked_options(OPERATORS[name])
    ]


def elementwise_cases(shape=(), dtype=""):
    """A test that sets the shape or the dtype itself leaves them out, and calls `replace`."""
    return cases_of(ELEMENTWISE_NAMES, shape, dtype)


def label(case):
    """Names a test's case by its operator and options alone."""
    return case.label
