// `make generate` writes this file, so do not edit it.
#include "ascend/enter.h"
#include "ascend/gated_norm.h"

extern "C" __global__ __aicore__ void jumar_gated_rms_norm_backward(
    GM_ADDR dy, GM_ADDR x, GM_ADDR gate, GM_ADDR weight, GM_ADDR dx, GM_ADDR dgate,
    GM_ADDR dweights, GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::GatedNormTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    jumar::ascend::Enter<jumar::ascend::GatedNormBackward>(data, dy, x, gate, weight, dx, dgate,
                                                           dweights);
  }
}
