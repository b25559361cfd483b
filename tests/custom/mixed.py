"""An operator with every dtype, five results, a workspace and two launches."""

import jumar


def gradient(arrays, dy, dtotals, x, weight, offsets, places, ids, scale, step):
    both = (arrays.cast(dy, "float32") + dtotals) * scale
    return (
        both * weight,
        arrays.total(both * arrays.cast(x, "float32"), (0,), False),
        None,
        None,
        None,
    )


@jumar.operator(
    ".",
    shapes="rows n, n, n, k, k -> rows n, rows n, 1 n, k, k",
    dtypes="T, float32, int8, int32, int64 -> T, int8, float32, int32, int64",
    gradient=gradient,
    launches=2,
    workspace=True,
)
def mixed(arrays, x, weight, offsets, places, ids, scale=30.0, step=2**55 + 1):
    y = x * weight * scale
    return y, y, arrays.total(y, (0,), True), offsets[places], ids * step
