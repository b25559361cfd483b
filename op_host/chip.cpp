#include "op_host/chip.h"

#include <dlfcn.h>

#include <string>

#include "op_host/tiling/tuning.h"

namespace jumar::ascend {
namespace {

// The host layer links to no part of CANN, so it asks the runtime that the process has loaded.
std::string SocName() {
  void* const runtime = dlopen("libascendcl.so", RTLD_LAZY | RTLD_NOLOAD);
  void* const symbol = runtime ? dlsym(runtime, "aclrtGetSocName") : nullptr;
  const char* const name = symbol ? reinterpret_cast<const char* (*)()>(symbol)() : nullptr;
  return name ? name : "";
}

}  // namespace

Chip DeviceChip(int64_t cores) {
  // All devices of a host are the same chip. An unknown chip gets the UB of the table's first row.
  static const Chip known = [] {
    const std::string_view name = *new std::string(SocName());
    const auto row = std::find_if(std::begin(kChips), std::end(kChips),
                                  [&](const Chip& chip) { return chip.name == name; });
    if (row == std::end(kChips)) return Chip{0, kChips->ub_bytes, nullptr, name};
    return Chip{row->cores, row->ub_bytes, nullptr, name};
  }();
  // A 310P reports its separate vector cores, and runs kernels on its AI cores.
  if (known.Is310P() && known.cores > 0) cores = known.cores;
  return {cores, known.ub_bytes, ActiveTuning(), known.name};
}

}  // namespace jumar::ascend
