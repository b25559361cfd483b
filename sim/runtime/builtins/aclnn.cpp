#include "aclnn.h"

#include <memory>

namespace jumar::sim {

void ResizedTensor::Write(const Array& array) const {
  if (array.Elements() > room.Elements()) throw Error(kOperatorInvalid, "the output is too small");
  DeviceTensor used = room;
  handle->shape = used.shape = array.shape;
  handle->strides = used.strides = DenseStrides(array.shape);
  used.Write(array);
}

size_t SaveTensor(aclOpExecutor& executor, const aclTensor* tensor) {
  executor.tensors.emplace_back(Required(tensor));
  executor.handles.push_back(tensor);
  return executor.tensors.size() - 1;
}

aclnnStatus PlanBuiltin(const char* name, const std::function<BuiltinRun(aclOpExecutor&)>& save,
                        uint64_t* workspace_bytes, aclOpExecutor** executor) {
  return Api([&] {
    auto planned = std::make_unique<aclOpExecutor>(aclOpExecutor{name, {}, 0, {}});
    InOperator(name, [&] {
      planned->run = [name, run = save(*planned)](const Accessor& accessor,
                                                  const aclOpExecutor::Tensors& tensors, void*) {
        InOperator(name, [&] { run({accessor, tensors}); });
      };
    });
    *workspace_bytes = 0;
    *executor = planned.release();
  });
}

// CANN keeps a pool of host memory for planning operators. MindSpore's graphs insist on having it.
extern "C" int InitHugeMemThreadLocal(void*, bool) { return 0; }
extern "C" void UnInitHugeMemThreadLocal(void*, bool) {}
extern "C" void ReleaseHugeMem(void*, bool) {}

}  // namespace jumar::sim
