// This file says which chip the kernels are compiled for. Only the drivers ask.
#pragma once

// The 310P has no DataCopyPad, Copy, shifts or bfloat16, and fewer rounding modes. It runs only
// forward passes.
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 2002
#define JUMAR_IS_310P 1
#else
#define JUMAR_IS_310P 0
#endif
