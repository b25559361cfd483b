// `make generate` writes this file, so do not edit it.
#include "ascend/enter.h"
#include "ascend/group_norm_backward.h"

extern "C" __global__ __aicore__ void jumar_group_norm_backward(GM_ADDR dy, GM_ADDR x,
                                                                GM_ADDR weight, GM_ADDR bias,
                                                                GM_ADDR stats, GM_ADDR partials,
                                                                GM_ADDR dx, GM_ADDR workspace,
                                                                GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::GroupNormTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    jumar::ascend::Enter<jumar::ascend::GroupNormBackward<jumar::ascend::Along::kRow>>(
        data, dy, x, weight, bias, stats, dx, nullptr, nullptr, partials);
  } else if (TILING_KEY_IS(1)) {
    jumar::ascend::Enter<jumar::ascend::GroupNormBackward<jumar::ascend::Along::kColumn>>(
        data, dy, x, weight, bias, stats, dx, nullptr, nullptr, partials);
  }
}
