// The entry of a norm's backward operator. The tiling key is the Stage.
#include "ascend/entries.h"

extern "C" __global__ __aicore__ void JUMAR_ENTRY(JUMAR_TENSORS, GM_ADDR workspace,
                                                  GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::NormTiling);
  GET_TILING_DATA(data, tiling);
  JUMAR_ABSENT;
  using namespace jumar::ascend;
  if (TILING_KEY_IS(0)) {
    NormBackwardKernel<Stage::kWhole>(dy, dsum, x, weight, bias, stats, dx, dweights, dbiases,
                                      partials, data);
  } else if (TILING_KEY_IS(2)) {
    NormBackwardKernel<Stage::kFinal>(dy, dsum, x, weight, bias, stats, dx, dweights, dbiases,
                                      partials, data);
  } else if (TILING_KEY_IS(3)) {
    NormBackwardKernel<Stage::kColumns>(dy, dsum, x, weight, bias, stats, dx, dweights, dbiases,
                                        partials, data);
  }
}
