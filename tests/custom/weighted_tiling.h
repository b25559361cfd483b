#pragma once

#include <cstdint>

struct Tiling {
  int64_t rows;
  int32_t n;
  float shift;
};
