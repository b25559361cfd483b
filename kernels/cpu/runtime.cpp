// The threads are OpenMP's because torch's are: a second pool would fight torch's spinning workers
// for the cores after every matrix product.
#include "kernels/cpu/runtime.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace jumar::cpu {

#ifdef _OPENMP
namespace {

// A forked child inherits OpenMP's record of its workers but not the workers, and would wait for
// them forever.
bool forked = false;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

}  // namespace

bool HasThreads() { return true; }

void RunRanges(Workers workers, int64_t tasks, RangeFunction function, const void* context) {
  if (workers.count <= 1 || tasks <= 1 || forked) return function(context, 0, tasks, 0);
#pragma omp parallel num_threads(workers.allowed)
  {
    const int64_t count = std::min<int64_t>({omp_get_num_threads(), workers.count, tasks});
    const int worker = omp_get_thread_num();
    if (worker < count) {
      function(context, tasks * worker / count, tasks * (worker + 1) / count, worker);
    }
  }
}
#else
bool HasThreads() { return false; }

void RunRanges(Workers, int64_t tasks, RangeFunction function, const void* context) {
  function(context, 0, tasks, 0);
}
#endif

void PrepareForWriting([[maybe_unused]] void* data, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr int64_t kWorthwhileBytes = 4 << 20;
  if (bytes < kWorthwhileBytes) return;
  static const uintptr_t page = sysconf(_SC_PAGESIZE);
  const uintptr_t address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = (address + page - 1) / page * page;
  madvise(reinterpret_cast<void*>(begin), (address + bytes) / page * page - begin, MADV_HUGEPAGE);
#endif
}

Scratch::Scratch(int64_t floats) {
  if (floats == 0) return;
  constexpr uintptr_t kLine = 64;
  const int64_t bytes = floats * sizeof(float);
  allocation_ = std::malloc(bytes + kLine);
  if (!allocation_) throw std::bad_alloc();
  data = reinterpret_cast<float*>((reinterpret_cast<uintptr_t>(allocation_) + kLine) & -kLine);
  PrepareForWriting(data, bytes);
}

Scratch::~Scratch() { std::free(allocation_); }

}  // namespace jumar::cpu
