// The elementwise functions.
#pragma once

#include "gelu.h"
#include "map.h"

namespace jumar::ascend {

template <>
struct Formula<Function::kGelu> {
  static __aicore__ inline void Apply(const Operands<Along::kRow>& o) {
    const int32_t n = o.tile.shape.Size();
    Gelu(o.problem.activation, o.problem.out_dtype, o.companion, o.temporary, n).Value(o.x, n);
  }
};

template <>
struct Formula<Function::kGeluBackward> {
  static __aicore__ inline void Apply(const Operands<Along::kRow>& o) {
    const int32_t n = o.tile.shape.Size();
    Gelu(o.problem.activation, o.problem.out_dtype, o.companion, o.temporary, n).Slope(o.x, n);
    vec::Mul(o.x, o.x, o.dy, n);
  }
};

}  // namespace jumar::ascend
