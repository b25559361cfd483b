// These functions reduce and broadcast along either axis of a float32 tile, on the vector pipe.
//
// An instruction takes as long to start as 20 to 90 of its repeats take to run, so each of these
// chooses the way with the fewest. There are three: an instruction for each strip of 64 columns,
// one for each row, or, if the pitch is whole strips, one for the tile as a flat array.
//
// Broadcasts also cover the padding at the end of each row; reductions along a row leave it out.
#pragma once

#include "kernel_operator.h"
#include "memory.h"

namespace jumar::ascend {

constexpr int32_t kRepeatBlocks = kRepeatFloats / kBlockFloats;

__aicore__ inline int32_t StripsOf(int32_t columns) {
  return (columns + kRepeatFloats - 1) / kRepeatFloats;
}

// Returns whether strips take no more instructions than rows do. A row's tail takes an extra one.
__aicore__ inline bool GoesByStrips(int32_t rows, int32_t columns) {
  return StripsOf(columns) <= (columns % kRepeatFloats == 0 ? rows : 2 * rows);
}

// Returns whether the pitch fits the 8-bit strides of an elementwise instruction.
__aicore__ inline bool StridesReach(const Shape& shape) {
  return shape.pitch / kBlockFloats <= UINT8_MAX;
}

// These are the distances from one repeat to the next, in blocks.
struct Strides {
  int32_t dst;
  int32_t a;
  int32_t b;
};

// If kSpreads, a repeat takes one block of b for all eight of a.
template <Op kOp, bool kSpreads = false>
__aicore__ inline void Repeated(const Floats& dst, const Floats& a, const Floats& b, int32_t lanes,
                                int32_t repeats, Strides strides) {
  const AscendC::BinaryRepeatParams params(
      1, 1, kSpreads ? 0 : 1, static_cast<uint8_t>(strides.dst), static_cast<uint8_t>(strides.a),
      static_cast<uint8_t>(strides.b));
  const uint64_t mask = static_cast<uint64_t>(lanes);
  if constexpr (kOp == Op::kAdd) AscendC::Add(dst, a, b, mask, repeats, params);
  if constexpr (kOp == Op::kSub) AscendC::Sub(dst, a, b, mask, repeats, params);
  if constexpr (kOp == Op::kMul) AscendC::Mul(dst, a, b, mask, repeats, params);
  if constexpr (kOp == Op::kDiv) AscendC::Div(dst, a, b, mask, repeats, params);
  if constexpr (kOp == Op::kMax) AscendC::Max(dst, a, b, mask, repeats, params);
}

// A Run is what one instruction covers of `left` elements: whole repeats, or else the tail.
struct Run {
  int32_t lanes;
  int32_t repeats;

  __aicore__ inline explicit Run(int32_t left)
      : lanes(Smaller(left, kRepeatFloats)),
        repeats(left < kRepeatFloats ? 1 : Smaller(left / kRepeatFloats, kMaxRepeats - 1)) {}
  __aicore__ inline int32_t Size() const { return lanes * repeats; }
};

// Sets each element of dst to a constant, op that of b. The constant fills a block.
template <Op kOp>
__aicore__ inline void ConstantWith(const Floats& dst, const Floats& constant, const Floats& b,
                                    int32_t n) {
  static_assert(kOp == Op::kSub || kOp == Op::kDiv, "the other operations have a scalar form");
  const AscendC::BinaryRepeatParams params(1, 0, 1, kRepeatBlocks, 0, kRepeatBlocks);
  for (int32_t done = 0; done < n;) {
    const Run run(n - done);
    const uint64_t mask = static_cast<uint64_t>(run.lanes);
    if constexpr (kOp == Op::kSub) {
      AscendC::Sub(dst[done], constant, b[done], mask, run.repeats, params);
    } else {
      AscendC::Div(dst[done], constant, b[done], mask, run.repeats, params);
    }
    done += run.Size();
  }
  VectorBarrier();
}

// Makes `copies` rows of the first one.
__aicore__ inline void RepeatRow(const Floats& rows, int32_t pitch, int32_t copies) {
  for (int32_t done = 1; done < copies; done *= 2) {
    vec::Copy(rows[done * pitch], rows, Smaller(done, copies - done) * pitch);
  }
}

// Sets dst[r][c] = a[r][c] op per_column[c], where per_column holds `copies` equal rows.
template <Op kOp>
__aicore__ inline void WithColumns(const Floats& dst, const Floats& a, const Floats& per_column,
                                   const Shape& shape, int32_t copies = 1) {
  if (StridesReach(shape) && StripsOf(shape.pitch) * copies < shape.rows) {
    const int32_t stride = shape.pitch / kBlockFloats;
    for (int32_t row = 0; row < shape.rows; row += kMaxRepeats) {
      for (int32_t column = 0; column < shape.pitch; column += kRepeatFloats) {
        const int32_t at = row * shape.pitch + column;
        Repeated<kOp>(dst[at], a[at], per_column[column],
                      Smaller(kRepeatFloats, shape.pitch - column),
                      Smaller(kMaxRepeats, shape.rows - row), {stride, stride, 0});
      }
    }
  } else {
    for (int32_t at = 0; at < shape.Size(); at += copies * shape.pitch) {
      vec::Start<kOp>(dst[at], a[at], per_column, Smaller(copies * shape.pitch, shape.Size() - at));
    }
  }
  VectorBarrier();
}

// Reduces a tile's rows to one, pairwise, and returns it. It works in `scratch`, which has room for
// half of them, rounded up, and may be the tile.
template <Op kOp = Op::kAdd>
__aicore__ inline Floats FoldRows(const Floats& scratch, const Floats& tile, const Shape& shape) {
  Floats from = tile;
  for (int32_t rows = shape.rows; rows > 1; from = scratch) {
    const int32_t moved = rows / 2 * shape.pitch;
    // An unpaired row keeps its index, but must be in the scratch from the first step on.
    if (rows == shape.rows && rows % 2 != 0) vec::Copy(scratch[moved], tile[moved], shape.pitch);
    rows -= rows / 2;
    vec::Start<kOp>(scratch, from, from[rows * shape.pitch], moved);
    VectorBarrier();
  }
  return from;
}

// RowOps has the operations that involve one value per row. Such a vector must be initialised up to
// a multiple of 8 lanes, because Brcb reads 8 at a time.
class RowOps {
 public:
  __aicore__ inline explicit RowOps(const Memory& memory)
      : sums_(memory.row_sums), blocks_(memory.row_blocks) {}

