#include "aclnn.h"

#include <memory>

namespace jumar::sim {
namespace {

template <class Handle>
const Handle& Required(const Handle* handle) {
  if (!handle) throw Error(kOperatorNullPointer, "a required argument is null");
  return *handle;
}

ScalarValue ValueOf(const aclScalar* scalar) { return Required(scalar).value; }
Sizes ValueOf(const aclIntArray* array) { return array ? array->values : Sizes{}; }
std::vector<bool> ValueOf(const aclBoolArray* array) { return Required(array).values; }
std::string ValueOf(const char* text) { return text ? text : ""; }

}  // namespace

template <class Value, class Handle>
Value CopiedParameter<Value, Handle>::Save(aclOpExecutor&, Passed handle) {
  return ValueOf(handle);
}

template struct CopiedParameter<ScalarValue, aclScalar>;
template struct CopiedParameter<Sizes, aclIntArray>;
template struct CopiedParameter<std::vector<bool>, aclBoolArray>;
template struct CopiedParameter<std::string, char>;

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

std::vector<size_t> Parameter<TensorList>::Save(aclOpExecutor& executor, Passed list) {
  std::vector<size_t> indices;
  for (const aclTensor* tensor : Required(list).tensors) {
    indices.push_back(SaveTensor(executor, tensor));
  }
  return indices;
}

std::vector<DeviceTensor> Parameter<TensorList>::Get(const RunContext& context,
                                                     const std::vector<size_t>& indices) {
  std::vector<DeviceTensor> tensors;
  for (const size_t index : indices) tensors.push_back(context.Tensor(index));
  return tensors;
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
