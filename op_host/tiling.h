// How a problem is cut up for the Ascend C kernels: pure functions of the problem and the chip.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "kernels/ascend/tiling_data.h"

namespace jumar::ascend {

struct Chip {
  int64_t cores;     // vector cores
  int64_t ub_bytes;  // that a kernel may use
};

// CANN keeps the rest of the 192 KiB for itself, although the platform files report all of it.
constexpr int64_t kMaxUbBytes = 188160;
constexpr int64_t kMinUbBytes = 64 << 10;

struct NormPlan {
  const char* strategy;
  std::optional<NormTiling> partial;  // a launch to run first
  Stage stage;                        // of the main launch
  NormTiling main;
  int64_t partial_floats;
};

// Where the launch leaves float32 partial sums, `rest` is the problem of adding them up.
struct SumPlan {
  const char* strategy;
  Along along;
  SumTiling tiling;
  std::optional<SumProblem> rest;
};

NormPlan TileNormForward(const NormProblem&, const Chip&);
NormPlan TileNormBackward(const NormProblem&, const Chip&);
SumPlan TileSum(const SumProblem&, const Chip&);

inline int64_t BlocksFor(const Grid& grid, const Chip& chip) {
  return std::min(chip.cores, grid.batches * grid.row_parts * grid.column_parts);
}

}  // namespace jumar::ascend
