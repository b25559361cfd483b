// `make generate` writes this file, so do not edit it.
#include "ascend/enter.h"
#include "ascend/norm_backward.h"

extern "C" __global__ __aicore__ void jumar_rms_norm_backward_partial(GM_ADDR dy, GM_ADDR x,
                                                                      GM_ADDR weight, GM_ADDR stats,
                                                                      GM_ADDR partials,
                                                                      GM_ADDR workspace,
                                                                      GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::NormTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(1)) {
    jumar::ascend::Enter<jumar::ascend::NormBackward<jumar::ascend::Stage::kPartial>>(
        data, dy, nullptr, x, weight, nullptr, stats, nullptr, nullptr, nullptr, partials);
  }
}
