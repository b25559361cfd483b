#pragma once

#include <pybind11/pybind11.h>

namespace jumar {

// Defines plan_chain, which gives Python the chains of op_host/aclnn/chain.h.
void DefineChains(pybind11::module_&);

}  // namespace jumar
