#include "tensors.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>

#include "aclnn/generated.h"
#include "error.h"
#include "src/numbers.h"

using namespace jumar::sim;

int64_t aclTensor::Elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

bool aclTensor::IsDense() const {
  const std::vector<int64_t> dense = DenseStrides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != dense[axis]) return Elements() == 0;
  }
  return true;
}

const uint8_t* aclTensor::Address() const {
  return static_cast<const uint8_t*>(storage) + offset * ElementBytes(dtype);
}

int64_t aclTensor::SpanBytes() const {
  if (Elements() == 0) return 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return (last + 1) * ElementBytes(dtype);
}

namespace jumar::sim {
namespace {

// Calls body(T{}) with the C++ type of `dtype`.
template <class Body>
auto WithType(aclDataType dtype, Body body) {
  switch (dtype) {
    case ACL_FLOAT: return body(float{});
    case ACL_FLOAT16: return body(Half{});
    case ACL_BF16: return body(BFloat16{});
    case ACL_DOUBLE: return body(double{});
    case ACL_BOOL: return body(bool{});
    case ACL_INT8: return body(int8_t{});
    case ACL_INT16: return body(int16_t{});
    case ACL_INT32: return body(int32_t{});
    case ACL_INT64: return body(int64_t{});
    case ACL_UINT8: return body(uint8_t{});
    case ACL_UINT16: return body(uint16_t{});
    case ACL_UINT32: return body(uint32_t{});
    case ACL_UINT64: return body(uint64_t{});
    default: throw Error(kOperatorInvalid, "aclDataType ", dtype, " is not simulated");
  }
}

}  // namespace

int64_t ElementBytes(aclDataType dtype) {
  if (dtype == ACL_COMPLEX64 || dtype == ACL_COMPLEX128) return dtype == ACL_COMPLEX64 ? 8 : 16;
  return WithType(dtype, [](auto value) { return int64_t{sizeof value}; });
}

double LoadElement(const uint8_t* from, aclDataType dtype) {
  return WithType(dtype, [&](auto value) -> double {
    std::memcpy(&value, from, sizeof value);
    return static_cast<std::conditional_t<std::is_class_v<decltype(value)>, float, double>>(value);
  });
}

void StoreElement(uint8_t* to, aclDataType dtype, double value) {
  WithType(dtype, [&](auto stored) {
    using T = decltype(stored);
    if constexpr (std::is_class_v<T>) {
      stored = T::Nearest(static_cast<float>(value));
    } else if constexpr (std::is_integral_v<T> && sizeof(T) < 8 && !std::is_same_v<T, bool>) {
      // An integer that does not fit wraps around, which a direct conversion does not promise.
      stored = static_cast<T>(static_cast<int64_t>(value));
    } else {
      stored = static_cast<T>(value);
    }
    std::memcpy(to, &stored, sizeof stored);
  });
}

std::vector<int64_t> DenseStrides(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

void ForEachIndex(const std::vector<int64_t>& shape,
                  const std::vector<std::vector<int64_t>>& strides,
                  const std::function<void(const int64_t*)>& visit) {
  if (std::count(shape.begin(), shape.end(), 0) > 0) return;
  std::vector<int64_t> index(shape.size()), offsets(strides.size());
  for (size_t axis = 1; axis > 0;) {
    visit(offsets.data());
    for (axis = shape.size(); axis > 0; --axis) {
      const bool wraps = ++index[axis - 1] == shape[axis - 1];
      const int64_t step = wraps ? 1 - shape[axis - 1] : 1;
      for (size_t k = 0; k < strides.size(); ++k) offsets[k] += step * strides[k][axis - 1];
      if (!wraps) break;
      index[axis - 1] = 0;
    }
  }
}

aclnnStatus RunExecutor(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                        aclrtStream stream) {
  return Api([&] {
    if (!executor)
      throw Error(kOperatorNullPointer, "the executor is null: its first phase failed");
    const std::unique_ptr<aclOpExecutor> used_up(executor->repeatable ? nullptr : executor);
    if (workspace_bytes < executor->workspace_bytes) {
      throw Error(kOperatorInvalid, executor->name, " needs a workspace of ",
                  executor->workspace_bytes);
    }
    Submit(stream, executor->name, [call = *executor, workspace](const Accessor& accessor) {
      call.run(accessor, call.tensors, workspace);
    });
  });
}

}  // namespace jumar::sim

aclTensor* aclCreateTensor(const int64_t* shape, uint64_t rank, aclDataType dtype,
                           const int64_t* strides, int64_t offset, aclFormat format, const int64_t*,
                           uint64_t, void* storage) {
  const std::vector<int64_t> sizes(shape, shape + rank);
  return new aclTensor{sizes,  strides ? std::vector(strides, strides + rank) : DenseStrides(sizes),
                       offset, dtype,
                       format, storage};
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return new aclIntArray{{values, values + count}};
}

aclScalar* aclCreateScalar(void* value, aclDataType dtype) {
  aclScalar* scalar = nullptr;
  Api([&] { scalar = new aclScalar{LoadElement(static_cast<uint8_t*>(value), dtype)}; });
  return scalar;
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return Destroy(tensor); }
aclnnStatus aclDestroyIntArray(const aclIntArray* array) { return Destroy(array); }
aclnnStatus aclDestroyScalar(const aclScalar* scalar) { return Destroy(scalar); }
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) { return Destroy(executor); }

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  return Api([&] { executor->repeatable = true; });
}

aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                             void* storage) {
  return Api([&] {
    tensor->storage = storage;
    const std::vector<const aclTensor*>& handles = executor->handles;
    if (handles.empty()) executor->tensors.at(index).value().storage = storage;
    for (size_t k = 0; k < handles.size(); ++k) {
      if (handles[k] == tensor) executor->tensors[k]->storage = storage;
    }
  });
}

// The simulated toolkit's headers do not declare these, which only the frameworks call.
extern "C" {

// The caller frees the sizes with delete[].
aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** sizes, uint64_t* rank) {
  return Api([&] {
    *rank = tensor->shape.size();
    *sizes = new int64_t[*rank];
    std::copy(tensor->shape.begin(), tensor->shape.end(), *sizes);
  });
}

aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count) {
  return new aclBoolArray{std::vector<bool>(values, values + count)};
}

aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) { return Destroy(array); }

aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count) {
  return new aclTensorList{{tensors, tensors + count}};
}

aclnnStatus aclDestroyTensorList(const aclTensorList* list) {
  if (!list) return ACL_SUCCESS;
  for (const aclTensor* tensor : list->tensors) delete tensor;
  return Destroy(list);
}

// Only built-in operators take lists, and they know a tensor by its handle and not by `index`.
aclnnStatus aclSetDynamicTensorAddr(aclOpExecutor* executor, size_t index, size_t place,
                                    aclTensorList* list, void* storage) {
  if (place >= list->tensors.size()) return kOperatorInvalid;
  return aclSetTensorAddr(executor, index, const_cast<aclTensor*>(list->tensors[place]), storage);
}

}  // extern "C"
