// Every generated entry point calls Enter. It must declare its kernel vector-only, because the
// block index must count vector cores.
#pragma once

#include "kernel_operator.h"
#include "memory.h"

namespace jumar::ascend {

// A kernel without a TPipe must itself reset the core's modes, and wait for its pipes at the end.
template <class Kernel, class Tiling, class... Address>
__aicore__ inline void Enter(const Tiling& tiling, Address... addresses) {
  AscendC::InitSocState();
#if JUMAR_IS_310P  // Its InitSocState leaves the mask as the last kernel had it.
  AscendC::SetMaskNorm();
  AscendC::ResetMask();
#endif
  Memory memory(tiling.buffers);
  Kernel kernel(memory, tiling, addresses...);
  kernel.Process();
  memory.Drain();
  AscendC::PipeBarrier<PIPE_ALL>();
}

}  // namespace jumar::ascend
