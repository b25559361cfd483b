// Defines the macros with which host code describes a kernel's tiling data.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace jumar::sim {

// The base is empty, so the derived struct's bytes are those that the kernel reads.
template <class Struct>
struct TilingDefinition {
  size_t GetDataSize() const { return sizeof(Struct); }

  void SaveToBuffer(void* buffer, size_t room) const {
    if (room >= sizeof(Struct))
      std::memcpy(buffer, static_cast<const Struct*>(this), sizeof(Struct));
  }
};

}  // namespace jumar::sim

#define BEGIN_TILING_DATA_DEF(Name) struct Name : ::jumar::sim::TilingDefinition<Name> {
#define END_TILING_DATA_DEF }
#define TILING_DATA_FIELD_DEF(Type, name)          \
  Type name##_ = {};                               \
  void set_##name(Type value) { name##_ = value; } \
  Type get_##name() const { return name##_; }
#define TILING_DATA_FIELD_DEF_ARR(Type, length, name)                                   \
  Type name##_[length] = {};                                                            \
  void set_##name(const Type* values) { std::memcpy(name##_, values, sizeof name##_); } \
  Type* get_##name() { return name##_; }
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name;
#define REGISTER_TILING_DATA_CLASS(type, Name)

namespace optiling {}
