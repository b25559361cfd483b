#pragma once

#include "CUSTOM_NAME_kernel.h"
#include "kernel_operator.h"

// Calls the custom kernel for one variant, which is the DType of T. BFloat16 is a template
// parameter because a .asc file's host pass allows bfloat16_t only in templates.
template <int kVariant, class BFloat16 = bfloat16_t>
__aicore__ inline void JumarEnter(CUSTOM_PARAMETERS) {
#if CUSTOM_HAS_T
  if constexpr (kVariant == 0) Kernel<float>(CUSTOM_ARGUMENTS);
  if constexpr (kVariant == 1) Kernel<half>(CUSTOM_ARGUMENTS);
  if constexpr (kVariant == 2) Kernel<BFloat16>(CUSTOM_ARGUMENTS);
#else
  if constexpr (kVariant == 0) Kernel<CUSTOM_FIRST_TYPE>(CUSTOM_ARGUMENTS);
#endif
}
