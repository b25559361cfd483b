// Every generated entry point calls Enter. It must declare its kernel vector-only, because the
// block index must count vector cores.
#pragma once

#include "kernel_operator.h"

namespace jumar::ascend {

template <class Kernel, class Tiling, class... Address>
__aicore__ inline void Enter(const Tiling& tiling, Address... addresses) {
  AscendC::TPipe pipe;
  Kernel kernel(&pipe, tiling, addresses...);
  kernel.Process();
}

}  // namespace jumar::ascend
