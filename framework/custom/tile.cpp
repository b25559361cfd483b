// This file wraps the user's Tile function in the signature of CustomKernel::tile.
#include <cstring>
#include <type_traits>

#include "../../kernels/ascend/launch.h"
#include "CUSTOM_NAME_tiling.cpp"

static_assert(std::is_trivial_v<Tiling> && std::is_standard_layout_v<Tiling>,
              "Tiling must be a plain struct, with no constructors and no default values");
static_assert(sizeof(Tiling) <= jumar::ascend::kMaxCustomTilingBytes,
              "Tiling may have at most 256 bytes");

extern "C" __attribute__((visibility("default"))) int64_t
JumarCustomTile(const jumar::Request& request, void* bytes, int64_t* workspace_bytes) {
  Tiling tiling;
  std::memset(&tiling, 0, sizeof tiling);  // The tuner compares bytes, so padding must be zero.
  const int64_t cores = Tile(request, tiling);
#if CUSTOM_HAS_WORKSPACE
  *workspace_bytes = WorkspaceBytes(request, tiling);
#else
  *workspace_bytes = 0;
#endif
  std::memcpy(bytes, &tiling, sizeof tiling);
  return cores;
}
