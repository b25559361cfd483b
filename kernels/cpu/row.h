// The row driver: storage types, tails and threads. An operator supplies only its arithmetic.
#pragma once

#include "kernels/cpu/pack.h"
#include "kernels/cpu/runtime.h"
#include "kernels/problem.h"

#define JUMAR_LAMBDA __attribute__((always_inline))

namespace jumar::cpu {
namespace {

// A piece of a row: N whole vectors, or the fewer than kLanes elements at its end.
template <int N>
struct Whole {};

struct Tail {
  int count;
};

// Calls body(offset, piece) for the pieces of [begin, end), in order.
template <class Body>
JUMAR_INLINE void ForEachPiece(int64_t begin, int64_t end, Body body) {
  int64_t i = begin;
  for (; i + kPackElements <= end; i += kPackElements) body(i, Whole<kUnroll>{});
  if (__builtin_expect(i == end, 1)) return;
#pragma GCC unroll 1
  for (; i + kLanes <= end; i += kLanes) body(i, Whole<1>{});
  if (i < end) body(i, Tail{static_cast<int>(end - i)});
}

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

// A few fixed-size moves: calling memcpy would spill every vector register.
template <class T>
JUMAR_INLINE void CopyTail(T* to, const T* from, Tail tail) {
  int done = 0;
  JUMAR_EACH(bit, 4) {
    const int size = kLanes / 2 >> bit;
    if (tail.count & size) {
      __builtin_memcpy(to + done, from + done, size * sizeof(T));
      done += size;
    }
  }
}

// The lanes past the end read as zero.
template <class T>
JUMAR_INLINE Pack<1> Load(const T* from, Tail tail) {
  T padded[kLanes] = {};
  CopyTail(padded, from, tail);
  return {{LoadNative(padded)}};
}

template <class T>
JUMAR_INLINE void Store(T* to, const Pack<1>& pack, Tail tail) {
  T padded[kLanes];
  StoreNative(padded, pack.v[0]);
  CopyTail(to, padded, tail);
}

template <int N>
JUMAR_INLINE Pack<N> ZeroPastEnd(const Pack<N>& pack, Whole<N>) {
  return pack;
}

JUMAR_INLINE Pack<1> ZeroPastEnd(const Pack<1>& pack, Tail tail) {
  static constexpr int32_t kIndex[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return {{LoadBytes<NativeInts>(kIndex) < tail.count ? pack.v[0] : Native{}}};
}

// Starts fetching the piece's cache lines. Any address is safe.
template <class T, class Piece>
JUMAR_INLINE void Prefetch(const T*, Piece) {}

template <class T>
JUMAR_INLINE void Prefetch(const T* data, Whole<kUnroll>) {
  constexpr int kLine = 64 / sizeof(T);
  JUMAR_EACH(k, (kPackElements + kLine - 1) / kLine) __builtin_prefetch(data + k * kLine);
}

// Calls body(T{}) with the storage type of `dtype`.
template <class Body>
JUMAR_INLINE auto WithStorage(DType dtype, Body body) {
  if (dtype == DType::kFloat32) return body(float{});
  if (dtype == DType::kFloat16) return body(Half{});
  return body(BFloat16{});
}

template <class From, class To>
void Convert(const From* from, To* to, int64_t count) {
  ForEachPiece(0, count, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    Store(to + i, Load(from + i, piece), piece);
  });
}

// Rounds `count` floats into to[offset...], an array of `dtype`.
inline void StoreAs(DType dtype, void* to, int64_t offset, const float* from, int64_t count) {
  WithStorage(dtype,
              [&](auto type) { Convert(from, static_cast<decltype(type)*>(to) + offset, count); });
}

constexpr int64_t Smaller(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t Larger(int64_t a, int64_t b) { return a > b ? a : b; }
constexpr int64_t PartsOf(int64_t total, int64_t part) { return (total + part - 1) / part; }

// How many threads `work` can keep busy for longer than it takes to start them. One unit is what
// reduce_sum spends on an element.
inline Workers WorkersFor(int64_t work, int threads) {
  constexpr int64_t kGrain = 49152;
  return {static_cast<int>(Larger(1, Smaller(threads, work / kGrain))), threads};
}

// Calls body(begin, end, worker) on ranges that cover [0, tasks).
template <class Body>
void ParallelFor(Workers workers, int64_t tasks, const Body& body) {
  const RangeFunction call = [](const void* context, int64_t begin, int64_t end, int worker) {
    (*static_cast<const Body*>(context))(begin, end, worker);
  };
  RunRanges(workers, tasks, call, &body);
}

}  // namespace
}  // namespace jumar::cpu
