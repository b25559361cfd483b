// These copy rows of any length on a chip whose DataCopy moves only whole blocks.
//
// The scalar unit handles what is left of a row, so no byte outside the row is touched. Every
// element has an even number of bytes, so it moves 16-bit words.
#pragma once

#include "kernel_operator.h"
#include "vector.h"

namespace jumar::ascend {

class Copies {
 public:
  __aicore__ inline explicit Copies(GM_ADDR data) {
    words_.SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(data));
  }

  // Returns how much of a row's room a load fills, with the row and then with zeros.
  static __aicore__ inline int32_t LoadedBytes(const CopiedRows& rows) {
    return AlignUp(rows.length, kBlockBytes);
  }

  __aicore__ inline void Load(const Bytes& raw, int64_t offset, const CopiedRows& rows) const {
    const Words dst = raw.ReinterpretCast<uint16_t>();
    const int32_t whole = WholeWords(rows), length = rows.length / 2;
    const int32_t step = rows.room / 2, at_once = RowsAtOnce(rows);
    for (int32_t row = 0; whole > 0 && row < rows.count; row += at_once) {
      const Gaps gaps = GapsOf(rows, at_once);
      AscendC::DataCopy(dst[row * step], words_[StartOf(row, offset, rows)],
                        ParamsOf(at_once, whole, gaps.global, gaps.local));
    }
    if (whole == length) return;
    // The load pipe has waited for the buffer to be free, and will say when it is full.
    Synchronise<AscendC::HardEvent::MTE2_S>();
    for (int32_t row = 0; row < rows.count; ++row) {
      const int64_t start = StartOf(row, offset, rows);
      for (int32_t word = whole; word < whole + kBlockWords; ++word) {
        const uint16_t value = word < length ? words_.GetValue(start + word) : uint16_t{0};
        dst.SetValue(row * step + word, value);
      }
    }
    Synchronise<AscendC::HardEvent::S_MTE2>();
  }

  __aicore__ inline void Store(int64_t offset, const Bytes& raw, const CopiedRows& rows) const {
    const Words src = raw.ReinterpretCast<uint16_t>();
    const int32_t whole = WholeWords(rows), at_once = RowsAtOnce(rows);
    if (whole == 0) return StoreShortRows(offset, src, rows);
    for (int32_t row = 0; row < rows.count; row += at_once) {
      const Gaps gaps = GapsOf(rows, at_once);
      AscendC::DataCopy(words_[StartOf(row, offset, rows)], src[row * (rows.room / 2)],
                        ParamsOf(at_once, whole, gaps.local, gaps.global));
    }
    if (2 * whole != rows.length) StoreEnds(offset, src, rows);
  }

 private:
  using Words = AscendC::LocalTensor<uint16_t>;

  static constexpr int32_t kBlockWords = kBlockBytes / 2;
  // The ends of this many rows are staged at once, above all that a tiling may use.
  static constexpr int32_t kStagedRows = 256;
  static constexpr uint32_t kStagingAddress = 192 << 10;

  // These are the blocks between one row's whole blocks and the next row.
  struct Gaps {
    int32_t global;
    int32_t local;
  };

  static __aicore__ inline int32_t WholeWords(const CopiedRows& rows) {
    return rows.length / kBlockBytes * kBlockWords;
  }

  static __aicore__ inline int64_t StartOf(int32_t row, int64_t offset, const CopiedRows& rows) {
    return (offset + row * rows.pitch) / 2;
  }

  // One instruction takes all the rows only if their gap is whole blocks, and fits its 16 bits.
  static __aicore__ inline int32_t RowsAtOnce(const CopiedRows& rows) {
    const int64_t gap = rows.pitch - 2 * WholeWords(rows);
    const bool fits = gap >= 0 && gap % kBlockBytes == 0 && gap / kBlockBytes <= 0xffff;
    return fits && rows.count > 0 ? rows.count : 1;
  }

  static __aicore__ inline Gaps GapsOf(const CopiedRows& rows, int32_t at_once) {
    const int32_t whole = 2 * WholeWords(rows);
    if (at_once == 1) return {0, 0};
    return {static_cast<int32_t>((rows.pitch - whole) / kBlockBytes),
            (rows.room - whole) / kBlockBytes};
  }

  static __aicore__ inline AscendC::DataCopyParams ParamsOf(int32_t count, int32_t words,
                                                            int32_t source_gap,
                                                            int32_t destination_gap) {
    return AscendC::DataCopyParams(
        static_cast<uint16_t>(count), static_cast<uint16_t>(words / kBlockWords),
        static_cast<uint16_t>(source_gap), static_cast<uint16_t>(destination_gap));
  }

  // Stores the last 32 bytes of each row as one block, which overlaps the row's own earlier bytes.
  __aicore__ inline void StoreEnds(int64_t offset, const Words& src, const CopiedRows& rows) const {
    const Words staged(AscendC::TPosition::VECCALC, kStagingAddress, kStagedRows * kBlockWords);
    const int32_t end = rows.length / 2 - kBlockWords;
    for (int32_t first = 0; first < rows.count; first += kStagedRows) {
      const int32_t count = Smaller(kStagedRows, rows.count - first);
      Synchronise<AscendC::HardEvent::MTE3_S>();
      for (int32_t row = 0; row < count; ++row) {
        for (int32_t word = 0; word < kBlockWords; ++word) {
          const uint16_t value = src.GetValue((first + row) * (rows.room / 2) + end + word);
          staged.SetValue(row * kBlockWords + word, value);
        }
      }
      Synchronise<AscendC::HardEvent::S_MTE3>();
      for (int32_t row = 0; row < count; ++row) {
        AscendC::DataCopy(words_[StartOf(first + row, offset, rows) + end],
                          staged[row * kBlockWords], kBlockWords);
      }
    }
  }

  // A row of less than a block goes through the scalar unit's cache, which writes back whole lines.
  // So the host gives such a launch one core, and its lines are read afresh and then written back.
  __aicore__ inline void StoreShortRows(int64_t offset, const Words& src,
                                        const CopiedRows& rows) const {
    const int32_t length = rows.length / 2;
    if (length == 0) return;
    AscendC::GlobalTensor<uint16_t> dst = words_;
    Synchronise<AscendC::HardEvent::MTE3_S>();
    CleanCache();
    for (int32_t row = 0; row < rows.count; ++row) {
      const int64_t start = StartOf(row, offset, rows);
      for (int32_t word = 0; word < length; ++word) {
        dst.SetValue(start + word, src.GetValue(row * (rows.room / 2) + word));
      }
    }
    CleanCache();
    Synchronise<AscendC::HardEvent::S_MTE3>();
  }

  // The documents do not promise that cleaning one unaligned address cleans all of its line.
  __aicore__ inline void CleanCache() const {
    AscendC::DataCacheCleanAndInvalid<uint16_t, AscendC::CacheLine::ENTIRE_DATA_CACHE>(words_);
  }

  AscendC::GlobalTensor<uint16_t> words_;
};

}  // namespace jumar::ascend
