// Declares Ascend C's vector instructions. Most have two overloads: the count form, and the form
// that takes a mask, repeats and strides.
#pragma once

#include <stdexcept>

#include "sim/ascendc/pipe.h"

namespace AscendC {

struct BinaryRepeatParams {
  BinaryRepeatParams() = default;
  BinaryRepeatParams(jumar::sim::Field8 dst_block, jumar::sim::Field8 src0_block,
                     jumar::sim::Field8 src1_block, jumar::sim::Field8 dst_repeat,
                     jumar::sim::Field8 src0_repeat, jumar::sim::Field8 src1_repeat)
      : dstBlkStride(dst_block),
        src0BlkStride(src0_block),
        src1BlkStride(src1_block),
        dstRepStride(dst_repeat),
        src0RepStride(src0_repeat),
        src1RepStride(src1_repeat) {}

  int64_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  int64_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

struct UnaryRepeatParams {
  UnaryRepeatParams() = default;
  UnaryRepeatParams(jumar::sim::Field16 dst_block, jumar::sim::Field16 src_block,
                    jumar::sim::Field8 dst_repeat, jumar::sim::Field8 src_repeat)
      : dstBlkStride(dst_block),
        srcBlkStride(src_block),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat) {}

  int64_t dstBlkStride = 1, srcBlkStride = 1, dstRepStride = 8, srcRepStride = 8;
};

struct CopyRepeatParams {
  CopyRepeatParams() = default;
  CopyRepeatParams(jumar::sim::Field16 dst_block, jumar::sim::Field16 src_block,
                   jumar::sim::Field16 dst_repeat, jumar::sim::Field16 src_repeat)
      : dstStride(dst_block),
        srcStride(src_block),
        dstRepeatSize(dst_repeat),
        srcRepeatSize(src_repeat) {}

  int64_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

struct BrcbRepeatParams {
  BrcbRepeatParams() = default;
  BrcbRepeatParams(jumar::sim::Field16 dst_block, jumar::sim::Field16 dst_repeat)
      : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}

  int64_t dstBlkStride = 1, dstRepStride = 8;
};

// The orders that also return an index are not supported.
enum class ReduceOrder { ORDER_ONLY_VALUE };

namespace sim_detail {

using jumar::sim::Site;

template <HardEvent kEvent>
void Synchronise(Site site) {
  const TEventID id = FetchEventId(jumar::sim::EventOf(kEvent), site);
  SetFlag<kEvent>(id, site);
  WaitFlag<kEvent>(id, site);
}

// As in CANN, the scalar unit waits for the result and stores it. The first `clobbered` elements of
// `work` are left as garbage.
template <class T>
void ReduceAll(jumar::sim::Opcode opcode, const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<T>& work, int64_t clobbered, int64_t count, Site site) {
  if (count == 0) return;
  Execute({opcode, jumar::sim::Extent::Count(count), {dst.handle}, {{src.handle}}}, site);
  Synchronise<HardEvent::V_S>(site);
  const T result = dst.GetValue(0, site);
  UseWorkTensor(work.handle, clobbered, site);
  dst.SetValue(0, result, site);
  Synchronise<HardEvent::S_V>(site);
  Synchronise<HardEvent::S_MTE3>(site);
}

}  // namespace sim_detail

// The arguments after `extent` are the remaining fields of a VectorInstruction.
#define JUMAR_SIM_EXECUTE(Name, extent, ...) \
  jumar::sim::Execute({jumar::sim::Opcode::k##Name, jumar::sim::Extent::extent, __VA_ARGS__}, site)

// Each signature in sim/vector_instructions.h has a macro that declares an instruction's functions.
#define JUMAR_SIM_DECLARE_Binary(Name)                                                           \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,         \
            int64_t count, JUMAR_SIM_SITE) {                                                     \
    JUMAR_SIM_EXECUTE(Name, Count(count), {dst.handle}, {{a.handle}, {b.handle}});               \
  }                                                                                              \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,         \
            uint64_t mask, int64_t repeats, const BinaryRepeatParams& p, JUMAR_SIM_SITE) {       \
    JUMAR_SIM_EXECUTE(Name, Masked(mask, repeats), {dst.handle, p.dstBlkStride, p.dstRepStride}, \
                      {{a.handle, p.src0BlkStride, p.src0RepStride},                             \
                       {b.handle, p.src1BlkStride, p.src1RepStride}});                           \
  }

#define JUMAR_SIM_DECLARE_WithScalar(Name)                                                        \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, int64_t count, \
            JUMAR_SIM_SITE) {                                                                     \
    JUMAR_SIM_EXECUTE(Name, Count(count), {dst.handle}, {{src.handle}}, &scalar);                 \
  }                                                                                               \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, uint64_t mask, \
            int64_t repeats, const UnaryRepeatParams& p, JUMAR_SIM_SITE) {                        \
    JUMAR_SIM_EXECUTE(Name, Masked(mask, repeats), {dst.handle, p.dstBlkStride, p.dstRepStride},  \
                      {{src.handle, p.srcBlkStride, p.srcRepStride}}, &scalar);                   \
  }

