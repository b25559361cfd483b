#pragma once

#include <pybind11/pybind11.h>

namespace jumar {

// Returns the functions `forward` and `backward` for a jumar.torch._dispatch.Hooks.
pybind11::tuple MakeTorchShortcut(const pybind11::object& hooks);

}  // namespace jumar
