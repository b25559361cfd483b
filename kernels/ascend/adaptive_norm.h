// The adaptive norms are the family's kernels along rows, with a Modulation and no residual.
#pragma once

#include "norm_backward.h"
#include "norm_forward.h"

namespace jumar::ascend {

class AdaptiveNorm : public Norm<Stage::kWhole, kAnyDType, false, false, true> {
 public:
  __aicore__ inline AdaptiveNorm(Memory& memory, const NormTiling& tiling, GM_ADDR x,
                                 GM_ADDR weight, GM_ADDR bias, GM_ADDR scale, GM_ADDR shift,
                                 GM_ADDR y, GM_ADDR stats)
      : Norm(memory, tiling, x, nullptr, weight, bias, y, nullptr, stats, nullptr, scale, shift) {}
};

template <Stage kStage>
class AdaptiveNormBackward : public NormBackward<kStage, true> {
 public:
  __aicore__ inline AdaptiveNormBackward(Memory& memory, const NormTiling& tiling, GM_ADDR dy,
                                         GM_ADDR x, GM_ADDR weight, GM_ADDR bias, GM_ADDR scale,
                                         GM_ADDR stats, GM_ADDR dx, GM_ADDR dweights,
                                         GM_ADDR dbiases, GM_ADDR dscales, GM_ADDR dshifts,
                                         GM_ADDR partials)
      : NormBackward<kStage, true>(memory, tiling, dy, nullptr, x, weight, bias, stats, dx,
                                   dweights, dbiases, partials, scale, dscales, dshifts) {}
};

}  // namespace jumar::ascend
