// This file is compiled once per SIMD level, with that level's flags.
//
// Everything that these builds define has internal linkage, and they use no inline function of the
// standard library: the linker could pick such a function's AVX copy for the baseline code.
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/generated/kernels.h"

#define JUMAR_DEFINE_LEVEL_AS(name) extern const SimdLevel level_##name = {#name, RunTask}
#define JUMAR_DEFINE_LEVEL(name) JUMAR_DEFINE_LEVEL_AS(name)

namespace jumar::cpu {
namespace {

const char* RunTask(const Task& task, int threads) {
  return Dispatch(task, [threads](auto kernel, const auto& problem, const auto& args) {
    return Run(kernel, problem, args, threads);
  });
}

}  // namespace

JUMAR_DEFINE_LEVEL(JUMAR_SIMD_LEVEL);

}  // namespace jumar::cpu
