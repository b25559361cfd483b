// Declares DataCopy and DataCopyPad, and the atomic forms of their stores.
#pragma once

#include "sim/ascendc/tensor.h"

namespace jumar::sim {

template <class Parameters>
Bursts BurstsOf(const Parameters& p) {
  return {p.blockCount, p.blockLen, p.srcStride, p.dstStride};
}

}  // namespace jumar::sim

namespace AscendC {

struct DataCopyParams {
  DataCopyParams() = default;
  DataCopyParams(jumar::sim::Field16 count, jumar::sim::Field16 length,
                 jumar::sim::Field16 source_gap, jumar::sim::Field16 destination_gap)
      : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(destination_gap) {}

  int64_t blockCount = 1;
  int64_t blockLen = 0;
  // CANN 9 has a second name for each gap.
  union {
    int64_t srcStride = 0;
    int64_t srcGap;
  };
  union {
    int64_t dstStride = 0;
    int64_t dstGap;
  };
};

struct DataCopyPadParams {
  DataCopyPadParams() = default;
  DataCopyPadParams(bool pad, jumar::sim::Field8 left, jumar::sim::Field8 right, uint64_t bits)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(bits) {}

  bool isPad = false;
  int64_t leftPadding = 0;
  int64_t rightPadding = 0;
  uint64_t paddingValue = 0;  // These are the element's bits, and not its value.
};

struct DataCopyExtParams {
  DataCopyExtParams() = default;
  DataCopyExtParams(jumar::sim::Field16 count, jumar::sim::Field32 length,
                    jumar::sim::Field32 source_gap, jumar::sim::Field32 destination_gap,
                    jumar::sim::Field32 /*reserved*/)
      : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(destination_gap) {}

  int64_t blockCount = 1;
  int64_t blockLen = 0;
  int64_t srcStride = 0;
  int64_t dstStride = 0;
  int64_t rsv = 0;
};

template <class T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() = default;
  DataCopyPadExtParams(bool pad, jumar::sim::Field8 left, jumar::sim::Field8 right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  int64_t leftPadding = 0;
  int64_t rightPadding = 0;
  T paddingValue{};
};

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, int64_t count,
              JUMAR_SIM_SITE) {
  jumar::sim::CopyIn(dst.handle, src.handle, count, site);
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, int64_t count,
              JUMAR_SIM_SITE) {
  jumar::sim::CopyOut(dst.handle, src.handle, count, site);
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t count, JUMAR_SIM_SITE) {
  jumar::sim::CopyWithin(dst.handle, src.handle, count, site);
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& p,
              JUMAR_SIM_SITE) {
  jumar::sim::CopyBlocksIn(dst.handle, src.handle, jumar::sim::BurstsOf(p), site);
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p,
              JUMAR_SIM_SITE) {
  jumar::sim::CopyBlocksOut(dst.handle, src.handle, jumar::sim::BurstsOf(p), site);
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p,
              JUMAR_SIM_SITE) {
  jumar::sim::CopyBlocksWithin(dst.handle, src.handle, jumar::sim::BurstsOf(p), site);
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& p,
                 const DataCopyPadExtParams<T>& pad, JUMAR_SIM_SITE) {
  jumar::sim::CopyPadIn(dst.handle, src.handle, jumar::sim::BurstsOf(p), UINT32_MAX,
                        {pad.isPad, pad.leftPadding, pad.rightPadding, &pad.paddingValue}, site);
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& p,
                 const DataCopyPadParams& pad, JUMAR_SIM_SITE) {
  jumar::sim::CopyPadIn(dst.handle, src.handle, jumar::sim::BurstsOf(p), UINT16_MAX,
                        {pad.isPad, pad.leftPadding, pad.rightPadding, &pad.paddingValue}, site);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& p,
                 JUMAR_SIM_SITE) {
  jumar::sim::CopyPadOut(dst.handle, src.handle, jumar::sim::BurstsOf(p), UINT32_MAX, site);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p,
                 JUMAR_SIM_SITE) {
  jumar::sim::CopyPadOut(dst.handle, src.handle, jumar::sim::BurstsOf(p), UINT16_MAX, site);
}

template <class T, TPosition = TPosition::MAX>
void SetPadValue(T value) {
  jumar::sim::SetPadValue(&value, jumar::sim::TypeOf<T>());
}

template <class T>
void SetAtomicAdd(JUMAR_SIM_SITE) {
  jumar::sim::SetAtomic(jumar::sim::Atomic::kAdd, jumar::sim::TypeOf<T>(), site);
}

template <class T>
void SetAtomicMax(JUMAR_SIM_SITE) {
  jumar::sim::SetAtomic(jumar::sim::Atomic::kMax, jumar::sim::TypeOf<T>(), site);
}

template <class T>
void SetAtomicMin(JUMAR_SIM_SITE) {
  jumar::sim::SetAtomic(jumar::sim::Atomic::kMin, jumar::sim::TypeOf<T>(), site);
}

template <class T>
void SetAtomicType(JUMAR_SIM_SITE) {
  jumar::sim::SetAtomicType(jumar::sim::TypeOf<T>(), site);
}

inline void SetAtomicNone(JUMAR_SIM_SITE) {
  jumar::sim::SetAtomic(jumar::sim::Atomic::kNone, jumar::sim::Type::kFloat, site);
}

// This is its name in CANN 9.
inline void DisableDmaAtomic(JUMAR_SIM_SITE) { SetAtomicNone(site); }

}  // namespace AscendC
