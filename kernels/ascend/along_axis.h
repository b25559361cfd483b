// AlongAxis drives a kernel that works along one axis. It loads and widens tiles, and rounds and
// stores the results.
#pragma once

#include "global_array.h"
#include "lines.h"

namespace jumar::ascend {

// A formula works on these buffers, and may overwrite any of them.
template <Along kAlong>
struct Operands {
  const Lines<kAlong>& lines;
  const Tile& tile;
  Floats x;
  Floats dy;
  Floats companion;  // Only a backward kernel has this spare tile.
  Floats vectors;    // These kAxisVectors have a lane per line, and last from tile to tile.

  __aicore__ inline Floats Vector(int32_t index) const { return vectors[index * lines.Lanes()]; }
};

// A Formula has a static Apply(operands) that leaves the result in x. It is
// called for each tile of each sweep, and only the last sweep's results are stored.
//
// If cores share a line, the first sweep is one launch, which passes on the first kAxisFields
// vectors. In the second, Merge(operands, fields, shape) computes the whole line's vectors from
// those of all its parts.
template <class Formula, Along kAlong>
class AlongAxis {
 public:
  __aicore__ inline AlongAxis(Memory& memory, const AxisTiling& tiling, GM_ADDR x, GM_ADDR out,
                              GM_ADDR partials)
      : AlongAxis(memory, tiling, nullptr, x, out, partials) {}

  // `partials` is [lines of a part][kAxisFields][segment][lane].
  __aicore__ inline AlongAxis(Memory& memory, const AxisTiling& tiling, GM_ADDR dy, GM_ADDR x,
                              GM_ADDR out, GM_ADDR partials)
      : grid_(tiling.grid),
        problem_(tiling.problem),
        x_(x, problem_.dtype),
        dy_(dy, problem_.dtype),
        out_(out, problem_.out_dtype),
        partials_(partials, DType::kFloat32),
        memory_(memory),
        lines_(memory_, grid_),
        dy_start_(TileElements(grid_) * BytesOf(problem_.dtype)),
        partials_start_((problem_.backward ? 2 : 1) * dy_start_) {}

  __aicore__ inline void Process() {
    vec::Fill(memory_.row_vectors, 0.0f, kAxisVectors * lines_.Lanes());
    RunPipeline(*this, grid_);
  }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    x_.LoadTile(slot, tile, grid_.columns);
    if (problem_.backward) dy_.LoadTile(slot[dy_start_], tile, grid_.columns);
    if (Merges(tile)) {
      partials_.Load(slot[partials_start_], PartialsOf(tile), FloatRows(1, PartialFloats()));
    }
    memory_.input.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    const Bytes slot = memory_.input.DeQue();
    x_.ReadInto(memory_.values, slot, tile.shape);
    if (problem_.backward) dy_.ReadInto(memory_.operand, slot[dy_start_], tile.shape);
    if (Merges(tile)) {
      Formula::Merge(OperandsOf(tile), AsFloats(slot[partials_start_]),
                     FloatRows(Segments(), lines_.Lanes()));
    }
    memory_.input.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    Formula::Apply(OperandsOf(tile));
    if (!tile.last_sweep && !PassesOn(tile)) return;
    const Bytes result = memory_.output.Alloc();
    if (tile.last_sweep) {
      vec::Narrow(result, memory_.values, problem_.out_dtype, tile.shape.Size());
    } else {
      vec::Copy(AsFloats(result), memory_.row_vectors, kAxisFields * lines_.Lanes());
    }
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (!tile.last_sweep && !PassesOn(tile)) return;
    const Bytes result = memory_.output.DeQue();
    if (tile.last_sweep) {
      out_.StoreTile(result, tile, grid_.columns);
    } else {
      const int32_t lanes = lines_.Lanes();
      partials_.Store(PartialsOf(tile) + (kAlongRow ? tile.column_part : tile.row_part) * lanes,
                      result, FloatRows(kAxisFields, lanes), Segments() * lanes);
    }
    memory_.output.Free();
  }

 private:
  static constexpr bool kAlongRow = kAlong == Along::kRow;

  __aicore__ inline Operands<kAlong> OperandsOf(const Tile& tile) const {
    return {lines_, tile, memory_.values, memory_.operand, memory_.companion, memory_.row_vectors};
  }

  __aicore__ inline bool PassesOn(const Tile& tile) const {
    return grid_.sweeps == Sweeps::kFirstOnly && lines_.Ends(tile);
  }

  __aicore__ inline bool Merges(const Tile& tile) const {
    return grid_.sweeps == Sweeps::kLastOnly && lines_.Starts(tile);
  }

  __aicore__ inline int32_t Segments() const {
    return static_cast<int32_t>(kAlongRow ? grid_.column_parts : grid_.row_parts);
  }

  __aicore__ inline int32_t PartialFloats() const {
    return kAxisFields * Segments() * lines_.Lanes();
  }

  __aicore__ inline int64_t PartialsOf(const Tile& tile) const {
    const int64_t panel = tile.batch * grid_.column_parts + tile.column_part;
    return (kAlongRow ? tile.row_part : panel) * PartialFloats();
  }

  const Grid& grid_;
  const AxisProblem& problem_;
  GlobalArray x_;
  GlobalArray dy_;
  GlobalArray out_;
  GlobalArray partials_;
  Memory& memory_;
  Lines<kAlong> lines_;
  int32_t dy_start_;
  int32_t partials_start_;
};

}  // namespace jumar::ascend
