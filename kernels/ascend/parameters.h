// A norm's weight and bias, held in UB as float32 for as long as the tiles have the same positions.
#pragma once

#include "global_array.h"
#include "lines.h"

namespace jumar::ascend {

template <Along kAlong>
class Parameters {
 public:
  // `bias_dtype` is kAbsent if the kernel has no use for the bias.
  __aicore__ inline Parameters(AscendC::TPipe* pipe, const NormTiling& tiling,
                               const Lines<kAlong>& lines, GM_ADDR weight, GM_ADDR bias,
                               DType bias_dtype)
      : lines_(lines),
        weight_dtype_(tiling.problem.weight_dtype),
        bias_dtype_(bias_dtype),
        weight_offset_(tiling.problem.weight_offset),
        weight_array_(weight, weight_dtype_),
        bias_array_(bias, bias_dtype),
        bytes_(tiling.buffers.parameters),
        bias_start_(weight_dtype_ == DType::kAbsent ? 0 : bytes_ / 2) {
    if (bytes_ != 0) pipe->InitBuffer(queue_, tiling.buffers.parameter_count, bytes_);
  }

  __aicore__ inline void CopyIn(const Tile& tile) {
    if (!AreNew(tile)) return;
    const Bytes slot = queue_.AllocTensor<uint8_t>();
    const int64_t first = kAlongRow ? tile.column : tile.row;
    if (HasWeight()) weight_array_.Load(slot, first, Positions(tile));
    if (HasBias()) bias_array_.Load(slot[bias_start_], first, Positions(tile));
    queue_.EnQue(slot);
  }

  // Brackets each tile's arithmetic with Release. Overwrites the start of `temporary`.
  __aicore__ inline void Acquire(const Tile& tile, const Floats& temporary) {
    if (!AreNew(tile)) return;
    slot_ = queue_.DeQue<uint8_t>();
    const int32_t n = Positions(tile).pitch;
    if (HasWeight()) WidenInPlace(slot_, weight_dtype_, weight_offset_, n, temporary);
    if (HasBias()) WidenInPlace(slot_[bias_start_], bias_dtype_, 0.0f, n, temporary);
  }

  __aicore__ inline void Release(const Tile& tile) {
    if (bytes_ != 0 && (!kAlongRow || tile.bottom)) queue_.FreeTensor(slot_);
  }

  // dst = src * weight
  __aicore__ inline void Scale(const Floats& dst, const Floats& src, const Shape& shape) const {
    lines_.template WithPositions<Op::kMul>(dst, src, AsFloats(slot_), shape);
  }

  __aicore__ inline void Shift(const Floats& values, const Shape& shape) const {
    lines_.template WithPositions<Op::kAdd>(values, values, AsFloats(slot_[bias_start_]), shape);
  }

  __aicore__ inline bool HasWeight() const { return weight_dtype_ != DType::kAbsent; }
  __aicore__ inline bool HasBias() const { return bias_dtype_ != DType::kAbsent; }

 private:
  static constexpr bool kAlongRow = kAlong == Along::kRow;

  __aicore__ inline bool AreNew(const Tile& tile) const {
    return bytes_ != 0 && (!kAlongRow || tile.top);
  }

  __aicore__ inline Shape Positions(const Tile& tile) const {
    const int32_t length = lines_.Length(tile.shape);
    return {1, length, AlignUp(length, 2 * kBlockFloats)};
  }

  // A widening Cast may not overlap its source.
  __aicore__ inline void WidenInPlace(const Bytes& raw, DType dtype, float offset, int32_t n,
                                      const Floats& temporary) const {
    const Floats wide = vec::Widen(temporary, raw, dtype, n);
    if (offset != 0.0f) {
      vec::Adds(AsFloats(raw), wide, offset, n);
    } else if (dtype != DType::kFloat32) {
      vec::Copy(AsFloats(raw), wide, n);
    }
  }

  const Lines<kAlong>& lines_;
  DType weight_dtype_;
  DType bias_dtype_;
  float weight_offset_;
  GlobalArray weight_array_;
  GlobalArray bias_array_;
  uint32_t bytes_;
  uint32_t bias_start_;
  InputQueue queue_;
  Bytes slot_;
};

}  // namespace jumar::ascend
