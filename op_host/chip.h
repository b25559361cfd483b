// A Chip is what tiling knows about the hardware. The table of chips is chips.csv.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "op_host/generated/chips.h"

namespace jumar::ascend {

class Tuning;

struct Chip {
  int64_t cores;     // These are the vector cores.
  int64_t ub_bytes;  // A kernel may use this much UB.
  const Tuning* tuning = nullptr;
  std::string_view name = {};  // It is empty if it is not known.

  // kernels/ascend/architecture.h says what this family lacks.
  bool Is310P() const { return name.substr(0, 10) == "Ascend310P"; }
};

constexpr Chip kChips[] = {JUMAR_CHIP_ROWS};

constexpr int64_t kMinUbBytes = 64 << 10;
constexpr int64_t kMaxUbBytes = [] {
  int64_t most = 0;
  for (const Chip& chip : kChips) most = std::max(most, chip.ub_bytes);
  return most;
}();

// Returns this process's NPU, with the given number of cores and the active tuning.
Chip DeviceChip(int64_t cores);

}  // namespace jumar::ascend
