// These wrap the float32 vector instructions with the barrier that makes each result safe to use.
#pragma once

#include "architecture.h"
#include "kernel_operator.h"
#include "tiles.h"

namespace jumar::ascend {

using Floats = AscendC::LocalTensor<float>;
using Bytes = AscendC::LocalTensor<uint8_t>;

__aicore__ inline Floats AsFloats(const Bytes& raw) { return raw.ReinterpretCast<float>(); }

__aicore__ inline Bytes AsBytes(const Floats& floats) { return floats.ReinterpretCast<uint8_t>(); }

__aicore__ inline void VectorBarrier() { AscendC::PipeBarrier<PIPE_V>(); }

// Makes the event's second pipe wait for all that its first one has been given.
template <AscendC::HardEvent kEvent>
__aicore__ inline void Synchronise() {
  constexpr int32_t kId = 5;  // Memory's queues have the lower ones.
  AscendC::SetFlag<kEvent>(kId);
  AscendC::WaitFlag<kEvent>(kId);
}

enum class Op { kAdd, kSub, kMul, kDiv, kMax };

namespace vec {

#define JUMAR_WITH_TENSOR(Name)                                                                 \
  __aicore__ inline void Name(const Floats& dst, const Floats& a, const Floats& b, int32_t n) { \
    AscendC::Name(dst, a, b, n);                                                                \
    VectorBarrier();                                                                            \
  }
#define JUMAR_WITH_SCALAR(Name)                                                         \
  __aicore__ inline void Name(const Floats& dst, const Floats& a, float b, int32_t n) { \
    AscendC::Name(dst, a, b, n);                                                        \
    VectorBarrier();                                                                    \
  }
#define JUMAR_UNARY(Name)                                                      \
  __aicore__ inline void Name(const Floats& dst, const Floats& a, int32_t n) { \
    AscendC::Name(dst, a, n);                                                  \
    VectorBarrier();                                                           \
  }

JUMAR_WITH_TENSOR(Add)
JUMAR_WITH_TENSOR(Sub)
JUMAR_WITH_TENSOR(Mul)
JUMAR_WITH_TENSOR(Div)
JUMAR_WITH_TENSOR(Max)
JUMAR_WITH_SCALAR(Adds)
JUMAR_WITH_SCALAR(Muls)
JUMAR_WITH_SCALAR(Maxs)
JUMAR_WITH_SCALAR(Mins)
JUMAR_UNARY(Abs)
JUMAR_UNARY(Exp)
JUMAR_UNARY(Sqrt)

#undef JUMAR_WITH_TENSOR
#undef JUMAR_WITH_SCALAR
#undef JUMAR_UNARY

// Issues the instruction with no barrier after it, so the caller must add one.
template <Op kOp>
__aicore__ inline void Start(const Floats& dst, const Floats& a, const Floats& b, int32_t n) {
  if constexpr (kOp == Op::kAdd) AscendC::Add(dst, a, b, n);
  if constexpr (kOp == Op::kSub) AscendC::Sub(dst, a, b, n);
  if constexpr (kOp == Op::kMul) AscendC::Mul(dst, a, b, n);
  if constexpr (kOp == Op::kDiv) AscendC::Div(dst, a, b, n);
  if constexpr (kOp == Op::kMax) AscendC::Max(dst, a, b, n);
}

__aicore__ inline void Fill(const Floats& dst, float value, int32_t n) {
  AscendC::Duplicate(dst, value, n);
  VectorBarrier();
}

// Rounds up to whole numbers. A 310P leaves the values, because it has no such Cast for all floats.
__aicore__ inline void CeilIfPossible([[maybe_unused]] const Floats& values,
                                      [[maybe_unused]] int32_t n) {
#if !JUMAR_IS_310P
  AscendC::Cast(values, values, AscendC::RoundMode::CAST_CEIL, n);
  VectorBarrier();
#endif
}

// Rounds down values that fit an int32_t.
__aicore__ inline void Floor(const Floats& values, int32_t n) {
#if JUMAR_IS_310P
  AscendC::Cast(values.ReinterpretCast<int32_t>(), values, AscendC::RoundMode::CAST_FLOOR, n);
  VectorBarrier();
  AscendC::Cast(values, values.ReinterpretCast<int32_t>(), AscendC::RoundMode::CAST_NONE, n);
#else
  AscendC::Cast(values, values, AscendC::RoundMode::CAST_FLOOR, n);
#endif
  VectorBarrier();
}

// Fills a block with each of the source's words, of which there are 8 for each repeat.
template <class Word>
__aicore__ inline void FillBlocks(const AscendC::LocalTensor<Word>& blocks,
                                  const AscendC::LocalTensor<Word>& src, int32_t repeats) {
#if JUMAR_IS_310P
  // The vendor does not allow the 310P's Brcb in a kernel that has no TPipe.
  const auto words = src.template ReinterpretCast<int32_t>();
  const auto filled = blocks.template ReinterpretCast<int32_t>();
  Synchronise<AscendC::HardEvent::V_S>();
  for (int32_t word = 0; word < repeats * kBlockFloats; ++word) {
    AscendC::Duplicate(filled[word * kBlockFloats], words.GetValue(word), kBlockFloats);
  }
  Synchronise<AscendC::HardEvent::S_V>();
#else
  AscendC::Brcb(blocks, src, static_cast<uint8_t>(repeats),
                AscendC::BrcbRepeatParams(1, kRepeatFloats / kBlockFloats));
#endif
  VectorBarrier();
}

// Each repeat copies one block over its lanes. The strides count blocks, and no barrier follows.
template <class Word>
__aicore__ inline void StartSpreading(const AscendC::LocalTensor<Word>& dst,
                                      const AscendC::LocalTensor<Word>& blocks, int32_t lanes,
                                      int32_t repeats, int32_t dst_stride, int32_t src_stride) {
#if JUMAR_IS_310P
  AscendC::Adds(dst.template ReinterpretCast<int32_t>(), blocks.template ReinterpretCast<int32_t>(),
                0, static_cast<uint64_t>(lanes), static_cast<uint8_t>(repeats),
                AscendC::UnaryRepeatParams(1, 0, static_cast<uint8_t>(dst_stride),
                                           static_cast<uint8_t>(src_stride)));
#else
  AscendC::Copy(dst, blocks, static_cast<uint64_t>(lanes), static_cast<uint8_t>(repeats),
                AscendC::CopyRepeatParams(1, 0, static_cast<uint16_t>(dst_stride),
                                          static_cast<uint16_t>(src_stride)));
#endif
}

__aicore__ inline void Copy(const Floats& dst, const Floats& src, int32_t n) {
  Muls(dst, src, 1.0f, n);
}

#if JUMAR_IS_310P
// The host sends it no bfloat16. Its CAST_NONE rounds to the nearest, as CAST_RINT does elsewhere.
#define JUMAR_BFLOAT16 half
constexpr AscendC::RoundMode kToNearest = AscendC::RoundMode::CAST_NONE;
#else
#define JUMAR_BFLOAT16 bfloat16_t
constexpr AscendC::RoundMode kToNearest = AscendC::RoundMode::CAST_RINT;
#endif

// The storage type is a run-time value: it costs one scalar branch a tile, and one binary then
// serves every mix of types. Returns `raw` itself if that is float32 already, and otherwise
// `spare`.
template <class BFloat16 = JUMAR_BFLOAT16>  // A .asc host pass allows the type only in templates.
__aicore__ inline Floats Widen(const Floats& spare, const Bytes& raw, DType dtype, int32_t n) {
  if (dtype == DType::kFloat32) return AsFloats(raw);
  if (dtype == DType::kFloat16) {
    AscendC::Cast(spare, raw.ReinterpretCast<half>(), AscendC::RoundMode::CAST_NONE, n);
  } else {
    AscendC::Cast(spare, raw.ReinterpretCast<BFloat16>(), AscendC::RoundMode::CAST_NONE, n);
  }
  VectorBarrier();
  return spare;
}

template <class BFloat16 = JUMAR_BFLOAT16>
__aicore__ inline void Narrow(const Bytes& raw, const Floats& src, DType dtype, int32_t n) {
  if (dtype == DType::kFloat32) {
    AscendC::Muls(AsFloats(raw), src, 1.0f, n);
  } else if (dtype == DType::kFloat16) {
    AscendC::Cast(raw.ReinterpretCast<half>(), src, kToNearest, n);
  } else {
    AscendC::Cast(raw.ReinterpretCast<BFloat16>(), src, kToNearest, n);
  }
  VectorBarrier();
}

#undef JUMAR_BFLOAT16

// Rounds `values` to `dtype` where they are, and leaves a copy of that type in `raw`.
__aicore__ inline void Round(const Floats& values, const Bytes& raw, DType dtype, int32_t n) {
  Narrow(raw, values, dtype, n);
  Widen(values, raw, dtype, n);
}

}  // namespace vec
}  // namespace jumar::ascend