  // Sets dst[r][c] = a[r][c] op per_row[skipped + r], where `skipped` is less than a block.
  template <Op kOp>
  __aicore__ inline void WithRows(const Floats& dst, const Floats& a, const Floats& per_row,
                                  const Shape& shape, int32_t skipped = 0) const {
    vec::FillBlocks(blocks_, per_row, (skipped + shape.rows + kBlockFloats - 1) / kBlockFloats);
    const Floats blocks = blocks_[skipped * kBlockFloats];
    const int32_t strips = StripsOf(shape.pitch), stride = shape.pitch / kBlockFloats;
    const bool flat = shape.pitch % kRepeatFloats == 0 &&
                      StripsOf(strips * kBlockFloats) + 3 < Smaller(strips, shape.rows);
    if (!flat && StridesReach(shape) && GoesByStrips(shape.rows, shape.pitch)) {
      for (int32_t column = 0; column < shape.pitch; column += kRepeatFloats) {
        Repeated<kOp, true>(dst[column], a[column], blocks,
                            Smaller(kRepeatFloats, shape.pitch - column), shape.rows,
                            {stride, stride, 1});
      }
    } else {
      if (flat) SpreadOverStrips(blocks, shape.rows, strips);
      const int32_t length = flat ? shape.Size() : shape.pitch;
      for (int32_t row = 0; row < (flat ? 1 : shape.rows); ++row) {
        for (int32_t done = 0; done < length;) {
          const Run run(length - done);
          const int32_t at = row * length + done;
          Repeated<kOp, true>(dst[at], a[at],
                              flat ? sums_[done / kBlockFloats] : blocks[row * kBlockFloats],
                              run.lanes, run.repeats, {kRepeatBlocks, kRepeatBlocks, flat ? 1 : 0});
          done += run.Size();
        }
      }
    }
    VectorBarrier();
  }

  // Sets per_row[r] to the sum or maximum of row r. Block reductions shrink the rows eightfold at
  // full speed, and keep a sum pairwise, until little is left. For a maximum, and from kManyRows
  // on, per_row starts on a block.
  template <Op kOp = Op::kAdd>
  __aicore__ inline void Reduce(const Floats& per_row, const Floats& tile,
                                const Shape& shape) const {
    Floats from = tile;
    Shape level = shape;
    // A second level pays only if it too can treat the tile as a flat array.
    const int32_t levels = shape.pitch % (kRepeatFloats * kBlockFloats) == 0 &&
                                   shape.columns > 3 * kRepeatFloats * kBlockFloats
                               ? 2
                               : shape.columns > kRepeatFloats;
    for (int32_t index = 0; index < levels; ++index) {
      const Floats to = sums_[index * level.Size()];
      level = ReduceBlocks<kOp>(to, from, level);
      from = to;
    }
    if (level.columns > kRepeatFloats) {
      FoldStrips<kOp>(from, level);
      level.columns = kRepeatFloats;
    }
    ReduceStrip<kOp>(per_row, from, level);
  }

 protected:
  Floats sums_;

