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

#ifdef __linux__
namespace {

constexpr int kPopulateWrite = 23;  // This is MADV_POPULATE_WRITE, new in Linux 5.14.

const uintptr_t page = sysconf(_SC_PAGESIZE);
// A huge page spans one page of table entries: 2 MiB with pages of 4 KiB, and 512 MiB with 64 KiB.
const uintptr_t huge_page = page / sizeof(uint64_t) * page;

struct Pages {
  uintptr_t begin;
  uintptr_t end;

  void Advise(int advice) const { madvise(reinterpret_cast<void*>(begin), end - begin, advice); }

  bool AreFresh() const {
    unsigned char resident = 1;
    if (begin < end)
      mincore(reinterpret_cast<void*>((begin + end) / 2 / page * page), page, &resident);
    return !(resident & 1);
  }
};

}  // namespace

void PrepareForWriting(void* data, int64_t bytes, int threads) {
  if (bytes < static_cast<int64_t>(2 * huge_page)) return;
  const uintptr_t address = reinterpret_cast<uintptr_t>(data);
  const Pages all{(address + page - 1) / page * page, (address + bytes) / page * page};
  all.Advise(MADV_HUGEPAGE);
  // The two ends are too short for a huge page. One call maps their small pages several times
  // faster than their faults would.
  const Pages ends[] = {{all.begin, (all.begin + huge_page - 1) / huge_page * huge_page},
                        {all.end / huge_page * huge_page, all.end}};
  if (!ends[0].AreFresh() && !ends[1].AreFresh()) return;
  const RangeFunction populate = [](const void* ends, int64_t first, int64_t last, int) {
    while (first < last) static_cast<const Pages*>(ends)[first++].Advise(kPopulateWrite);
  };
  RunRanges({std::min(threads, 2), threads}, 2, populate, ends);
}
#else
void PrepareForWriting(void*, int64_t, int) {}
#endif

Scratch::Scratch(int64_t floats) {
  if (floats == 0) return;
  constexpr uintptr_t kLine = 64;
  const int64_t bytes = floats * sizeof(float);
  allocation_ = std::malloc(bytes + kLine);
  if (!allocation_) throw std::bad_alloc();
  data = reinterpret_cast<float*>((reinterpret_cast<uintptr_t>(allocation_) + kLine) & -kLine);
  PrepareForWriting(data, bytes, 1);
}

Scratch::~Scratch() { std::free(allocation_); }

}  // namespace jumar::cpu
