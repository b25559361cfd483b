// Declares DataCopy and DataCopyPad.
#pragma once

#include "sim/ascendc/tensor.h"

namespace AscendC {

struct DataCopyParams {
  DataCopyParams() = default;
  DataCopyParams(jumar::sim::Field16 count, jumar::sim::Field16 length,
                 jumar::sim::Field16 source_gap, jumar::sim::Field16 destination_gap)
      : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(destination_gap) {}

  int64_t blockCount = 1;
  int64_t blockLen = 0;
  int64_t srcStride = 0;
  int64_t dstStride = 0;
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
  const jumar::sim::Bursts blocks{p.blockCount, p.blockLen, p.srcStride, p.dstStride};
  jumar::sim::CopyPadIn(dst.handle, src.handle, BurstsOfBlocks(blocks, true, site), {}, site);
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p,
              JUMAR_SIM_SITE) {
  const jumar::sim::Bursts blocks{p.blockCount, p.blockLen, p.srcStride, p.dstStride};
  jumar::sim::CopyPadOut(dst.handle, src.handle, BurstsOfBlocks(blocks, false, site), site);
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& p,
                 const DataCopyPadExtParams<T>& pad, JUMAR_SIM_SITE) {
  jumar::sim::CopyPadIn(dst.handle, src.handle,
                        {p.blockCount, p.blockLen, p.srcStride, p.dstStride},
                        {pad.isPad, pad.leftPadding, pad.rightPadding, &pad.paddingValue}, site);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& p,
                 JUMAR_SIM_SITE) {
  jumar::sim::CopyPadOut(dst.handle, src.handle,
                         {p.blockCount, p.blockLen, p.srcStride, p.dstStride}, site);
}

}  // namespace AscendC
