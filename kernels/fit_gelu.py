"""Fit the polynomials of gelu_fit.h and cpu/exponential.h, and print them with their errors."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

Array = NDArray[np.float64]

SLOPE_ROOT = 0.7517915246935645


def minimax(x: Array, y: Array, allowed: Array, constant: float, degree: int) -> list[float]:
    """Lawson's iteration, with the constant term fixed."""
    basis = x[:, None] ** np.arange(1, degree + 1)
    weights = np.ones_like(x)
    for _ in range(400):
        scale = np.sqrt(weights) / allowed
        terms = np.linalg.lstsq(basis * scale[:, None], (y - constant) * scale, rcond=None)[0]
        error = np.abs(basis @ terms + constant - y) / allowed
        weights = weights * error + 1e-300
        weights /= weights.sum()
    coefficients: list[float] = np.array([constant, *terms], np.float32).tolist()
    print(f"  {{{', '.join(f'{c:.9g}f' for c in coefficients)}}}")
    print(f"  worst error / allowed: {error.max():.2g}")
    return coefficients


def fit_log2(a: Array, y: Array, at_zero: float, allowed: Array, degree: int) -> None:
    """`allowed` is relative."""
    allowed = np.minimum(allowed, 0.3) / math.log(2)
    coefficients = minimax(a, np.log2(y), allowed, math.log2(at_zero), degree)
    far = np.arange(a[-1], 40, 1 / 256)
    values = polyval(far, coefficients)
    for name, target in (("kLimit", -127), ("kFarLimit", -160)):
        index = np.argmin(np.abs(values - target))
        print(f"  {name} = {far[index]}f, where the polynomial is {values[index]:.2f}")


def main() -> None:
    a = np.linspace(1e-3, 6.5, 3000)
    tail = 0.5 * np.vectorize(math.erfc)(a / math.sqrt(2))
    # The error allowed in the tail is absolute, then relative, then negligible in GELU itself.
    for name, degree, absolute, relative, negligible in (
        ("ErfTail", 8, 6e-8, 6e-6, 4e-10),
        ("ErfTail16", 5, 2e-5, 2e-4, 1e-7),
    ):
        print(name)
        allowed = np.maximum(np.minimum(absolute / tail, relative), negligible / (a * tail))
        fit_log2(a, tail, 0.5, allowed, degree)

    print("ErfSlope")
    slope = tail - a * np.exp(-a * a / 2) / math.sqrt(2 * math.pi)
    allowed = np.maximum(np.minimum(3e-8 / np.abs(slope), 2e-4), 2e-10 / np.abs(slope))
    fit_log2(a, slope / (SLOPE_ROOT - a), 0.5 / SLOPE_ROOT, allowed, degree=10)

    for start in (-0.5, 0.0):
        r = np.linspace(start, start + 1, 1000)
        for degree in (4, 5):
            print(f"Exp2 from {start}")
            minimax(r, 2**r, 2**r, 1.0, degree)


if __name__ == "__main__":
    main()
