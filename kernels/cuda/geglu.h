// These compute GeGLU and its gradients.
#pragma once

#include "kernels/cuda/gelu.h"

namespace jumar::cuda {

JUMAR_DEVICE void Apply(kernel::Geglu, int approximate, Pack (&v)[2]) {
  auto& [gate, up] = v;
  ApplyGelu(GeluOf(approximate), gate);
  JUMAR_EACH(k, kPack) up[k] *= gate[k];
}

JUMAR_DEVICE void Apply(kernel::GegluBackward, int approximate, Pack (&v)[3]) {
  auto& [dy, gate, up] = v;
  Pack value = gate;
  ApplyGelu(GeluOf(approximate), value);
  ScaleByGeluSlope(GeluOf(approximate), gate, up);
  JUMAR_EACH(k, kPack) {
    gate[k] = up[k] * dy[k];
    up[k] = value[k] * dy[k];
  }
}

}  // namespace jumar::cuda
