// Device tensors as arrays of float64, for the built-in operators.
#pragma once

#include "tensors.h"

namespace jumar::sim {

using Sizes = std::vector<int64_t>;
using Values = std::vector<double>;

// The strides that broadcast a tensor to `shape`. Throws Error if none do.
Sizes Broadcast(const Sizes& sizes, const Sizes& strides, const Sizes& shape);

// The tensor's values, broadcast to `shape`, in row-major order.
Values Read(const Actor&, const aclTensor&, const Sizes& shape);
void Write(const Actor&, const aclTensor&, const Values&);

// Its sums over the axes on which `kept` has size 1.
Values SumTo(const Actor&, const aclTensor&, const Sizes& kept);

}  // namespace jumar::sim
