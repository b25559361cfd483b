// These compute SwiGLU and its gradients in place.
#pragma once

#include "elementwise.h"

namespace jumar::ascend {

// Beyond this, exp(x) is inf and exp(-x) is zero. Clamping there keeps inf / inf and inf * 0 out.
constexpr float kSiluLimit = 104.0f;

// Replaces `x` with silu(x). It leaves exp(-x) in `power`, and 1 more in `divisor`, which may be
// the same tile.
__aicore__ inline void Silu(const Floats& x, const Floats& power, const Floats& divisor,
                            int32_t n) {
  vec::Maxs(x, x, -kSiluLimit, n);
  vec::Muls(power, x, -1.0f, n);
  vec::Exp(power, power, n);
  vec::Adds(divisor, power, 1.0f, n);
  vec::Div(x, x, divisor, n);
}

// Takes what Silu left, and replaces `power` with the slope, (1 + silu(x) exp(-x)) / divisor.
__aicore__ inline void SiluSlope(const Floats& value, const Floats& power, const Floats& divisor,
                                 const Floats& spare, int32_t n) {
  vec::Mins(power, power, 0x1.fffffep127f, n);
  vec::Mins(spare, value, kSiluLimit, n);
  vec::Mul(power, power, spare, n);
  vec::Adds(power, power, 1.0f, n);
  vec::Div(power, power, divisor, n);
}

__aicore__ inline void Apply(kernel::Swiglu, const Scratch& s, const Floats (&v)[2]) {
  const Floats &gate = v[0], &up = v[1];
  Silu(gate, s.Tile(0), s.Tile(0), s.n);
  vec::Mul(up, up, gate, s.n);
}

__aicore__ inline void Apply(kernel::SwigluBackward, const Scratch& s, const Floats (&v)[3]) {
  const Floats &dy = v[0], &gate = v[1], &up = v[2];
  const Floats slope = s.Tile(1), divisor = s.Tile(0), spare = s.Tile(2);
  Silu(gate, slope, divisor, s.n);
  SiluSlope(gate, slope, divisor, spare, s.n);
  vec::Mul(spare, slope, up, s.n);
  vec::Mul(up, gate, dy, s.n);
  vec::Mul(gate, spare, dy, s.n);
}

}  // namespace jumar::ascend
