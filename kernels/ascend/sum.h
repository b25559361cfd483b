// This kernel sums along one axis of each matrix of the grid. Every part writes separate sums. If
// the summed axis has several parts, a further launch adds those up, in a fixed order.
#pragma once

#include "global_array.h"
#include "matrix.h"

namespace jumar::ascend {

// Along a row, y is [column part][row], and a part is one tile high or one tile wide.
// Along a column, y is [row part][batch][column], and a grid of no rows gives zeros.
template <Along kAlong>
class Sum {
 public:
  __aicore__ inline Sum(Memory& memory, const SumTiling& tiling, GM_ADDR x, GM_ADDR y,
                        GM_ADDR second_y)
      : tiling_(tiling),
        x_(x, tiling.dtype),
        y_(y, tiling.out_dtype),
        second_y_(second_y, tiling.second_dtype),
        memory_(memory),
        rows_(memory_) {}

  __aicore__ inline void Process() { RunPipeline(*this, tiling_.grid); }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    x_.LoadTile(slot, tile, tiling_.grid.columns);
    memory_.input.EnQue();
  }

  // Nothing is unpacked, because the kernel has two input buffers and works in them.
  __aicore__ inline void Unpack(const Tile&) {}

  __aicore__ inline void Compute(const Tile& tile) {
    const Floats totals = memory_.temporary;
    const Bytes slot = memory_.input.DeQue();
    // A sum of no rows reads nothing, because a 950 may not be given an empty instruction.
    Floats sums = tile.shape.rows == 0 ? memory_.values : x_.Read(memory_.values, slot, tile.shape);
    if constexpr (kAlongRow) {
      rows_.Reduce(memory_.row_vectors[gathered_], sums, tile.shape);
      sums = memory_.row_vectors;
      count_ = gathered_ + tile.shape.rows;
      gathered_ = GathersMore(tile) ? count_ : 0;
    } else {
      FoldRows(sums, sums, tile.shape);
      count_ = tile.shape.columns;
    }
    if (tile.shape.rows == 0) {
      vec::Fill(totals, 0.0f, count_);
    } else if (!(kAlongRow ? tile.left : tile.top)) {
      vec::Add(totals, totals, sums, count_);
    } else if (gathered_ == 0) {
      vec::Adds(totals, sums, 0.0f, count_);  // Adding 0 keeps a sum from being -0.
    }
    memory_.input.Free();
    if (!Completes(tile)) return;
    const Bytes result = memory_.output.Alloc();
    vec::Narrow(result, totals, OutDType(tile), count_);
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (!Completes(tile)) return;
    const Grid& grid = tiling_.grid;
    const int64_t batch = IsSecond(tile) ? 0 : tile.row_part * grid.batches + tile.batch;
    const int64_t offset = kAlongRow
                               ? tile.column_part * grid.rows + tile.row + tile.shape.rows - count_
                               : batch * grid.columns + tile.column;
    const Bytes result = memory_.output.DeQue();
    const Shape shape = {1, count_, AlignUp(count_, kBlockBytes / BytesOf(OutDType(tile)))};
    (IsSecond(tile) ? second_y_ : y_).Store(offset, result, shape);
    memory_.output.Free();
  }

 private:
  static constexpr bool kAlongRow = kAlong == Along::kRow;

  __aicore__ inline bool IsSecond(const Tile& tile) const {
    return !kAlongRow && second_y_.Exists() && tile.batch == 1;
  }

  __aicore__ inline DType OutDType(const Tile& tile) const {
    return IsSecond(tile) ? tiling_.second_dtype : tiling_.out_dtype;
  }

  // Cores contend for stores into one cache line, so the sums of a few rows wait for more.
  __aicore__ inline bool GathersMore(const Tile& tile) const {
    const int32_t room = tiling_.buffers.row_vectors / sizeof(float);
    return !tile.bottom && count_ + tiling_.grid.tile_rows <= room;
  }

  __aicore__ inline bool Completes(const Tile& tile) const {
    return kAlongRow ? tile.right && gathered_ == 0 : tile.bottom;
  }

  const SumTiling& tiling_;
  GlobalArray x_;
  GlobalArray y_;
  GlobalArray second_y_;
  Memory& memory_;
  RowOps rows_;
  int32_t gathered_ = 0;
  int32_t count_ = 0;
};

}  // namespace jumar::ascend
