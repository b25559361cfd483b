// The reading side of jumar/_runtime/backend.py.
#pragma once

#include <pybind11/pybind11.h>

namespace jumar {

void DefineChoice(pybind11::module_& module);

}  // namespace jumar
