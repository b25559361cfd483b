// A norm's weight and bias, held in UB as float32 while a core goes down one column of tiles.
#pragma once

#include "global_array.h"
#include "matrix.h"

namespace jumar::ascend {

class Parameters {
 public:
  // `bias_dtype` is kAbsent if the kernel has no use for the bias.
  __aicore__ inline Parameters(AscendC::TPipe* pipe, const NormTiling& tiling, GM_ADDR weight,
                               GM_ADDR bias, DType bias_dtype)
      : weight_dtype_(tiling.problem.weight_dtype),
        bias_dtype_(bias_dtype),
        weight_array_(weight, weight_dtype_),
        bias_array_(bias, bias_dtype),
        bytes_(tiling.buffers.parameters),
        bias_offset_(weight_dtype_ == DType::kAbsent ? 0 : bytes_ / 2) {
    if (bytes_ != 0) pipe->InitBuffer(queue_, tiling.buffers.parameter_count, bytes_);
  }

  __aicore__ inline void CopyIn(const Tile& tile) {
    if (bytes_ == 0 || !tile.top) return;
    const Bytes slot = queue_.AllocTensor<uint8_t>();
    if (weight_dtype_ != DType::kAbsent) weight_array_.Load(slot, tile.column, tile.shape.columns);
    if (bias_dtype_ != DType::kAbsent) {
      bias_array_.Load(slot[bias_offset_], tile.column, tile.shape.columns);
    }
    queue_.EnQue(slot);
  }

  // Brackets each tile's arithmetic with Release. Overwrites a row of `temporary`.
  __aicore__ inline void Acquire(const Tile& tile, const Floats& temporary) {
    if (bytes_ == 0 || !tile.top) return;
    slot_ = queue_.DeQue<uint8_t>();
    WidenInPlace(0, weight_dtype_, tile.shape, temporary);
    WidenInPlace(bias_offset_, bias_dtype_, tile.shape, temporary);
  }

  __aicore__ inline void Release(const Tile& tile) {
    if (bytes_ != 0 && tile.bottom) queue_.FreeTensor(slot_);
  }

  // dst = src * weight
  __aicore__ inline void Scale(const Floats& dst, const Floats& src, const Shape& shape) const {
    WithColumns<Op::kMul>(dst, src, AsFloats(slot_), shape);
  }

  __aicore__ inline void Shift(const Floats& values, const Shape& shape) const {
    WithColumns<Op::kAdd>(values, values, AsFloats(slot_[bias_offset_]), shape);
  }

  __aicore__ inline bool HasWeight() const { return weight_dtype_ != DType::kAbsent; }
  __aicore__ inline bool HasBias() const { return bias_dtype_ != DType::kAbsent; }

 private:
  __aicore__ inline void WidenInPlace(uint32_t offset, DType dtype, const Shape& shape,
                                      const Floats& temporary) const {
    if (dtype == DType::kAbsent) return;
    const Floats values = AsFloats(slot_[offset]);
    const int32_t loaded = Smaller(PitchOf(shape.columns, dtype), shape.pitch);
    // A widening Cast may not overlap its source.
    if (dtype != DType::kFloat32) {
      vec::Copy(values, vec::Widen(temporary, slot_[offset], dtype, loaded), loaded);
    }
    if (loaded < shape.pitch) vec::Fill(values[loaded], 0.0f, shape.pitch - loaded);
  }

  DType weight_dtype_;
  DType bias_dtype_;
  GlobalArray weight_array_;
  GlobalArray bias_array_;
  uint32_t bytes_;
  uint32_t bias_offset_;
  InputQueue queue_;
  Bytes slot_;
};

}  // namespace jumar::ascend
