// This is the part of DLPack 1.x's C ABI that reads a Python tensor's layout. With it, the module
// is fast on small tensors without linking to any framework.
#pragma once

#include <cstdint>

namespace jumar::dlpack {

constexpr const char* kCapsuleName = "dlpack_exchange_api";
constexpr uint32_t kMajorVersion = 1;
constexpr uint8_t kInt = 0, kFloat = 2, kBFloat = 4;

struct TensorView {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t type_code;
  uint8_t type_bits;
  uint16_t type_lanes;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
};

struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  const void* previous_api;
  const void* owning_functions[3];
  // This pointer may be null. On failure the function sets a Python error and returns -1.
  int (*view_of)(void* python_object, TensorView*);
};

}  // namespace jumar::dlpack
