// The kernel prints what its binary was compiled with.
#include <cstdio>

#include "kernel_operator.h"

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

extern "C" __global__ __aicore__ void probe(GM_ADDR, GM_ADDR, GM_ADDR, GM_ADDR) {
  std::printf("%zu bytes, %s\n", sizeof(DTYPE_X), TEXT_OF(WORDS));
}
