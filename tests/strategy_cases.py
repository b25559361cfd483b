"""A shape for each strategy of each back end."""

from jumar._cases import Case
from jumar._operators import OPERATORS, REDUCE_SUM
from support import DTYPES, NORMS

# (x, parameters)
NORM_DTYPES = [(dtype, dtype) for dtype in DTYPES] + [(dtype, "float32") for dtype in DTYPES[1:]]

# Shape: forward and backward strategy, on two threads.
CPU_NORMS = {
    (70, 43): ("rows", "rows"),
    (67, 1061): ("rows", "rows"),
    (3, 8221): ("rows", "columns"),
    (1, 33003): ("split_rows", "columns"),
}
# Shape and dim: strategy.
CPU_SUMS = {
    ((301, 43), -1): "rows",
    ((67, 9001), -1): "rows",
    ((61, 4133), 0): "columns",
    ((3, 333, 45), 1): "columns",
    ((37, 1000, 3), 1): "columns",
}

SMALL_CHIP = (4, 65536)
SIM_NORMS = {
    (333, 43): "multi_row",
    (29, 517): "multi_row",
    (4, 1201): "single_row",
    (11, 4099): "long_row",
    (3, 9001): "split_row",
}
SIM_SUMS = {
    ((1301, 43), -1): "multi_row",
    ((67, 4099), -1): "single_row",
    ((67, 9001), -1): "long_row",
    ((2, 40001), -1): "split_row",
    ((5, 77, 333), 1): "columns",
    ((333, 101), 0): "split_columns",
}


def norm_case(flavour, shape, dtypes):
    name, options = NORMS[flavour]
    return Case(OPERATORS[name], shape, dtypes[0], tuple(options.items()), dtypes[1])


def sum_case(shape, dim, dtype):
    return Case(REDUCE_SUM, shape, dtype, (("dim", dim),))
