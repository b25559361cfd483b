// Declares the mask, which says which lanes a vector instruction covers, and the strides.
#pragma once

#include "sim/ascendc/pipe.h"

namespace jumar::sim {

// This is a call's `mask`. Ascend C has an overload for a number of lanes, and one for their bits.
class Mask {
 public:
  template <class Number, class = std::enable_if_t<std::is_convertible_v<Number, int64_t>>>
  Mask(const Number& lanes) : extent_{Extent::kLanes, static_cast<int64_t>(lanes)} {}
  Mask(const uint64_t* bits) : extent_{Extent::kBits}, bits_(bits) {}

  // Only a repeat of 16-bit elements has the second word of bits, so a caller may leave it out.
  Extent For(int64_t repeats, bool sets_mask, size_t element_bytes) const {
    if (!sets_mask) return {Extent::kPreset, 0, repeats};
    if (!bits_) return {extent_.kind, extent_.value, repeats};
    return {extent_.kind, static_cast<int64_t>(bits_[0]), repeats,
            element_bytes <= 2 ? bits_[1] : 0};
  }

 private:
  Extent extent_;
  const uint64_t* bits_ = nullptr;
};

inline Extent CountOf(int64_t count, bool sets_mask) {
  return sets_mask ? Extent::Count(count) : Extent{Extent::kPreset};
}

template <AscendC::HardEvent kEvent>
void Synchronise(Site site) {
  const int8_t id = FetchEventId(EventOf(kEvent), site);
  SetFlag(EventOf(kEvent), id, site);
  WaitFlag(EventOf(kEvent), id, site);
}

}  // namespace jumar::sim

namespace AscendC {

struct BinaryRepeatParams {
  BinaryRepeatParams(JUMAR_SIM_SITE) : site(site) {}
  BinaryRepeatParams(jumar::sim::Field8 dst_block, jumar::sim::Field8 src0_block,
                     jumar::sim::Field8 src1_block, jumar::sim::Field8 dst_repeat,
                     jumar::sim::Field8 src0_repeat, jumar::sim::Field8 src1_repeat, JUMAR_SIM_SITE)
      : dstBlkStride(dst_block),
        src0BlkStride(src0_block),
        src1BlkStride(src1_block),
        dstRepStride(dst_repeat),
        src0RepStride(src0_repeat),
        src1RepStride(src1_repeat),
        site(site) {}

  int64_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  int64_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
  jumar::sim::Site
      site;  // A call through a pointer cannot record its own line, and reports this one.
};

struct UnaryRepeatParams {
  UnaryRepeatParams() = default;
  UnaryRepeatParams(jumar::sim::Field16 dst_block, jumar::sim::Field16 src_block,
                    jumar::sim::Field8 dst_repeat, jumar::sim::Field8 src_repeat)
      : dstBlkStride(dst_block),
        srcBlkStride(src_block),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat) {}

  int64_t dstBlkStride = 1, srcBlkStride = 1, dstRepStride = 8, srcRepStride = 8;
};

struct CopyRepeatParams {
  CopyRepeatParams() = default;
  CopyRepeatParams(jumar::sim::Field16 dst_block, jumar::sim::Field16 src_block,
                   jumar::sim::Field16 dst_repeat, jumar::sim::Field16 src_repeat)
      : dstStride(dst_block),
        srcStride(src_block),
        dstRepeatSize(dst_repeat),
        srcRepeatSize(src_repeat) {}

  int64_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

struct BrcbRepeatParams {
  BrcbRepeatParams() = default;
  BrcbRepeatParams(jumar::sim::Field16 dst_block, jumar::sim::Field16 dst_repeat)
      : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}

  int64_t dstBlkStride = 1, dstRepStride = 8;
};

enum class MaskMode : uint8_t { NORMAL, COUNTER };

inline void SetMaskCount() { jumar::sim::SetCounterMode(true); }
inline void SetMaskNorm() { jumar::sim::SetCounterMode(false); }
inline void ResetMask() { jumar::sim::SetMask(~uint64_t{0}, ~uint64_t{0}); }

template <class T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  jumar::sim::SetMask(high, low);
}

template <class T, MaskMode kMode = MaskMode::NORMAL>
void SetVectorMask(int32_t length, JUMAR_SIM_SITE) {
  if (kMode == MaskMode::COUNTER) return jumar::sim::SetMask(0, length);
  jumar::sim::SetMaskLanes(length, site);
}

// CANN does not document this class, but the vendor's kernels use it.
struct AscendCUtils {
  template <class T>
  static void SetMask(uint64_t high, uint64_t low) {
    SetVectorMask<T>(high, low);
  }

  template <class T>
  static void SetMask(int32_t lanes, JUMAR_SIM_SITE) {
    SetVectorMask<T>(lanes, site);
  }

  static void ResetMask() { AscendC::ResetMask(); }
  static constexpr int32_t GetC0Size() { return 32; }
  static constexpr int32_t GetC0Count(int32_t element_bytes) { return GetC0Size() / element_bytes; }
  static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
};

}  // namespace AscendC
