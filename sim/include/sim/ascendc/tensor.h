// Declares LocalTensor and GlobalTensor. Every access through them is checked.
#pragma once

#include "sim/ascendc/types.h"

// A kernel that manages UB itself may be compiled with this as 1. A tensor at a fixed address then
// holds garbage each time that it is constructed, as one from AllocTensor does in the strict mode.
#ifndef JUMAR_SIM_FRESH_TENSORS
#define JUMAR_SIM_FRESH_TENSORS 0
#endif

namespace jumar::sim {

// This is what tensor(index) gives, in place of a reference that could not be checked.
template <class Tensor, class T>
struct ElementReference {
  operator T() const { return tensor.GetValue(index, site); }
  void operator=(T value) const { tensor.SetValue(index, value, site); }
  void operator=(const ElementReference& other) const { *this = static_cast<T>(other); }
  void operator+=(T value) const { *this = static_cast<T>(static_cast<T>(*this) + value); }

  Tensor tensor;
  uint64_t index;
  Site site;
};

}  // namespace jumar::sim

namespace AscendC {

struct ShapeInfo {
  static constexpr int kMostAxes = 8;

  ShapeInfo() = default;
  ShapeInfo(uint8_t axes, const uint32_t lengths[], DataFormat format = DataFormat::ND)
      : ShapeInfo(axes, lengths, axes, lengths, format) {}
  ShapeInfo(uint8_t axes, const uint32_t lengths[], uint8_t original_axes,
            const uint32_t original_lengths[], DataFormat format)
      : shapeDim(axes), originalShapeDim(original_axes), dataFormat(format) {
    for (int k = 0; k < axes && k < kMostAxes; ++k) shape[k] = lengths[k];
    for (int k = 0; k < original_axes && k < kMostAxes; ++k) originalShape[k] = original_lengths[k];
  }

  uint8_t shapeDim = 0, originalShapeDim = 0;
  uint32_t shape[kMostAxes] = {}, originalShape[kMostAxes] = {};
  DataFormat dataFormat = DataFormat::ND;
};

template <class T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() = default;
  explicit LocalTensor(jumar::sim::Local local) : handle(local), bytes_(local.end - local.address) {
    handle.type = jumar::sim::TypeOf<T>();
  }

  LocalTensor(TPosition, uint32_t byte_address, uint32_t elements, JUMAR_SIM_SITE,
              bool is_fresh = JUMAR_SIM_FRESH_TENSORS)
      : handle(jumar::sim::FixedTensor(jumar::sim::TypeOf<T>(), byte_address, elements, is_fresh,
                                       site)),
        bytes_(jumar::sim::BytesOf<T>(elements)) {}

  LocalTensor operator[](uint32_t offset) const {
    LocalTensor rest = *this;
    rest.handle.address += jumar::sim::BytesOf<T>(offset);
    rest.bytes_ -= jumar::sim::BytesOf<T>(offset);
    return rest;
  }

  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    LocalTensor<U> other(handle);
    other.SetBufferLen(GetLength());
    return other;
  }

  // The size is what a call without a count covers. As on a device, it limits no other access.
  uint32_t GetSize() const { return static_cast<uint32_t>(2 * bytes_ / jumar::sim::BytesOf<T>(2)); }
  void SetSize(uint32_t elements) { bytes_ = jumar::sim::BytesOf<T>(elements); }
  uint32_t GetLength() const { return static_cast<uint32_t>(bytes_); }
  void SetBufferLen(uint32_t bytes) { bytes_ = bytes; }

  template <class U>
  void SetAddrWithOffset(LocalTensor<U>& other, uint32_t offset) {
    *this = other[offset].template ReinterpretCast<T>();
  }

  uint64_t GetPhyAddr(uint32_t offset = 0) const {
    return jumar::sim::PointerTo((*this)[offset].handle);
  }

  T GetValue(uint32_t index, JUMAR_SIM_SITE) const {
    T value;
    jumar::sim::GetValue(handle, index, &value, site);
    return value;
  }

  template <class Value = T>
  void SetValue(uint32_t index, const Value& value, JUMAR_SIM_SITE) const {
    const T element = static_cast<T>(value);
    jumar::sim::SetValue(handle, index, &element, site);
  }

  // This is the end of `dst = a + b`, and of the other operators on whole tensors.
  template <class Operation, class = typename Operation::IsTensorOperation>
  LocalTensor& operator=(const Operation& operation) {
    operation.Into(*this);
    return *this;
  }

  jumar::sim::ElementReference<LocalTensor, T> operator()(uint32_t index, JUMAR_SIM_SITE) const {
    return {*this, index, site};
  }

  jumar::sim::Local handle;

 private:
  int64_t bytes_ = 0;
};

