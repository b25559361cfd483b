// This is a custom kernel's entry point in an operator project. The tiling key is the DType.
#include "enter.h"

extern "C" __global__ __aicore__ void jumar_CUSTOM_FILE(CUSTOM_PARAMETERS, GM_ADDR workspace,
                                                        GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  REGISTER_TILING_DEFAULT(Tiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    JumarEnter<0>(CUSTOM_ARGUMENTS, data);
  } else if (TILING_KEY_IS(1)) {
    JumarEnter<1>(CUSTOM_ARGUMENTS, data);
  } else if (TILING_KEY_IS(2)) {
    JumarEnter<2>(CUSTOM_ARGUMENTS, data);
  }
}
