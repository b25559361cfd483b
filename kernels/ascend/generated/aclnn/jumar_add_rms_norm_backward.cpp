// `make generate` writes this file, so do not edit it.
#include "ascend/enter.h"
#include "ascend/norm_backward.h"

extern "C" __global__ __aicore__ void jumar_add_rms_norm_backward(
    GM_ADDR dy, GM_ADDR dsum, GM_ADDR x, GM_ADDR weight, GM_ADDR stats, GM_ADDR partials,
    GM_ADDR dx, GM_ADDR dweights, GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::NormTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    jumar::ascend::Enter<jumar::ascend::NormBackward<jumar::ascend::Stage::kWhole>>(
        data, dy, dsum, x, weight, nullptr, stats, dx, dweights, nullptr, partials);
  } else if (TILING_KEY_IS(2)) {
    jumar::ascend::Enter<jumar::ascend::NormBackward<jumar::ascend::Stage::kFinal>>(
        data, dy, dsum, x, weight, nullptr, stats, dx, dweights, nullptr, partials);
  } else if (TILING_KEY_IS(3)) {
    jumar::ascend::Enter<jumar::ascend::NormBackward<jumar::ascend::Stage::kColumns>>(
        data, dy, dsum, x, weight, nullptr, stats, dx, dweights, nullptr, partials);
  }
}
