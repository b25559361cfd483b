"""Runs any Ascend C vector kernel on Jumar's simulator, with no NPU and no CANN.

run = jumar.sim.launch("add.cpp", x, y, jumar.sim.Out(x.shape, x.dtype), blocks=8)
assert not run.faults
(z,) = run.results
"""

from jumar._runtime.errors import CompileError
from jumar.sim._arguments import InOut, Out
from jumar.sim._launch import launch
from jumar.sim._run import Fault, Profile, Run

__all__ = ["CompileError", "Fault", "InOut", "Out", "Profile", "Run", "launch"]
