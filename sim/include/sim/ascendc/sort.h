// Declares the sorts and merges, which work on records of a score and an index.
#pragma once

#include "sim/ascendc/tensor.h"

namespace AscendC {

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
            const LocalTensor<uint32_t>& indices, int32_t repeats, JUMAR_SIM_SITE) {
  jumar::sim::SortGroups("Sort32", dst.handle, scores.handle, indices.handle, repeats, 32, site);
}

template <class T>
struct MrgSortSrcList {
  MrgSortSrcList() = default;
  MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second,
                 const LocalTensor<T>& third, const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}

  LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
  MrgSort4Info() = default;
  MrgSort4Info(const uint16_t lengths[4], bool stops, uint16_t valid_bits, uint16_t repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(stops),
        validBit(valid_bits),
        repeatTimes(repeats) {}

  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;
  int64_t validBit = 0, repeatTimes = 1;
};

template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& p,
             JUMAR_SIM_SITE) {
  const uint16_t* lengths = p.elementLengths;
  jumar::sim::MergeLists(dst.handle,
                         {{src.src1.handle, src.src2.handle, src.src3.handle, src.src4.handle},
                          {lengths[0], lengths[1], lengths[2], lengths[3]},
                          p.ifExhaustedSuspension,
                          p.validBit,
                          p.repeatTimes},
                         site);
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
  first = jumar::sim::MergedFrom(0);
  second = jumar::sim::MergedFrom(1);
  third = jumar::sim::MergedFrom(2);
  fourth = jumar::sim::MergedFrom(3);
}

// The remaining calls are high-level ones.
template <class T, bool kStopsWhenOneEnds = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const uint16_t lengths[4],
             uint32_t taken[4], uint16_t valid_bits, int32_t repeats, JUMAR_SIM_SITE) {
  MrgSort(dst, src, MrgSort4Info(lengths, kStopsWhenOneEnds, valid_bits, repeats), site);
  for (int k = 0; kStopsWhenOneEnds && k < 4; ++k) taken[k] = jumar::sim::MergedFrom(k);
}

// A 910B sorts the scores as they are, so there is nothing to prepare.
template <class T>
void Concat(LocalTensor<T>& prepared, const LocalTensor<T>& scores, const LocalTensor<T>&,
            int32_t) {
  prepared = scores;
}

template <class T, bool kSortsAll>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
          const LocalTensor<uint32_t>& indices, const LocalTensor<T>&, int32_t repeats,
          JUMAR_SIM_SITE) {
  jumar::sim::SortGroups("Sort", dst.handle, scores.handle, indices.handle,
                         kSortsAll ? repeats > 0 : repeats, kSortsAll ? 32 * repeats : 32, site);
}

template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
             const LocalTensor<T>& sorted, int32_t repeats, JUMAR_SIM_SITE) {
  jumar::sim::SplitRecords(scores.handle, indices.handle, sorted.handle, 32 * repeats, site);
}

template <class T>
constexpr uint32_t GetSortLen(uint32_t records) {
  return records * 8 / sizeof(T);
}

template <class T>
constexpr uint32_t GetSortOffset(uint32_t records) {
  return GetSortLen<T>(records);
}

}  // namespace AscendC
