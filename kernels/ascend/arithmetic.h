// This kernel adds, subtracts, multiplies or divides. Each term becomes a whole tile of 32-bit
// words, whatever its type and however it is broadcast, so that one instruction combines them.
#pragma once

#include "global_array.h"
#include "matrix.h"

namespace jumar::ascend {

using Integers = AscendC::LocalTensor<int32_t>;

__aicore__ inline Integers AsIntegers(const Floats& floats) {
  return floats.ReinterpretCast<int32_t>();
}

// An int32 is stored and moved as a float32 is.
__aicore__ inline DType StorageOf(DType dtype) {
  return dtype == DType::kInt32 ? DType::kFloat32 : dtype;
}

class TermReader {
 public:
  // `expanded` has room for a tile.
  __aicore__ inline TermReader(const ArithmeticTiling& tiling, int32_t side, GM_ADDR data,
                               const Floats& expanded)
      : problem_(tiling.problem),
        grid_(tiling.grid),
        term_(problem_.terms[side]),
        array_(data, StorageOf(term_.dtype)),
        expanded_(expanded),
        start_(side * tiling.second_start),
        column_rows_(tiling.column_rows) {}

  // Returns whether the next tile reuses the expanded words, which must then not be overwritten.
  __aicore__ inline bool Lasts() const { return !array_.Exists() || !term_.varies_down; }

  __aicore__ inline void Begin() const {
    if (array_.Exists()) return;
    AscendC::Duplicate(AsIntegers(expanded_), problem_.number, TileElements(grid_));
    VectorBarrier();
  }

  __aicore__ inline void Load(const Bytes& slot, const Tile& tile) const {
    if (!IsLoadedFor(tile)) return;
    const int64_t pitch = term_.varies_across ? problem_.columns : 1;
    const int64_t offset = BatchOffset(tile.batch) + (term_.varies_down ? tile.row * pitch : 0) +
                           (term_.varies_across ? tile.column : 0);
    array_.Load(slot[start_], offset, LoadedShape(tile), pitch);
  }

  __aicore__ inline Floats Read(const Bytes& slot, const Tile& tile, const Memory& memory) const {
    if (array_.Exists() && !term_.varies_across) {
      const Integers blocks = AsIntegers(memory.row_blocks);
      if (IsLoadedFor(tile)) {
        const Shape shape = LoadedShape(tile);
        const Floats column = array_.Read(memory.row_vectors, slot[start_], shape);
        vec::FillBlocks(blocks, AsIntegers(column), shape.pitch / kBlockFloats);
      }
      const int64_t skipped = HoldsWholeColumn() ? tile.row - tile.row_part * grid_.part_rows : 0;
      RepeatBlocks(blocks[static_cast<uint32_t>(skipped * kBlockFloats)], tile.shape);
    } else if (IsLoadedFor(tile)) {
      const Floats values = array_.Read(expanded_, slot[start_], LoadedShape(tile));
      if (term_.varies_down) return values;
      RepeatRow(AsIntegers(values), tile.shape);
    }
    return expanded_;
  }

 private:
  // Cores contend for the few cache lines of a short column, so each loads its share only once.
  __aicore__ inline bool HoldsWholeColumn() const { return column_rows_ >= grid_.part_rows; }

  // A repeated row is loaded only for the top tile, which is the first and the tallest.
  __aicore__ inline bool IsLoadedFor(const Tile& tile) const {
    if (!array_.Exists()) return false;
    if (!term_.varies_across) return !HoldsWholeColumn() || (tile.top && tile.left);
    return term_.varies_down || tile.top;
  }

  __aicore__ inline Shape LoadedShape(const Tile& tile) const {
    const Shape& shape = tile.shape;
    if (term_.varies_across)
      return {term_.varies_down ? shape.rows : 1, shape.columns, shape.pitch};
    const auto rows = static_cast<int32_t>(Smaller<int64_t>(column_rows_, grid_.rows - tile.row));
    return {1, rows, AlignUp(rows, 2 * kBlockFloats)};
  }

  __aicore__ inline int64_t BatchOffset(int64_t batch) const {
    int64_t offset = 0;
    for (int32_t axis = 0; axis < problem_.batch_axes; ++axis) {
      const int64_t outer = batch / problem_.batch_sizes[axis];
      offset += (batch - outer * problem_.batch_sizes[axis]) * term_.batch_strides[axis];
      batch = outer;
    }
    return offset;
  }

