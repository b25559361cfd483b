// These wrap the float32 vector instructions with the barrier that makes each result safe to use.
#pragma once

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

__aicore__ inline void Ceil(const Floats& dst, const Floats& src, int32_t n) {
  AscendC::Cast(dst, src, AscendC::RoundMode::CAST_CEIL, n);
  VectorBarrier();
}

__aicore__ inline void Copy(const Floats& dst, const Floats& src, int32_t n) {
  Muls(dst, src, 1.0f, n);
}

// The storage type is a run-time value: it costs one scalar branch a tile, and one binary then
// serves every mix of types. Returns `raw` itself if that is float32 already, and otherwise
// `spare`.
template <class BFloat16 = bfloat16_t>  // A .asc host pass allows the type only in templates.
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

template <class BFloat16 = bfloat16_t>
__aicore__ inline void Narrow(const Bytes& raw, const Floats& src, DType dtype, int32_t n) {
  if (dtype == DType::kFloat32) {
    AscendC::Muls(AsFloats(raw), src, 1.0f, n);
  } else if (dtype == DType::kFloat16) {
    AscendC::Cast(raw.ReinterpretCast<half>(), src, AscendC::RoundMode::CAST_RINT, n);
  } else {
    AscendC::Cast(raw.ReinterpretCast<BFloat16>(), src, AscendC::RoundMode::CAST_RINT, n);
  }
  VectorBarrier();
}

// Rounds `values` to `dtype` where they are, and leaves a copy of that type in `raw`.
__aicore__ inline void Round(const Floats& values, const Bytes& raw, DType dtype, int32_t n) {
  Narrow(raw, values, dtype, n);
  Widen(values, raw, dtype, n);
}

}  // namespace vec
}  // namespace jumar::ascend
