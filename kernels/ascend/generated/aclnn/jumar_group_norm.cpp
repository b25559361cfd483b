// `make generate` writes this file, so do not edit it.
#include "ascend/enter.h"
#include "ascend/group_norm.h"

extern "C" __global__ __aicore__ void jumar_group_norm(GM_ADDR x, GM_ADDR weight, GM_ADDR bias,
                                                       GM_ADDR partials, GM_ADDR y, GM_ADDR stats,
                                                       GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::GroupNormTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    jumar::ascend::Enter<jumar::ascend::GroupNorm<jumar::ascend::Along::kRow>>(
        data, x, weight, bias, y, stats, partials);
  } else if (TILING_KEY_IS(1)) {
    jumar::ascend::Enter<jumar::ascend::GroupNorm<jumar::ascend::Along::kColumn>>(
        data, x, weight, bias, y, stats, partials);
  }
}
