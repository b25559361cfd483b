// Declares GatherMask, Gatherb and the transposes.
#pragma once

#include "sim/ascendc/constants.h"
#include "sim/ascendc/mask.h"

namespace AscendC {

struct GatherMaskParams {
  GatherMaskParams() = default;
  GatherMaskParams(jumar::sim::Field8 block_stride, jumar::sim::Field16 repeats,
                   jumar::sim::Field16 repeat_stride, jumar::sim::Field8 pattern_stride)
      : src0BlockStride(block_stride),
        repeatTimes(repeats),
        src0RepeatStride(repeat_stride),
        src1RepeatStride(pattern_stride) {}

  int64_t src0BlockStride = 1, repeatTimes = 0, src0RepeatStride = 8, src1RepeatStride = 8;
};

template <class T, class Bits>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                const LocalTensor<Bits>& pattern, bool is_counted, uint32_t count,
                const GatherMaskParams& p, uint64_t& kept, JUMAR_SIM_SITE) {
  kept = jumar::sim::GatherMask(
      dst.handle, {src.handle, p.src0BlockStride, p.src0RepeatStride},
      {&pattern.handle, 0, p.src1RepeatStride, is_counted, count, p.repeatTimes}, site);
}

template <class T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t pattern,
                bool is_counted, uint32_t count, const GatherMaskParams& p, uint64_t& kept,
                JUMAR_SIM_SITE) {
  kept = jumar::sim::GatherMask(dst.handle, {src.handle, p.src0BlockStride, p.src0RepeatStride},
                                {nullptr, pattern, 0, is_counted, count, p.repeatTimes}, site);
}

struct GatherRepeatParams {
  GatherRepeatParams() = default;
  GatherRepeatParams(jumar::sim::Field8 block_stride, jumar::sim::Field8 repeat_stride)
      : dstBlkStride(block_stride), dstRepStride(repeat_stride) {}

  int64_t dstBlkStride = 1, dstRepStride = 8;
};

template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& byte_offsets, int64_t repeats,
             const GatherRepeatParams& p, JUMAR_SIM_SITE) {
  jumar::sim::GatherBlocks({dst.handle, p.dstBlkStride, p.dstRepStride}, src.handle,
                           byte_offsets.handle, repeats, site);
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, JUMAR_SIM_SITE) {
  jumar::sim::Transpose(dst.handle, src.handle, site);
}

struct TransDataTo5HDParams {
  TransDataTo5HDParams() = default;
  TransDataTo5HDParams(bool dst_high_half, bool src_high_half, jumar::sim::Field8 repeats,
                       jumar::sim::Field16 dst_stride, jumar::sim::Field16 src_stride)
      : dstHighHalf(dst_high_half),
        srcHighHalf(src_high_half),
        repeatTimes(repeats),
        dstRepStride(dst_stride),
        srcRepStride(src_stride) {}

  bool dstHighHalf = false, srcHighHalf = false;
  int64_t repeatTimes = 1, dstRepStride = 0, srcRepStride = 0;
};

// Each list has 16 blocks, which are given as tensors, as addresses or as pointers.
template <class T, class Block>
void TransDataTo5HD(const Block dst[], const Block src[], const TransDataTo5HDParams& p,
                    JUMAR_SIM_SITE) {
  const auto list = [&](const Block blocks[], int64_t stride, bool high_half) {
    jumar::sim::BlockList result{{}, stride, high_half};
    for (int k = 0; k < NCHW_CONV_ADDR_LIST_SIZE; ++k) {
      if constexpr (std::is_class_v<Block>) {
        result.blocks[k] = blocks[k].handle;
      } else {
        result.blocks[k] = jumar::sim::TensorAt((uint64_t)blocks[k], jumar::sim::TypeOf<T>(), site);
      }
    }
    return result;
  };
  jumar::sim::TransposeBlocks(list(dst, p.dstRepStride, p.dstHighHalf),
                              list(src, p.srcRepStride, p.srcHighHalf), p.repeatTimes, site);
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> dst[], const LocalTensor<T> src[],
                    const TransDataTo5HDParams& p, JUMAR_SIM_SITE) {
  TransDataTo5HD<T, LocalTensor<T>>(dst, src, p, site);
}

// CANN does not document this form, but the vendor's kernels use it.
template <class T>
void TransDataTo5HDImpl(T* const dst[], T* const src[], const TransDataTo5HDParams& p,
                        JUMAR_SIM_SITE) {
  TransDataTo5HD<T, T*>(dst, src, p, site);
}

}  // namespace AscendC
