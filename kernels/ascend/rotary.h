// This kernel computes the rotary embedding. Its gradient is the same rotation, transposed.
//
// The grid's elements are whole vectors. In UB they follow one another, `pitch` apart, and so do
// the rows of each table that the tile uses.
#pragma once

#include "global_array.h"
#include "matrix.h"

namespace jumar::ascend {

class Rotary {
 public:
  __aicore__ inline Rotary(Memory& memory, const RotaryTiling& tiling, GM_ADDR x, GM_ADDR cos,
                           GM_ADDR sin, GM_ADDR y)
      : tiling_(tiling),
        p_(tiling.problem),
        pitch_(tiling.pitch),
        x_(x, p_.dtype),
        cos_(cos, p_.table_dtype),
        sin_(sin, p_.table_dtype),
        y_(y, p_.dtype),
        memory_(memory),
        values_(memory_.values),
        partners_(memory_.operand),
        cosines_(memory_.temporary),
        sines_(memory_.companion) {}

  __aicore__ inline void Process() {
    if (tiling_.pairing == Pairing::kGather) PrepareGather();
    if (tiling_.pairing == Pairing::kNeighbours) PrepareSigns();
    RunPipeline(*this, tiling_.grid);
  }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    LoadVectors(x_, slot, tile, tile.shape, p_.x_strides, p_.width, p_.dtype);
    const Shape table = TableOf(tile);
    LoadVectors(cos_, slot[tiling_.cos_start], tile, table, p_.table_strides, p_.turned,
                p_.table_dtype);
    LoadVectors(sin_, slot[tiling_.sin_start], tile, table, p_.table_strides, p_.turned,
                p_.table_dtype);
    memory_.input.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    const Bytes slot = memory_.input.DeQue();
    const Shape angles{TableOf(tile).Size(), p_.turned, pitch_};
    const Shape vectors{tile.shape.Size(), p_.width, pitch_};
    const bool shifts = tiling_.pairing == Pairing::kNeighbours;
    if (shifts) ReadPartners(partners_, values_, slot, vectors.Size(), p_.dtype);
    x_.ReadInto(values_, slot, vectors);
    const Bytes raw_sines = slot[tiling_.sin_start];
    if (shifts && p_.backward) {
      ReadPartners(sines_, cosines_, raw_sines, angles.Size(), p_.table_dtype);
    } else {
      sin_.ReadInto(sines_, raw_sines, angles);
    }
    cos_.ReadInto(cosines_, slot[tiling_.cos_start], angles);
    memory_.input.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    tiling_.pairing == Pairing::kHalves ? TurnHalves(tile) : TurnWithPartners(tile);
    const Bytes result = memory_.output.Alloc();
    vec::Narrow(result, values_, p_.dtype, tile.shape.Size() * pitch_);
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    const Bytes result = memory_.output.DeQue();
    const Shape& shape = tile.shape;
    const int32_t run = shape.columns == p_.sizes[2] ? shape.Size() : shape.columns;
    for (int32_t done = 0, row = 0; done < shape.Size(); done += run, ++row) {
      y_.Store(((tile.flat_row + row) * p_.sizes[2] + tile.column) * p_.width,
               result[done * pitch_ * BytesOf(p_.dtype)], {run, p_.width, pitch_}, p_.width);
    }
    memory_.output.Free();
  }

 private:
  // A table has one row along an axis on which the vectors share it.
  __aicore__ inline Shape TableOf(const Tile& tile) const {
    const int32_t columns = p_.table_strides[2] ? tile.shape.columns : 1;
    return {p_.table_strides[1] ? tile.shape.rows : 1, columns, columns};
  }

  __aicore__ inline void LoadVectors(const GlobalArray& array, const Bytes& dst, const Tile& tile,
                                     const Shape& shape, const int64_t (&strides)[kRotaryAxes],
                                     int32_t width, DType dtype) const {
    const int64_t first =
        tile.batch * strides[0] + tile.row * strides[1] + tile.column * strides[2];
    const int64_t step = shape.columns == 1 ? strides[1] : strides[2];
    const int32_t run = strides[1] == shape.columns * step ? shape.Size() : shape.columns;
    for (int32_t done = 0, row = 0; done < shape.Size(); done += run, ++row) {
      array.Load(dst[done * pitch_ * BytesOf(dtype)], first + row * strides[1],
                 {run, width, pitch_}, step);
    }
  }

  // Combines the first `lanes` elements of `count` vectors. The strides are in vectors.
  template <Op kOp>
  __aicore__ inline void Combine(const Floats& dst, const Floats& a, const Floats& b, int32_t lanes,
                                 int32_t count, int32_t stride, int32_t b_stride) const {
    const int32_t blocks = pitch_ / kBlockFloats;
    for (int32_t done = 0; done < count; done += kMaxRepeats) {
      for (int32_t lane = 0; lane < lanes; lane += kRepeatFloats) {
        const int32_t at = done * stride * pitch_ + lane;
        Repeated<kOp>(dst[at], a[at], b[done * b_stride * pitch_ + lane],
                      Smaller(kRepeatFloats, lanes - lane), Smaller(kMaxRepeats, count - done),
                      {stride * blocks, stride * blocks, b_stride * blocks});
      }
    }
  }

