// These functions load, store and round the pieces of a row, in each storage type.
#pragma once

#include <type_traits>

#include "kernels/cpu/pack.h"
#include "kernels/problem.h"

#define JUMAR_LAMBDA __attribute__((always_inline))

namespace jumar::cpu {
namespace {

// A piece of a row is N whole vectors, or the tail of fewer than kLanes elements.
template <int N>
struct Whole {};

struct Tail {
  int count;
};

template <class T, int N>
JUMAR_INLINE Pack<N> Load(const T* from, Whole<N>) {
  JUMAR_PACKWISE(LoadNative(from + k * kLanes));
}

template <class T, int N>
JUMAR_INLINE void Store(T* to, const Pack<N>& pack, Whole<N>) {
  JUMAR_EACH(k, N) StoreNative(to + k * kLanes, pack.v[k]);
}

JUMAR_INLINE void Store(BFloat16* to, const Pack<kUnroll>& pack, Whole<kUnroll>) {
  JUMAR_EACH(k, kUnroll / 2) {
    StoreBytes(to + 2 * k * kLanes, NarrowPair(BFloat16{}, pack.v[2 * k], pack.v[2 * k + 1]));
  }
}

#ifdef JUMAR_SIMD_avx512
JUMAR_INLINE Pack<kUnroll> Load(const Interleaved* from, Whole<kUnroll>) {
  Pack<kUnroll> pack;
  JUMAR_EACH(k, kUnroll / 2) {
    const NativeBits pairs = LoadBytes<NativeBits>(from + 2 * k * kLanes);
    pack.v[2 * k] = (Native)(pairs << 16);
    pack.v[2 * k + 1] = (Native)(pairs & 0xffff0000);
  }
  return pack;
}

JUMAR_INLINE void Store(Interleaved* to, const Pack<kUnroll>& pack, Whole<kUnroll>) {
  JUMAR_EACH(k, kUnroll / 2) {
    StoreBytes(to + 2 * k * kLanes, NarrowPair(Interleaved{}, pack.v[2 * k], pack.v[2 * k + 1]));
  }
}
#else
using Interleaved = BFloat16;

// It uses a few fixed-size moves, because a call of memcpy would spill every vector register.
template <class T>
JUMAR_INLINE void CopyFirst(T* to, const T* from, int count) {
  int done = 0;
  JUMAR_EACH(bit, 4) {
    const int size = kLanes / 2 >> bit;
    if (count & size) {
      __builtin_memcpy(to + done, from + done, size * sizeof(T));
      done += size;
    }
  }
}

template <class T>
JUMAR_INLINE void FillVector(T* vector, const T* from, int count) {
  __builtin_memset(vector, 0, kLanes * sizeof(T));
  CopyFirst(vector, from, count);
}
#endif

// The lanes past the end read as zero.
template <class T>
JUMAR_INLINE Pack<1> Load(const T* from, Tail tail) {
  T padded[kLanes];
  FillVector(padded, from, tail.count);
  return Pack<1>(LoadNative(padded));
}

template <class T>
JUMAR_INLINE void Store(T* to, const Pack<1>& pack, Tail tail) {
  T padded[kLanes];
  StoreNative(padded, pack.v[0]);
  CopyFirst(to, padded, tail.count);
}

// Rounds a piece up to whole vectors, for internal arrays that are padded to allow it.
template <int N>
JUMAR_INLINE Whole<N> Padded(Whole<N>) {
  return {};
}

JUMAR_INLINE Whole<1> Padded(Tail) { return {}; }

template <int N>
JUMAR_INLINE Pack<N> Zeros(Whole<N>) {
  return {};
}

JUMAR_INLINE Pack<1> Zeros(Tail) { return {}; }

template <int N>
JUMAR_INLINE Pack<N> FillPastEnd(const Pack<N>& pack, Whole<N>, float = 0) {
  return pack;
}

JUMAR_INLINE Pack<1> FillPastEnd(const Pack<1>& pack, Tail tail, float value = 0) {
  static constexpr int32_t kIndex[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return Pack<1>(LoadBytes<NativeInts>(kIndex) < tail.count ? pack.v[0] : Splat(value));
}

// Starts fetching the piece's cache lines. Any address is safe.
template <class T, int N>
JUMAR_INLINE void Prefetch(const T* data, Whole<N>) {
  constexpr int kLine = 64 / sizeof(T);
  if (N > 1) JUMAR_EACH(k, (N * kLanes + kLine - 1) / kLine) __builtin_prefetch(data + k * kLine);
}

template <class T>
JUMAR_INLINE void Prefetch(const T*, Tail) {}

// Calls body(T{}) with the storage type of `dtype`.
template <class Body>
JUMAR_INLINE auto WithStorage(DType dtype, Body body) {
  if (dtype == DType::kFloat32) return body(float{});
  if (dtype == DType::kFloat16) return body(Half{});
  return body(BFloat16{});
}

template <int N>
JUMAR_INLINE void RoundTo(DType dtype, Pack<N>& pack) {
  if (dtype == DType::kBFloat16) {
    JUMAR_EACH(k, N) pack.v[k] = (Native)(RoundToBFloat16(pack.v[k]) << 16);
  } else if (dtype == DType::kFloat16) {
    JUMAR_EACH(k, N) {
      Half halves[kLanes];
      StoreNative(halves, pack.v[k]);
      pack.v[k] = LoadNative(halves);
    }
  }
}

// Mixed stands in for a storage type when the tensors' types differ. A branch looks the type up for
// every piece, so one build serves every mix of types, and the branches are well predicted.
struct Mixed {};

struct MixedPointer {
  char* data;
  DType dtype;

  JUMAR_INLINE MixedPointer operator+(int64_t offset) const {
    return {data + (offset << (dtype == DType::kFloat32 ? 2 : 1)), dtype};
  }

  template <class Body>
  JUMAR_INLINE auto Typed(Body body) const {
    return WithStorage(dtype, [&](auto type) JUMAR_LAMBDA {
      return body(reinterpret_cast<decltype(type)*>(data));
    });
  }
};

template <class Piece>
JUMAR_INLINE auto Load(MixedPointer from, Piece piece) {
  decltype(Zeros(piece)) pack;
  from.Typed([&](auto* data) JUMAR_LAMBDA { pack = Load(data, piece); });
  return pack;
}

template <class Values, class Piece>
JUMAR_INLINE void Store(MixedPointer to, const Values& pack, Piece piece) {
  to.Typed([&](auto* data) JUMAR_LAMBDA { Store(data, pack, piece); });
}

template <class Piece>
JUMAR_INLINE void Prefetch(MixedPointer at, Piece piece) {
  Prefetch(reinterpret_cast<float*>(at.data), piece);
}

template <class T>
using Pointer = std::conditional_t<std::is_same_v<T, Mixed>, MixedPointer, T*>;

template <class T>
JUMAR_INLINE Pointer<T> PointerTo(const void* data, DType dtype) {
  if constexpr (std::is_same_v<T, Mixed>) {
    return {static_cast<char*>(const_cast<void*>(data)), dtype};
  } else {
    return static_cast<T*>(const_cast<void*>(data));
  }
}

// Returns a tensor's dtype, which is a constant unless T is Mixed.
template <class T>
JUMAR_INLINE DType DTypeOf(DType dtype) {
  if (std::is_same_v<T, Mixed>) return dtype;
  if (std::is_same_v<T, float>) return DType::kFloat32;
  return std::is_same_v<T, Half> ? DType::kFloat16 : DType::kBFloat16;
}

template <class T>
struct Matrix {
  Pointer<T> data;
  int64_t pitch;

  JUMAR_INLINE Pointer<T> Row(int64_t row) const { return data + row * pitch; }
};

// Returns whether each of `others` is `dtype` or absent.
template <class... Others>
bool AreAll(DType dtype, Others... others) {
  return ((others == dtype || others == DType::kAbsent) && ...);
}

// Few machines run the portable level, so it gives up some float32 speed for a much quicker build.
#ifdef JUMAR_SIMD_portable
constexpr bool kBuildsEachType = false;
#else
constexpr bool kBuildsEachType = true;
#endif

// Calls body(T{}) with the storage type that all those present share, or else with Mixed.
template <class Body, class... Others>
auto WithCommonStorage(Body body, DType first, Others... others) {
  if constexpr (kBuildsEachType) {
    if (AreAll(first, others...)) return WithStorage(first, body);
  }
  return body(Mixed{});
}

// This replaces T where every array has that type, so that the order within a pack is free.
template <class T>
using InAnyOrder = std::conditional_t<std::is_same_v<T, BFloat16>, Interleaved, T>;

// A 16-bit result's rounding hides the error of a coarser approximation.
template <class T>
constexpr bool kIsSixteenBit = std::is_same_v<T, Half> || std::is_base_of_v<BFloat16, T>;

}  // namespace
}  // namespace jumar::cpu
