// Lines views a tile as lines that run along its rows or down its columns, so that a formula is
// written once for both. A position is an index along a line.
#pragma once

#include "matrix.h"

namespace jumar::ascend {

template <Along kAlong>
class Lines : public RowOps {
 public:
  static constexpr bool kAreRows = kAlong == Along::kRow;

  __aicore__ inline Lines(const Memory& memory, const Grid& grid)
      : RowOps(memory),
        lanes_(kAreRows ? AlignUp(grid.tile_rows, kBlockFloats)
                        : AlignUp(grid.tile_columns, grid.pitch_unit)),
        columns_(grid.columns) {}

  // Returns the size of a per-line vector, which has a value for each line of any tile.
  __aicore__ inline int32_t Lanes() const { return lanes_; }

  // Returns the lanes of a per-line vector that a tile uses. Padding columns are lines of zeros.
  __aicore__ inline int32_t Count(const Shape& shape) const {
    return kAreRows ? shape.rows : shape.pitch;
  }

  __aicore__ inline int32_t Length(const Shape& shape) const {
    return kAreRows ? shape.columns : shape.rows;
  }

  // These return whether the tile holds the first positions of its part, or the last.
  __aicore__ inline bool Starts(const Tile& tile) const { return kAreRows ? tile.left : tile.top; }
  __aicore__ inline bool Ends(const Tile& tile) const {
    return kAreRows ? tile.right : tile.bottom;
  }

  // Returns the index of the tile's first line in the whole tensor.
  __aicore__ inline int64_t First(const Tile& tile) const {
    return kAreRows ? tile.flat_row : tile.batch * columns_ + tile.column;
  }

  // Returns the shape of `count` per-line vectors that are packed for a copy.
  __aicore__ inline Shape Vectors(int32_t count, const Shape& shape) const {
    return kAreRows ? FloatRows(count, shape.rows) : Shape{count, shape.columns, shape.pitch};
  }

  template <Op kOp = Op::kAdd>
  __aicore__ inline void ReduceLines(const Floats& per_line, const Floats& tile,
                                     const Shape& shape) const {
    if constexpr (kAreRows) {
      Reduce<kOp>(per_line, tile, shape);
    } else {
      ReduceColumns<kOp>(per_line, tile, shape);
    }
  }

  template <Op kOp = Op::kAdd>
  __aicore__ inline void ReduceColumns(const Floats& per_column, const Floats& matrix,
                                       const Shape& shape) const {
    vec::Copy(per_column, FoldRows<kOp>(sums_, matrix, shape), shape.pitch);
  }

  // Sets each element of dst to that of a, op the value for its line.
  template <Op kOp>
  __aicore__ inline void WithLines(const Floats& dst, const Floats& a, const Floats& per_line,
                                   const Shape& shape) const {
    With<kOp, kAreRows>(dst, a, per_line, shape, 1);
  }

  // Does the same with the value for its position. Along rows, those are repeated `copies` times.
  template <Op kOp>
  __aicore__ inline void WithPositions(const Floats& dst, const Floats& a,
                                       const Floats& per_position, const Shape& shape,
                                       int32_t copies) const {
    With<kOp, !kAreRows>(dst, a, per_position, shape, copies);
  }

 private:
  template <Op kOp, bool kPerRow>
  __aicore__ inline void With(const Floats& dst, const Floats& a, const Floats& b,
                              const Shape& shape, int32_t copies) const {
    if constexpr (kPerRow) {
      WithRows<kOp>(dst, a, b, shape);
    } else {
      WithColumns<kOp>(dst, a, b, shape, copies);
    }
  }

  int32_t lanes_;
  int64_t columns_;
};

}  // namespace jumar::ascend
