// `make generate` writes this file, so do not edit it.
#include "ascend/adaptive_norm.h"
#include "ascend/enter.h"

extern "C" __global__ __aicore__ void jumar_adaptive_layer_norm_backward(
    GM_ADDR dy, GM_ADDR x, GM_ADDR weight, GM_ADDR bias, GM_ADDR scale, GM_ADDR stats,
    GM_ADDR partials, GM_ADDR dx, GM_ADDR dweights, GM_ADDR dbiases, GM_ADDR dscales,
    GM_ADDR dshifts, GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::NormTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    jumar::ascend::Enter<jumar::ascend::AdaptiveNormBackward<jumar::ascend::Stage::kWhole>>(
        data, dy, x, weight, bias, scale, stats, dx, dweights, dbiases, dscales, dshifts, partials);
  } else if (TILING_KEY_IS(2)) {
    jumar::ascend::Enter<jumar::ascend::AdaptiveNormBackward<jumar::ascend::Stage::kFinal>>(
        data, dy, x, weight, bias, scale, stats, dx, dweights, dbiases, dscales, dshifts, partials);
  }
}
