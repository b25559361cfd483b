// Modulation holds an adaptive norm's scale and shift in UB, and applies them. A sample's are
// widened once, and stay while a core goes down its part. Those of tokens come with each tile.
#pragma once

#include "global_array.h"
#include "matrix.h"

namespace jumar::ascend {

template <bool kExists>
class Modulation {
 public:
  // `shift_dtype` is kAbsent if the kernel has no use for the shift.
  __aicore__ inline Modulation(InputQueue& queue, const NormTiling& tiling, GM_ADDR scale,
                               GM_ADDR shift, DType shift_dtype)
      : queue_(queue),
        tiling_(tiling),
        scale_(scale, tiling.problem.scale_dtype),
        shift_(shift, shift_dtype),
        shift_start_(scale_.Exists() ? tiling.buffers.late_input / 2 : 0) {}

  // The load starts with the tile's arithmetic, which needs them only at its end.
  __aicore__ inline void CopyIn(const Tile& tile) {
    if (!AreNew(tile)) return;
    const NormProblem& p = tiling_.problem;
    const int64_t sample = IsPerToken() ? tile.row : tile.batch;
    const Bytes slot = queue_.Alloc();
    if (scale_.Exists()) {
      scale_.Load(slot, sample * p.scale_pitch + tile.column, Rows(tile), p.scale_pitch);
    }
    if (shift_.Exists()) {
      shift_.Load(slot[shift_start_], sample * p.shift_pitch + tile.column, Rows(tile),
                  p.shift_pitch);
    }
    queue_.EnQue();
  }

  // Sets values = values (1 + scale) + shift, and overwrites `temporary`.
  __aicore__ inline void Apply(const Floats& values, const Floats& temporary, const Tile& tile) {
    if (tiling_.buffers.late_input == 0) return;
    if (AreNew(tile)) slot_ = queue_.DeQue();
    if (scale_.Exists()) ApplyOne<Op::kMul>(scale_, slot_, values, temporary, tile);
    if (shift_.Exists()) ApplyOne<Op::kAdd>(shift_, slot_[shift_start_], values, temporary, tile);
    if (IsPerToken() || tile.bottom) queue_.Free();
  }

 private:
  __aicore__ inline bool IsPerToken() const { return tiling_.problem.sample_rows == 1; }
  __aicore__ inline bool AreNew(const Tile& tile) const {
    return tiling_.buffers.late_input != 0 && (IsPerToken() || tile.top);
  }

  __aicore__ inline Shape Rows(const Tile& tile) const {
    return {IsPerToken() ? tile.shape.rows : 1, tile.shape.columns, tile.shape.pitch};
  }

  template <Op kOp>
  __aicore__ inline void ApplyOne(const GlobalArray& array, const Bytes& raw, const Floats& values,
                                  const Floats& temporary, const Tile& tile) const {
    const Shape rows = Rows(tile);
    Floats operand = AsFloats(raw);
    if (AreNew(tile)) {
      const Floats wide = array.Read(temporary, raw, rows);
      if (IsPerToken()) operand = wide;
      // A Cast may not overlap its source, so a sample's row is copied back from the temporary.
      if (kOp == Op::kMul || !IsPerToken()) {
        vec::Adds(operand, wide, kOp == Op::kMul ? 1.0f : 0.0f, rows.Size());
      }
      if (!IsPerToken()) RepeatRow(operand, rows.pitch, tiling_.copies);
    }
    WithColumns<kOp>(values, values, operand, tile.shape,
                     IsPerToken() ? tile.shape.rows : tiling_.copies);
  }

  InputQueue& queue_;
  const NormTiling& tiling_;
  GlobalArray scale_;
  GlobalArray shift_;
  uint32_t shift_start_;
  Bytes slot_;
};

template <>
class Modulation<false> {
 public:
  __aicore__ inline Modulation(InputQueue&, const NormTiling&, GM_ADDR, GM_ADDR, DType) {}
};

}  // namespace jumar::ascend
