// Compiled once per SIMD level, with that level's flags.
//
// Everything that these builds define has internal linkage, and they use no inline function of the
// standard library: the linker could pick such a function's AVX copy for the baseline code.
#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/norm_backward.h"
#include "kernels/cpu/norm_columns.h"
#include "kernels/cpu/norm_forward.h"
#include "kernels/cpu/softmax.h"
#include "kernels/cpu/sum.h"

#define JUMAR_DEFINE_LEVEL_AS(name) \
  extern const SimdLevel level_##name = {#name, NormForward, NormBackward, Map, Sum, Arithmetic}
#define JUMAR_DEFINE_LEVEL(name) JUMAR_DEFINE_LEVEL_AS(name)

namespace jumar::cpu {
namespace {

const char* NormForward(const NormProblem& p, const NormForwardArgs& args, int threads) {
  return (p.inner == 1 ? NormaliseRows : NormaliseColumns)(p, args, threads);
}

const char* NormBackward(const NormProblem& p, const NormBackwardArgs& args, int threads) {
  return (p.inner == 1 ? DifferentiateRows : DifferentiateColumns)(p, args, threads);
}

const char* Map(const MapProblem& p, const MapArgs& args, int threads) {
  switch (p.function) {
    case Function::kSoftmax: return Softmax(p, args, threads);
    case Function::kSoftmaxBackward: return SoftmaxBackward(p, args, threads);
    case Function::kGelu: return Gelu<false>(p, args, threads);
    case Function::kGeluBackward: return Gelu<true>(p, args, threads);
  }
  __builtin_unreachable();
}

}  // namespace

JUMAR_DEFINE_LEVEL(JUMAR_SIMD_LEVEL);

}  // namespace jumar::cpu
