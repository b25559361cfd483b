// Has a macro for each signature in sim/vector_instructions.h, which declares an instruction's
// functions. Most have two: the count form, and the form that takes a mask, repeats and strides.
#pragma once

#include "sim/ascendc/mask.h"

// The arguments after `extent` are the next fields of a VectorInstruction.
#define JUMAR_SIM_VECTOR(Name, extent, ...) \
  jumar::sim::VectorInstruction { jumar::sim::Opcode::k##Name, extent, __VA_ARGS__ }
#define JUMAR_SIM_EXECUTE(...) jumar::sim::Execute(JUMAR_SIM_VECTOR(__VA_ARGS__), site)

// These make an Extent from the parameters of the function that they stand in.
#define JUMAR_SIM_COUNTED jumar::sim::CountOf(count, kSetsMask)
#define JUMAR_SIM_MASKED mask.For(repeats, kSetsMask, sizeof(T))

// `U` is the type of the sources, and the last arguments are the template's types.
#define JUMAR_SIM_BINARY(Name, U, ...)                                                   \
  template <__VA_ARGS__, bool kSetsMask = true>                                          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b, \
            int64_t count, JUMAR_SIM_SITE) {                                             \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_COUNTED, {dst.handle}, {{a.handle}, {b.handle}});  \
  }                                                                                      \
  JUMAR_SIM_MASKED_BINARY(Name, U, __VA_ARGS__)

#define JUMAR_SIM_MASKED_BINARY(Name, U, ...)                                                      \
  template <__VA_ARGS__, bool kSetsMask = true>                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b,           \
            jumar::sim::Mask mask, int64_t repeats, const BinaryRepeatParams& p, JUMAR_SIM_SITE) { \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_MASKED, {dst.handle, p.dstBlkStride, p.dstRepStride},        \
                      {{a.handle, p.src0BlkStride, p.src0RepStride},                               \
                       {b.handle, p.src1BlkStride, p.src1RepStride}});                             \
  }

// Kernels take pointers to these, and so need the vendor's own signature. A call cannot deduce
// `Void`, so only a pointer finds this overload.
#define JUMAR_SIM_DECLARE_Binary(Name)                                                   \
  JUMAR_SIM_BINARY(Name, T, class T)                                                     \
  template <class T, bool kSetsMask = true, class Void>                                  \
  Void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, \
            uint64_t mask, uint8_t repeats, const BinaryRepeatParams& p) {               \
    Name<T, kSetsMask>(dst, a, b, mask, repeats, p, p.site);                             \
  }

#define JUMAR_SIM_DECLARE_WideningBinary(Name) JUMAR_SIM_BINARY(Name, U, class T, class U)

// The count form takes any type, and counts 16-bit words of it.
#define JUMAR_SIM_DECLARE_Bitwise(Name)                                                  \
  template <class T, bool kSetsMask = true>                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, \
            int64_t count, JUMAR_SIM_SITE) {                                             \
    using Words = LocalTensor<uint16_t>;                                                 \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_COUNTED, {Words(dst.handle).handle},               \
                      {{Words(a.handle).handle}, {Words(b.handle).handle}});             \
  }                                                                                      \
  JUMAR_SIM_MASKED_BINARY(Name, T, class T)

#define JUMAR_SIM_WITH_SCALAR(Name, U, ...)                                                       \
  template <__VA_ARGS__, bool kSetsMask = true>                                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, const U& scalar, int64_t count, \
            JUMAR_SIM_SITE) {                                                                     \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_COUNTED, {dst.handle}, {{src.handle}}, &scalar);            \
  }                                                                                               \
  template <__VA_ARGS__, bool kSetsMask = true>                                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, const U& scalar,                \
            jumar::sim::Mask mask, int64_t repeats, const UnaryRepeatParams& p, JUMAR_SIM_SITE) { \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_MASKED, {dst.handle, p.dstBlkStride, p.dstRepStride},       \
                      {{src.handle, p.srcBlkStride, p.srcRepStride}}, &scalar);                   \
  }

