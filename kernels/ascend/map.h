// The driver of a Function: it loads and widens tiles, and rounds and stores the results.
#pragma once

#include "global_array.h"
#include "lines.h"

namespace jumar::ascend {

// What a formula works on. It may overwrite any of it.
template <Along kAlong>
struct Operands {
  const MapProblem& problem;
  const Lines<kAlong>& lines;
  const Tile& tile;
  Floats x;
  Floats dy;
  Floats temporary;  // one tile, or kMapTemporaries for an elementwise function
  Floats vectors;    // kMapVectors, each with a lane per line, which last from tile to tile

  __aicore__ inline Floats Vector(int32_t index) const { return vectors[index * lines.Lanes()]; }
};

// Each Function specialises this, with a static Apply(operands) that leaves the result in x. It is
// called for each tile of each sweep, and only the last sweep's results are stored.
template <Function kFunction>
struct Formula;

template <Function kFunction, Along kAlong>
class Map {
 public:
  __aicore__ inline Map(AscendC::TPipe* pipe, const MapTiling& tiling, GM_ADDR x, GM_ADDR dy,
                        GM_ADDR out)
      : grid_(tiling.grid),
        problem_(tiling.problem),
        x_(x, problem_.dtype),
        dy_(dy, problem_.dtype),
        out_(out, problem_.out_dtype),
        lines_(pipe, grid_, tiling.buffers),
        dy_start_(TileElements(grid_) * BytesOf(problem_.dtype)) {
    const Buffers& buffers = tiling.buffers;
    pipe->InitBuffer(input_, 2, buffers.input);
    pipe->InitBuffer(output_, buffers.output_count, buffers.output);
    wide_x_ = AllocateFloats(pipe, widened_buffer_, buffers.widened);
    if (problem_.backward && buffers.widened != 0) wide_dy_ = wide_x_[TileElements(grid_)];
    temporary_ = AllocateFloats(pipe, temporary_buffer_, buffers.temporary);
    vectors_ = AllocateFloats(pipe, vectors_buffer_, buffers.row_vectors);
  }

  __aicore__ inline void Process() {
    vec::Fill(vectors_, 0.0f, kMapVectors * lines_.Lanes());
    RunPipeline(*this, grid_);
  }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = input_.AllocTensor<uint8_t>();
    x_.LoadTile(slot, tile, grid_.columns);
    if (problem_.backward) dy_.LoadTile(slot[dy_start_], tile, grid_.columns);
    input_.EnQue(slot);
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const int32_t n = tile.shape.Size();
    Bytes slot = input_.DeQue<uint8_t>();
    const Floats x = vec::Widen(wide_x_, slot, problem_.dtype, n);
    const Floats dy =
        problem_.backward ? vec::Widen(wide_dy_, slot[dy_start_], problem_.dtype, n) : x;
    Formula<kFunction>::Apply(
        Operands<kAlong>{problem_, lines_, tile, x, dy, temporary_, vectors_});
    if (tile.last_sweep) {
      const Bytes result = output_.AllocTensor<uint8_t>();
      vec::Narrow(result, x, problem_.out_dtype, n);
      output_.EnQue(result);
    }
    input_.FreeTensor(slot);
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (!tile.last_sweep) return;
    Bytes result = output_.DeQue<uint8_t>();
    out_.StoreTile(result, tile, grid_.columns);
    output_.FreeTensor(result);
  }

 private:
  const Grid& grid_;
  const MapProblem& problem_;
  GlobalArray x_;
  GlobalArray dy_;
  GlobalArray out_;
  Lines<kAlong> lines_;
  int32_t dy_start_;
  InputQueue input_;
  OutputQueue output_;
  WorkBuffer widened_buffer_;
  WorkBuffer temporary_buffer_;
  WorkBuffer vectors_buffer_;
  Floats wide_x_;
  Floats wide_dy_;
  Floats temporary_;
  Floats vectors_;
};

}  // namespace jumar::ascend
