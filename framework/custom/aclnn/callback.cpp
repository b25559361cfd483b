// MindSpore calls a custom operator's first phase, GetWorkspaceSize, through this callback.
#include "framework/mindspore/ascend/callback.h"

#include "aclnn_jumar_CUSTOM_FILE.h"

extern "C" __attribute__((visibility("default"))) int aclnnJumarCUSTOM_TYPEGetWorkSpaceSize(
    void*, std::vector<void*> inputs, std::vector<void*> outputs, uint64_t* bytes,
    aclOpExecutor** executor) {
  return jumar::CallWith(aclnnJumarCUSTOM_TYPEGetWorkspaceSize, std::move(inputs), outputs, bytes,
                         executor);
}
