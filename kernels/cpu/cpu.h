// The CPU kernels' results depend on the SIMD level but never on the thread count, and a row's
// result does not depend on the other rows.
#pragma once

#include "kernels/task.h"

namespace jumar::cpu {

// A SimdLevel is a build of all the kernels for one instruction set.
struct SimdLevel {
  const char* name;
  // It takes a problem that is not empty, and returns its strategy's name.
  const char* (*run)(const Task&, int threads);
};

// Returns the levels that this processor can run, fastest first, ending with a null.
const SimdLevel* const* SupportedLevels();

const SimdLevel& ActiveLevel();

// Throws std::invalid_argument unless `name` is a supported level.
void SetActiveLevel(const char* name);

}  // namespace jumar::cpu
