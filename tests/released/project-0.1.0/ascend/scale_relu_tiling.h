// What the host tells the kernel: a plain struct of at most 256 bytes.
#pragma once

#include <cstdint>

struct Tiling {
  int64_t elements;
  int64_t core_elements;  // the last core may have fewer
  int32_t tile_elements;
  int32_t buffers;  // for the input, and for the output
  float scale;
};
