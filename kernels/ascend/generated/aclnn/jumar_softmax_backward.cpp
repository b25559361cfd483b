// `make generate` writes this file, so do not edit it.
#include "ascend/enter.h"
#include "ascend/softmax.h"

extern "C" __global__ __aicore__ void jumar_softmax_backward(GM_ADDR dy, GM_ADDR y, GM_ADDR dx,
                                                             GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::AxisTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    jumar::ascend::Enter<jumar::ascend::SoftmaxBackward<jumar::ascend::Along::kRow>>(data, dy, y,
                                                                                     dx, nullptr);
  } else if (TILING_KEY_IS(1)) {
    jumar::ascend::Enter<jumar::ascend::SoftmaxBackward<jumar::ascend::Along::kColumn>>(
        data, dy, y, dx, nullptr);
  }
}