#define JUMAR_SIM_DECLARE_WithScalar(Name) JUMAR_SIM_WITH_SCALAR(Name, T, class T)
#define JUMAR_SIM_DECLARE_WideningWithScalar(Name) JUMAR_SIM_WITH_SCALAR(Name, U, class T, class U)

#define JUMAR_SIM_DECLARE_Unary(Name)                                                              \
  template <class T, bool kSetsMask = true>                                                        \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t count, JUMAR_SIM_SITE) { \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_COUNTED, {dst.handle}, {{src.handle}});                      \
  }                                                                                                \
  template <class T, bool kSetsMask = true>                                                        \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, jumar::sim::Mask mask,           \
            int64_t repeats, const UnaryRepeatParams& p, JUMAR_SIM_SITE) {                         \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_MASKED, {dst.handle, p.dstBlkStride, p.dstRepStride},        \
                      {{src.handle, p.srcBlkStride, p.srcRepStride}});                             \
  }

// Whole-repeat reductions take `mask` before `repeats`, and the others after it.
#define JUMAR_SIM_REDUCTION(Name, first, second, result_order, ...)                         \
  template <class T, bool kSetsMask = true>                                                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, first, second,            \
            int32_t dst_repeat_stride, int32_t src_block_stride, int32_t src_repeat_stride, \
            __VA_ARGS__) {                                                                  \
    auto in = JUMAR_SIM_VECTOR(Name, JUMAR_SIM_MASKED, {dst.handle, 1, dst_repeat_stride},  \
                               {{src.handle, src_block_stride, src_repeat_stride}});        \
    in.order = result_order;                                                                \
    jumar::sim::Execute(in, site);                                                          \
  }
#define JUMAR_SIM_DECLARE_BlockReduce(Name)                                                        \
  JUMAR_SIM_REDUCTION(Name, int32_t repeats, jumar::sim::Mask mask, ReduceOrder::ORDER_ONLY_VALUE, \
                      JUMAR_SIM_SITE)
#define JUMAR_SIM_DECLARE_PairReduce JUMAR_SIM_DECLARE_BlockReduce
#define JUMAR_SIM_DECLARE_WholeSum(Name)                                                           \
  JUMAR_SIM_REDUCTION(Name, jumar::sim::Mask mask, int32_t repeats, ReduceOrder::ORDER_ONLY_VALUE, \
                      JUMAR_SIM_SITE)
#define JUMAR_SIM_DECLARE_WholeExtreme(Name)                               \
  JUMAR_SIM_REDUCTION(Name, jumar::sim::Mask mask, int32_t repeats, order, \
                      ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, JUMAR_SIM_SITE)

#define JUMAR_SIM_TOTAL(Name, with_index, ...)                                                    \
  template <class T, bool kSetsMask = true>                                                       \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,     \
            int64_t count, __VA_ARGS__) {                                                         \
    auto in = JUMAR_SIM_VECTOR(Name, JUMAR_SIM_COUNTED, {dst.handle}, {{src.handle}});            \
    if (with_index) in.order = ReduceOrder::ORDER_VALUE_INDEX;                                    \
    jumar::sim::ReduceAll(in, work.handle, site);                                                 \
  }                                                                                               \
  template <class T, bool kSetsMask = true>                                                       \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,     \
            jumar::sim::Mask mask, int32_t repeats, int32_t repeat_stride, __VA_ARGS__) {         \
    auto in =                                                                                     \
        JUMAR_SIM_VECTOR(Name, JUMAR_SIM_MASKED, {dst.handle}, {{src.handle, 1, repeat_stride}}); \
    if (with_index) in.order = ReduceOrder::ORDER_VALUE_INDEX;                                    \
    jumar::sim::ReduceAll(in, work.handle, site);                                                 \
  }
#define JUMAR_SIM_DECLARE_TotalSum(Name) JUMAR_SIM_TOTAL(Name, false, JUMAR_SIM_SITE)
#define JUMAR_SIM_DECLARE_TotalExtreme(Name) \
  JUMAR_SIM_TOTAL(Name, with_index, bool with_index = false, JUMAR_SIM_SITE)

