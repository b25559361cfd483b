// These structs hold each problem's tensors, as addresses on the device that will run it.
#pragma once

#include "problem.h"

namespace jumar {

// Pointers need only their element's alignment. Absent and unwanted tensors are null.
struct NormForwardArgs {
  const void* x;
  const void* residual;
  const void* weight;
  const void* bias;
  void* y;
  void* sum;
  float* stats;
  const void* scale = nullptr;
  const void* shift = nullptr;
};

struct NormBackwardArgs {
  const void* dy;
  const void* dsum;
  const void* x;
  const void* weight;
  const void* bias;
  const float* stats;
  void* dx;
  void* dweight;
  void* dbias;
  const void* scale = nullptr;
  void* dscale = nullptr;
  void* dshift = nullptr;
};

// The forward pass writes `stats` unless that is null, and the backward pass reads it.
struct GroupNormArgs {
  const void* x;
  const void* weight;
  const void* bias;
  const void* dy;
  float* stats;
  void* out;  // This is y, or in the backward pass dx.
  void* dweight;
  void* dbias;
};

struct AxisArgs {
  const void* x;
  const void* dy;
  void* out;
};

struct ElementwiseArgs {
  const void* inputs[kMaxElementwiseTensors];
  void* outputs[kMaxElementwiseTensors];
};

struct GatedNormArgs {
  const void* x;
  const void* gate;
  const void* weight;
  const void* dy;
  void* out;  // This is y, or in the backward pass dx.
  void* dgate;
  void* dweight;
};

struct RotaryArgs {
  const void* x;
  const void* cos;
  const void* sin;
  void* y;
};

// The forward pass writes `stats`, and the losses to `out`. The backward pass reads `stats` and
// `dy`.
struct LossArgs {
  const void* logits;
  const void* labels;
  const float* dy;
  float* stats;
  void* out;
};

struct SumArgs {
  const void* x;
  void* y;
};

// `out` may alias a term that has its shape.
struct ArithmeticArgs {
  const void* terms[2];
  void* out;
};

}  // namespace jumar
