#pragma once

#include <cstdint>
#include <iterator>

#include "kernels/problem.h"

namespace jumar {

enum class DTypeKind { kNone, kFloat, kBFloat, kInt };

struct DTypeRow {
  const char* name;
  int bytes;
  DTypeKind kind;
  int acl;  // aclDataType and ge::DataType both give it this number.
};

inline constexpr DTypeRow kDTypes[] = {JUMAR_DTYPE_ROWS};

constexpr const DTypeRow& RowOf(DType dtype) { return kDTypes[static_cast<int>(dtype)]; }
constexpr int64_t ElementBytes(DType dtype) { return RowOf(dtype).bytes; }

// Returns the first dtype whose row matches, or kAbsent.
template <class Predicate>
constexpr DType FindDType(Predicate matches) {
  for (size_t index = 0; index < std::size(kDTypes); ++index) {
    if (matches(kDTypes[index])) return static_cast<DType>(index);
  }
  return DType::kAbsent;
}

constexpr DType DTypeOf(DTypeKind kind, int64_t bytes) {
  return FindDType([=](const DTypeRow& row) { return row.kind == kind && row.bytes == bytes; });
}

constexpr DType DTypeFromAcl(int64_t number) {
  return FindDType([=](const DTypeRow& row) { return row.acl == number; });
}

}  // namespace jumar
