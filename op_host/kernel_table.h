#pragma once

#include "kernels/generated/kernels.h"

namespace jumar {

struct KernelRow {
  const char* name;
  const char* entries[12];  // These name its Ascend C entries, in the order of their variants.
  // The rest is the AscendCost of an elementwise kernel's declaration.
  double cycles_per_repeat;
  double cycles_per_tile;
  int scratch_tiles[4];
};

inline constexpr KernelRow kKernels[] = {JUMAR_KERNEL_ROWS};

constexpr const KernelRow& RowOf(KernelId kernel) { return kKernels[static_cast<int>(kernel)]; }

}  // namespace jumar
