// Reductions and broadcasts along either axis of a float32 tile, all on the vector pipe.
//
// Broadcasts also cover the padding at the end of each row; reductions along a row leave it out.
#pragma once

#include "kernel_operator.h"
#include "vector.h"

namespace jumar::ascend {

enum class Op { kAdd, kSub, kMul, kDiv, kMax };

// One instruction covers either a 64-column strip of all rows, or the whole strips of one row.
// Whichever way takes fewer instructions is used.
__aicore__ inline bool GoesByStrips(int32_t rows, int32_t columns) {
  const int32_t strips = (columns + kRepeatFloats - 1) / kRepeatFloats;
  return strips <= (columns % kRepeatFloats == 0 ? rows : 2 * rows);
}

template <Op kOp>
__aicore__ inline void Repeated(const Floats& dst, const Floats& a, const Floats& b, int32_t lanes,
                                int32_t repeats, int32_t stride, int32_t b_block_stride,
                                int32_t b_stride) {
  const AscendC::BinaryRepeatParams strides(
      1, 1, static_cast<uint8_t>(b_block_stride), static_cast<uint8_t>(stride),
      static_cast<uint8_t>(stride), static_cast<uint8_t>(b_stride));
  const uint64_t mask = static_cast<uint64_t>(lanes);
  if constexpr (kOp == Op::kAdd) AscendC::Add(dst, a, b, mask, repeats, strides);
  if constexpr (kOp == Op::kSub) AscendC::Sub(dst, a, b, mask, repeats, strides);
  if constexpr (kOp == Op::kMul) AscendC::Mul(dst, a, b, mask, repeats, strides);
  if constexpr (kOp == Op::kDiv) AscendC::Div(dst, a, b, mask, repeats, strides);
}

// dst = a op b, where b holds a block for each row if kPerRow, and otherwise one row for all.
template <Op kOp, bool kPerRow>
__aicore__ inline void Broadcast(const Floats& dst, const Floats& a, const Floats& b,
                                 const Shape& shape) {
  constexpr int32_t kAlongRow = kPerRow ? 0 : 1;
  constexpr int32_t kAlongColumn = kPerRow ? 1 : 0;
  constexpr int32_t kRepeatBlocks = kRepeatFloats / kBlockFloats;
  const int32_t pitch_blocks = shape.pitch / kBlockFloats;
  // These instructions have 8-bit strides.
  if (pitch_blocks <= UINT8_MAX && GoesByStrips(shape.rows, shape.pitch)) {
    for (int32_t column = 0; column < shape.pitch; column += kRepeatFloats) {
      Repeated<kOp>(dst[column], a[column], b[column * kAlongRow],
                    Smaller(kRepeatFloats, shape.pitch - column), shape.rows, pitch_blocks,
                    kAlongRow, kAlongColumn);
    }
  } else {
    for (int32_t row = 0; row < shape.rows; ++row) {
      for (int32_t column = 0; column < shape.pitch;) {
        const int32_t lanes = Smaller(kRepeatFloats, shape.pitch - column);
        const int32_t repeats = lanes < kRepeatFloats ? 1 : shape.pitch / kRepeatFloats;
        const int32_t at = row * shape.pitch + column;
        Repeated<kOp>(dst[at], a[at], b[kPerRow ? row * kBlockFloats : column], lanes, repeats,
                      kRepeatBlocks, kAlongRow, kAlongRow * kRepeatBlocks);
        column += lanes * repeats;
      }
    }
  }
  VectorBarrier();
}

// dst[r][c] = a[r][c] op per_column[c]
template <Op kOp>
__aicore__ inline void WithColumns(const Floats& dst, const Floats& a, const Floats& per_column,
                                   const Shape& shape) {
  Broadcast<kOp, false>(dst, a, per_column, shape);
}

// Reduces a tile's rows to one, pairwise, and returns it. It works in `scratch`, which has room for
// half of them, rounded up, and may be the tile.
template <Op kOp = Op::kAdd>
__aicore__ inline Floats FoldRows(const Floats& scratch, const Floats& tile, const Shape& shape) {
  Floats from = tile;
  for (int32_t rows = shape.rows; rows > 1; from = scratch) {
    const int32_t moved = rows / 2 * shape.pitch;
    // An odd row out stays where it is, but must be in the scratch from the first step on.
    if (rows == shape.rows && rows % 2 != 0) vec::Copy(scratch[moved], tile[moved], shape.pitch);
    rows -= rows / 2;
    if constexpr (kOp == Op::kAdd) vec::Add(scratch, from, from[rows * shape.pitch], moved);
    if constexpr (kOp == Op::kMax) vec::Max(scratch, from, from[rows * shape.pitch], moved);
  }
  return from;
}

// The operations that involve one value per row. Such a vector must be initialised up to a
// multiple of 8 lanes, because Brcb reads 8 at a time.
class RowOps {
 public:
  __aicore__ inline RowOps(AscendC::TPipe* pipe, const Buffers& buffers) {
    sums_ = AllocateFloats(pipe, sums_buffer_, buffers.row_sums);
    blocks_ = AllocateFloats(pipe, blocks_buffer_, buffers.row_blocks);
  }

