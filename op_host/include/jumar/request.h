// What the tiling of your own operator is told about a call. You define, on the host:
//
//   int64_t Tile(const jumar::Request& request, Tiling& tiling);
//
// It fills in the zeroed `tiling`, and returns the number of cores to start. No tensor is empty.
// To refuse a call, throw std::invalid_argument.
#pragma once

#include <cstdint>

namespace jumar {

class Request {
 public:
  // The size of an axis of the shape rule. That of "..." is the product of the axes it stands for.
  virtual int64_t Size(const char* axis) const = 0;

  // An argument of the declaration: an int or a bool, and a float.
  virtual int64_t Integer(const char* name) const = 0;
  virtual float Real(const char* name) const = 0;

  // A choice that `jumar tune` may make: "cores", "tile_rows", "tile_columns", "segments" or
  // "buffers". Gives the tuned value or else `usual`, held between 1 and `most`.
  virtual int64_t Knob(const char* name, int64_t usual, int64_t most) const = 0;

  int64_t element_bytes = 0;  // of every tensor
  int64_t cores = 0;          // the chip's vector cores
  int64_t ub_bytes = 0;       // that the kernel may use on each

 protected:
  ~Request() = default;
};

}  // namespace jumar
