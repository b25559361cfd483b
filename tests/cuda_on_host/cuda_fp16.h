#pragma once

#include "cuda_runtime.h"
#include "sim/src/numbers.h"

// The simulator's type stands in for _Float16, which GCC has only from version 12.
struct __half2 {
  jumar::sim::Half x, y;
};

inline float2 __half22float2(__half2 pair) { return {float(pair.x), float(pair.y)}; }
inline __half2 __floats2half2_rn(float x, float y) {
  return {jumar::sim::Half::Nearest(x), jumar::sim::Half::Nearest(y)};
}
