#pragma once

#include "cuda_runtime.h"

struct __half2 {
  _Float16 x, y;
};

inline float2 __half22float2(__half2 pair) { return {pair.x, pair.y}; }
inline __half2 __floats2half2_rn(float x, float y) { return {_Float16(x), _Float16(y)}; }