#define JUMAR_SIM_DECLARE_Copy(Name)                                                      \
  template <class T, bool kSetsMask = true>                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, jumar::sim::Mask mask,  \
            int64_t repeats, const CopyRepeatParams& p, JUMAR_SIM_SITE) {                 \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_MASKED, {dst.handle, p.dstStride, p.dstRepeatSize}, \
                      {{src.handle, p.srcStride, p.srcRepeatSize}});                      \
  }

#define JUMAR_SIM_DECLARE_Duplicate(Name)                                                       \
  template <class T, bool kSetsMask = true>                                                     \
  void Name(const LocalTensor<T>& dst, const T& scalar, int64_t count, JUMAR_SIM_SITE) {        \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_COUNTED, {dst.handle}, {}, &scalar);                      \
  }                                                                                             \
  template <class T, bool kSetsMask = true>                                                     \
  void Name(const LocalTensor<T>& dst, const T& scalar, jumar::sim::Mask mask, int64_t repeats, \
            int64_t block_stride, int64_t repeat_stride, JUMAR_SIM_SITE) {                      \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_MASKED, {dst.handle, block_stride, repeat_stride}, {},    \
                      &scalar);                                                                 \
  }

#define JUMAR_SIM_DECLARE_Cast(Name)                                                              \
  template <class To, class From, bool kSetsMask = true>                                          \
  void Name(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode round,            \
            int64_t count, JUMAR_SIM_SITE) {                                                      \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_COUNTED, {dst.handle}, {{src.handle}}, nullptr, round);     \
  }                                                                                               \
  template <class To, class From, bool kSetsMask = true>                                          \
  void Name(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode round,            \
            jumar::sim::Mask mask, int64_t repeats, const UnaryRepeatParams& p, JUMAR_SIM_SITE) { \
    using T = std::conditional_t<(sizeof(To) > sizeof(From)), To, From>;                          \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_MASKED, {dst.handle, p.dstBlkStride, p.dstRepStride},       \
                      {{src.handle, p.srcBlkStride, p.srcRepStride}}, nullptr, round);            \
  }

#define JUMAR_SIM_DECLARE_Brcb(Name)                                                  \
  template <class T>                                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats,    \
            const BrcbRepeatParams& p, JUMAR_SIM_SITE) {                              \
    const jumar::sim::Extent every_lane{jumar::sim::Extent::kPreset, 0, repeats};     \
    JUMAR_SIM_EXECUTE(Name, every_lane, {dst.handle, p.dstBlkStride, p.dstRepStride}, \
                      {{src.handle}});                                                \
  }

#define JUMAR_SIM_DECLARE_Gather(Name)                                                       \
  template <class T, bool kSetsMask = true>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                            \
            const LocalTensor<uint32_t>& byte_offsets, uint32_t base, uint32_t count,        \
            JUMAR_SIM_SITE) {                                                                \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_COUNTED, {dst.handle},                                 \
                      {{src.handle}, {byte_offsets.handle}}, &base);                         \
  }                                                                                          \
  template <class T, bool kSetsMask = true>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                            \
            const LocalTensor<uint32_t>& byte_offsets, uint32_t base, jumar::sim::Mask mask, \
            int64_t repeats, int64_t dst_repeat_stride, JUMAR_SIM_SITE) {                    \
    JUMAR_SIM_EXECUTE(Name, JUMAR_SIM_MASKED, {dst.handle, 1, dst_repeat_stride},            \
                      {{src.handle}, {byte_offsets.handle}}, &base);                         \
  }

#define JUMAR_SIM_COMPARE(...)             \
  auto in = JUMAR_SIM_VECTOR(__VA_ARGS__); \
  in.comparison = comparison;              \
  jumar::sim::Execute(in, site)

