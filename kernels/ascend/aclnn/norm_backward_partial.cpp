// The entry of an operator that takes the gradient sums of long rows.
#include "ascend/entries.h"

extern "C" __global__ __aicore__ void JUMAR_ENTRY(JUMAR_TENSORS, GM_ADDR workspace,
                                                  GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::NormTiling);
  GET_TILING_DATA(data, tiling);
  JUMAR_ABSENT;
  using namespace jumar::ascend;
  if (TILING_KEY_IS(1)) {
    NormBackwardKernel<Stage::kPartial>(dy, nullptr, x, weight, bias, stats, nullptr, nullptr,
                                        nullptr, partials, data);
  }
}
