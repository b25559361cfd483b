// This part of jumar._core plans and times the Ascend launches without running them.
#pragma once

#include <pybind11/pybind11.h>

namespace jumar {

void DefineProfiling(pybind11::module_&);

}  // namespace jumar
