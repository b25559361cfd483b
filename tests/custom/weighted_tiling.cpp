#include "weighted_tiling.h"

#include <stdexcept>

#include "jumar/request.h"

int64_t Tile(const jumar::Request& request, Tiling& tiling) {
  if (request.Size("n") > 40000) throw std::invalid_argument("n must be at most 40000");
  const float shift = request.Real("shift") * request.Integer("times");
  tiling = {request.Size("..."), static_cast<int32_t>(request.Size("n")),
            request.Integer("negate") ? -shift : shift};
  return request.Knob("cores", 3, tiling.rows);
}
