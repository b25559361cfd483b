// These compute SwiGLU and its gradients on packs.
#pragma once

#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/exponential.h"

namespace jumar::cpu {
namespace {

// With a = |x|, silu(x) is max(x, 0) - a sigmoid(-a), in which no power can overflow.
template <bool kSixteenBit>
struct Silu {
  template <int N>
  static JUMAR_INLINE Pack<N> Value(const Pack<N>& x) {
    const Pack<N> a = Min(Abs(x), kLimit), odds = Exp2<kSixteenBit>(a * -kLog2E);
    return Fma(-a, odds / (odds + 1.0f), Max(x, 0.0f));
  }

  // Returns the value, and replaces `x` with the slope.
  template <int N>
  static JUMAR_INLINE Pack<N> ValueAndSlope(Pack<N>& x) {
    const Pack<N> a = Min(Abs(x), kLimit), odds = Exp2<false>(a * -kLog2E);
    const Pack<N> body = 1.0f / (odds + 1.0f), tail = odds * body;
    const Pack<N> value = Fma(-a, tail, Max(x, 0.0f));
    x = ComplementWherePositive(tail * Fma(-a, body, 1.0f), x);
    return value;
  }

 private:
  static constexpr float kLimit = 88.0f;  // Exp2 gives exactly zero here.
};

template <class Variant, int N>
JUMAR_INLINE void Apply(kernel::Swiglu, Variant, Pack<N> (&v)[2]) {
  auto& [gate, up] = v;
  up = Silu<Variant::kSixteenBit>::Value(gate) * up;
}

template <class Variant, int N>
JUMAR_INLINE void Apply(kernel::SwigluBackward, Variant, Pack<N> (&v)[3]) {
  auto& [dy, gate, up] = v;
  const Pack<N> value = Silu<false>::ValueAndSlope(gate);
  gate = gate * up * dy;
  up = value * dy;
}

}  // namespace
}  // namespace jumar::cpu
