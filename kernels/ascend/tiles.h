// This file has the order in which a core visits its tiles, and the loop that overlaps their copies
// and arithmetic.
#pragma once

#include "kernel_operator.h"
#include "tiling_data.h"

namespace jumar::ascend {

template <class T>
__aicore__ inline T Smaller(T a, T b) {
  return a < b ? a : b;
}

__aicore__ inline int32_t AlignUp(int32_t value, int32_t unit) {
  return (value + unit - 1) / unit * unit;
}

__aicore__ inline int32_t BytesOf(DType dtype) {
  return dtype == DType::kAbsent ? 0 : dtype == DType::kFloat32 ? 4 : 2;
}

// Returns how many elements the grid's largest tile takes in UB.
__aicore__ inline int32_t TileElements(const Grid& grid) {
  return grid.tile_rows * AlignUp(grid.tile_columns, grid.pitch_unit);
}

// This is the shape of a matrix in UB, where each row starts on a block.
struct Shape {
  int32_t rows;
  int32_t columns;
  int32_t pitch;

  __aicore__ inline int32_t Size() const { return rows * pitch; }
};

__aicore__ inline Shape FloatRows(int32_t rows, int32_t columns) {
  return {rows, columns, AlignUp(columns, kBlockFloats)};
}

// These are the rows of one copy. Apart from the count, the fields are in bytes. A row has `room`
// in UB, and rows are `pitch` apart in global memory.
struct CopiedRows {
  int32_t count;
  int32_t length;
  int32_t room;
  int64_t pitch;
};

struct Tile {
  Shape shape;
  int64_t batch;
  int64_t row;
  int64_t flat_row;  // This index also counts the rows of earlier batches.
  int64_t column;
  int64_t row_part;
  int64_t column_part;
  // These say which edges of its part the tile touches.
  bool top;
  bool bottom;
  bool left;
  bool right;
  bool first_sweep;
  bool last_sweep;
};

// Goes through this core's parts; within a part, down each column of tiles, from left to right,
// once for each sweep.
class TileWalk {
 public:
  __aicore__ inline explicit TileWalk(const Grid& grid)
      : grid_(grid), part_(AscendC::GetBlockIdx()) {
    EnterPart();
  }

  __aicore__ inline bool Done() const { return tile_.batch >= grid_.batches; }
  __aicore__ inline const Tile& Current() const { return tile_; }

  __aicore__ inline void Advance() {
    if (!tile_.bottom) {
      MoveTo(tile_.row + grid_.tile_rows, tile_.column);
    } else if (!tile_.right) {
      MoveTo(first_row_, tile_.column + grid_.tile_columns);
    } else if (grid_.sweeps == Sweeps::kTwo && !tile_.last_sweep) {
      tile_.first_sweep = false;
      tile_.last_sweep = true;
      MoveTo(first_row_, first_column_);
    } else {
      part_ += AscendC::GetBlockNum();
      EnterPart();
    }
  }

 private:
  // A 64-bit division is slow on the scalar unit, and most grids need none.
  static __aicore__ inline int64_t Quotient(int64_t a, int64_t b) {
    return b == 1 ? a : a < b ? 0 : a < 2 * b ? 1 : a / b;
  }

  __aicore__ inline void EnterPart() {
    const int64_t band = Quotient(part_, grid_.column_parts);
    tile_.column_part = part_ - band * grid_.column_parts;
    tile_.batch = Quotient(band, grid_.row_parts);
    tile_.row_part = band - tile_.batch * grid_.row_parts;
    first_row_ = tile_.row_part * grid_.part_rows;
    first_column_ = tile_.column_part * grid_.part_columns;
    tile_.first_sweep = grid_.sweeps != Sweeps::kLastOnly;
    tile_.last_sweep = grid_.sweeps == Sweeps::kOne || grid_.sweeps == Sweeps::kLastOnly;
    MoveTo(first_row_, first_column_);
  }

  __aicore__ inline void MoveTo(int64_t row, int64_t column) {
    const int64_t rows_left = Smaller(first_row_ + grid_.part_rows, grid_.rows) - row;
    const int64_t columns_left =
        Smaller(first_column_ + grid_.part_columns, grid_.columns) - column;
    tile_.row = row;
    tile_.flat_row = tile_.batch * grid_.rows + row;
    tile_.column = column;
    tile_.top = row == first_row_;
    tile_.left = column == first_column_;
    tile_.bottom = rows_left <= grid_.tile_rows;
    tile_.right = columns_left <= grid_.tile_columns;
    tile_.shape.rows = tile_.bottom ? static_cast<int32_t>(rows_left) : grid_.tile_rows;
    tile_.shape.columns = tile_.right ? static_cast<int32_t>(columns_left) : grid_.tile_columns;
    tile_.shape.pitch = AlignUp(tile_.shape.columns, grid_.pitch_unit);
  }

  const Grid& grid_;
  int64_t part_;
  int64_t first_row_;
  int64_t first_column_;
  Tile tile_;
};

// Unpack widens a tile out of its input buffer and frees that, so the widened tile is the second
// buffer: the next load runs beside this tile's arithmetic. It is issued before that arithmetic, or
// it would wait until the scalar unit had fed all of it to the vector unit's short queue.
template <class Kernel>
__aicore__ inline void RunPipeline(Kernel& kernel, const Grid& grid) {
  TileWalk walk(grid);
  Tile tile = walk.Current();
  bool loaded = false;
  while (loaded || !walk.Done()) {
    const bool loading = !walk.Done();
    if (loaded) kernel.Unpack(tile);
    if (loading) kernel.CopyIn(walk.Current());
    if (loaded) {
      kernel.Compute(tile);
      kernel.CopyOut(tile);
    }
    loaded = loading;
    tile = walk.Current();
    if (loading) walk.Advance();
  }
}

}  // namespace jumar::ascend
