// A GlobalArray copies between an array in global memory and the unified buffer (UB).
#pragma once

#include "kernel_operator.h"
#include "vector.h"

namespace jumar::ascend {

// Unless it is kAnyDType, `kDtype` stands in for the constructor's, and its branches fold away.
template <DType kDtype>
class GlobalArrayOf {
 public:
  __aicore__ inline GlobalArrayOf(GM_ADDR data, DType dtype)
      : dtype_(dtype), element_bytes_(BytesOf(dtype)) {
    bytes_.SetGlobalBuffer(data);
  }

  __aicore__ inline DType Type() const { return kDtype == kAnyDType ? dtype_ : kDtype; }
  __aicore__ inline int32_t ElementSize() const {
    return kDtype == kAnyDType ? element_bytes_ : BytesOf(kDtype);
  }
  __aicore__ inline bool Exists() const { return Type() != DType::kAbsent; }
  __aicore__ inline bool IsFloat32() const { return Type() == DType::kFloat32; }

  // Loads rows that are `pitch` apart. In UB each is padded with zeros, so an unaligned tail needs
  // no padded copy of the tensor. Past two blocks, the padding is left to Read.
  __aicore__ inline void Load(const Bytes& dst, int64_t offset, const Shape& shape,
                              int64_t pitch = 0) const {
    const int32_t room = shape.pitch * ElementSize(), padding = PaddingOf(shape);
    const AscendC::DataCopyPadExtParams<uint8_t> pad(padding != 0, 0, static_cast<uint8_t>(padding),
                                                     0);
    const uint32_t spare_blocks = (room - LoadedBytes(shape)) / kBlockBytes;
    const Bursts bursts = Plan(shape, pitch);
    for (int32_t row = 0; row < shape.rows; row += bursts.rows) {
      AscendC::DataCopyPad(
          dst[row * room], bytes_[(offset + row * pitch) * ElementSize()],
          AscendC::DataCopyExtParams(bursts.count, bursts.length, bursts.gap, spare_blocks, 0),
          pad);
    }
  }

  // Returns the loaded values as float32: in `raw` if they need no widening, or else in `spare`.
  __aicore__ inline Floats Read(const Floats& spare, const Bytes& raw, const Shape& shape) const {
    const int32_t room = shape.pitch * ElementSize();
    const int32_t rows = room / kBlockBytes <= UINT8_MAX ? shape.rows : 1;  // A stride has 8 bits.
    constexpr int32_t kRepeatBytes = kRepeatFloats * sizeof(float);
    for (int32_t byte = LoadedBytes(shape); byte < room; byte += kRepeatBytes) {
      for (int32_t row = 0; row < shape.rows; row += rows) {
        const uint64_t lanes = Smaller(room - byte, kRepeatBytes) / sizeof(float);
        AscendC::Duplicate(AsFloats(raw[row * room + byte]), 0.0f, lanes, rows, 1,
                           static_cast<uint8_t>(room / kBlockBytes));
      }
      VectorBarrier();
    }
    return vec::Widen(spare, raw, Type(), shape.Size());
  }

  __aicore__ inline void ReadInto(const Floats& dst, const Bytes& raw, const Shape& shape) const {
    const Floats values = Read(dst, raw, shape);
    if (IsFloat32()) vec::Copy(dst, values, shape.Size());
  }

  // Stores rows `pitch` apart, without their padding.
  __aicore__ inline void Store(int64_t offset, const Bytes& src, const Shape& shape,
                               int64_t pitch = 0) const {
    const int32_t room = shape.pitch * ElementSize();
    const uint32_t spare_blocks = (room - shape.columns * ElementSize()) / kBlockBytes;
    const Bursts bursts = Plan(shape, pitch);
    for (int32_t row = 0; row < shape.rows; row += bursts.rows) {
      AscendC::DataCopyPad(
          bytes_[(offset + row * pitch) * ElementSize()], src[row * room],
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
  // These are the parameters of one copy instruction, which moves `rows` rows.
  struct Bursts {
    int32_t rows;
    uint16_t count;
    uint32_t length;
    uint32_t gap;
  };

  // A copy takes at most one block of padding, and then pads on to the next block boundary.
  __aicore__ inline int32_t PaddingOf(const Shape& shape) const {
    return Smaller((shape.pitch - shape.columns) * ElementSize(), kBlockBytes);
  }

  __aicore__ inline int32_t LoadedBytes(const Shape& shape) const {
    return AlignUp(shape.columns * ElementSize() + PaddingOf(shape), kBlockBytes);
  }

  __aicore__ inline Bursts Plan(const Shape& shape, int64_t pitch) const {
    const int32_t rows = shape.rows, length = shape.columns * ElementSize();
    const int64_t gap = pitch * ElementSize() - length;
    // The instruction's gap is an unsigned 32-bit field: expanded and far-apart rows go one by one.
    if (gap < 0 || gap > 0xffffffffLL) return {1, 1, static_cast<uint32_t>(length), 0};
    if (gap == 0 && shape.columns == shape.pitch) {
      return {rows, 1, static_cast<uint32_t>(rows * length), 0};
    }
    return {rows, static_cast<uint16_t>(rows), static_cast<uint32_t>(length),
            static_cast<uint32_t>(gap)};
  }

  AscendC::GlobalTensor<uint8_t> bytes_;
  DType dtype_;
  int32_t element_bytes_;
};

using GlobalArray = GlobalArrayOf<kAnyDType>;

}  // namespace jumar::ascend
