// One call of an operator, in terms that belong to no framework and no back end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "kernels/problem.h"

namespace jumar {

// The arguments do not fit the operator. The Python layer explains such cases to the user; these
// checks keep the kernels safe whoever calls them.
struct InvalidCall : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

inline void Require(bool condition, const char* complaint) {
  if (!condition) throw InvalidCall(complaint);
}

// Sizes or strides, held inline because small calls cannot afford the heap.
class Dims {
 public:
  static constexpr int kMaxRank = 66;  // torch's 64, and room for the statistics' extra axis

  Dims() {}
  Dims(const int64_t* first, const int64_t* last) { Assign(first, last); }
  Dims(const Dims& other) { *this = other; }
  Dims& operator=(const Dims& other) {
    rank_ = other.rank_;
    for (int axis = 0; axis < rank_; ++axis) values_[axis] = other.values_[axis];
    return *this;
  }

  void Assign(const int64_t* first, const int64_t* last) {
    rank_ = 0;
    while (first != last) push_back(*first++);
  }

  void push_back(int64_t value) {
    Require(rank_ < kMaxRank, "too many dimensions");
    values_[rank_++] = value;
  }

  int size() const { return rank_; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + rank_; }
  int64_t operator[](int axis) const { return values_[axis]; }
  int64_t& operator[](int axis) { return values_[axis]; }

  int64_t Product(int first = 0, int last = kMaxRank) const {
    int64_t product = 1;
    for (int axis = first; axis < std::min(last, rank_); ++axis) product *= values_[axis];
    return product;
  }

 private:
  int rank_ = 0;
  int64_t values_[kMaxRank];
};

// While a graph is being compiled, a size may not be known yet.
constexpr int64_t kUnknownSize = -1;

inline bool Compatible(const Dims& a, const Dims& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](int64_t x, int64_t y) {
    return x == y || x == kUnknownSize || y == kUnknownSize;
  });
}

struct Tensor {
  DType dtype = DType::kAbsent;
  void* data = nullptr;
  Dims shape;
  Dims strides;  // in elements; unused for outputs, which are dense

  bool Present() const { return dtype != DType::kAbsent; }
  int64_t Elements() const { return shape.Product(); }
  int64_t DenseBytes() const { return Elements() * ElementBytes(dtype); }

  // Whether the axes from `first` on are contiguous.
  bool DenseFrom(int first) const {
    int64_t expected = 1;
    for (int axis = shape.size() - 1; axis >= first; --axis) {
      if (shape[axis] != 1 && strides[axis] != expected) return false;
      expected *= shape[axis];
    }
    return true;
  }

  void SetDenseStrides() {
    strides = shape;
    for (int axis = 0; axis < shape.size(); ++axis) strides[axis] = shape.Product(axis + 1);
  }
};

inline const Tensor kNoTensor;

// An axis counted from either end, as an index. A scalar has the axes of a vector, as in torch.
inline int AxisIndex(int64_t axis, const Dims& shape, const char* complaint) {
  const int rank = std::max(shape.size(), 1);
  Require(-rank <= axis && axis < rank, complaint);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// An attribute that is a DType, or kAbsent for `usual`.
inline DType DTypeOr(int64_t attribute, DType usual) {
  Require(attribute >= 0 && attribute <= static_cast<int>(DType::kAbsent),
          "a dtype must be one that the kernels have");
  return static_cast<DType>(attribute) == DType::kAbsent ? usual : static_cast<DType>(attribute);
}

inline Activation GeluFlavour(int64_t attribute) {
  Require(attribute == 0 || attribute == 1, "approximate must be 0 (erf) or 1 (tanh)");
  return attribute ? Activation::kGeluTanh : Activation::kGeluErf;
}

// In declaration order, except that an operator's one list of integers comes last.
struct Attributes {
  std::vector<int64_t> integers;
  std::vector<double> reals;
};

struct Call {
  static constexpr int kMaxInputs = 7;
  static constexpr int kMaxOutputs = 3;

  explicit Call(const Attributes& attributes) : attributes(attributes) {}

  const Attributes& attributes;
  Tensor inputs[kMaxInputs];
  Tensor outputs[kMaxOutputs];  // one that the caller does not want is absent
};

}  // namespace jumar
