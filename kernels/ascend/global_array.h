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

  // Loads rows that are `pitch` apart. In UB each is padded with zeros, by less than two blocks, so
  // an unaligned tail needs no padded copy of the tensor.
  __aicore__ inline void Load(const Bytes& dst, int64_t offset, const Shape& shape,
                              int64_t pitch = 0) const {
    const int32_t room = shape.pitch * element_bytes_;
    // One block is the most that can be asked for, but the padding also runs on to a block's end.
    const int32_t padding = Smaller(room - shape.columns * element_bytes_, kBlockBytes);
    const AscendC::DataCopyPadExtParams<uint8_t> pad(padding != 0, 0, static_cast<uint8_t>(padding),
                                                     0);
    const Bursts bursts = Plan(shape, pitch);
    for (int32_t row = 0; row < shape.rows; row += bursts.rows) {
      AscendC::DataCopyPad(
          dst[row * room], bytes_[(offset + row * pitch) * element_bytes_],
          AscendC::DataCopyExtParams(bursts.count, bursts.length, bursts.gap, 0, 0), pad);
    }
  }

  // The reverse; the padding stays behind.
  __aicore__ inline void Store(int64_t offset, const Bytes& src, const Shape& shape,
                               int64_t pitch = 0) const {
    const int32_t room = shape.pitch * element_bytes_;
    const uint32_t spare_blocks = (room - shape.columns * element_bytes_) / kBlockBytes;
    const Bursts bursts = Plan(shape, pitch);
    for (int32_t row = 0; row < shape.rows; row += bursts.rows) {
      AscendC::DataCopyPad(
          bytes_[(offset + row * pitch) * element_bytes_], src[row * room],
          AscendC::DataCopyExtParams(bursts.count, bursts.length, spare_blocks, bursts.gap, 0));
    }
  }

  __aicore__ inline void LoadTile(const Bytes& dst, const Tile& tile, int64_t pitch) const {
    Load(dst, tile.flat_row * pitch + tile.column, tile.shape, pitch);
  }

  __aicore__ inline void StoreTile(const Bytes& src, const Tile& tile, int64_t pitch) const {
    Store(tile.flat_row * pitch + tile.column, src, tile.shape, pitch);
  }

 private:
  // One copy instruction, which moves `rows` rows.
  struct Bursts {
    int32_t rows;
    uint16_t count;
    uint32_t length;
    uint32_t gap;
  };

  __aicore__ inline Bursts Plan(const Shape& shape, int64_t pitch) const {
    const int32_t rows = shape.rows, length = shape.columns * element_bytes_;
    const int64_t gap = pitch * element_bytes_ - length;
    // The instruction's gap is an unsigned 32-bit field: expanded and far-apart rows go one by one.
    if (gap < 0 || gap > 0xffffffffLL) return {1, 1, static_cast<uint32_t>(length), 0};
    if (gap == 0 && shape.columns == shape.pitch) {
      return {rows, 1, static_cast<uint32_t>(rows * length), 0};
    }
    return {rows, static_cast<uint16_t>(rows), static_cast<uint32_t>(length),
            static_cast<uint32_t>(gap)};
  }

  AscendC::GlobalTensor<uint8_t> bytes_;
  int32_t element_bytes_;
};

}  // namespace jumar::ascend
