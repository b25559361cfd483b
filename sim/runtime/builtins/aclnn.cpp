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
Value CopiedParameter<Value, Handle>::Keep(aclOpExecutor&, Passed handle) {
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

size_t KeepTensor(aclOpExecutor& executor, const aclTensor* tensor) {
  executor.tensors.emplace_back(Required(tensor));
  executor.handles.push_back(tensor);
  return executor.tensors.size() - 1;
}

std::vector<size_t> Parameter<TensorList>::Keep(aclOpExecutor& executor, Passed list) {
  std::vector<size_t> places;
  for (const aclTensor* tensor : Required(list).tensors) {
    places.push_back(KeepTensor(executor, tensor));
  }
  return places;
}

std::vector<DeviceTensor> Parameter<TensorList>::Get(const Running& running,
                                                     const std::vector<size_t>& places) {
  std::vector<DeviceTensor> tensors;
  for (const size_t place : places) tensors.push_back(running.Tensor(place));
  return tensors;
}

aclnnStatus PlanBuiltin(const char* name, const std::function<BuiltinRun(aclOpExecutor&)>& keep,
                        uint64_t* workspace_bytes, aclOpExecutor** executor) {
  return Api([&] {
    auto planned = std::make_unique<aclOpExecutor>(aclOpExecutor{name, {}, 0, {}});
    InOperator(name, [&] {
      planned->run = [name, run = keep(*planned)](const Actor& actor,
                                                  const aclOpExecutor::Tensors& tensors, void*) {
        InOperator(name, [&] { run({actor, tensors}); });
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
