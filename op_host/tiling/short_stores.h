// A 310P stores less than a block only through the scalar unit's cache, and two cores would then
// overwrite each other's bytes. These functions say whether a launch may make such a store.
#pragma once

#include <algorithm>

#include "kernels/ascend/tiling_data.h"

namespace jumar::ascend {

// Says whether cutting `total` into parts, and those into tiles, leaves a piece under a block. The
// narrowest element has two bytes.
inline bool LeavesShortPiece(int64_t total, int64_t part, int64_t tile) {
  const auto last_piece = [](int64_t size, int64_t piece) {
    return size > 0 && piece > 0 ? (size - 1) % piece + 1 : 0;
  };
  const int64_t whole_part = last_piece(std::min(total, part), tile);
  return std::min(whole_part, last_piece(last_piece(total, part), tile)) < kBlockBytes / 2;
}

inline bool LeavesFewColumns(const Grid& grid) {
  return LeavesShortPiece(grid.columns, grid.part_columns, grid.tile_columns);
}

inline bool LeavesFewRows(const Grid& grid) {
  return LeavesShortPiece(grid.rows, grid.part_rows, grid.tile_rows);
}

// Most kernels store each row of a tile.
template <class Tiling, class Variant>
bool MayStoreShort(const Tiling& tiling, Variant) {
  return LeavesFewColumns(tiling.grid);
}

inline bool MayStoreShort(const SumTiling& tiling, Along along) {
  return along == Along::kRow ? LeavesFewRows(tiling.grid) : LeavesFewColumns(tiling.grid);
}

// The first of two launches stores a moment for each of a part's groups, and those may be few.
template <class Variant>
bool MayStoreShort(const GroupNormTiling& tiling, Variant) {
  return tiling.grid.sweeps == Sweeps::kFirstOnly || LeavesFewColumns(tiling.grid);
}

inline bool MayStoreShort(const LossTiling& tiling, int) { return LeavesFewRows(tiling.grid); }

inline bool MayStoreShort(const RotaryTiling& tiling, int) {
  return tiling.problem.width < kBlockBytes / 2;
}

}  // namespace jumar::ascend
