// These functions read the choice of back end that jumar/_runtime/backend.py sets.
#pragma once

#include <pybind11/pybind11.h>

namespace jumar {

void DefineChoice(pybind11::module_& module);

}  // namespace jumar
