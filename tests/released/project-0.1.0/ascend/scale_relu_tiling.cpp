// Runs on the host: shares the elements among the cores, and cuts each share into tiles.
#include "scale_relu_tiling.h"

#include "jumar/request.h"

namespace {

int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace

int64_t Tile(const jumar::Request& request, Tiling& tiling) {
  // Copies are fastest when they start on a 512-byte line.
  const int64_t line = 512 / request.element_bytes;
  const int64_t elements = request.Size("...");
  const int64_t cores = request.Knob("cores", request.cores, request.cores);
  const int64_t buffers = request.Knob("buffers", 2, 4);

  // An element takes room in each input and output buffer, and once more as a float.
  const int64_t bytes_per_element = 2 * buffers * request.element_bytes + sizeof(float);
  const int64_t most = request.ub_bytes / bytes_per_element / line * line;
  const int64_t tile = request.Knob("tile_columns", 1024, most);

  tiling.elements = elements;
  tiling.core_elements = CeilDiv(elements, cores * line) * line;
  tiling.tile_elements = static_cast<int32_t>(CeilDiv(tile, line) * line);
  tiling.buffers = static_cast<int32_t>(buffers);
  tiling.scale = request.Real("scale");
  return CeilDiv(elements, tiling.core_elements);
}
