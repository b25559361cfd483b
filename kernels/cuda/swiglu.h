// These compute SwiGLU and its gradients.
#pragma once

#include "kernels/cuda/elementwise.h"

namespace jumar::cuda {

struct Silu {
  float value;
  float slope;
};

// With a = |x|, silu(x) is max(x, 0) - a sigmoid(-a), in which no power can overflow.
JUMAR_DEVICE Silu SiluOf(float x) {
  constexpr float kLimit = 110.0f;  // The power is exactly zero here.
  const float a = SizeUpTo(x, kLimit), odds = exp2f(a * -kLog2E);
  const float body = __fdividef(1.0f, 1.0f + odds), tail = odds * body;
  const float slope_at_minus_a = tail * fmaf(-a, body, 1.0f);
  return {fmaf(-a, tail, fmaxf(x, 0.0f)), x > 0 ? 1.0f - slope_at_minus_a : slope_at_minus_a};
}

JUMAR_DEVICE void Apply(kernel::Swiglu, int, Pack (&v)[2]) {
  auto& [gate, up] = v;
  JUMAR_EACH(k, kPack) up[k] *= SiluOf(gate[k]).value;
}

JUMAR_DEVICE void Apply(kernel::SwigluBackward, int, Pack (&v)[3]) {
  auto& [dy, gate, up] = v;
  JUMAR_EACH(k, kPack) {
    const Silu silu = SiluOf(gate[k]);
    gate[k] = silu.slope * up[k] * dy[k];
    up[k] = silu.value * dy[k];
  }
}

}  // namespace jumar::cuda
