// Parameters holds a norm's weight and bias in UB for as long as tiles have the same positions.
#pragma once

#include "global_array.h"
#include "lines.h"

namespace jumar::ascend {

// A specialised norm has a weight of `kDtype`, and a bias of that type if `kHasBias`.
template <Along kAlong, DType kDtype = kAnyDType, bool kHasBias = false>
class Parameters {
 public:
  // `bias_dtype` is kAbsent if the kernel has no use for the bias.
  __aicore__ inline Parameters(InputQueue& queue, const NormTiling& tiling,
                               const Lines<kAlong>& lines, GM_ADDR weight, GM_ADDR bias,
                               DType bias_dtype)
      : queue_(queue),
        tiling_(tiling),
        lines_(lines),
        weight_array_(weight, tiling.problem.weight_dtype),
        bias_array_(bias, bias_dtype),
        bias_start_(HasWeight() ? tiling.buffers.parameters / 2 : 0) {}

  // The load starts with the tile's arithmetic, which needs the parameters only much later.
  __aicore__ inline void CopyIn(const Tile& tile) {
    if (!AreNew(tile)) return;
    const Bytes slot = queue_.Alloc();
    const int64_t first = kAlongRow ? tile.column : tile.row;
    if (HasWeight()) weight_array_.Load(slot, first, Positions(tile));
    if (HasBias()) bias_array_.Load(slot[bias_start_], first, Positions(tile));
    queue_.EnQue();
  }

  // Makes the parameters usable until Release. It overwrites `temporary`, and so does each use if
  // they stay narrow.
  __aicore__ inline void Acquire(const Tile& tile, const Floats& temporary) {
    temporary_ = temporary;
    if (!AreNew(tile)) return;
    slot_ = queue_.DeQue();
    positions_ = Positions(tile);
    if (tiling_.parameters_stay_narrow) return;
    if (HasWeight()) WidenInPlace(weight_array_, slot_, tiling_.problem.weight_offset);
    if (HasBias()) WidenInPlace(bias_array_, slot_[bias_start_], 0.0f);
  }

  __aicore__ inline void Release(const Tile& tile) {
    if (Exist() && (!kAlongRow || tile.bottom)) queue_.Free();
  }

  // Sets dst = src * weight.
  __aicore__ inline void Scale(const Floats& dst, const Floats& src, const Shape& shape) const {
    const Floats weight = tiling_.parameters_stay_narrow
                              ? Widen(weight_array_, slot_, tiling_.problem.weight_offset)
                              : AsFloats(slot_);
    lines_.template WithPositions<Op::kMul>(dst, src, weight, shape, tiling_.copies);
  }

  __aicore__ inline void Shift(const Floats& values, const Shape& shape) const {
    const Bytes raw = slot_[bias_start_];
    const Floats bias =
        tiling_.parameters_stay_narrow ? Widen(bias_array_, raw, 0.0f) : AsFloats(raw);
    lines_.template WithPositions<Op::kAdd>(values, values, bias, shape, tiling_.copies);
  }

  __aicore__ inline bool HasWeight() const { return weight_array_.Exists(); }
  __aicore__ inline bool HasBias() const {
    return kDtype == kAnyDType ? bias_array_.Exists() : kHasBias;
  }

 private:
  using Array = GlobalArrayOf<kDtype>;
  static constexpr bool kAlongRow = kAlong == Along::kRow;

  __aicore__ inline bool Exist() const {
    return kDtype != kAnyDType || tiling_.buffers.parameters != 0;
  }
  __aicore__ inline bool AreNew(const Tile& tile) const {
    return Exist() && (!kAlongRow || tile.top);
  }

  __aicore__ inline Shape Positions(const Tile& tile) const {
    const int32_t length = lines_.Length(tile.shape);
    return {1, length, kAlongRow ? tile.shape.pitch : AlignUp(length, 2 * kBlockFloats)};
  }

  __aicore__ inline Floats Widen(const Array& array, const Bytes& raw, float offset) const {
    const Floats wide = array.Read(temporary_, raw, positions_);
    if (offset == 0.0f) return wide;
    vec::Adds(temporary_, wide, offset, positions_.pitch);
    return temporary_;
  }

  // It widens into the temporary and copies back, because a Cast may not overlap its source.
  __aicore__ inline void WidenInPlace(const Array& array, const Bytes& raw, float offset) const {
    const int32_t n = positions_.pitch;
    const Floats home = AsFloats(raw), wide = Widen(array, raw, offset);
    if (offset != 0.0f || !array.IsFloat32()) vec::Copy(home, wide, n);
    RepeatRow(home, n, tiling_.copies);
  }

  InputQueue& queue_;
  const NormTiling& tiling_;
  const Lines<kAlong>& lines_;
  Array weight_array_;
  Array bias_array_;
  uint32_t bias_start_;
  Bytes slot_;
  Floats temporary_;
  Shape positions_;
};

}  // namespace jumar::ascend
