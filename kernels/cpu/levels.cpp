// This file chooses among the builds of level.cpp, so it is compiled for the baseline processor.
#include <array>
#include <atomic>
#include <cstring>
#include <stdexcept>
#include <string>

#include "kernels/cpu/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace jumar::cpu {

extern const SimdLevel level_portable, level_avx2, level_avx512, level_neon;

namespace {

using Levels = std::array<const SimdLevel*, 4>;

Levels DetectLevels() {
  Levels levels{};
  auto next = levels.begin();
#if defined(JUMAR_PORTABLE_ONLY)
#elif defined(__x86_64__)
  __builtin_cpu_init();
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
  if (f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      *next++ = &level_avx512;
    }
    *next++ = &level_avx2;
  }
#elif defined(__aarch64__)
  *next++ = &level_neon;
#endif
  *next = &level_portable;
  return levels;
}

std::atomic<const SimdLevel*>& Active() {
  static std::atomic<const SimdLevel*> active{SupportedLevels()[0]};
  return active;
}

}  // namespace

const SimdLevel* const* SupportedLevels() {
  static const Levels levels = DetectLevels();
  return levels.data();
}

const SimdLevel& ActiveLevel() { return *Active().load(std::memory_order_relaxed); }

void SetActiveLevel(const char* name) {
  for (const SimdLevel* const* level = SupportedLevels(); *level; ++level) {
    if (std::strcmp((*level)->name, name) == 0) {
      Active() = *level;
      return;
    }
  }
  throw std::invalid_argument(std::string("this processor has no SIMD level '") + name + "'");
}

}  // namespace jumar::cpu
