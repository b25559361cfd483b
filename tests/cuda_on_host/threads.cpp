// CUDA's threads as fibres. A warp runs until it meets a barrier, and a thread until it meets a
// shuffle, in an order that reverses from block to block: a missing barrier gives wrong results.
//
// It is built without the sanitisers, which would take a change of stack for a fault.
#include <ucontext.h>

#include <cstdio>
#include <mutex>
#include <utility>

#include "cuda_runtime.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;
HostDevice host_device{2, 0, nullptr};

namespace {

constexpr unsigned kWarp = 32, kMostThreads = 1024, kStackBytes = 64 << 10;

enum class Stop { kShuffle, kBarrier, kEnd };

struct Fibre {
  void* resume[5];
  bool started;
  Stop stop;
  uint32_t offered;
};

Fibre fibres[kMostThreads];
void* scheduler[5];
uint32_t shuffled[kWarp];
const std::function<void()>* body;

void Insist(bool condition, const char* fault) {
  if (condition) return;
  std::fprintf(stderr, "block %u: %s\n", blockIdx.x, fault);
  std::abort();
}

// swapcontext would make a system call each time.
[[gnu::noinline]] void Jump(void** to) { __builtin_longjmp(to, 1); }

[[gnu::noinline]] void Pause(Stop stop) {
  Fibre& fibre = fibres[threadIdx.x];
  fibre.stop = stop;
  if (!__builtin_setjmp(fibre.resume)) Jump(scheduler);
}

void RunKernels() {
  for (;; Pause(Stop::kEnd)) (*body)();
}

[[gnu::noinline]] void Resume(unsigned thread) {
  threadIdx.x = thread;
  if (__builtin_setjmp(scheduler)) return;
  if (std::exchange(fibres[thread].started, true)) Jump(fibres[thread].resume);
  static ucontext_t context;
  static char stacks[kMostThreads][kStackBytes];
  getcontext(&context);
  context.uc_stack = {stacks[thread], 0, kStackBytes};
  makecontext(&context, RunKernels, 0);
  setcontext(&context);
}

Stop RunWarp(unsigned first, bool reversed) {
  while (true) {
    for (unsigned k = 0; k < kWarp; ++k) Resume(first + (reversed ? kWarp - 1 - k : k));
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      Insist(fibres[first + lane].stop == fibres[first].stop, "a warp has diverged at a shuffle");
      shuffled[lane] = fibres[first + lane].offered;
    }
    if (fibres[first].stop != Stop::kShuffle) return fibres[first].stop;
  }
}

void RunBlock(bool reversed) {
  const unsigned warps = blockDim.x / kWarp;
  for (unsigned waiting = warps; waiting > 0;) {
    waiting = 0;
    for (unsigned k = 0; k < warps; ++k) {
      waiting += RunWarp((reversed ? warps - 1 - k : k) * kWarp, reversed) == Stop::kBarrier;
    }
    Insist(waiting == 0 || waiting == warps, "not every thread reaches a barrier");
  }
}

void Offer(unsigned mask, uint32_t value) {
  Insist(mask == 0xffffffff, "only shuffles of a whole warp are supported");
  fibres[threadIdx.x].offered = value;
  Pause(Stop::kShuffle);
}

}  // namespace

void __syncthreads() { Pause(Stop::kBarrier); }

uint32_t __shfl_xor_sync(unsigned mask, uint32_t value, int lane_bits) {
  Offer(mask, value);
  return shuffled[(threadIdx.x ^ lane_bits) % kWarp];
}

bool __any_sync(unsigned mask, bool condition) {
  Offer(mask, condition);
  return std::count(shuffled, shuffled + kWarp, 1u) > 0;
}

cudaError_t RunGrid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  static std::mutex one_grid_at_a_time;
  static bool reversed = false;
  const unsigned blocks = config.gridDim.x, threads = config.blockDim.x;
  if (blocks < 1 || blocks > INT32_MAX || threads < 1 || threads > kMostThreads ||
      threads % kWarp) {
    return cudaErrorInvalidConfiguration;
  }
  const std::lock_guard lock(one_grid_at_a_time);
  host_device.last_stream = config.stream;
  gridDim = blocks;
  blockDim = threads;
  body = &thread;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) RunBlock(reversed = !reversed);
  return cudaSuccess;
}