#define JUMAR_SIM_DECLARE_Compare(Name)                                                     \
  template <class T, class Bits, bool kSetsMask = true>                                     \
  void Name(const LocalTensor<Bits>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, \
            CMPMODE comparison, int64_t count, JUMAR_SIM_SITE) {                            \
    JUMAR_SIM_COMPARE(Name, JUMAR_SIM_COUNTED, {dst.handle}, {{a.handle}, {b.handle}});     \
  }                                                                                         \
  template <class T, class Bits, bool kSetsMask = true>                                     \
  void Name(const LocalTensor<Bits>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, \
            CMPMODE comparison, jumar::sim::Mask mask, int64_t repeats,                     \
            const BinaryRepeatParams& p, JUMAR_SIM_SITE) {                                  \
    JUMAR_SIM_COMPARE(Name, JUMAR_SIM_MASKED, {dst.handle},                                 \
                      {{a.handle, p.src0BlkStride, p.src0RepStride},                        \
                       {b.handle, p.src1BlkStride, p.src1RepStride}});                      \
  }

// CANN 9 calls it Compares.
#define JUMAR_SIM_DECLARE_CompareWithScalar(Name) \
  JUMAR_SIM_COMPARE_WITH_SCALAR(Name, Name) JUMAR_SIM_COMPARE_WITH_SCALAR(Compares, Name)

#define JUMAR_SIM_COMPARE_WITH_SCALAR(Function, Name)                                  \
  template <class T, class Bits, bool kSetsMask = true>                                \
  void Function(const LocalTensor<Bits>& dst, const LocalTensor<T>& src, T scalar,     \
                CMPMODE comparison, int64_t count, JUMAR_SIM_SITE) {                   \
    JUMAR_SIM_COMPARE(Name, JUMAR_SIM_COUNTED, {dst.handle}, {{src.handle}}, &scalar); \
  }                                                                                    \
  template <class T, class Bits, bool kSetsMask = true>                                \
  void Function(const LocalTensor<Bits>& dst, const LocalTensor<T>& src, T scalar,     \
                CMPMODE comparison, jumar::sim::Mask mask, int64_t repeats,            \
                const UnaryRepeatParams& p, JUMAR_SIM_SITE) {                          \
    JUMAR_SIM_COMPARE(Name, JUMAR_SIM_MASKED, {dst.handle},                            \
                      {{src.handle, p.srcBlkStride, p.srcRepStride}}, &scalar);        \
  }

#define JUMAR_SIM_SELECT(...)              \
  auto in = JUMAR_SIM_VECTOR(__VA_ARGS__); \
  in.select_mode = mode;                   \
  in.choices = &choices.handle;            \
  jumar::sim::Execute(in, site)

// The second source is a tensor or a number. Of `tensor` and `scalar`, the other is left empty.
#define JUMAR_SIM_SELECT_FROM(Name, Second, tensor, scalar)                                       \
  template <class T, class Bits, bool kSetsMask = true>                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Bits>& choices, const LocalTensor<T>& a, \
            const Second& b, SELMODE mode, int64_t count, JUMAR_SIM_SITE) {                       \
    JUMAR_SIM_SELECT(Name, JUMAR_SIM_COUNTED, {dst.handle}, {{a.handle}, {tensor}}, scalar);      \
  }                                                                                               \
  template <class T, class Bits, bool kSetsMask = true>                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Bits>& choices, const LocalTensor<T>& a, \
            const Second& b, SELMODE mode, jumar::sim::Mask mask, int64_t repeats,                \
            const BinaryRepeatParams& p, JUMAR_SIM_SITE) {                                        \
    JUMAR_SIM_SELECT(Name, JUMAR_SIM_MASKED, {dst.handle, p.dstBlkStride, p.dstRepStride},        \
                     {{a.handle, p.src0BlkStride, p.src0RepStride},                               \
                      {tensor, p.src1BlkStride, p.src1RepStride}},                                \
                     scalar);                                                                     \
  }

#define JUMAR_SIM_DECLARE_Select(Name)                           \
  JUMAR_SIM_SELECT_FROM(Name, LocalTensor<T>, b.handle, nullptr) \
  JUMAR_SIM_SELECT_FROM(Name, T, jumar::sim::Local(), &b)
