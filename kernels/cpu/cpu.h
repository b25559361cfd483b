// The CPU kernels. Results depend on the SIMD level but never on the thread count, and a row's
// result does not depend on the other rows.
#pragma once

#include "kernels/arguments.h"
#include "kernels/problem.h"

namespace jumar::cpu {

// One build of all kernels. Each takes a non-empty problem and returns its strategy's name.
struct SimdLevel {
  const char* name;
  const char* (*norm_forward)(const NormProblem&, const NormForwardArgs&, int threads);
  const char* (*norm_backward)(const NormProblem&, const NormBackwardArgs&, int threads);
  const char* (*map)(const MapProblem&, const MapArgs&, int threads);
  const char* (*sum)(const SumProblem&, const void* x, void* y, int threads);
  const char* (*arithmetic)(const ArithmeticProblem&, const ArithmeticArgs&, int threads);
};

// The levels that this processor can run, fastest first, ending with a null.
const SimdLevel* const* SupportedLevels();

const SimdLevel& ActiveLevel();

// Throws std::invalid_argument unless `name` is a supported level.
void SetActiveLevel(const char* name);

}  // namespace jumar::cpu