 private:
  // Copies each row's block once for each of its strips, so that every repeat has a block.
  __aicore__ inline void SpreadOverStrips(const Floats& blocks, int32_t rows,
                                          int32_t strips) const {
    for (int32_t strip = 0; strip < strips; strip += kRepeatBlocks) {
      const int32_t lanes = Smaller(kRepeatBlocks, strips - strip) * kBlockFloats;
      vec::StartSpreading(sums_[strip * kBlockFloats], blocks, lanes, rows, strips, 1);
    }
    VectorBarrier();
  }

  template <Op kOp>
  __aicore__ inline void BlockReduce(const Floats& to, const Floats& from, int32_t repeats,
                                     int32_t lanes, int32_t to_stride, int32_t from_stride) const {
    if constexpr (kOp == Op::kAdd) {
      AscendC::BlockReduceSum(to, from, repeats, lanes, to_stride, 1, from_stride);
    } else {
      AscendC::BlockReduceMax(to, from, repeats, lanes, to_stride, 1, from_stride);
    }
  }

  // Reduces each block to one value. As a flat array, the tile includes its padding, which the next
  // level leaves out. Only a block that is partly padding is done again, with the last strip.
  template <Op kOp>
  __aicore__ inline Shape ReduceBlocks(const Floats& to, const Floats& from,
                                       const Shape& shape) const {
    const Shape result = {shape.rows, (shape.columns + kBlockFloats - 1) / kBlockFloats,
                          AlignUp(shape.pitch / kBlockFloats, kBlockFloats)};
    int32_t column = 0;
    if (shape.pitch % kRepeatFloats == 0) {
      for (int32_t done = 0; done < shape.Size();) {
        const Run run(shape.Size() - done);
        BlockReduce<kOp>(to[done / kBlockFloats], from[done], run.repeats, run.lanes, 1,
                         kRepeatBlocks);
        done += run.Size();
      }
      VectorBarrier();
      if (shape.columns % kBlockFloats == 0) return result;
      column = shape.columns / kRepeatFloats * kRepeatFloats;
    }
    for (; column < shape.columns; column += kRepeatFloats) {
      BlockReduce<kOp>(to[column / kBlockFloats], from[column], shape.rows,
                       Smaller(kRepeatFloats, shape.columns - column), result.pitch / kBlockFloats,
                       shape.pitch / kBlockFloats);
    }
    VectorBarrier();
    return result;
  }

  // Gathers each row into its first strip. The accumulator must be the second source.
  template <Op kOp>
  __aicore__ inline void FoldStrips(const Floats& rows, const Shape& shape) const {
    // A pitch that the strides do not reach leaves room for one row only.
    const int32_t stride = shape.rows > 1 ? shape.pitch / kBlockFloats : 0;
    const int32_t whole = shape.columns / kRepeatFloats;
    int32_t column = kRepeatFloats;
    if (whole - 1 > shape.rows) {
      for (int32_t at = 0; at < shape.Size(); at += shape.pitch) {
        Repeated<kOp>(rows[at], rows[at + column], rows[at], kRepeatFloats, whole - 1,
                      {0, kRepeatBlocks, 0});
      }
      VectorBarrier();
      column = whole * kRepeatFloats;
    }
    for (; column < shape.columns; column += kRepeatFloats) {
      Repeated<kOp>(rows, rows[column], rows, Smaller(kRepeatFloats, shape.columns - column),
                    shape.rows, {stride, stride, stride});
      VectorBarrier();
    }
  }

  // A whole-repeat reduction takes 7 cycles a row. For many rows, two block reductions take fewer.
  template <Op kOp>
  __aicore__ inline void ReduceStrip(const Floats& per_row, const Floats& from,
                                     const Shape& shape) const {
    const int32_t stride = shape.pitch / kBlockFloats;
    // A 310P's WholeReduceMax would store an index after each value.
    if (shape.rows >= kManyRows || (JUMAR_IS_310P && kOp == Op::kMax)) {
      const int32_t groups = (shape.rows + kBlockFloats - 1) / kBlockFloats;
      constexpr uint32_t kMinusInfinity = 0xff800000;
      AscendC::Duplicate(blocks_.ReinterpretCast<uint32_t>(), kOp == Op::kAdd ? 0u : kMinusInfinity,
                         groups * kRepeatFloats);
      VectorBarrier();
      BlockReduce<kOp>(blocks_, from, shape.rows, shape.columns, 1, stride);
      VectorBarrier();
      BlockReduce<kOp>(per_row, blocks_, groups, kRepeatFloats, 1, kRepeatBlocks);
    } else if constexpr (kOp == Op::kAdd) {
      AscendC::WholeReduceSum(per_row, from, shape.columns, shape.rows, 1, 1, stride);
    } else if constexpr (!JUMAR_IS_310P) {
      AscendC::WholeReduceMax(per_row, from, shape.columns, shape.rows, 1, 1, stride,
                              AscendC::ReduceOrder::ORDER_ONLY_VALUE);
    }
    VectorBarrier();
  }

  Floats blocks_;
};

}  // namespace jumar::ascend
