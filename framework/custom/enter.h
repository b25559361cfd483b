#pragma once

#include "CUSTOM_NAME_kernel.h"
#include "kernel_operator.h"

// Calls the custom kernel for one DType. BFloat16 is a template parameter because a .asc file's
// host pass allows bfloat16_t only in templates.
template <int kDType, class BFloat16 = bfloat16_t>
__aicore__ inline void JumarEnter(CUSTOM_PARAMETERS, const Tiling& tiling) {
  if constexpr (kDType == 0) Kernel<float>(CUSTOM_ARGUMENTS, tiling);
  if constexpr (kDType == 1) Kernel<half>(CUSTOM_ARGUMENTS, tiling);
  if constexpr (kDType == 2) Kernel<BFloat16>(CUSTOM_ARGUMENTS, tiling);
}
