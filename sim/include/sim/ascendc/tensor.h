// LocalTensor and GlobalTensor expose no address, so every access goes through a check.
#pragma once

#include "sim/ascendc/types.h"

namespace AscendC {

template <class T>
class LocalTensor {
 public:
  LocalTensor() = default;
  explicit LocalTensor(jumar::sim::Local local) : handle(local) {
    handle.type = jumar::sim::TypeOf<T>();
  }

  LocalTensor(TPosition, uint32_t byte_address, uint32_t elements, JUMAR_SIM_SITE)
      : handle(jumar::sim::FixedTensor(jumar::sim::TypeOf<T>(), byte_address, elements, site)) {}

  LocalTensor operator[](uint32_t offset) const {
    LocalTensor rest = *this;
    rest.handle.address += static_cast<int64_t>(offset * sizeof(T));
    return rest;
  }

  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(handle);
  }

  uint32_t GetSize() const { return static_cast<uint32_t>(jumar::sim::ElementCount(handle)); }

  T GetValue(uint32_t index, JUMAR_SIM_SITE) const {
    T value;
    jumar::sim::GetValue(handle, index, &value, site);
    return value;
  }

  void SetValue(uint32_t index, T value, JUMAR_SIM_SITE) const {
    jumar::sim::SetValue(handle, index, &value, site);
  }

  jumar::sim::Local handle;
};

// There is no GetValue or SetValue: the scalar unit's cache could hold stale data.
template <class T>
class GlobalTensor {
 public:
  void SetGlobalBuffer(T* buffer) {
    handle = {reinterpret_cast<const uint8_t*>(buffer), 0, -1, jumar::sim::TypeOf<T>()};
  }

  void SetGlobalBuffer(T* buffer, uint64_t elements) {
    SetGlobalBuffer(buffer);
    handle.limit = static_cast<int64_t>(elements * sizeof(T));
  }

  void SetL2CacheHint(CacheMode mode) {
    handle.bypasses_l2 = mode == CacheMode::CACHE_MODE_DISABLE;
  }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest = *this;
    rest.handle.offset += static_cast<int64_t>(offset * sizeof(T));
    return rest;
  }

  jumar::sim::Global handle;
};

}  // namespace AscendC