  // Multiplies each vector by its row of a table. It repeats along whichever of the tile's axes is
  // longer, as far as the strides reach.
  __aicore__ inline void Scale(const Floats& dst, const Floats& a, const Floats& table,
                               int32_t lanes, const Tile& tile) const {
    const int32_t rows = tile.shape.rows, columns = tile.shape.columns;
    const int32_t across = p_.table_strides[2] ? 1 : 0;
    const int32_t down = p_.table_strides[1] ? TableOf(tile).columns : 0;
    if (rows > columns && columns * pitch_ / kBlockFloats <= UINT8_MAX) {
      for (int32_t k = 0; k < columns; ++k) {
        Combine<Op::kMul>(dst[k * pitch_], a[k * pitch_], table[k * across * pitch_], lanes, rows,
                          columns, down);
      }
    } else {
      for (int32_t k = 0; k < rows; ++k) {
        const int32_t at = k * columns * pitch_;
        Combine<Op::kMul>(dst[at], a[at], table[k * down * pitch_], lanes, columns, 1, across);
      }
    }
    VectorBarrier();
  }

  // Both halves start on a block, so each is an operand as it stands.
  __aicore__ inline void TurnHalves(const Tile& tile) const {
    const int32_t half = p_.turned / 2, count = tile.shape.Size();
    Scale(partners_, values_[half], sines_[p_.backward ? half : 0], half, tile);
    Scale(partners_[half], values_, sines_[p_.backward ? 0 : half], half, tile);
    Scale(values_, values_, cosines_, p_.turned, tile);
    const int32_t less = p_.backward ? half : 0, more = half - less;
    Combine<Op::kSub>(values_[less], values_[less], partners_[less], half, count, 1, 1);
    Combine<Op::kAdd>(values_[more], values_[more], partners_[more], half, count, 1, 1);
    VectorBarrier();
  }

  // Two 16-bit neighbours make one word, so they change places if that is rotated by half.
  __aicore__ inline void ReadPartners(const Floats& dst, const Floats& spare, const Bytes& raw,
                                      int32_t count, DType dtype) const {
#if !JUMAR_IS_310P  // A 310P has no shifts, so its tiling always gathers.
    constexpr uint32_t kHalfWord = 16;
    const AscendC::LocalTensor<uint32_t> pairs = raw.ReinterpretCast<uint32_t>();
    AscendC::ShiftLeft(spare.ReinterpretCast<uint32_t>(), pairs, kHalfWord, count / 2);
    AscendC::ShiftRight(dst.ReinterpretCast<uint32_t>(), pairs, kHalfWord, count / 2);
    VectorBarrier();
    const AscendC::LocalTensor<int32_t> rotated = spare.ReinterpretCast<int32_t>();
    AscendC::Add(rotated, rotated, dst.ReinterpretCast<int32_t>(), count / 2);
    VectorBarrier();
    vec::Widen(dst, AsBytes(spare), dtype, count);
#endif
  }

  // Gives neighbours the signs of their sines, from a word that holds -1 and 1 in float16.
  __aicore__ inline void PrepareSigns() const {
    const uint32_t signs = p_.backward ? 0xbc003c00u : 0x3c00bc00u;
    AscendC::Duplicate(values_.ReinterpretCast<uint32_t>(), signs, pitch_ / 2);
    VectorBarrier();
    vec::Widen(memory_.row_vectors, AsBytes(values_), DType::kFloat16, pitch_);
  }

  // Gives each element of a tile its partner's byte offset, and each lane the sign of its sine.
  __aicore__ inline void PrepareGather() const {
    const AscendC::LocalTensor<int32_t> offsets = memory_.row_sums.ReinterpretCast<int32_t>();
    const int32_t half = p_.turned / 2, bytes = sizeof(float);
    for (int32_t lane = 0; lane < pitch_; ++lane) {
      const bool leads = p_.interleaved ? lane % 2 == 0 : lane < half;
      const int32_t distance = lane >= p_.turned ? 0 : p_.interleaved ? 1 : half;
      offsets.SetValue(lane, (leads ? lane + distance : lane - distance) * bytes);
      memory_.row_vectors.SetValue(lane, leads == p_.backward ? 1.0f : -1.0f);
    }
    Synchronise<AscendC::HardEvent::S_V>();
    const int32_t total = tiling_.grid.tile_rows * tiling_.grid.tile_columns * pitch_;
    for (int32_t done = pitch_; done < total; done *= 2) {
      AscendC::Adds(offsets[done], offsets, done * bytes, Smaller(done, total - done));
      VectorBarrier();
    }
  }

  __aicore__ inline void GatherPartners(const Floats& from, int32_t count) const {
    AscendC::Gather(partners_, from, memory_.row_sums.ReinterpretCast<uint32_t>(), 0u,
                    static_cast<uint32_t>(count * pitch_));
    VectorBarrier();
  }

  __aicore__ inline void TurnWithPartners(const Tile& tile) const {
    const int32_t count = tile.shape.Size(), angles = TableOf(tile).Size();
    const bool gathers = tiling_.pairing == Pairing::kGather,
               gathers_sines = gathers && p_.backward;
    if (gathers_sines) GatherPartners(sines_, angles);
    Combine<Op::kMul>(sines_, gathers_sines ? partners_ : sines_, memory_.row_vectors, p_.turned,
                      angles, 1, 0);
    VectorBarrier();
    if (gathers) GatherPartners(values_, count);
    Scale(partners_, partners_, sines_, p_.turned, tile);
    Scale(values_, values_, cosines_, p_.turned, tile);
    Combine<Op::kAdd>(values_, values_, partners_, p_.turned, count, 1, 1);
    VectorBarrier();
  }

  const RotaryTiling& tiling_;
  const RotaryProblem& p_;
  int32_t pitch_;
  GlobalArray x_;
  GlobalArray cos_;
  GlobalArray sin_;
  GlobalArray y_;
  Memory& memory_;
  Floats values_;
  Floats partners_;
  Floats cosines_;
  Floats sines_;
};

using RotaryBackward = Rotary;

}  // namespace jumar::ascend
