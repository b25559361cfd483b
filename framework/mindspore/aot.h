// aot.cpp is built into the Python module and the CUDA library. Each defines RunForMindSpore.
#pragma once

#include "op_host/operator.h"

namespace jumar {

struct AotTarget {
  bool simulate;
  int threads;
  void* stream;
};

// Runs an inferred call whose outputs are allocated, and logs it.
void RunForMindSpore(const Operator&, const Call&, const AotTarget&);

}  // namespace jumar
