// A running built-in operator sees a tensor in device memory through this class.
#pragma once

#include "array.h"
#include "runtime/tensors.h"

namespace jumar::sim {

// Each access is checked and recorded as the accessor's.
struct DeviceTensor : aclTensor {
  Array Read() const;
  // Reshapes the values if their number is the tensor's, and otherwise broadcasts them.
  void Write(const Array&) const;
  // Broadcasts and converts. Between equal dtypes it keeps every bit, which float64 would not.
  void CopyFrom(const DeviceTensor&) const;

  // These are views of the same memory.
  DeviceTensor Slice(int64_t dim, int64_t start, int64_t count, int64_t step = 1) const;
  DeviceTensor Permute(const Sizes& dims) const;
  DeviceTensor Unsqueeze(int64_t dim) const;

  const Accessor* accessor;
};

// Decodes the elements of a tensor whose first element is at `bytes`.
Array Decode(const aclTensor& layout, const uint8_t* bytes);

}  // namespace jumar::sim
