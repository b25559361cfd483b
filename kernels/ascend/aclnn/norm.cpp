// The entry of a norm's forward operator. The tiling key is the Stage.
#include "ascend/entries.h"

extern "C" __global__ __aicore__ void JUMAR_ENTRY(GM_ADDR x, GM_ADDR weight, GM_ADDR bias,
                                                  GM_ADDR partials, GM_ADDR y, GM_ADDR stats,
                                                  GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::NormTiling);
  GET_TILING_DATA(data, tiling);
  using namespace jumar::ascend;
  if (TILING_KEY_IS(0)) {
    NormForwardKernel<Stage::kWhole>(x, weight, bias, y, stats, partials, data);
  } else if (TILING_KEY_IS(2)) {
    NormForwardKernel<Stage::kFinal>(x, weight, bias, y, stats, partials, data);
  }
}
