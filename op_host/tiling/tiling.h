// These pure functions of the problem and the chip cut a problem up for the Ascend C kernels.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/ascend/launch.h"
#include "kernels/ascend/tiling_data.h"
#include "op_host/chip.h"
#include "op_host/dtypes.h"
#include "op_host/tiling/short_stores.h"
#include "op_host/tiling/tuning.h"

namespace jumar::ascend {

struct NormPlan {
  const char* strategy;
  std::optional<NormTiling> partial;  // If there is one, this launch runs first.
  Stage stage;                        // The main launch runs this stage.
  NormTiling main;
  int64_t partial_floats;
};

// Where the launch leaves float32 partial sums, [part][outer][inner], `rest` is the problem of
// adding them up.
struct SumPlan {
  const char* strategy;
  Along along;
  SumTiling tiling;
  std::optional<SumProblem> rest;
};

// If `partial_floats` is not zero, the tiling is launched twice: for the first sweep, and the last.
struct AxisPlan {
  const char* strategy;
  Along along;
  AxisTiling tiling;
  int64_t partial_floats = 0;
};

// The caller of a single-launch operator has already decided these. Zero leaves one to the tiling.
struct NormConstraints {
  int launches = 0;       // A forward norm can always do with 1, and backward rows can take 2.
  int64_t part_rows = 0;  // Each partial sum of dweight and dbias covers this many rows.
};

NormPlan TileNormForward(const NormProblem&, const Chip&, const NormConstraints& = {});
// Returns the variant of the main launch: its stage, or a specialisation for its types and options.
int32_t ForwardVariant(const NormPlan&);
NormPlan TileNormBackward(const NormProblem&, const Chip&, const NormConstraints& = {});
AxisPlan TileAlongAxis(KernelId, const AxisProblem&, const Chip&, bool one_launch = false);
// If its sweeps are kFirstOnly, the tiling is launched again for the last one. A `parts` of 0 asks
// for one launch, and any other for two, with at most so many segments.
GroupNormTiling TileGroupNorm(KernelId, const GroupNormProblem&, const Chip&,
                              std::optional<int64_t> parts = std::nullopt);
// n may be 0. Unless `part_length` is 0, each partial sum covers that much of n.
SumPlan TileSum(const SumProblem&, const Chip&, int64_t part_length = 0);

ElementwiseTiling TileElementwise(KernelId, const ElementwiseProblem&, const Chip&);
ArithmeticTiling TileArithmetic(const ArithmeticProblem&, const Chip&);

// Returns how many columns a core takes at a time, when it works down them. That depends on the
// shape alone, because an aclnn operator's outputs do.
int64_t PanelColumns(int64_t outer, int64_t n, int64_t inner);

// Returns the length of a GroupNorm's segments, which depends on the shape and `parts` alone.
inline int64_t SegmentLength(int64_t positions, int64_t parts) {
  const int64_t length = std::max<int64_t>(CeilDiv(positions, parts), 1);
  return length < 4096 ? length : RoundUp(length, 256);
}

inline Along AlongOf(const GroupNormProblem& problem) {
  return problem.channels_last ? Along::kColumn : Along::kRow;
}

// Returns how many partial sums of each parameter's gradient a backward norm leaves.
inline int64_t ParameterSums(Stage stage, const Grid& grid) {
  return stage == Stage::kColumns ? grid.batches * grid.column_parts
                                  : grid.batches * grid.row_parts;
}

// Returns a launch without its addresses. The variant is a Stage, an Along, or 0.
template <class Variant, class Tiling>
Launch LaunchOf(KernelId kernel, Variant variant, const Tiling& tiling, const Chip& chip) {
  static_assert(offsetof(Tiling, grid) == offsetof(TilingPrefix, grid) &&
                offsetof(Tiling, buffers) == offsetof(TilingPrefix, buffers));
  const Grid& grid = tiling.grid;
  const int64_t cores = chip.Is310P() && MayStoreShort(tiling, variant) ? 1 : chip.cores;
  const int64_t blocks = std::min(cores, grid.batches * grid.row_parts * grid.column_parts);
  Launch launch{kernel, static_cast<int32_t>(variant), static_cast<uint32_t>(blocks), nullptr, {},
                {}};
  launch.SetTiling(tiling);
  return launch;
}

}  // namespace jumar::ascend
