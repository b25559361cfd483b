// Elementwise drives the elementwise kernels. Each of them defines
//
//   void Apply(kernel::Name, const Scratch&, const Floats (&v)[kInputs])
//
// which finds a tile of each input in `v`, and leaves the outputs in the last tiles of `v`.
#pragma once

#include "../generated/kernels.h"
#include "global_array.h"
#include "memory.h"

namespace jumar::ascend {

// An instruction is fastest if its two sources are in different groups of UB's banks. So
// neighbouring inputs are in different groups, and so are neighbouring scratch tiles. The first
// scratch tile is in another group than the last input.
struct Scratch {
  const ElementwiseProblem& problem;
  const Memory& memory;
  int32_t tile_floats;
  int32_t n;  // The tiles hold this many elements.

  // The operator's declaration says how many scratch tiles there are.
  __aicore__ inline Floats Tile(int32_t index) const {
    return (index % 2 ? memory.companion : memory.temporary)[index / 2 * tile_floats];
  }
};

template <class Kernel>
class Elementwise {
 public:
  // The addresses are the inputs', and then the outputs'.
  template <class... Address>
  __aicore__ inline Elementwise(Memory& memory, const ElementwiseTiling& tiling,
                                Address... addresses)
      : grid_(tiling.grid),
        problem_(tiling.problem),
        arrays_{GlobalArray(addresses, problem_.dtype)...},
        memory_(memory),
        tile_bytes_(TileElements(grid_) * BytesOf(problem_.dtype)),
        tile_floats_(AlignUp(TileElements(grid_), kBankRowBytes / sizeof(float))) {
    for (int32_t k = 0; k < kInputs; ++k) {
      const int32_t from_last = kInputs - 1 - k;
      tiles_[k] = (from_last % 2 ? memory_.operand : memory_.values)[from_last / 2 * tile_floats_];
    }
  }

  __aicore__ inline void Process() { RunPipeline(*this, grid_); }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    for (int32_t k = 0; k < kInputs; ++k) {
      arrays_[k].LoadTile(slot[k * tile_bytes_], tile, problem_.pitches[k]);
    }
    memory_.input.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    const Bytes slot = memory_.input.DeQue();
    for (int32_t k = 0; k < kInputs; ++k) {
      arrays_[k].ReadInto(tiles_[k], slot[k * tile_bytes_], tile.shape);
    }
    memory_.input.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const int32_t n = tile.shape.Size();
    Apply(Kernel{}, Scratch{problem_, memory_, tile_floats_, n}, tiles_);
    const Bytes result = memory_.output.Alloc();
    for (int32_t k = 0; k < kOutputs; ++k) {
      vec::Narrow(result[k * tile_bytes_], tiles_[kInputs - kOutputs + k], problem_.dtype, n);
    }
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    const Bytes result = memory_.output.DeQue();
    for (int32_t k = 0; k < kOutputs; ++k) {
      arrays_[kInputs + k].StoreTile(result[k * tile_bytes_], tile, grid_.columns);
    }
    memory_.output.Free();
  }

 private:
  static constexpr int32_t kInputs = Kernel::kInputs, kOutputs = Kernel::kOutputs;

  const Grid& grid_;
  const ElementwiseProblem& problem_;
  GlobalArray arrays_[kInputs + kOutputs];
  Memory& memory_;
  int32_t tile_bytes_;
  int32_t tile_floats_;
  Floats tiles_[kInputs];
};

}  // namespace jumar::ascend
