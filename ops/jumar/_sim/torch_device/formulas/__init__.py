"""torch_npu's own operators, written for the host from their pages in Ascend/op-plugin.

A formula has its operator's name, and names the arguments that it simulates as the schema does. It
computes in float32 and rounds once. While a graph is captured it is also given meta tensors.
"""

import inspect

from . import norms

FORMULAS = {
    name: formula
    for module in (norms,)
    for name, formula in inspect.getmembers(module, inspect.isfunction)
    if name.startswith("npu_")
}
