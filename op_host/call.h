// A Call describes one call of an operator, independently of any framework or back end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <vector>

#include "op_host/dtypes.h"

namespace jumar {

// The arguments do not fit the operator. The Python layer explains such cases to the user; these
// checks keep the kernels safe whoever calls them.
struct InvalidCall : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

inline void Require(bool condition, const char* message) {
  if (!condition) throw InvalidCall(message);
}

// Dims holds sizes or strides inline, because small calls cannot afford the heap.
class Dims {
 public:
  static constexpr int kMaxRank = 66;  // torch allows 64, and the statistics add an axis.

  Dims() {}
  Dims(std::initializer_list<int64_t> values) { Assign(values.begin(), values.end()); }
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

// While a graph is being compiled, a size may not be known yet. If the rank is not known either,
// the shape is {kUnknownRank}.
constexpr int64_t kUnknownSize = -1;
constexpr int64_t kUnknownRank = -2;

inline bool HasUnknownRank(const Dims& shape) {
  return shape.size() == 1 && shape[0] == kUnknownRank;
}

inline bool Compatible(const Dims& a, const Dims& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](int64_t x, int64_t y) {
    return x == y || x == kUnknownSize || y == kUnknownSize;
  });
}

struct Tensor {
  DType dtype = DType::kAbsent;
  void* data = nullptr;
  Dims shape;
  Dims strides;  // These count elements. Outputs are dense, and do not use them.

  bool Present() const { return dtype != DType::kAbsent; }
  int64_t Elements() const { return shape.Product(); }
  int64_t DenseBytes() const { return Elements() * ElementBytes(dtype); }

  // Returns whether the axes from `first` on are contiguous.
  bool DenseFrom(int first) const {
    int64_t expected = 1;
    for (int axis = shape.size() - 1; axis >= first; --axis) {
      if (shape[axis] != 1 && strides[axis] != expected) return false;
      expected *= shape[axis];
    }
    return true;
  }

  // Returns the distance between rows, if the axes from `first` on make contiguous rows that are
  // evenly spaced.
  std::optional<int64_t> RowPitch(int first) const {
    if (!DenseFrom(first)) return std::nullopt;
    std::optional<int64_t> pitch;
    int64_t rows = 1;
    for (int axis = first - 1; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      if (!pitch) pitch = strides[axis];
      if (*pitch < 0 || strides[axis] != *pitch * rows) return std::nullopt;
      rows *= shape[axis];
    }
    return pitch ? *pitch : shape.Product(first);
  }

  void SetLike(const Tensor& other, DType new_dtype) {
    dtype = new_dtype;
    shape = other.shape;
  }

  void SetDenseStrides() {
    strides = shape;
    for (int axis = 0; axis < shape.size(); ++axis) strides[axis] = shape.Product(axis + 1);
  }
};

inline const Tensor kNoTensor;

// Returns the index of an axis that may be negative. As in torch, a scalar has a vector's axes.
inline int AxisIndex(int64_t axis, const Dims& shape, const char* message) {
  const int rank = std::max(shape.size(), 1);
  Require(-rank <= axis && axis < rank, message);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

inline DType DTypeOr(DType chosen, DType usual) {
  return chosen == DType::kAbsent ? usual : chosen;
}

// Each list is in the order of the declaration, except that an operator's one list of integers
// comes last. Stored graphs hold this encoding.
struct Attributes {
  std::vector<int64_t> integers;
  std::vector<double> reals;
};

// Takes the attributes one by one, for the structs in generated/declarations.h that name them.
class AttributeReader {
 public:
  AttributeReader(const Attributes& attributes) : attributes_(attributes) {}

  int64_t Integer() { return Next(attributes_.integers, integers_read_); }
  double Real() { return Next(attributes_.reals, reals_read_); }

  std::optional<int64_t> OptionalInteger() {
    const bool given = Integer();
    const int64_t value = Integer();
    return given ? std::optional(value) : std::nullopt;
  }

  int32_t Choice(int64_t count, const char* message) {
    const int64_t index = Integer();
    Require(index >= 0 && index < count, message);
    return static_cast<int32_t>(index);
  }

  // Python's None arrives as kAbsent.
  DType FloatingDType() {
    const int64_t code = Integer();
    Require(code >= 0 && code <= static_cast<int>(DType::kAbsent),
            "a dtype must be one that the kernels have");
    return static_cast<DType>(code);
  }

  Dims List() const {
    const std::vector<int64_t>& integers = attributes_.integers;
    return Dims(integers.data() + integers_read_, integers.data() + integers.size());
  }

 private:
  template <class T>
  static T Next(const std::vector<T>& values, size_t& read) {
    Require(read < values.size(), "wrong number of attributes");
    return values[read++];
  }

  const Attributes& attributes_;
  size_t integers_read_ = 0;
  size_t reals_read_ = 0;
};

struct Call {
  // The tensors are inline, because small calls cannot afford the heap. A user's operator may have
  // this many, and jumar/_custom/declaration.py refuses more.
  static constexpr int kMaxInputs = 16;
  static constexpr int kMaxOutputs = 16;

  explicit Call(const Attributes& attributes) : attributes(attributes) {}

  const Attributes& attributes;
  Tensor inputs[kMaxInputs];
  Tensor outputs[kMaxOutputs];  // An output that the caller does not want is absent.
};

}  // namespace jumar
