// A Request tells your custom operator's tiling about a call. You define, on the host:
//
//   int64_t Tile(const jumar::Request& request, Tiling& tiling);
//
// It fills in the zeroed `tiling`, and returns the number of cores to start. No tensor is empty.
// To refuse a call, throw std::invalid_argument. If the declaration has workspace=True, define
// also:
//
//   int64_t WorkspaceBytes(const jumar::Request& request, const Tiling& tiling);
#pragma once

#include <cstdint>

namespace jumar {

class Request {
 public:
  // Returns the size of an axis of the shape rule. For "...", it is the product of those axes.
  virtual int64_t Size(const char* axis) const = 0;

  // These return an argument of the declaration. Integer serves both int and bool.
  virtual int64_t Integer(const char* name) const = 0;
  virtual float Real(const char* name) const = 0;

  // Returns the tuned value or else `usual`, clamped between 1 and `most`. `jumar tune` knows the
  // names "cores", "tile_rows", "tile_columns", "segments" and "buffers".
  virtual int64_t Knob(const char* name, int64_t usual, int64_t most) const = 0;

  int64_t element_bytes = 0;  // This is the size of the kernel's T.
  int64_t cores = 0;          // The chip has this many vector cores.
  int64_t ub_bytes = 0;       // The kernel may use this much UB on each core.

 protected:
  ~Request() = default;
};

}  // namespace jumar
