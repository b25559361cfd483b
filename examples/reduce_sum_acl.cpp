// Sums each row of a matrix with aclnnJumarReduceSum, through plain ACL and no framework.
// docs/reference/aclnn.md has the commands that build and run it.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "aclnn_jumar_reduce_sum.h"

#define CHECK(call)                                                                         \
  if (const int status = (call)) {                                                          \
    const char* message = aclGetRecentErrMsg();                                             \
    std::fprintf(stderr, "%s failed with %d: %s\n", #call, status, message ? message : ""); \
    std::exit(1);                                                                           \
  }

int main() {
  constexpr int64_t kRows = 4, kColumns = 1000;
  std::vector<float> x(kRows * kColumns), y(kRows);
  for (size_t k = 0; k < x.size(); ++k) x[k] = static_cast<float>(k / kColumns + 1);
  const size_t x_bytes = x.size() * sizeof(float), y_bytes = y.size() * sizeof(float);

  aclrtStream stream;
  CHECK(aclInit(nullptr));
  CHECK(aclrtSetDevice(0));
  CHECK(aclrtCreateStream(&stream));

  void *x_memory, *y_memory;
  CHECK(aclrtMalloc(&x_memory, x_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  CHECK(aclrtMalloc(&y_memory, y_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  CHECK(aclrtMemcpy(x_memory, x_bytes, x.data(), x_bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  const int64_t shape[] = {kRows, kColumns}, strides[] = {kColumns, 1};
  aclTensor* x_tensor =
      aclCreateTensor(shape, 2, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, shape, 2, x_memory);
  aclTensor* y_tensor =
      aclCreateTensor(shape, 1, ACL_FLOAT, strides + 1, 0, ACL_FORMAT_ND, shape, 1, y_memory);

  // The first phase checks the call and tiles it.
  uint64_t workspace_bytes;
  aclOpExecutor* executor;
  CHECK(aclnnJumarReduceSumGetWorkspaceSize(x_tensor, /*first_axis=*/1, /*last_axis=*/1,
                                            /*keepdim=*/false, ACL_FLOAT, y_tensor,
                                            &workspace_bytes, &executor));
  void* workspace = nullptr;
  if (workspace_bytes > 0)
    CHECK(aclrtMalloc(&workspace, workspace_bytes, ACL_MEM_MALLOC_HUGE_FIRST));

  // The second launches it.
  CHECK(aclnnJumarReduceSum(workspace, workspace_bytes, executor, stream));
  CHECK(aclrtSynchronizeStream(stream));
  CHECK(aclrtMemcpy(y.data(), y_bytes, y_memory, y_bytes, ACL_MEMCPY_DEVICE_TO_HOST));
  for (const float sum : y) std::printf("%g\n", sum);

  CHECK(aclDestroyTensor(x_tensor));
  CHECK(aclDestroyTensor(y_tensor));
  if (workspace) CHECK(aclrtFree(workspace));
  CHECK(aclrtFree(x_memory));
  CHECK(aclrtFree(y_memory));
  CHECK(aclrtDestroyStream(stream));
  CHECK(aclrtResetDevice(0));
  CHECK(aclFinalize());
}
