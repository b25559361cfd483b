// Calls the operator in each of its types.
#include <initializer_list>

#include "acl/acl.h"
#include "aclnn_probe.h"

int main() {
  void* memory = nullptr;
  if (aclInit(nullptr) || aclrtSetDevice(0)) return 1;
  if (aclrtMalloc(&memory, 32, ACL_MEM_MALLOC_HUGE_FIRST)) return 1;
  for (const aclDataType dtype : {ACL_FLOAT, ACL_FLOAT16, ACL_BF16}) {
    const int64_t one = 1;
    const aclTensor* x = aclCreateTensor(&one, 1, dtype, &one, 0, ACL_FORMAT_ND, &one, 1, memory);
    uint64_t bytes = 0;
    aclOpExecutor* executor = nullptr;
    if (aclnnProbeGetWorkspaceSize(x, x, &bytes, &executor)) return 1;
    if (aclnnProbe(nullptr, bytes, executor, nullptr)) return 1;
  }
  return aclrtSynchronizeStream(nullptr) != ACL_SUCCESS;
}
