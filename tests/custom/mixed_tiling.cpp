#include "mixed_tiling.h"

#include <algorithm>
#include <stdexcept>

#include "jumar/request.h"

namespace {

int64_t Cores(const jumar::Request& request) {
  return request.Knob("cores", 3, std::min(request.cores, request.Size("rows")));
}

}  // namespace

int64_t Tile(const jumar::Request& request, Tiling& tiling) {
  if (request.Size("n") > kWidest || request.Size("k") > 64) {
    throw std::invalid_argument("n must be at most 5120, and k at most 64");
  }
  tiling = {request.Size("rows"), request.Integer("step"), static_cast<int32_t>(request.Size("n")),
            static_cast<int32_t>(request.Size("k")), request.Real("scale")};
  return Cores(request);
}

// Each core leaves a row of partial sums.
int64_t WorkspaceBytes(const jumar::Request& request, const Tiling& tiling) {
  return Cores(request) * tiling.n * sizeof(float);
}
