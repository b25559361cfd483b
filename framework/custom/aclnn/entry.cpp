// This is a custom kernel's entry point in an operator project. The tiling key is the variant.
#include "enter.h"

// An aclnn operator is one launch. So it runs the kernel's launches in turn, and between them does
// what the end of one and the start of the next would.
template <int kVariant>
__aicore__ inline void JumarRun(CUSTOM_TENSOR_PARAMETERS, GM_ADDR workspace, const Tiling& tiling) {
#if CUSTOM_HAS_WORKSPACE
  workspace = AscendC::GetUserWorkspace(workspace);
#endif
  for (int32_t launch = 0; launch < CUSTOM_LAUNCHES; ++launch) {
#if CUSTOM_LAUNCHES > 1
    if (launch > 0) {
      using namespace AscendC;
      GlobalTensor<uint64_t> anywhere;  // The whole cache is flushed, whatever the address.
      anywhere.SetGlobalBuffer(reinterpret_cast<__gm__ uint64_t*>(tensor0));
      PipeBarrier<PIPE_ALL>();
      DataCacheCleanAndInvalid<uint64_t, CacheLine::ENTIRE_DATA_CACHE>(anywhere);
      SyncAll();
      SetAtomicNone();
      SetMaskNorm();
      ResetMask();
    }
#endif
    JumarEnter<kVariant>(CUSTOM_ARGUMENTS);
  }
}

extern "C" __global__ __aicore__ void jumar_CUSTOM_FILE(CUSTOM_TENSOR_PARAMETERS, GM_ADDR workspace,
                                                        GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(CUSTOM_TASK_TYPE);
  REGISTER_TILING_DEFAULT(Tiling);
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(0)) {
    JumarRun<0>(CUSTOM_TENSORS, workspace, data);
  } else if (TILING_KEY_IS(1)) {
    JumarRun<1>(CUSTOM_TENSORS, workspace, data);
  } else if (TILING_KEY_IS(2)) {
    JumarRun<2>(CUSTOM_TENSORS, workspace, data);
  }
}
