// The entry of both sum operators. The tiling key is the Along.
#include "ascend/entries.h"

extern "C" __global__ __aicore__ void JUMAR_ENTRY(GM_ADDR x, GM_ADDR y, GM_ADDR workspace,
                                                  GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::SumTiling);
  GET_TILING_DATA(data, tiling);
  using namespace jumar::ascend;
  if (TILING_KEY_IS(0)) {
    ReduceSumKernel<Along::kRow>(x, y, nullptr, data);
  } else if (TILING_KEY_IS(1)) {
    ReduceSumKernel<Along::kColumn>(x, y, nullptr, data);
  }
}
