// Defines the arguments of aclnn operators, and the executor that carries a call from one phase to
// the next.
#pragma once

#include <optional>
#include <vector>

#include "aclnn/acl_meta.h"
#include "streams.h"

struct aclTensor {
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int64_t offset;
  aclDataType dtype;
  aclFormat format;
  void* storage;

  int64_t Elements() const;
  bool IsDense() const;
  const uint8_t* Address() const;
  int64_t SpanBytes() const;  // Counts from the first element to the end of the last.
};

struct aclIntArray {
  std::vector<int64_t> values;
};

struct aclBoolArray {
  std::vector<bool> values;
};

struct aclTensorList {
  std::vector<const aclTensor*> tensors;  // The list owns them.
};

struct aclScalar {
  double value;
};

struct aclOpExecutor {
  using Tensors = std::vector<std::optional<aclTensor>>;

  const char* name;
  Tensors tensors;  // These copy the inputs and then the outputs. The launch reads their addresses.
  uint64_t workspace_bytes;
  std::function<void(const jumar::sim::Accessor&, const Tensors&, void* workspace)> run;
  // A built-in operator knows its tensors by these handles, and a custom one by their position.
  std::vector<const aclTensor*> handles = {};
  bool repeatable = false;
};

namespace jumar::sim {

int64_t ElementBytes(aclDataType);
double LoadElement(const uint8_t* from, aclDataType);
void StoreElement(uint8_t* to, aclDataType, double value);

std::vector<int64_t> DenseStrides(const std::vector<int64_t>& shape);

// Calls visit(offsets) for each index of `shape`, with its offset under each of `strides`.
void ForEachIndex(const std::vector<int64_t>& shape,
                  const std::vector<std::vector<int64_t>>& strides,
                  const std::function<void(const int64_t* offsets)>& visit);

}  // namespace jumar::sim
