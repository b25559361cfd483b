// Sums along one axis of each matrix of the grid. Every part writes its own sums; where the summed
// axis has several parts, a further launch adds those up, in a fixed order.
#pragma once

#include "global_array.h"
#include "matrix.h"

namespace jumar::ascend {

// Along a row, y is [column part][row], and a part is one tile high or one tile wide.
// Along a column, y is [row part][batch][column], and a grid of no rows gives zeros.
template <Along kAlong>
class ReduceSum {
 public:
  __aicore__ inline ReduceSum(AscendC::TPipe* pipe, const SumTiling& tiling, GM_ADDR x, GM_ADDR y)
      : tiling_(tiling), x_(x, tiling.dtype), y_(y, tiling.out_dtype), rows_(pipe, tiling.buffers) {
    const Buffers& buffers = tiling.buffers;
    pipe->InitBuffer(input_, 2, buffers.input);
    pipe->InitBuffer(output_, buffers.output_count, buffers.output);
    widened_ = AllocateFloats(pipe, widened_buffer_, buffers.widened);
    totals_ = AllocateFloats(pipe, totals_buffer_, buffers.accumulators);
    row_sums_ = AllocateFloats(pipe, row_sums_buffer_, buffers.row_vectors);
  }

  __aicore__ inline void Process() { RunPipeline(*this, tiling_.grid); }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = input_.AllocTensor<uint8_t>();
    x_.LoadTile(slot, tile, tiling_.grid.columns);
    input_.EnQue(slot);
  }

  __aicore__ inline void Compute(const Tile& tile) {
    Bytes slot = input_.DeQue<uint8_t>();
    const Floats values = vec::Widen(widened_, slot, tiling_.dtype, tile.shape.Size());
    if constexpr (kAlongRow) {
      rows_.Reduce(row_sums_, values, tile.shape);
    } else {
      FoldRows(values, values, tile.shape);
    }
    if (kAlongRow ? tile.left : tile.top) vec::Fill(totals_, 0.0f, SumCount(tile));
    if (tile.shape.rows > 0) {
      vec::Add(totals_, totals_, kAlongRow ? row_sums_ : values, SumCount(tile));
    }
    input_.FreeTensor(slot);
    if (!Completes(tile)) return;
    const Bytes result = output_.AllocTensor<uint8_t>();
    vec::Narrow(result, totals_, tiling_.out_dtype, SumCount(tile));
    output_.EnQue(result);
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (!Completes(tile)) return;
    const Grid& grid = tiling_.grid;
    const int64_t offset =
        kAlongRow ? tile.column_part * grid.rows + tile.row
                  : (tile.row_part * grid.batches + tile.batch) * grid.columns + tile.column;
    Bytes result = output_.DeQue<uint8_t>();
    const int32_t count = SumCount(tile);
    y_.Store(offset, result, {1, count, AlignUp(count, kBlockBytes / BytesOf(tiling_.out_dtype))});
    output_.FreeTensor(result);
  }

 private:
  static constexpr bool kAlongRow = kAlong == Along::kRow;

  __aicore__ inline bool Completes(const Tile& tile) const {
    return kAlongRow ? tile.right : tile.bottom;
  }

  __aicore__ inline int32_t SumCount(const Tile& tile) const {
    return kAlongRow ? tile.shape.rows : tile.shape.columns;
  }

  const SumTiling& tiling_;
  GlobalArray x_;
  GlobalArray y_;
  RowOps rows_;
  InputQueue input_;
  OutputQueue output_;
  WorkBuffer widened_buffer_;
  WorkBuffer totals_buffer_;
  WorkBuffer row_sums_buffer_;
  Floats widened_;
  Floats totals_;
  Floats row_sums_;
};

}  // namespace jumar::ascend
