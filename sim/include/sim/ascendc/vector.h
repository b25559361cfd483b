// The vector instructions, each in its count form and its (mask, repeat, strides) form.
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

// The forms that also return an index are not supported.
enum class ReduceOrder { ORDER_ONLY_VALUE };

namespace sim_detail {

using jumar::sim::Extent;
using jumar::sim::Local;
using jumar::sim::Opcode;
using jumar::sim::Site;

inline void Binary(Opcode opcode, Extent extent, const Local& dst, const Local& a, const Local& b,
                   const BinaryRepeatParams& p, Site site) {
  Execute({opcode,
           extent,
           {dst, p.dstBlkStride, p.dstRepStride},
           {{a, p.src0BlkStride, p.src0RepStride}, {b, p.src1BlkStride, p.src1RepStride}}},
          site);
}

struct Strides {
  Strides(int64_t dst_block = 1, int64_t src_block = 1, int64_t dst_repeat = 8,
          int64_t src_repeat = 8)
      : dstBlkStride(dst_block),
        srcBlkStride(src_block),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat) {}
  Strides(const UnaryRepeatParams& p)
      : Strides(p.dstBlkStride, p.srcBlkStride, p.dstRepStride, p.srcRepStride) {}

  int64_t dstBlkStride, srcBlkStride, dstRepStride, srcRepStride;
};

inline void Unary(Opcode opcode, Extent extent, const Local& dst, const Local& src,
                  const void* scalar, const Strides& p, Site site,
                  RoundMode round = RoundMode::CAST_NONE) {
  Execute({opcode,
           extent,
           {dst, p.dstBlkStride, p.dstRepStride},
           {{src, p.srcBlkStride, p.srcRepStride}, {}},
           scalar,
           round},
          site);
}

template <HardEvent kEvent>
void Synchronise(Site site) {
  const TEventID id = FetchEventId(jumar::sim::EventOf(kEvent), site);
  SetFlag<kEvent>(id, site);
  WaitFlag<kEvent>(id, site);
}

// As in CANN, the scalar unit waits for the result and stores it. `spoiled` elements of `work` are
// left as garbage.
template <class T>
void ReduceAll(Opcode opcode, const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<T>& work, int64_t spoiled, int64_t count, Site site) {
  if (count == 0) return;
  Unary(opcode, Extent::Count(count), dst.handle, src.handle, nullptr, {}, site);
  Synchronise<HardEvent::V_S>(site);
  const T result = dst.GetValue(0, site);
  UseWorkTensor(work.handle, spoiled, site);
  dst.SetValue(0, result, site);
  Synchronise<HardEvent::S_V>(site);
  Synchronise<HardEvent::S_MTE3>(site);
}

}  // namespace sim_detail

#define JUMAR_SIM_BINARY(Name)                                                                    \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,          \
            int64_t count, JUMAR_SIM_SITE) {                                                      \
    sim_detail::Binary(sim_detail::Opcode::k##Name, sim_detail::Extent::Count(count), dst.handle, \
                       a.handle, b.handle, {}, site);                                             \
  }                                                                                               \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,          \
            uint64_t mask, int64_t repeats, const BinaryRepeatParams& p, JUMAR_SIM_SITE) {        \
    sim_detail::Binary(sim_detail::Opcode::k##Name, sim_detail::Extent::Masked(mask, repeats),    \
                       dst.handle, a.handle, b.handle, p, site);                                  \
  }

#define JUMAR_SIM_WITH_SCALAR(Name)                                                               \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, int64_t count, \
            JUMAR_SIM_SITE) {                                                                     \
    sim_detail::Unary(sim_detail::Opcode::k##Name, sim_detail::Extent::Count(count), dst.handle,  \
                      src.handle, &scalar, {}, site);                                             \
  }                                                                                               \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, uint64_t mask, \
            int64_t repeats, const UnaryRepeatParams& p, JUMAR_SIM_SITE) {                        \
    sim_detail::Unary(sim_detail::Opcode::k##Name, sim_detail::Extent::Masked(mask, repeats),     \
                      dst.handle, src.handle, &scalar, p, site);                                  \
  }

#define JUMAR_SIM_UNARY(Name)                                                                      \
  template <class T>                                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t count, JUMAR_SIM_SITE) { \
    sim_detail::Unary(sim_detail::Opcode::k##Name, sim_detail::Extent::Count(count), dst.handle,   \
                      src.handle, nullptr, {}, site);                                              \
  }                                                                                                \
  template <class T>                                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint64_t mask, int64_t repeats,  \
            const UnaryRepeatParams& p, JUMAR_SIM_SITE) {                                          \
    sim_detail::Unary(sim_detail::Opcode::k##Name, sim_detail::Extent::Masked(mask, repeats),      \
                      dst.handle, src.handle, nullptr, p, site);                                   \
  }

