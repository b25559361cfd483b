// The row driver cuts rows into pieces, blocks and threads. An operator supplies only arithmetic.
#pragma once

#include "kernels/cpu/runtime.h"
#include "kernels/cpu/storage.h"
#include "kernels/generated/kernels.h"

namespace jumar::cpu {
namespace {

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
constexpr int64_t BytesOf(DType dtype) { return dtype == DType::kFloat32 ? 4 : 2; }
constexpr int64_t PartsOf(int64_t total, int64_t part) { return (total + part - 1) / part; }

// A row is summed in float32 within a block and in float64 across blocks, in order. Every
// strategy does just that, which is why they all give the same bits.
constexpr int64_t kBlock = 1024;

struct Sums {
  float first;
  float second;
};

// Adds up sums_of(block) for each block of a row.
template <class SumsOf>
JUMAR_INLINE Sums AddBlocks(int64_t blocks, SumsOf sums_of) {
  double first = 0, second = 0;
  for (int64_t block = 0;; ++block) {
    const Sums sums = sums_of(block);
    if (blocks == 1) return sums;
    first += sums.first;
    second += sums.second;
    if (block + 1 == blocks) return {static_cast<float>(first), static_cast<float>(second)};
  }
}

// Adds up sum_block(begin, end) over one row, on this thread.
template <class SumBlock>
JUMAR_INLINE Sums SumRow(int64_t width, SumBlock sum_block) {
  return AddBlocks(PartsOf(width, kBlock), [&](int64_t block) JUMAR_LAMBDA {
    return sum_block(block * kBlock, Smaller((block + 1) * kBlock, width));
  });
}

inline Sums AddBlocks(const Sums* partials, int64_t blocks) {
  return AddBlocks(blocks, [&](int64_t block) { return partials[block]; });
}

// Short rows go in groups that fit the first-level cache: all their sums, then all their results.
// That hides the latency of the steps in between.
constexpr int64_t kMaxGroup = 16;

inline int64_t GroupFor(int64_t width) { return Larger(1, Smaller(kMaxGroup, 2 * kBlock / width)); }

// A whole group of rows reduces its vectors together, where the SIMD level gains by that.
#ifdef JUMAR_SIMD_avx512
constexpr bool kReducesGroups = true;
static_assert(kMaxGroup == kLanes);
#else
constexpr bool kReducesGroups = false;

template <class Combine>
Native ReduceEach(const Native*, Combine) {
  return Native{};
}
#endif

JUMAR_INLINE Native SumOfEach(const Native* vectors) {
  return ReduceEach(vectors, [](Native a, Native b) JUMAR_LAMBDA { return a + b; });
}

// Returns how many threads `work` can keep busy for longer than it takes to start them. One unit is
// what reduce_sum spends on an element.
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

// Sets partials[block] to of_block(begin, end) for each block of a row that the threads share.
template <class Value, class OfBlock>
void ForEachBlock(Workers workers, int64_t width, Value* partials, OfBlock of_block) {
  ParallelFor(workers, PartsOf(width, kBlock), [&](int64_t begin, int64_t end, int) {
    for (int64_t block = begin; block < end; ++block) {
      partials[block] = of_block(block * kBlock, Smaller((block + 1) * kBlock, width));
    }
  });
}

}  // namespace
}  // namespace jumar::cpu
