// Declares the shape that the host's tiling functions of high-level calls take.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace ge {

class Shape {
 public:
  Shape() = default;
  explicit Shape(std::vector<int64_t> sizes) : sizes_(std::move(sizes)) {}

  size_t GetDimNum() const { return sizes_.size(); }
  int64_t GetDim(size_t axis) const { return sizes_.at(axis); }
  std::vector<int64_t> GetDims() const { return sizes_; }

  int64_t GetShapeSize() const {
    int64_t product = 1;
    for (const int64_t size : sizes_) product *= size;
    return product;
  }

 private:
  std::vector<int64_t> sizes_;
};

}  // namespace ge
