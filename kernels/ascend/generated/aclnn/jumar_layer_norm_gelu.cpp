// `make generate` writes this file, so do not edit it.
#include "ascend/enter.h"
#include "ascend/norm_forward.h"

extern "C" __global__ __aicore__ void jumar_layer_norm_gelu(GM_ADDR x, GM_ADDR weight, GM_ADDR bias,
                                                            GM_ADDR y, GM_ADDR stats,
                                                            GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::NormTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    jumar::ascend::Enter<jumar::ascend::Norm<jumar::ascend::Stage::kWhole>>(
        data, x, nullptr, weight, bias, y, nullptr, stats, nullptr);
  } else if (TILING_KEY_IS(3)) {
    jumar::ascend::Enter<jumar::ascend::Norm<jumar::ascend::Stage::kColumns>>(
        data, x, nullptr, weight, bias, y, nullptr, stats, nullptr);
  }
}
