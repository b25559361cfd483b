#include "device_tensor.h"

#include <cmath>
#include <cstring>

#include "runtime/error.h"

namespace jumar::sim {
namespace {

void Store(const DeviceTensor& tensor, const Array& array) {
  uint8_t* bytes = tensor.accessor->Write(tensor.Address(), tensor.SpanBytes());
  const int64_t size = ElementBytes(tensor.dtype);
  size_t next = 0;
  ForEachIndex(tensor.shape, {tensor.strides}, [&](const int64_t* at) {
    StoreElement(bytes + *at * size, tensor.dtype, array.values[next++]);
  });
}

}  // namespace

Array Decode(const aclTensor& layout, const uint8_t* bytes) {
  Array array(layout.shape, 0);
  const int64_t size = ElementBytes(layout.dtype);
  size_t next = 0;
  ForEachIndex(layout.shape, {layout.strides}, [&](const int64_t* at) {
    array.values[next++] = LoadElement(bytes + *at * size, layout.dtype);
  });
  return array;
}

Array DeviceTensor::Read() const { return Decode(*this, accessor->Read(Address(), SpanBytes())); }

void DeviceTensor::Write(const Array& array) const {
  for (const double value : array.values) {
    if ((dtype == ACL_INT64 || dtype == ACL_UINT64) && std::fabs(value) >= 0x1p53) {
      throw Error(kNotSupported, "arithmetic on integers from 2^53 up is not simulated");
    }
  }
  Store(*this, array.Elements() == Elements() ? array : Expand(array, shape));
}

void DeviceTensor::CopyFrom(const DeviceTensor& from) const {
  if (dtype != from.dtype) return Store(*this, Expand(from.Read(), shape));
  const int64_t size = ElementBytes(dtype);
  const Sizes from_strides = BroadcastStrides(from.shape, from.strides, shape);
  const uint8_t* source = accessor->Read(from.Address(), from.SpanBytes());
  uint8_t* target = accessor->Write(Address(), SpanBytes());
  ForEachIndex(shape, {strides, from_strides}, [&](const int64_t* at) {
    std::memmove(target + at[0] * size, source + at[1] * size, size);
  });
}

DeviceTensor DeviceTensor::Slice(int64_t dim, int64_t start, int64_t count, int64_t step) const {
  const size_t axis = Axis(dim, shape);
  if (count > 0) {
    CheckedIndex(start, shape[axis]);
    CheckedIndex(start + (count - 1) * step, shape[axis]);
  }
  if (step < 1) throw Error(kOperatorInvalid, "a slice's step must be positive, got ", step);
  DeviceTensor view = *this;
  view.offset += start * strides[axis];
  view.shape[axis] = count;
  view.strides[axis] *= step;
  return view;
}

DeviceTensor DeviceTensor::Permute(const Sizes& dims) const {
  DeviceTensor view = *this;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    view.shape[axis] = shape[Axis(dims.at(axis), shape)];
    view.strides[axis] = strides[Axis(dims.at(axis), shape)];
  }
  return view;
}

DeviceTensor DeviceTensor::Unsqueeze(int64_t dim) const {
  const size_t axis = Axis(dim, Sizes(shape.size() + 1));
  DeviceTensor view = *this;
  view.shape.insert(view.shape.begin() + axis, 1);
  view.strides.insert(view.strides.begin() + axis, 0);
  return view;
}

}  // namespace jumar::sim
