#pragma once

#include <cstdint>

constexpr int32_t kWidest = 5120;

struct Tiling {
  int64_t rows;
  int64_t step;
  int32_t n;
  int32_t k;
  float scale;
};
