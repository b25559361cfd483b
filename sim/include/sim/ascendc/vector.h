// Declares the instructions of sim/vector_instructions.h, and their other names.
#pragma once

#include "sim/ascendc/signatures.h"

namespace AscendC {

using CMPMODE = jumar::sim::Comparison;
using SELMODE = jumar::sim::SelectMode;
using ReduceOrder = jumar::sim::ReduceOrder;

#define JUMAR_SIM_INSTRUCTION(Name, Signature, ...) JUMAR_SIM_DECLARE_##Signature(Name)
#include "sim/vector_instructions.h"

inline void SetDeqScale(half scale) {
  jumar::sim::SetDequantisationScale(static_cast<float>(scale));
}

// Without a type, it gives the register's bits.
template <class T = int64_t>
T GetAccVal(JUMAR_SIM_SITE) {
  const int64_t bits = jumar::sim::LastSum(site);
  T value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T, bool kSetsMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats,
                     int32_t mask, int32_t /*unused*/, int32_t src_block_stride,
                     int32_t dst_repeat_stride, int32_t src_repeat_stride, JUMAR_SIM_SITE) {
  WholeReduceSum<T, kSetsMask>(dst, src, mask, repeats, dst_repeat_stride, src_block_stride,
                               src_repeat_stride, site);
}

// The rest are the names that CANN 9 gives the reductions.
template <class T>
T GetReduceRepeatSumSpr(JUMAR_SIM_SITE) {
  return GetAccVal<T>(site);
}

enum class ReduceType { SUM, MAX, MIN };

template <ReduceType kType, class T, class U, bool kSetsMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, jumar::sim::Mask mask,
                  int32_t repeats, int32_t dst_stride, int32_t block_stride, int32_t repeat_stride,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, JUMAR_SIM_SITE) {
  if constexpr (kType == ReduceType::SUM) {
    WholeReduceSum<T, kSetsMask>(dst, src, mask, repeats, dst_stride, block_stride, repeat_stride,
                                 site);
  } else {
    constexpr auto kReduce =
        kType == ReduceType::MAX ? &WholeReduceMax<T, kSetsMask> : &WholeReduceMin<T, kSetsMask>;
    kReduce(dst, src, mask, repeats, dst_stride, block_stride, repeat_stride, order, site);
  }
}

template <ReduceType kType, class T, class U, bool kSetsMask = true>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src, jumar::sim::Mask mask,
                     int32_t repeats, int32_t dst_stride, int32_t block_stride,
                     int32_t repeat_stride, JUMAR_SIM_SITE) {
  constexpr auto kReduce = kType == ReduceType::SUM   ? &BlockReduceSum<T, kSetsMask>
                           : kType == ReduceType::MAX ? &BlockReduceMax<T, kSetsMask>
                                                      : &BlockReduceMin<T, kSetsMask>;
  kReduce(dst, src, repeats, mask, dst_stride, block_stride, repeat_stride, site);
}

template <ReduceType kType, class T, class U, bool kSetsMask = true>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<U>& src, jumar::sim::Mask mask,
                    int32_t repeats, int32_t dst_stride, int32_t block_stride,
                    int32_t repeat_stride, JUMAR_SIM_SITE) {
  static_assert(kType == ReduceType::SUM, "pairs can only be added");
  PairReduceSum<T, kSetsMask>(dst, src, repeats, mask, dst_stride, block_stride, repeat_stride,
                              site);
}

}  // namespace AscendC
