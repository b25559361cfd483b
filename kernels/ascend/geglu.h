// These compute GeGLU and its gradients in place.
#pragma once

#include "gelu.h"

namespace jumar::ascend {

// The gate is in the other group of banks than the last input, so the scratch tiles change roles.
__aicore__ inline Gelu GateGelu(const Scratch& s, DType accuracy) {
  const Activation activation = s.problem.choice ? Activation::kGeluTanh : Activation::kGeluErf;
  return Gelu(activation, accuracy, s.Tile(0), s.Tile(1), s.n);
}

__aicore__ inline void Apply(kernel::Geglu, const Scratch& s, const Floats (&v)[2]) {
  const Floats &gate = v[0], &up = v[1];
  GateGelu(s, s.problem.dtype).Value(gate, s.n);
  vec::Mul(up, up, gate, s.n);
}

// GELU's temporary runs on from scratch tile 1 into tile 3.
__aicore__ inline void Apply(kernel::GegluBackward, const Scratch& s, const Floats (&v)[3]) {
  const Floats &dy = v[0], &gate = v[1], &up = v[2];
  const Floats value = s.Tile(2);
  GateGelu(s, DType::kFloat32).ValueAndSlope(value, gate, s.n);
  vec::Mul(gate, gate, up, s.n);
  vec::Mul(gate, gate, dy, s.n);
  vec::Mul(up, value, dy, s.n);
}

}  // namespace jumar::ascend
