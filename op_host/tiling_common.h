// Arithmetic that the tiling functions share.
#pragma once

#include "op_host/tiling.h"

namespace jumar::ascend {

// The most rows that one strided instruction covers, in whole groups of 8 for Brcb.
constexpr int64_t kMaxTileRows = kMaxRepeats / kBlockFloats * kBlockFloats;
// Long rows are cut at multiples of this many elements, which keeps their copies aligned.
constexpr int64_t kColumnUnit = 256;

// The elements that make a whole number of blocks in each of these types.
inline int32_t PitchUnit(std::initializer_list<DType> dtypes) {
  const bool narrow = std::any_of(dtypes.begin(), dtypes.end(), [](DType dtype) {
    return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
  });
  return narrow ? 2 * kBlockFloats : kBlockFloats;
}

inline uint32_t BytesFor(int64_t elements, DType dtype) {
  return dtype == DType::kAbsent ? 0 : static_cast<uint32_t>(elements * ElementBytes(dtype));
}

inline uint32_t FloatBytes(int64_t floats) { return static_cast<uint32_t>(floats * sizeof(float)); }

// What RowOps::Reduce needs for its levels of block reductions.
inline int64_t RowSumFloats(int64_t rows, int64_t columns) {
  int64_t floats = 0;
  while (columns > kRepeatFloats) {
    columns = CeilDiv(columns, kBlockFloats);
    floats += rows * RoundUp(columns, kBlockFloats);
  }
  return floats;
}

inline bool Fits(const Buffers& b, const Chip& chip) {
  const int64_t bytes = int64_t{2} * b.input + int64_t{b.output_count} * b.output +
                        int64_t{b.parameter_count} * b.parameters + b.accumulators + b.widened +
                        b.temporary + b.row_sums + b.row_blocks + b.row_vectors + b.moments +
                        b.gelu;
  return bytes <= std::min(chip.ub_bytes, kMaxUbBytes);
}

// The largest n from 1 to `most` that fits, or 0. Anything below one that fits must fit too.
template <class Predicate>
int64_t LargestThatFits(int64_t most, Predicate fits) {
  int64_t least = 0;
  while (least < most) {
    const int64_t middle = (least + most + 1) / 2;
    if (fits(middle)) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

// The size, a multiple of `unit`, that cuts `total` into as few pieces as `most` would, but evenly.
inline int64_t Even(int64_t total, int64_t most, int64_t unit = 1) {
  return std::min(total, RoundUp(CeilDiv(total, CeilDiv(total, most)), unit));
}

struct Extents {
  int64_t rows;
  int64_t columns;
};

// The lanes of a vector with one for each line of a tile.
inline int64_t LanesFor(Along along, Extents tile, int32_t pitch_unit) {
  return along == Along::kRow ? RoundUp(tile.rows, kBlockFloats)
                              : RoundUp(tile.columns, pitch_unit);
}

// Sizes the buffers of Lines.
inline void SizeLines(Buffers& b, Along along, Extents tile, int32_t pitch_unit) {
  const int64_t folded = CeilDiv(tile.rows, 2) * RoundUp(tile.columns, pitch_unit);
  b.row_sums = FloatBytes(std::max({RowSumFloats(tile.rows, tile.columns),
                                    RowSumFloats(1, LanesFor(along, tile, pitch_unit)),
                                    along == Along::kColumn ? folded : 0}));
  b.row_blocks = static_cast<uint32_t>(RoundUp(tile.rows, kBlockFloats) * kBlockBytes);
}

inline Grid MakeGrid(int64_t batches, Extents matrix, Extents part, Extents tile,
                     int32_t pitch_unit, int32_t sweeps = 1) {
  return {batches,
          matrix.rows,
          matrix.columns,
          part.rows,
          part.columns,
          CeilDiv(matrix.rows, part.rows),
          CeilDiv(matrix.columns, part.columns),
          static_cast<int32_t>(tile.rows),
          static_cast<int32_t>(tile.columns),
          pitch_unit,
          sweeps};
}

// Whole rows, by default in one part for each core that is worth starting.
inline Grid WholeRowGrid(Extents matrix, int32_t pitch_unit, int64_t most_tile_rows,
                         const Chip& chip, int64_t part_rows = 0) {
  constexpr int64_t kLeastBytesPerCore = 4 << 10;
  // From this size on, two tiles that overlap their copies and arithmetic beat a single one.
  constexpr int64_t kTwoTileBytes = 16 << 10;
  const int64_t row_bytes = matrix.columns * kBlockBytes / pitch_unit;
  if (part_rows == 0) {
    part_rows = std::min(
        matrix.rows, std::max(CeilDiv(matrix.rows, chip.cores), kLeastBytesPerCore / row_bytes));
  }
  if (part_rows * row_bytes >= kTwoTileBytes) {
    most_tile_rows = std::min(most_tile_rows, CeilDiv(part_rows, 2));
  }
  return MakeGrid(1, matrix, {part_rows, matrix.columns},
                  {Even(part_rows, most_tile_rows), matrix.columns}, pitch_unit);
}

inline const char* WholeRowStrategy(const Grid& grid) {
  return grid.tile_rows > 1 ? "multi_row" : "single_row";
}

// Each part is a panel of columns, from top to bottom. If that is not one tile, it is read twice.
template <class Predicate>
Grid PanelGrid(int64_t outer, Extents matrix, int32_t pitch_unit, Predicate fits) {
  const int64_t columns = PanelColumns(outer, matrix.rows, matrix.columns);
  const int64_t most_rows =
      LargestThatFits(kMaxTileRows, [&](int64_t rows) { return fits(Extents{rows, columns}); });
  return MakeGrid(outer, matrix, {matrix.rows, columns}, {Even(matrix.rows, most_rows), columns},
                  pitch_unit, most_rows < matrix.rows ? 2 : 1);
}

inline const char* PanelStrategy(const Grid& grid) {
  return grid.tile_rows < grid.rows ? "long_columns" : "columns";
}

}  // namespace jumar::ascend
