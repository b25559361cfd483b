// These merge the threads' states in a fixed order, so results repeat. All threads get the total.
//
// A state is plain data with Merge(other). Its default value changes nothing when merged.
#pragma once

#include "kernels/cuda/pack.h"

namespace jumar::cuda {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffffu;
// A block has this many threads, unless it holds one row.
constexpr int kBlock = 256;

template <class Real, int kCount>
struct Sums {
  Real terms[kCount] = {};

  JUMAR_DEVICE void Merge(const Sums& other) { JUMAR_EACH(k, kCount) terms[k] += other.terms[k]; }
  JUMAR_DEVICE void AddProduct(int k, Real a, Real b) { terms[k] = fma(a, b, terms[k]); }

  // Adds a to the first term, and a * b to the second.
  JUMAR_DEVICE void AddMoments(Real a, Real b) {
    terms[0] += a;
    AddProduct(1, a, b);
  }
};

template <class State>
struct Words {
  uint32_t words[sizeof(State) / sizeof(uint32_t)];
};

// Merges over the lanes whose numbers differ only in the bits from `low` up to `high`.
template <class State>
JUMAR_DEVICE void MergeLanes(State& state, int low, int high) {
#pragma unroll 1
  for (int bit = low; bit < high; bit *= 2) {
    Words<State> other = BitCast<Words<State>>(state);
    JUMAR_EACH(k, static_cast<int>(sizeof other / sizeof(uint32_t))) {
      other.words[k] = __shfl_xor_sync(kWholeWarp, other.words[k], bit);
    }
    state.Merge(BitCast<State>(other));
  }
}

// Merges over `lanes` neighbours, which is a power of two up to a warp, or else the whole block.
template <class State>
JUMAR_DEVICE void MergeRow(State& state, int lanes) {
  __shared__ Words<State> of_warps[kWarp];
  MergeLanes(state, 1, lanes < kWarp ? lanes : kWarp);
  if (lanes <= kWarp) return;
  const int lane = threadIdx.x % kWarp;
  if (lane == 0) of_warps[threadIdx.x / kWarp] = BitCast<Words<State>>(state);
  __syncthreads();
  state = lane < lanes / kWarp ? BitCast<State>(of_warps[lane]) : State{};
  __syncthreads();
  MergeLanes(state, 1, kWarp);
}

// Merges over every `lanes`-th thread of a block of kBlock. `lanes` must be a power of two.
template <class State>
JUMAR_DEVICE void MergeColumn(State& state, int lanes) {
  __shared__ Words<State> of_threads[kBlock];
  MergeLanes(state, lanes, kWarp);
  of_threads[threadIdx.x] = BitCast<Words<State>>(state);
  __syncthreads();
  state = State{};
#pragma unroll 1
  for (int thread = threadIdx.x & (lanes - 1); thread < kBlock;
       thread += lanes < kWarp ? kWarp : lanes) {
    state.Merge(BitCast<State>(of_threads[thread]));
  }
  __syncthreads();
}

}  // namespace jumar::cuda
