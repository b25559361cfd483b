"""Computes torch_npu's operators on the host, following their pages in Ascend/op-plugin.

A formula has its operator's name, and names the arguments that it simulates as the schema does. It
computes in float32 and rounds once. While a graph is captured it is also given meta tensors.
"""

import inspect

from . import activations, inference_attention, norms, rotary, training_attention

FORMULAS = {
    name: formula
    for module in (activations, inference_attention, norms, rotary, training_attention)
    for name, formula in inspect.getmembers(module, inspect.isfunction)
    if name.startswith("npu_")
} | {"fast_gelu": activations.npu_fast_gelu}

# These operators overwrite arguments, though their schemas do not say so.
UNDECLARED_WRITES = {"npu_apply_rotary_pos_emb": ("query", "key")}

# These options choose how a device schedules or rounds its work, and not what it computes.
TUNING_OPTIONS = {"inner_precise", "gen_mask_parallel", "sync"}