  // Repeats the row down the tile. It copies by adding an integer 0, which preserves any bits.
  __aicore__ inline void RepeatRow(const Integers& row, const Shape& shape) const {
    const Integers tile = AsIntegers(expanded_);
    if (array_.IsFloat32()) {
      AscendC::Adds(tile, row, 0, shape.pitch);
      VectorBarrier();
    }
    for (int32_t done = shape.pitch; done < shape.Size(); done *= 2) {
      AscendC::Adds(tile[done], tile, 0, Smaller(done, shape.Size() - done));
      VectorBarrier();
    }
  }

  // Fills each row of the tile with copies of that row's block.
  __aicore__ inline void RepeatBlocks(const Integers& blocks, const Shape& shape) const {
    const Integers tile = AsIntegers(expanded_);
    if (StridesReach(shape) && GoesByStrips(shape.rows, shape.pitch)) {
      for (int32_t at = 0; at < shape.pitch; at += kRepeatFloats) {
        vec::StartSpreading(tile[at], blocks, Smaller(kRepeatFloats, shape.pitch - at), shape.rows,
                            shape.pitch / kBlockFloats, 1);
      }
    } else {
      for (int32_t row = 0; row < shape.rows; ++row) {
        for (int32_t at = 0; at < shape.pitch;) {
          const Run run(shape.pitch - at);
          vec::StartSpreading(tile[row * shape.pitch + at], blocks[row * kBlockFloats], run.lanes,
                              run.repeats, kRepeatBlocks, 0);
          at += run.Size();
        }
      }
    }
    VectorBarrier();
  }

  const ArithmeticProblem& problem_;
  const Grid& grid_;
  const Term& term_;
  GlobalArray array_;
  Floats expanded_;
  int32_t start_;
  int32_t column_rows_;
};

class Arithmetic {
 public:
  __aicore__ inline Arithmetic(Memory& memory, const ArithmeticTiling& tiling, GM_ADDR a, GM_ADDR b,
                               GM_ADDR out)
      : grid_(tiling.grid),
        problem_(tiling.problem),
        memory_(memory),
        a_(tiling, 0, a, memory_.values),
        b_(tiling, 1, b, memory_.operand),
        out_(out, StorageOf(problem_.out_dtype)) {}

  __aicore__ inline void Process() {
    a_.Begin();
    b_.Begin();
    RunPipeline(*this, grid_);
  }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    a_.Load(slot, tile);
    b_.Load(slot, tile);
    memory_.input.EnQue();
  }

  // Nothing is unpacked, because with two input buffers the terms can stay where they were loaded.
  __aicore__ inline void Unpack(const Tile&) {}

  __aicore__ inline void Compute(const Tile& tile) {
    const Bytes slot = memory_.input.DeQue();
    const Floats a = a_.Read(slot, tile, memory_), b = b_.Read(slot, tile, memory_);
    const Bytes result = memory_.output.Alloc();
    const Floats combined = out_.IsFloat32() ? AsFloats(result) : a_.Lasts() ? b : a;
    const int32_t n = tile.shape.Size();
    if (problem_.out_dtype == DType::kInt32) {
      Combine(AsIntegers(combined), AsIntegers(a), AsIntegers(b), n);
    } else if (problem_.operation == Operation::kDivide) {
      vec::Div(combined, a, b, n);
    } else {
      Combine(combined, a, b, n);
    }
    if (!out_.IsFloat32()) vec::Narrow(result, combined, problem_.out_dtype, n);
    memory_.input.Free();
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    const Bytes result = memory_.output.DeQue();
    out_.StoreTile(result, tile, grid_.columns);
    memory_.output.Free();
  }

 private:
  template <class Tensor>
  __aicore__ inline void Combine(const Tensor& dst, const Tensor& a, const Tensor& b,
                                 int32_t n) const {
    if (problem_.operation == Operation::kAdd) {
      AscendC::Add(dst, a, b, n);
    } else if (problem_.operation == Operation::kSubtract) {
      AscendC::Sub(dst, a, b, n);
    } else {
      AscendC::Mul(dst, a, b, n);
    }
    VectorBarrier();
  }

  const Grid& grid_;
  const ArithmeticProblem& problem_;
  Memory& memory_;
  TermReader a_;
  TermReader b_;
  GlobalArray out_;
};

}  // namespace jumar::ascend
