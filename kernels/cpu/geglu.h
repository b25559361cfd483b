// These compute GeGLU and its gradients on packs.
#pragma once

#include "kernels/cpu/gelu.h"

namespace jumar::cpu {
namespace {

template <class Variant, int N>
JUMAR_INLINE void Apply(kernel::Geglu, Variant, Pack<N> (&v)[2]) {
  auto& [gate, up] = v;
  up = GeluOf<Variant>::Value(gate) * up;
}

template <class Variant, int N>
JUMAR_INLINE void Apply(kernel::GegluBackward, Variant, Pack<N> (&v)[3]) {
  using Gelu = GeluOf<ElementwiseVariant<float, Variant::kChoice>>;
  auto& [dy, gate, up] = v;
  const Pack<N> value = Gelu::Value(gate);
  gate = Gelu::Slope(gate) * up * dy;
  up = value * dy;
}

}  // namespace
}  // namespace jumar::cpu
