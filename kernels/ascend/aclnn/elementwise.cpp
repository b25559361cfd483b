// The entry of an elementwise Function.
#include "ascend/entries.h"

extern "C" __global__ __aicore__ void JUMAR_ENTRY(JUMAR_TENSORS, GM_ADDR workspace,
                                                  GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(jumar::ascend::MapTiling);
  GET_TILING_DATA(data, tiling);
  JUMAR_ABSENT;
  using namespace jumar::ascend;
  if (TILING_KEY_IS(0)) {
    MapKernel<JUMAR_FUNCTION, Along::kRow>(x, dy, out, nullptr, data);
  }
}
