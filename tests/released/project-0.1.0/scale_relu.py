"""The declaration of scale_relu. Its kernel and tiling are in ascend/."""

from typing import Any

import jumar


def gradient(arrays: Any, dy: Any, x: Any, scale: float) -> Any:
    return arrays.where(x * scale > 0, dy * scale, dy * 0)


@jumar.operator("ascend", gradient=gradient)
def scale_relu(arrays: Any, x: Any, scale: float = 2.0) -> Any:
    """max(x * scale, 0)"""
    return arrays.at_least(x * scale, 0.0)
