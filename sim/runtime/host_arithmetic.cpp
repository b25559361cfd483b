#include "host_arithmetic.h"

#include "error.h"

namespace jumar::sim {

Sizes Broadcast(const Sizes& sizes, const Sizes& strides, const Sizes& shape) {
  Sizes result(shape.size());
  for (size_t k = 1; k <= sizes.size(); ++k) {
    const int64_t size = sizes[sizes.size() - k];
    if (size == 1) continue;
    if (k > shape.size() || size != shape[shape.size() - k]) {
      throw Error(kOperatorInvalid, "a built-in operator's shapes do not broadcast");
    }
    result[shape.size() - k] = strides[sizes.size() - k];
  }
  return result;
}

Values Read(const Actor& actor, const aclTensor& tensor, const Sizes& shape) {
  const uint8_t* storage = actor.Read(tensor.Address(), tensor.SpanBytes());
  const int64_t size = ElementBytes(tensor.dtype);
  Values values;
  ForEachIndex(shape, {Broadcast(tensor.shape, tensor.strides, shape)}, [&](const int64_t* at) {
    values.push_back(LoadElement(storage + *at * size, tensor.dtype));
  });
  return values;
}

void Write(const Actor& actor, const aclTensor& tensor, const Values& values) {
  uint8_t* storage = actor.Write(tensor.Address(), tensor.SpanBytes());
  const int64_t size = ElementBytes(tensor.dtype);
  size_t next = 0;
  ForEachIndex(tensor.shape, {tensor.strides}, [&](const int64_t* at) {
    StoreElement(storage + *at * size, tensor.dtype, values.at(next++));
  });
}

Values SumTo(const Actor& actor, const aclTensor& tensor, const Sizes& kept) {
  const Values values = Read(actor, tensor, tensor.shape);
  Values sums(aclTensor{kept, {}, 0, tensor.dtype, tensor.format, nullptr}.Elements());
  size_t next = 0;
  ForEachIndex(tensor.shape, {Broadcast(kept, DenseStrides(kept), tensor.shape)},
               [&](const int64_t* at) { sums[*at] += values[next++]; });
  return sums;
}

}  // namespace jumar::sim
