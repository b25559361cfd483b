// The kernel bodies. launch.asc and aclnn/ wrap each in a __global__ entry of their own form, which
// must declare it a vector-only kernel: the block index must count vector cores.
#pragma once

#include "elementwise.h"
#include "kernel_operator.h"
#include "norm_backward.h"
#include "norm_forward.h"
#include "reduce_sum.h"
#include "softmax.h"

namespace jumar::ascend {

template <Stage kStage>
__aicore__ inline void NormForwardKernel(GM_ADDR x, GM_ADDR residual, GM_ADDR weight, GM_ADDR bias,
                                         GM_ADDR y, GM_ADDR sum, GM_ADDR stats, GM_ADDR partials,
                                         const NormTiling& tiling) {
  AscendC::TPipe pipe;
  NormForward<kStage> kernel(&pipe, tiling, x, residual, weight, bias, y, sum, stats, partials);
  kernel.Process();
}

template <Stage kStage>
__aicore__ inline void NormBackwardKernel(GM_ADDR dy, GM_ADDR dsum, GM_ADDR x, GM_ADDR weight,
                                          GM_ADDR bias, GM_ADDR stats, GM_ADDR dx, GM_ADDR dweights,
                                          GM_ADDR dbiases, GM_ADDR partials,
                                          const NormTiling& tiling) {
  AscendC::TPipe pipe;
  NormBackward<kStage> kernel(&pipe, tiling, dy, dsum, x, weight, bias, stats, dx, dweights,
                              dbiases, partials);
  kernel.Process();
}

template <Function kFunction, Along kAlong>
__aicore__ inline void MapKernel(GM_ADDR x, GM_ADDR dy, GM_ADDR out, GM_ADDR partials,
                                 const MapTiling& tiling) {
  AscendC::TPipe pipe;
  Map<kFunction, kAlong> kernel(&pipe, tiling, x, dy, out, partials);
  kernel.Process();
}

template <Along kAlong>
__aicore__ inline void ReduceSumKernel(GM_ADDR x, GM_ADDR y, GM_ADDR second_y,
                                       const SumTiling& tiling) {
  AscendC::TPipe pipe;
  ReduceSum<kAlong> kernel(&pipe, tiling, x, y, second_y);
  kernel.Process();
}

}  // namespace jumar::ascend
