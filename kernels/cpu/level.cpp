// Compiled once per SIMD level, with that level's flags.
//
// Everything that these builds define has internal linkage, and they use no inline function of the
// standard library: the linker could pick such a function's AVX copy for the baseline code.
#include "kernels/cpu/norm_backward.h"
#include "kernels/cpu/norm_forward.h"
#include "kernels/cpu/sum.h"

#define JUMAR_DEFINE_LEVEL_AS(name) \
  extern const SimdLevel level_##name = {#name, NormForward, NormBackward, Sum}
#define JUMAR_DEFINE_LEVEL(name) JUMAR_DEFINE_LEVEL_AS(name)

namespace jumar::cpu {

JUMAR_DEFINE_LEVEL(JUMAR_SIMD_LEVEL);

}  // namespace jumar::cpu