template <class T>
class GlobalTensor {
 public:
  using PrimType = T;

  void SetGlobalBuffer(T* buffer) {
    handle = {reinterpret_cast<const uint8_t*>(buffer), 0, -1, jumar::sim::TypeOf<T>()};
  }

  void SetGlobalBuffer(T* buffer, uint64_t elements) {
    SetGlobalBuffer(buffer);
    handle.limit = jumar::sim::BytesOf<T>(elements);
  }

  template <CacheRwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode mode) {
    handle.bypasses_l2 = mode == CacheMode::CACHE_MODE_DISABLE;
  }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest = *this;
    rest.handle.offset += jumar::sim::BytesOf<T>(offset);
    return rest;
  }

  template <class U>
  GlobalTensor<U> ReinterpretCast() const {
    GlobalTensor<U> other{handle};
    other.handle.type = jumar::sim::TypeOf<U>();
    return other;
  }

  // It is 0 unless SetGlobalBuffer was given a size.
  uint64_t GetSize() const {
    return handle.limit < 0 ? 0 : 2 * (handle.limit - handle.offset) / jumar::sim::BytesOf<T>(2);
  }

  T* GetPhyAddr(uint64_t offset = 0) const {
    return reinterpret_cast<T*>(reinterpret_cast<intptr_t>(handle.base) +
                                (*this)[offset].handle.offset);
  }

  T GetValue(uint64_t index, JUMAR_SIM_SITE) const {
    T value;
    jumar::sim::GetValue(handle, index, &value, true, site);
    return value;
  }

  void SetValue(uint64_t index, T value, JUMAR_SIM_SITE) const {
    jumar::sim::SetValue(handle, index, &value, true, site);
  }

  jumar::sim::ElementReference<GlobalTensor, T> operator()(uint64_t index, JUMAR_SIM_SITE) const {
    return {*this, index, site};
  }

  jumar::sim::Global handle;
};

template <Hardware kMemory = Hardware::UB>
class LocalMemAllocator {
  static_assert(kMemory == Hardware::UB, "Jumar's simulator has no cube unit, and so only UB");

 public:
  template <class T>
  LocalTensor<T> Alloc(uint32_t elements, JUMAR_SIM_SITE) {
    const LocalTensor<T> tensor(TPosition::VECCALC, next_, elements, site);
    next_ += static_cast<uint32_t>(jumar::sim::BytesOf<T>(elements));
    return tensor;
  }

  template <class T, uint32_t kElements>
  LocalTensor<T> Alloc(JUMAR_SIM_SITE) {
    return Alloc<T>(kElements, site);
  }

  template <TPosition, class T>
  LocalTensor<T> Alloc(uint32_t elements, JUMAR_SIM_SITE) {
    return Alloc<T>(elements, site);
  }

  template <TPosition, class T, uint32_t kElements>
  LocalTensor<T> Alloc(JUMAR_SIM_SITE) {
    return Alloc<T>(kElements, site);
  }

  uint32_t GetCurAddr() const { return next_; }

 private:
  uint32_t next_ = 0;
};

}  // namespace AscendC
