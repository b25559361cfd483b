"""A shape for each strategy of each back end."""

from jumar._operators import OPERATORS
from jumar._verify.cases import Case
from tests.support.calls import DTYPES, NORMS
from tests.support.environments import CUDA_ON_HOST, FRAMEWORK_ON_DEVICE
from tests.support.families import IMAGE_NAMES, cases_of

FAMILY = NORMS | {
    "rms": ("rms_norm", {"eps": 1e-6}),
    "add": ("add_layer_norm", {}),
    "add rms": ("add_rms_norm", {"weight_offset": 1.0}),
    "residual": ("layer_norm_gelu", {"residual": True}),
}
# (x, parameters)
NORM_DTYPES = [(dtype, dtype) for dtype in DTYPES] + [(dtype, "float32") for dtype in DTYPES[1:]]

# Shape: forward and backward strategy, on two threads.
CPU_NORMS = {
    (70, 43): ("rows", "rows"),
    (67, 1061): ("rows", "rows"),
    (3, 8221): ("rows", "columns"),
    (1, 33003): ("split_rows", "columns"),
}
# Shape, with the normalised axis second from the end: strategy.
CPU_COLUMNS = {(3, 5, 1101): "panels", (70, 43, 3): "panels", (1, 411, 77): "split_panels"}
# Shape and dim: forward and backward strategy.
CPU_SOFTMAX = {
    ((70, 43), -1): ("rows", "rows"),
    ((9, 2061), -1): ("rows", "rows"),
    ((9, 2048), -1): ("rows", "rows"),
    ((1, 33003), -1): ("split_rows", "rows"),
    ((3, 5, 1101), 1): ("panels", "panels"),
    ((411, 77), 0): ("split_panels", "split_panels"),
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
# On a small machine, these reach every strategy along rows. A device has more cores.
EVERY_NORM_STRATEGY = [
    (40, 256),
    (2, 1800),
    (192, 16500) if FRAMEWORK_ON_DEVICE else (16, 6400),
    (2, 16500),
    (1, 33000),
]
if FRAMEWORK_ON_DEVICE == "cuda":
    # A row is split unless there are over two for each multiprocessor.
    EVERY_NORM_STRATEGY = [
        (40, 256),
        (4, 1200),
        (5 if CUDA_ON_HOST else 300, 32800),
        (2, 32804),
        (1, 33000),
    ]
SIM_NORMS = {
    (333, 43): "multi_row",
    (29, 517): "multi_row",
    (1, 1201): "single_row",
    (15, 5501): "long_row",
    (2, 33001): "split_row",
}
SIM_COLUMNS = {(3, 5, 333): "columns", (9, 43, 3): "columns", (2, 1301, 77): "long_columns"}
SIM_SOFTMAX = {
    ((333, 43), -1): "multi_row",
    ((1, 1801), -1): "single_row",
    ((8, 9001), -1): "long_row",
    ((1, 30001), -1): "split_row",
    ((3, 5, 333), 1): "columns",
    ((4, 701, 77), 1): "long_columns",
    ((1301, 77), 0): "split_columns",
}
SIM_SUMS = {
    ((1301, 43), -1): "multi_row",
    ((67, 4099), -1): "single_row",
    ((67, 9001), -1): "long_row",
    ((1, 120001), -1): "split_row",
    ((5, 77, 333), 1): "columns",
    ((1333, 101), 0): "split_columns",
}


def norm_case(flavour, shape, dtypes, **more):
    name, options = FAMILY[flavour]
    return Case(OPERATORS[name], shape, dtypes[0], tuple((options | more).items()), dtypes[1])


def map_case(name, shape, x_dtype, **options):
    return Case(OPERATORS[name], shape, x_dtype, tuple(options.items()))


def sum_case(shape, dim, dtype):
    return Case(OPERATORS["reduce_sum"], shape, dtype, (("dim", dim),))


# These give a shape's forward and backward strategy on SMALL_CHIP.
ROTATIONS = {
    (3, 5, 70, 64): ("halves", "halves"),
    (40, 1, 128): ("halves", "halves"),
    (2, 9, 43): ("gather", "gather"),
    (5, 1024): ("halves", "halves"),
}
LOSSES = {
    (70, 43): ("multi_row", "multi_row"),
    (1, 1501): ("single_row", "single_row"),
    (5, 20_011): ("long_row", "long_row"),
    (1, 33_003): ("long_row", "split_row"),
}
GATED_NORMS = {
    (70, 43): ("multi_row", "multi_row"),
    (300, 128): ("multi_row", "multi_row"),
    (5, 4099): ("long_row", "long_row"),
}


def language_cases():
    """Returns a case for each of those shapes and each set of options, without a dtype."""
    tables = {"rotary": ROTATIONS, "cross_entropy": LOSSES, "gated_rms_norm": GATED_NORMS}
    return [
        case for name in tables for shape in tables[name] for case in cases_of([name], shape, "")
    ]


# Shape and groups: the forward and backward strategy on SMALL_CHIP, in either layout.
GROUP_NORMS = {
    ((3, 30, 7, 7), 6): ("held", "held"),
    ((8, 40, 33, 17), 2): ("swept", "swept"),
    ((4, 3, 9001), 1): ("swept", "swept"),
    ((1, 6, 30_011), 1): ("split", "split"),
    ((2, 140, 3), 70): ("held", "held"),
    ((5, 500, 23), 1): ("swept", "swept"),
}
# Shape: the forward and backward strategy on SMALL_CHIP.
ADAPTIVE_NORMS = {
    (3, 70, 43): ("multi_row", "multi_row"),
    (1, 300, 128): ("multi_row", "multi_row"),
    (9, 2, 1001): ("multi_row", "single_row"),
    (2, 7, 6001): ("long_row", "long_row"),
}


def group_case(shape, groups, dtype="", **options):
    options = (("num_groups", groups), *options.items())
    return Case(OPERATORS["group_norm"], shape, dtype, options)


def image_cases():
    """Returns a case for each of those shapes and each set of options, without a dtype."""
    flavours = {"activation": "silu"}, {"activation": "silu", "channels_last": True}, {}
    return [
        *(group_case(*key, **options) for key in GROUP_NORMS for options in flavours),
        *(case for shape in ADAPTIVE_NORMS for case in cases_of(IMAGE_NAMES[:2], shape, "")),
        *(Case(OPERATORS["adaptive_layer_norm"], shape, "") for shape in ADAPTIVE_NORMS),
    ]
