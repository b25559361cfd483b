// This file provides threads and memory to the CPU kernels.
#pragma once

#include <cstdint>

namespace jumar::cpu {

using RangeFunction = void (*)(const void* context, int64_t begin, int64_t end, int worker);

// `count` of the `allowed` threads have work. The others idle, because libgomp would destroy the
// threads that a smaller team leaves out, and the framework's next operator would start them again.
struct Workers {
  int count;
  int allowed;
};

// Gives each worker one contiguous range of [0, tasks).
void RunRanges(Workers, int64_t tasks, RangeFunction function, const void* context);

// Returns false in a build without OpenMP.
bool HasThreads();

// Asks for huge pages under a large buffer that is about to be written for the first time:
// faulting it in 4 KiB at a time takes several times longer than any of our kernels.
void PrepareForWriting(void* data, int64_t bytes, int threads);

// Scratch is uninitialised, cache-line-aligned memory for one call. It throws std::bad_alloc.
class Scratch {
 public:
  explicit Scratch(int64_t floats);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  float* data = nullptr;

 private:
  void* allocation_ = nullptr;
};

}  // namespace jumar::cpu
