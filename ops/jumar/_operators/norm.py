"""The norm family."""

from typing import Any

from jumar._operators.arguments import KERNEL_DTYPES, Choice, Epsilon, Shape, Tensor
from jumar._operators.declaration import Arrays, Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.gelu import gelu, gelu_slope

_DTYPES = (*KERNEL_DTYPES, "float64")
_ARGUMENTS = (
    Tensor("x"),
    Shape("normalized_shape"),
    Tensor("weight", optional=True),
    Tensor("bias", optional=True),
    Epsilon("eps", 1e-5),
)


def _infer(specs: Specs, attributes: Attributes) -> tuple[Spec, ...]:
    x, shape = specs[0], attributes[0]
    assert x is not None
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"x must end with normalized_shape {shape}, got shape {x.shape}")
    for name, spec in zip(("x", "weight", "bias"), specs, strict=True):
        if spec is not None and spec.dtype not in _DTYPES:
            raise TypeError(f"{name} must be one of {', '.join(_DTYPES)}, got {spec.dtype}")
        if spec is not None and name != "x" and spec.shape != shape:
            raise ValueError(f"{name} must have normalized_shape {shape}, got shape {spec.shape}")
    return x, Spec((2, *x.shape[: -len(shape)]), "float32")


def _normalise(arrays: Arrays, x: Any, attributes: Attributes) -> tuple[Any, Any]:
    """(x - mean) * rstd, and rstd."""
    axes, eps = tuple(range(-len(attributes[0]), 0)), attributes[1]
    # The second mean removes the rounding error of the first.
    centred = x - arrays.constant(arrays.mean(x, axes))
    centred = centred - arrays.mean(centred, axes)
    # Exactly 1 unless the squares could overflow.
    size = arrays.constant(arrays.mean(arrays.magnitude(centred), axes))
    scale = arrays.at_least(size * 2.0**-40, 1.0)
    centred = centred / scale
    deviation = arrays.sqrt(arrays.mean(centred * centred, axes) + eps / scale / scale)
    return centred / deviation, 1.0 / (deviation * scale)


def _affine(normalised: Any, weight: Any, bias: Any) -> Any:
    scaled = normalised if weight is None else normalised * weight
    return scaled if bias is None else scaled + bias


def _layer_norm(arrays: Arrays, tensors: Tensors, attributes: Attributes) -> Any:
    x, weight, bias = tensors
    return _affine(_normalise(arrays, x, attributes)[0], weight, bias)


def _layer_norm_gradient(
    arrays: Arrays, dy: Any, tensors: Tensors, attributes: Attributes
) -> Tensors:
    x, weight, bias = tensors
    normalised, rstd = _normalise(arrays, x, attributes)
    axes = tuple(range(-len(attributes[0]), 0))
    row_axes = tuple(range(x.ndim - len(axes)))
    g = dy if weight is None else dy * weight
    dx = rstd * (g - arrays.mean(g, axes) - normalised * arrays.mean(g * normalised, axes))
    dweight = None if weight is None else arrays.total(dy * normalised, row_axes, False)
    return dx, dweight, None if bias is None else arrays.total(dy, row_axes, False)


def _layer_norm_gelu(arrays: Arrays, tensors: Tensors, attributes: Attributes) -> Any:
    return gelu(arrays, _layer_norm(arrays, tensors, attributes), attributes[2])


def _layer_norm_gelu_gradient(
    arrays: Arrays, dy: Any, tensors: Tensors, attributes: Attributes
) -> Tensors:
    slope = gelu_slope(arrays, _layer_norm(arrays, tensors, attributes), attributes[2])
    return _layer_norm_gradient(arrays, dy * slope, tensors, attributes)


LAYER_NORM = Operator(
    name="layer_norm",
    arguments=_ARGUMENTS,
    infer=_infer,
    formula=_layer_norm,
    gradient=_layer_norm_gradient,
    backward_kernel=True,
    torch_counterpart="layer_norm",
    saved=("stats",),
)

LAYER_NORM_GELU = Operator(
    name="layer_norm_gelu",
    arguments=(*_ARGUMENTS, Choice("approximate", "none", choices=("none", "tanh"))),
    infer=_infer,
    formula=_layer_norm_gelu,
    gradient=_layer_norm_gelu_gradient,
    backward_kernel=True,
    torch_counterpart="layer_norm",
    saved=("stats",),
)