#define JUMAR_SIM_DECLARE_Unary(Name)                                                              \
  template <class T>                                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t count, JUMAR_SIM_SITE) { \
    JUMAR_SIM_EXECUTE(Name, Count(count), {dst.handle}, {{src.handle}});                           \
  }                                                                                                \
  template <class T>                                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint64_t mask, int64_t repeats,  \
            const UnaryRepeatParams& p, JUMAR_SIM_SITE) {                                          \
    JUMAR_SIM_EXECUTE(Name, Masked(mask, repeats), {dst.handle, p.dstBlkStride, p.dstRepStride},   \
                      {{src.handle, p.srcBlkStride, p.srcRepStride}});                             \
  }

// Whole-repeat and block reductions take `mask` and `repeats` in opposite orders.
#define JUMAR_SIM_REDUCTION(Name, first, second, ...)                                            \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t first, int32_t second, \
            int32_t dst_repeat_stride, int32_t src_block_stride, int32_t src_repeat_stride,      \
            __VA_ARGS__) {                                                                       \
    JUMAR_SIM_EXECUTE(Name, Masked(mask, repeats), {dst.handle, 1, dst_repeat_stride},           \
                      {{src.handle, src_block_stride, src_repeat_stride}});                      \
  }
#define JUMAR_SIM_DECLARE_BlockReduce(Name) JUMAR_SIM_REDUCTION(Name, repeats, mask, JUMAR_SIM_SITE)
#define JUMAR_SIM_DECLARE_WholeSum(Name) JUMAR_SIM_REDUCTION(Name, mask, repeats, JUMAR_SIM_SITE)
#define JUMAR_SIM_DECLARE_WholeExtreme(Name) \
  JUMAR_SIM_REDUCTION(Name, mask, repeats, ReduceOrder, JUMAR_SIM_SITE)

#define JUMAR_SIM_DECLARE_TotalSum(Name)                                                      \
  template <class T, bool kSetsMask = true>                                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, \
            int64_t count, JUMAR_SIM_SITE) {                                                  \
    static_assert(kSetsMask, "the simulator does not support setting the mask by hand");      \
    sim_detail::ReduceAll(jumar::sim::Opcode::k##Name, dst, src, work, 0, count, site);       \
  }

#define JUMAR_SIM_DECLARE_TotalExtreme(Name)                                                      \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,     \
            int64_t count, bool with_index = false, JUMAR_SIM_SITE) {                             \
    if (with_index) throw std::invalid_argument("the simulator's " #Name " gives no index");      \
    const int64_t repeats = (count * sizeof(T) + 255) / 256;                                      \
    sim_detail::ReduceAll(jumar::sim::Opcode::k##Name, dst, src, work, 2 * repeats, count, site); \
  }

#define JUMAR_SIM_DECLARE_Copy(Name)                                                              \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint64_t mask, int64_t repeats, \
            const CopyRepeatParams& p, JUMAR_SIM_SITE) {                                          \
    JUMAR_SIM_EXECUTE(Name, Masked(mask, repeats), {dst.handle, p.dstStride, p.dstRepeatSize},    \
                      {{src.handle, p.srcStride, p.srcRepeatSize}});                              \
  }

#define JUMAR_SIM_DECLARE_Duplicate(Name)                                                         \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const T& scalar, int64_t count, JUMAR_SIM_SITE) {          \
    JUMAR_SIM_EXECUTE(Name, Count(count), {dst.handle}, {}, &scalar);                             \
  }                                                                                               \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const T& scalar, uint64_t mask, int64_t repeats,           \
            int64_t block_stride, int64_t repeat_stride, JUMAR_SIM_SITE) {                        \
    JUMAR_SIM_EXECUTE(Name, Masked(mask, repeats), {dst.handle, block_stride, repeat_stride}, {}, \
                      &scalar);                                                                   \
  }

#define JUMAR_SIM_DECLARE_Cast(Name)                                                             \
  template <class To, class From>                                                                \
  void Name(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode round,           \
            int64_t count, JUMAR_SIM_SITE) {                                                     \
    JUMAR_SIM_EXECUTE(Name, Count(count), {dst.handle}, {{src.handle}}, nullptr, round);         \
  }                                                                                              \
  template <class To, class From>                                                                \
  void Name(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode round,           \
            uint64_t mask, int64_t repeats, const UnaryRepeatParams& p, JUMAR_SIM_SITE) {        \
    JUMAR_SIM_EXECUTE(Name, Masked(mask, repeats), {dst.handle, p.dstBlkStride, p.dstRepStride}, \
                      {{src.handle, p.srcBlkStride, p.srcRepStride}}, nullptr, round);           \
  }

#define JUMAR_SIM_DECLARE_Brcb(Name)                                                 \
  template <class T>                                                                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats,   \
            const BrcbRepeatParams& p, JUMAR_SIM_SITE) {                             \
    JUMAR_SIM_EXECUTE(Name, Masked(256 / sizeof(T), repeats),                        \
                      {dst.handle, p.dstBlkStride, p.dstRepStride}, {{src.handle}}); \
  }

#define JUMAR_SIM_DECLARE_Gather(Name)                                                         \
  template <class T>                                                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                              \
            const LocalTensor<uint32_t>& byte_offsets, uint32_t base, uint32_t count,          \
            JUMAR_SIM_SITE) {                                                                  \
    JUMAR_SIM_EXECUTE(Name, Count(count), {dst.handle}, {{src.handle}, {byte_offsets.handle}}, \
                      &base);                                                                  \
  }

#define JUMAR_SIM_INSTRUCTION(Name, Signature, ...) JUMAR_SIM_DECLARE_##Signature(Name)
#include "sim/vector_instructions.h"

}  // namespace AscendC
