// The built-in operators compute on these float64 arrays, which broadcast as NumPy's do.
#pragma once

#include <cstdint>
#include <vector>

namespace jumar::sim {

using Sizes = std::vector<int64_t>;

struct Array {
  Array(double value) : values{value} {}
  Array(const Sizes& shape, double fill);

  int64_t Elements() const { return static_cast<int64_t>(values.size()); }
  double Item() const;  // Throws unless there is exactly one element.
  Sizes Integers() const { return {values.begin(), values.end()}; }

  Sizes shape;
  std::vector<double> values;  // They are in row-major order.
};

// Functions that are given an axis, an index or a shape that does not fit throw Error.
int64_t Product(const Sizes& shape, size_t begin = 0, size_t end = SIZE_MAX);
size_t Axis(int64_t dim, const Sizes& shape);  // A negative `dim` counts from the end.
int64_t CheckedIndex(double index, int64_t size);
Sizes LastAxes(size_t count);
Sizes BroadcastShape(const Sizes&, const Sizes&);
Sizes BroadcastStrides(const Sizes& sizes, const Sizes& strides, const Sizes& shape);

Array Reshape(Array, const Sizes& shape);
Array Expand(const Array&, const Sizes& shape);

// Returns each element's index along `dim`, in an array that broadcasts to `shape`.
Array Positions(const Sizes& shape, int64_t dim);

Array Map(Array, double (*function)(double));
Array Map(const Array&, const Array&, double (*function)(double, double));
Array Where(const Array& condition, const Array& yes, const Array& no);

Array operator-(const Array&);
Array operator+(const Array&, const Array&);
Array operator-(const Array&, const Array&);
Array operator*(const Array&, const Array&);
Array operator/(const Array&, const Array&);
Array operator==(const Array&, const Array&);
Array operator!=(const Array&, const Array&);
Array operator<(const Array&, const Array&);
Array operator<=(const Array&, const Array&);
Array operator>(const Array&, const Array&);
Array operator>=(const Array&, const Array&);
Array Pow(const Array&, const Array&);
Array Maximum(const Array&, const Array&);  // This and Minimum keep a NaN.
Array Minimum(const Array&, const Array&);
Array Exp(const Array&);
Array Log(const Array&);
Array Sqrt(const Array&);

// These keep the reduced axes, with size 1. As in CANN, no axes means all of them.
Array Sum(const Array&, const Sizes& axes = {});
Array Mean(const Array&, const Sizes& axes = {});
Array Max(const Array&, const Sizes& axes = {});

// This is the gradient of Expand: it sums over the axes along which `shape` was broadcast.
Array SumTo(const Array&, const Sizes& shape);

Array LogSoftmax(const Array&, const Sizes& axes);

}  // namespace jumar::sim
