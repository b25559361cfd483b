// An array in global memory, and the copies between it and UB.
#pragma once

#include "kernel_operator.h"
#include "vector.h"

namespace jumar::ascend {

class GlobalArray {
 public:
  __aicore__ inline GlobalArray(GM_ADDR data, DType dtype) : element_bytes_(BytesOf(dtype)) {
    bytes_.SetGlobalBuffer(data);
  }

  // Loads `rows` runs of `columns` elements, `pitch` apart. In UB each is padded with zeros to a
  // whole block, so an unaligned tail needs no padded copy of the tensor.
  __aicore__ inline void Load(const Bytes& dst, int64_t offset, int32_t columns, int32_t rows = 1,
                              int64_t pitch = 0) const {
    const int32_t length = columns * element_bytes_;
    const int32_t padding = AlignUp(length, kBlockBytes) - length;
    const AscendC::DataCopyPadExtParams<uint8_t> pad(padding != 0, 0, static_cast<uint8_t>(padding),
                                                     0);
    const Bursts bursts = Plan(length, rows, pitch);
    for (int32_t row = 0; row < rows; row += bursts.rows) {
      AscendC::DataCopyPad(
          dst[row * (length + padding)], bytes_[(offset + row * pitch) * element_bytes_],
          AscendC::DataCopyExtParams(bursts.count, bursts.length, bursts.gap, 0, 0), pad);
    }
  }

  // The reverse; the padding stays behind.
  __aicore__ inline void Store(int64_t offset, const Bytes& src, int32_t columns, int32_t rows = 1,
                               int64_t pitch = 0) const {
    const int32_t length = columns * element_bytes_;
    const Bursts bursts = Plan(length, rows, pitch);
    for (int32_t row = 0; row < rows; row += bursts.rows) {
      AscendC::DataCopyPad(
          bytes_[(offset + row * pitch) * element_bytes_], src[row * AlignUp(length, kBlockBytes)],
          AscendC::DataCopyExtParams(bursts.count, bursts.length, 0, bursts.gap, 0));
    }
  }

  __aicore__ inline void LoadTile(const Bytes& dst, const Tile& tile, int64_t pitch,
                                  int64_t origin = 0) const {
    Load(dst, origin + tile.row * pitch + tile.column, tile.shape.columns, tile.shape.rows, pitch);
  }

  __aicore__ inline void StoreTile(const Bytes& src, const Tile& tile, int64_t pitch) const {
    Store(tile.row * pitch + tile.column, src, tile.shape.columns, tile.shape.rows, pitch);
  }

 private:
  // One copy instruction, which moves `rows` rows.
  struct Bursts {
    int32_t rows;
    uint16_t count;
    uint32_t length;
    uint32_t gap;
  };

  __aicore__ inline Bursts Plan(int32_t length, int32_t rows, int64_t pitch) const {
    const int64_t gap = pitch * element_bytes_ - length;
    // The instruction's gap is an unsigned 32-bit field: expanded and far-apart rows go one by one.
    if (gap < 0 || gap > 0xffffffffLL) return {1, 1, static_cast<uint32_t>(length), 0};
    if (gap == 0 && length % kBlockBytes == 0) {
      return {rows, 1, static_cast<uint32_t>(rows * length), 0};
    }
    return {rows, static_cast<uint16_t>(rows), static_cast<uint32_t>(length),
            static_cast<uint32_t>(gap)};
  }

  AscendC::GlobalTensor<uint8_t> bytes_;
  int32_t element_bytes_;
};

}  // namespace jumar::ascend