  // dst[r][c] = a[r][c] op per_row[r]
  template <Op kOp>
  __aicore__ inline void WithRows(const Floats& dst, const Floats& a, const Floats& per_row,
                                  const Shape& shape) const {
    AscendC::Brcb(blocks_, per_row, (shape.rows + kBlockFloats - 1) / kBlockFloats,
                  AscendC::BrcbRepeatParams(1, kBlockFloats));
    VectorBarrier();
    Broadcast<kOp, true>(dst, a, blocks_, shape);
  }

  // per_row[r] = the sum or maximum of row r. Block reductions shrink the rows eightfold at full
  // speed, and keep a sum pairwise, until the slow whole-repeat one has one repeat a row left.
  template <Op kOp = Op::kAdd>
  __aicore__ inline void Reduce(const Floats& per_row, const Floats& tile,
                                const Shape& shape) const {
    Floats from = tile;
    Shape level = shape;
    for (int32_t used = 0; level.columns > kRepeatFloats; used += level.Size()) {
      const Floats to = sums_[used];
      level = ReduceBlocks<kOp>(to, from, level);
      from = to;
    }
    const int32_t stride = level.pitch / kBlockFloats;
    if constexpr (kOp == Op::kAdd) {
      AscendC::WholeReduceSum(per_row, from, level.columns, level.rows, 1, 1, stride);
    } else {
      AscendC::WholeReduceMax(per_row, from, level.columns, level.rows, 1, 1, stride,
                              AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    }
    VectorBarrier();
  }

 protected:
  Floats sums_;

 private:
  template <Op kOp>
  __aicore__ inline void BlockReduce(const Floats& to, const Floats& from, int32_t repeats,
                                     int32_t lanes, int32_t to_stride, int32_t from_stride) const {
    if constexpr (kOp == Op::kAdd) {
      AscendC::BlockReduceSum(to, from, repeats, lanes, to_stride, 1, from_stride);
    } else {
      AscendC::BlockReduceMax(to, from, repeats, lanes, to_stride, 1, from_stride);
    }
  }

  template <Op kOp>
  __aicore__ inline Shape ReduceBlocks(const Floats& to, const Floats& from,
                                       const Shape& shape) const {
    const int32_t blocks = (shape.columns + kBlockFloats - 1) / kBlockFloats;
    const Shape result = {shape.rows, blocks, AlignUp(blocks, kBlockFloats)};
    if (GoesByStrips(shape.rows, shape.columns)) {
      for (int32_t column = 0; column < shape.columns; column += kRepeatFloats) {
        BlockReduce<kOp>(to[column / kBlockFloats], from[column], shape.rows,
                         Smaller(kRepeatFloats, shape.columns - column),
                         result.pitch / kBlockFloats, shape.pitch / kBlockFloats);
      }
    } else {
      for (int32_t row = 0; row < shape.rows; ++row) {
        for (int32_t column = 0; column < shape.columns;) {
          const int32_t lanes = Smaller(kRepeatFloats, shape.columns - column);
          const int32_t repeats = lanes < kRepeatFloats ? 1 : shape.columns / kRepeatFloats;
          BlockReduce<kOp>(to[row * result.pitch + column / kBlockFloats],
                           from[row * shape.pitch + column], repeats, lanes, 1,
                           kRepeatFloats / kBlockFloats);
          column += lanes * repeats;
        }
      }
    }
    VectorBarrier();
    return result;
  }

  WorkBuffer sums_buffer_;
  WorkBuffer blocks_buffer_;
  Floats blocks_;
};

}  // namespace jumar::ascend