#define JUMAR_SIM_REDUCTION(Name, first, second, ...)                                            \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t first, int32_t second, \
            int32_t dst_repeat_stride, int32_t src_block_stride, int32_t src_repeat_stride,      \
            __VA_ARGS__) {                                                                       \
    sim_detail::Unary(sim_detail::Opcode::k##Name, sim_detail::Extent::Masked(mask, repeats),    \
                      dst.handle, src.handle, nullptr,                                           \
                      {1, src_block_stride, dst_repeat_stride, src_repeat_stride}, site);        \
  }

JUMAR_SIM_BINARY(Add)
JUMAR_SIM_BINARY(Sub)
JUMAR_SIM_BINARY(Mul)
JUMAR_SIM_BINARY(Div)
JUMAR_SIM_BINARY(Max)
JUMAR_SIM_BINARY(Min)
JUMAR_SIM_BINARY(MulAddDst)
JUMAR_SIM_BINARY(FusedMulAdd)
JUMAR_SIM_WITH_SCALAR(Adds)
JUMAR_SIM_WITH_SCALAR(Muls)
JUMAR_SIM_WITH_SCALAR(Maxs)
JUMAR_SIM_WITH_SCALAR(Mins)
JUMAR_SIM_WITH_SCALAR(Axpy)
JUMAR_SIM_UNARY(Abs)
JUMAR_SIM_UNARY(Relu)
JUMAR_SIM_UNARY(Exp)
JUMAR_SIM_UNARY(Ln)
JUMAR_SIM_UNARY(Sqrt)
JUMAR_SIM_UNARY(Rsqrt)
JUMAR_SIM_UNARY(Reciprocal)
// The two kinds take mask and repeats in opposite orders.
JUMAR_SIM_REDUCTION(WholeReduceSum, mask, repeats, JUMAR_SIM_SITE)
JUMAR_SIM_REDUCTION(WholeReduceMax, mask, repeats, ReduceOrder, JUMAR_SIM_SITE)
JUMAR_SIM_REDUCTION(BlockReduceSum, repeats, mask, JUMAR_SIM_SITE)
JUMAR_SIM_REDUCTION(BlockReduceMax, repeats, mask, JUMAR_SIM_SITE)

#undef JUMAR_SIM_BINARY
#undef JUMAR_SIM_WITH_SCALAR
#undef JUMAR_SIM_UNARY
#undef JUMAR_SIM_REDUCTION

template <class T, bool kSetsMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
               int64_t count, JUMAR_SIM_SITE) {
  static_assert(kSetsMask, "the simulator does not support setting the mask by hand");
  sim_detail::ReduceAll(sim_detail::Opcode::kReduceSum, dst, src, work, 0, count, site);
}

template <class T>
void ReduceMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
               int64_t count, bool with_index = false, JUMAR_SIM_SITE) {
  if (with_index) throw std::invalid_argument("the simulator's ReduceMax gives no index");
  const int64_t repeats = (count * sizeof(T) + 255) / 256;
  sim_detail::ReduceAll(sim_detail::Opcode::kReduceMax, dst, src, work, 2 * repeats, count, site);
}

template <class T>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint64_t mask, int64_t repeats,
          const CopyRepeatParams& p, JUMAR_SIM_SITE) {
  sim_detail::Unary(sim_detail::Opcode::kCopy, sim_detail::Extent::Masked(mask, repeats),
                    dst.handle, src.handle, nullptr,
                    {p.dstStride, p.srcStride, p.dstRepeatSize, p.srcRepeatSize}, site);
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, const T& scalar, int64_t count, JUMAR_SIM_SITE) {
  sim_detail::Unary(sim_detail::Opcode::kDuplicate, sim_detail::Extent::Count(count), dst.handle,
                    {}, &scalar, {}, site);
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, const T& scalar, uint64_t mask, int64_t repeats,
               int64_t block_stride, int64_t repeat_stride, JUMAR_SIM_SITE) {
  sim_detail::Unary(sim_detail::Opcode::kDuplicate, sim_detail::Extent::Masked(mask, repeats),
                    dst.handle, {}, &scalar, {block_stride, 1, repeat_stride, 8}, site);
}

template <class To, class From>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode round, int64_t count,
          JUMAR_SIM_SITE) {
  sim_detail::Unary(sim_detail::Opcode::kCast, sim_detail::Extent::Count(count), dst.handle,
                    src.handle, nullptr, {}, site, round);
}

template <class To, class From>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode round, uint64_t mask,
          int64_t repeats, const UnaryRepeatParams& p, JUMAR_SIM_SITE) {
  sim_detail::Unary(sim_detail::Opcode::kCast, sim_detail::Extent::Masked(mask, repeats),
                    dst.handle, src.handle, nullptr, p, site, round);
}

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeats,
          const BrcbRepeatParams& p, JUMAR_SIM_SITE) {
  sim_detail::Unary(sim_detail::Opcode::kBrcb, sim_detail::Extent::Masked(256 / sizeof(T), repeats),
                    dst.handle, src.handle, nullptr, {p.dstBlkStride, 1, p.dstRepStride, 8}, site);
}

}  // namespace AscendC
