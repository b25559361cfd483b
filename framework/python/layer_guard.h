// A swapped layer makes this check at each call. jumar/_swap/assumptions.py describes it.
#pragma once

#include <pybind11/pybind11.h>

namespace jumar {

// Gives the layer's tensors if all that the guard assumes still holds, and None otherwise.
pybind11::object CheckGuard(const pybind11::tuple& guard, pybind11::handle layer);

}  // namespace jumar
