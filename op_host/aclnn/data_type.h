// The numbers that aclDataType and ge::DataType both give to the kernels' types.
#pragma once

#include "kernels/problem.h"

namespace jumar::aclnn {

// In the order of DType.
constexpr int kDataTypes[] = {0, 1, 27};

constexpr int ToDataType(DType dtype) { return kDataTypes[static_cast<int>(dtype)]; }

constexpr DType FromDataType(int64_t number) {
  int index = 0;
  while (index < static_cast<int>(DType::kAbsent) && kDataTypes[index] != number) ++index;
  return static_cast<DType>(index);
}

}  // namespace jumar::aclnn
