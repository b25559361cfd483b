// Sums and broadcasts along either axis of a float32 tile, all on the vector pipe.
//
// Broadcasts also cover the padding at the end of each row; sums along a row leave it out.
#pragma once

#include "kernel_operator.h"
#include "vector.h"

namespace jumar::ascend {

enum class Op { kAdd, kSub, kMul, kDiv };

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

// Adds the rows up pairwise, leaving the total in the first and rubbish in the others.
__aicore__ inline void FoldRows(const Floats& tile, const Shape& shape) {
  for (int32_t rows = shape.rows; rows > 1;) {
    const int32_t moved = rows / 2;
    rows -= moved;
    vec::Add(tile, tile, tile[rows * shape.pitch], moved * shape.pitch);
  }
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

  // per_row[r] = the sum of row r. Block sums shrink the rows eightfold at full speed, and keep
  // the summation pairwise, until the slow whole-repeat sum has one repeat a row left.
  __aicore__ inline void Sum(const Floats& per_row, const Floats& tile, const Shape& shape) const {
    Floats from = tile;
    Shape level = shape;
    for (int32_t used = 0; level.columns > kRepeatFloats; used += level.Size()) {
      const Floats to = sums_[used];
      level = SumBlocks(to, from, level);
      from = to;
    }
    AscendC::WholeReduceSum(per_row, from, level.columns, level.rows, 1, 1,
                            level.pitch / kBlockFloats);
    VectorBarrier();
  }

 private:
  __aicore__ inline Shape SumBlocks(const Floats& to, const Floats& from,
                                    const Shape& shape) const {
    const int32_t blocks = (shape.columns + kBlockFloats - 1) / kBlockFloats;
    const Shape result = {shape.rows, blocks, AlignUp(blocks, kBlockFloats)};
    if (GoesByStrips(shape.rows, shape.columns)) {
      for (int32_t column = 0; column < shape.columns; column += kRepeatFloats) {
        AscendC::BlockReduceSum(to[column / kBlockFloats], from[column], shape.rows,
                                Smaller(kRepeatFloats, shape.columns - column),
                                result.pitch / kBlockFloats, 1, shape.pitch / kBlockFloats);
      }
    } else {
      for (int32_t row = 0; row < shape.rows; ++row) {
        for (int32_t column = 0; column < shape.columns;) {
          const int32_t lanes = Smaller(kRepeatFloats, shape.columns - column);
          const int32_t repeats = lanes < kRepeatFloats ? 1 : shape.columns / kRepeatFloats;
          AscendC::BlockReduceSum(to[row * result.pitch + column / kBlockFloats],
                                  from[row * shape.pitch + column], repeats, lanes, 1, 1,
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
  Floats sums_;
  Floats blocks_;
};

}  // namespace jumar::ascend
