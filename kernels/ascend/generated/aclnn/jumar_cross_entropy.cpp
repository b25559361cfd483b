// `make generate` writes this file, so do not edit it.
#include "ascend/cross_entropy.h"
#include "ascend/enter.h"

extern "C" __global__ __aicore__ void jumar_cross_entropy(GM_ADDR logits, GM_ADDR labels,
                                                          GM_ADDR losses, GM_ADDR stats,
                                                          GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::LossTiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    jumar::ascend::Enter<jumar::ascend::CrossEntropy>(data, logits, labels, losses, stats);
  }
}
