// The entry of a norm's forward operator. The tiling key is the Stage.
#include "ascend/entries.h"

extern "C" __global__ __aicore__ void JUMAR_ENTRY(JUMAR_TENSORS, GM_ADDR workspace,
                                                  GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::NormTiling);
  GET_TILING_DATA(data, tiling);
  JUMAR_ABSENT;
  using namespace jumar::ascend;
  if (TILING_KEY_IS(0)) {
    NormForwardKernel<Stage::kWhole>(x, residual, weight, bias, y, sum, stats, nullptr, data);
  } else if (TILING_KEY_IS(3)) {
    NormForwardKernel<Stage::kColumns>(x, residual, weight, bias, y, sum, stats, nullptr, data);
  }
}
