// `make generate` writes this file, so do not edit it.
#include "ascend/enter.h"
#include "ascend/gelu.h"

extern "C" __global__ __aicore__ void jumar_gelu(GM_ADDR x, GM_ADDR y, GM_ADDR workspace,
                                                 GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::ElementwiseTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    jumar::ascend::Enter<jumar::ascend::Elementwise<jumar::kernel::Gelu>>(data, x, y);
  }
}
