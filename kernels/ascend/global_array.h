// A GlobalArray copies between an array in global memory and the unified buffer (UB).
#pragma once

#include "kernel_operator.h"
#include "vector.h"

#if JUMAR_IS_310P
#include "block_copies.h"
#else
#include "padded_copies.h"
#endif

namespace jumar::ascend {

// Unless it is kAnyDType, `kDtype` stands in for the constructor's, and its branches fold away.
template <DType kDtype>
class GlobalArrayOf {
 public:
  __aicore__ inline GlobalArrayOf(GM_ADDR data, DType dtype)
      : copies_(data), dtype_(dtype), element_bytes_(BytesOf(dtype)) {}

  __aicore__ inline DType Type() const { return kDtype == kAnyDType ? dtype_ : kDtype; }
  __aicore__ inline int32_t ElementSize() const {
    return kDtype == kAnyDType ? element_bytes_ : BytesOf(kDtype);
  }
  __aicore__ inline bool Exists() const { return Type() != DType::kAbsent; }
  __aicore__ inline bool IsFloat32() const { return Type() == DType::kFloat32; }

  // Loads rows that are `pitch` apart. In UB each is padded with zeros, so an unaligned tail needs
  // no padded copy of the tensor. Padding that the copy does not reach is left to Read.
  __aicore__ inline void Load(const Bytes& dst, int64_t offset, const Shape& shape,
                              int64_t pitch = 0) const {
    copies_.Load(dst, offset * ElementSize(), RowsOf(shape, pitch));
  }

  // Returns the loaded values as float32: in `raw` if they need no widening, or else in `spare`.
  __aicore__ inline Floats Read(const Floats& spare, const Bytes& raw, const Shape& shape) const {
    const int32_t room = shape.pitch * ElementSize();
    const int32_t rows = room / kBlockBytes <= UINT8_MAX ? kMaxRepeats : 1;  // A stride has 8 bits.
    constexpr int32_t kRepeatBytes = kRepeatFloats * sizeof(float);
    for (int32_t byte = Copies::LoadedBytes(RowsOf(shape, 0)); byte < room; byte += kRepeatBytes) {
      for (int32_t row = 0; row < shape.rows; row += rows) {
        const uint64_t lanes = Smaller(room - byte, kRepeatBytes) / sizeof(float);
        AscendC::Duplicate(AsFloats(raw[row * room + byte]), 0.0f, lanes,
                           Smaller(rows, shape.rows - row), 1,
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
    copies_.Store(offset * ElementSize(), src, RowsOf(shape, pitch));
  }

  // Only a backward kernel reads statistics, and a 310P runs none.
  __aicore__ inline void StoreStatistics(int64_t offset, const Bytes& src, const Shape& shape,
                                         int64_t pitch) const {
    if (!JUMAR_IS_310P) Store(offset, src, shape, pitch);
  }

  __aicore__ inline void LoadTile(const Bytes& dst, const Tile& tile, int64_t pitch) const {
    Load(dst, tile.flat_row * pitch + tile.column, tile.shape, pitch);
  }

  __aicore__ inline void StoreTile(const Bytes& src, const Tile& tile, int64_t pitch) const {
    Store(tile.flat_row * pitch + tile.column, src, tile.shape, pitch);
  }

 private:
  __aicore__ inline CopiedRows RowsOf(const Shape& shape, int64_t pitch) const {
    const int32_t size = ElementSize();
    return {shape.rows, shape.columns * size, shape.pitch * size, pitch * size};
  }

  Copies copies_;
  DType dtype_;
  int32_t element_bytes_;
};

using GlobalArray = GlobalArrayOf<kAnyDType>;

}  // namespace jumar::ascend
