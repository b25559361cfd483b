// `make generate` writes this file, so do not edit it.
#pragma once

#include <cstdint>

namespace jumar {

// Stored graphs hold these numbers.
enum class DType : int32_t { kFloat32, kFloat16, kBFloat16, kAbsent, kInt32, kInt64, kInt8 };

}  // namespace jumar

// op_host/dtypes.h makes its table from these.
#define JUMAR_DTYPE_ROWS                                                      \
  {"float32", 4, DTypeKind::kFloat, 0}, {"float16", 2, DTypeKind::kFloat, 1}, \
      {"bfloat16", 2, DTypeKind::kBFloat, 27}, {"", 0, DTypeKind::kNone, -1}, \
      {"int32", 4, DTypeKind::kInt, 3}, {"int64", 8, DTypeKind::kInt, 9},     \
      {"int8", 1, DTypeKind::kInt, 2},
