// These copy rows of any length with DataCopyPad. block_copies.h does so on a chip that lacks it.
#pragma once

#include "kernel_operator.h"
#include "vector.h"

namespace jumar::ascend {

class Copies {
 public:
  __aicore__ inline explicit Copies(GM_ADDR data) { bytes_.SetGlobalBuffer(data); }

  // Returns how much of a row's room a load fills, with the row and then with zeros.
  static __aicore__ inline int32_t LoadedBytes(const CopiedRows& rows) {
    return AlignUp(rows.length + PaddingOf(rows), kBlockBytes);
  }

  __aicore__ inline void Load(const Bytes& dst, int64_t offset, const CopiedRows& rows) const {
    const int32_t padding = PaddingOf(rows);
    const AscendC::DataCopyPadExtParams<uint8_t> pad(padding != 0, 0, static_cast<uint8_t>(padding),
                                                     0);
    const uint32_t spare_blocks = (rows.room - LoadedBytes(rows)) / kBlockBytes;
    const Bursts bursts = Plan(rows);
    for (int32_t row = 0; row < rows.count; row += bursts.rows) {
      AscendC::DataCopyPad(
          dst[row * rows.room], bytes_[offset + row * rows.pitch],
          AscendC::DataCopyExtParams(bursts.count, bursts.length, bursts.gap, spare_blocks, 0),
          pad);
    }
  }

  __aicore__ inline void Store(int64_t offset, const Bytes& src, const CopiedRows& rows) const {
    const uint32_t spare_blocks = (rows.room - rows.length) / kBlockBytes;
    const Bursts bursts = Plan(rows);
    for (int32_t row = 0; row < rows.count; row += bursts.rows) {
      AscendC::DataCopyPad(
          bytes_[offset + row * rows.pitch], src[row * rows.room],
          AscendC::DataCopyExtParams(bursts.count, bursts.length, spare_blocks, bursts.gap, 0));
    }
  }

 private:
  // These are the parameters of one copy instruction, which moves `rows` rows.
  struct Bursts {
    int32_t rows;
    uint16_t count;
    uint32_t length;
    uint32_t gap;
  };

  // A copy takes at most one block of padding, and then pads on to the next block boundary.
  static __aicore__ inline int32_t PaddingOf(const CopiedRows& rows) {
    return Smaller(rows.room - rows.length, kBlockBytes);
  }

  static __aicore__ inline Bursts Plan(const CopiedRows& rows) {
    const uint32_t length = static_cast<uint32_t>(rows.length);
    const int64_t gap = rows.pitch - rows.length;
    // The instruction's gap is an unsigned 32-bit field: expanded and far-apart rows go one by one.
    if (gap < 0 || gap > 0xffffffffLL) return {1, 1, length, 0};
    if (gap == 0 && rows.length == rows.room) return {rows.count, 1, rows.count * length, 0};
    return {rows.count, static_cast<uint16_t>(rows.count), length, static_cast<uint32_t>(gap)};
  }

  AscendC::GlobalTensor<uint8_t> bytes_;
};

}  // namespace jumar::ascend
