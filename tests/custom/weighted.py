"""All that a declaration can have: two shapes, two results, each kind of number."""

import jumar


def gradient(arrays, dy, dlargest, x, weight, shift, times, negate):
    """Of y alone, by the operator itself."""
    return weighted(dy, weight, 0.0)[0], (dy * x).sum(0)


@jumar.operator(".", shapes="... n, n -> ... n, ...", gradient=gradient)
def weighted(arrays, x, weight, shift=0.5, times=1, negate=False):
    y = x * weight + (-shift if negate else shift) * times
    return y, arrays.total(arrays.largest(y, (-1,)), (-1,), False)
