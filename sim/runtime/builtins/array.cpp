#include "array.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/error.h"
#include "runtime/tensors.h"

namespace jumar::sim {
namespace {

double Add(double a, double b) { return a + b; }
double Larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }

Sizes ReducedShape(Sizes shape, const Sizes& axes) {
  if (axes.empty() || shape.empty()) return Sizes(shape.size(), 1);
  for (const int64_t dim : axes) shape[Axis(dim, shape)] = 1;
  return shape;
}

Array Reduce(const Array& x, const Sizes& shape, double start, double (*combine)(double, double)) {
  Array result(shape, start);
  size_t next = 0;
  ForEachIndex(x.shape, {BroadcastStrides(shape, DenseStrides(shape), x.shape)},
               [&](const int64_t* at) {
                 result.values[*at] = combine(result.values[*at], x.values[next++]);
               });
  return result;
}

}  // namespace

Array::Array(const Sizes& shape, double fill) : shape(shape), values(Product(shape), fill) {}

double Array::Item() const {
  if (Elements() != 1) throw Error(kOperatorInvalid, "expected one element, got ", Elements());
  return values[0];
}

int64_t Product(const Sizes& shape, size_t begin, size_t end) {
  int64_t product = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) product *= shape[axis];
  return product;
}

size_t Axis(int64_t dim, const Sizes& shape) {
  const auto rank = static_cast<int64_t>(shape.size());
  if (dim < -rank || dim >= rank) {
    throw Error(kOperatorInvalid, "a tensor of rank ", rank, " has no axis ", dim);
  }
  return dim < 0 ? dim + rank : dim;
}

int64_t CheckedIndex(double index, int64_t size) {
  if (index >= 0 && index < size) return static_cast<int64_t>(index);
  throw Error(kOperatorInvalid, "index ", index, " is out of range for a size of ", size);
}

Sizes LastAxes(size_t count) {
  Sizes axes(count);
  std::iota(axes.begin(), axes.end(), -static_cast<int64_t>(count));
  return axes;
}

Sizes BroadcastShape(const Sizes& a, const Sizes& b) {
  if (a.size() < b.size()) return BroadcastShape(b, a);
  Sizes shape = a;
  for (size_t axis = 0, extra = a.size() - b.size(); axis < b.size(); ++axis) {
    if (b[axis] != 1) shape[extra + axis] = b[axis];
  }
  return shape;
}

Sizes BroadcastStrides(const Sizes& sizes, const Sizes& strides, const Sizes& shape) {
  Sizes result(shape.size());
  for (size_t k = 1; k <= sizes.size(); ++k) {
    const int64_t size = sizes[sizes.size() - k];
    if (size == 1) continue;
    if (k > shape.size() || size != shape[shape.size() - k]) {
      throw Error(kOperatorInvalid, "the shapes do not broadcast");
    }
    result[shape.size() - k] = strides[sizes.size() - k];
  }
  return result;
}

Array Reshape(Array x, const Sizes& shape) {
  if (Product(shape) != x.Elements()) {
    throw Error(kOperatorInvalid, "expected ", Product(shape), " elements, got ", x.Elements());
  }
  x.shape = shape;
  return x;
}

Array Expand(const Array& x, const Sizes& shape) {
  if (x.shape == shape) return x;
  if (x.Elements() == 1) return Array(shape, x.values[0]);
  Array result(shape, 0);
  size_t next = 0;
  ForEachIndex(shape, {BroadcastStrides(x.shape, DenseStrides(x.shape), shape)},
               [&](const int64_t* at) { result.values[next++] = x.values[*at]; });
  return result;
}

Array Positions(const Sizes& shape, int64_t dim) {
  const size_t axis = Axis(dim, shape);
  Sizes line(shape.size(), 1);
  line[axis] = shape[axis];
  Array result(line, 0);
  std::iota(result.values.begin(), result.values.end(), 0.0);
  return result;
}

Array Map(Array x, double (*function)(double)) {
  for (double& value : x.values) value = function(value);
  return x;
}

Array Map(const Array& a, const Array& b, double (*function)(double, double)) {
  Array result = Expand(a, BroadcastShape(a.shape, b.shape));
  const Array other = Expand(b, result.shape);
  for (int64_t k = 0; k < result.Elements(); ++k) {
    result.values[k] = function(result.values[k], other.values[k]);
  }
  return result;
}

Array Where(const Array& condition, const Array& yes, const Array& no) {
  Array result = Expand(no, BroadcastShape(condition.shape, BroadcastShape(yes.shape, no.shape)));
  const Array chosen = Expand(condition, result.shape), other = Expand(yes, result.shape);
  for (int64_t k = 0; k < result.Elements(); ++k) {
    if (chosen.values[k] != 0) result.values[k] = other.values[k];
  }
  return result;
}

#define JUMAR_BINARY(name, expression)                                         \
  Array name(const Array& x, const Array& y) {                                 \
    return Map(x, y, [](double a, double b) -> double { return expression; }); \
  }

JUMAR_BINARY(operator+, (a + b))
JUMAR_BINARY(operator-, (a - b))
JUMAR_BINARY(operator*, (a * b))
JUMAR_BINARY(operator/, (a / b))
JUMAR_BINARY(operator==, (a == b))
JUMAR_BINARY(operator!=, (a != b))
JUMAR_BINARY(operator<, (a < b))
JUMAR_BINARY(operator<=, (a <= b))
JUMAR_BINARY(operator>, (a > b))
JUMAR_BINARY(operator>=, (a >= b))
JUMAR_BINARY(Pow, std::pow(a, b))
JUMAR_BINARY(Maximum, Larger(a, b))
JUMAR_BINARY(Minimum, -Larger(-a, -b))

Array operator-(const Array& x) { return x * -1; }
Array Exp(const Array& x) { return Map(x, std::exp); }
Array Log(const Array& x) { return Map(x, std::log); }
Array Sqrt(const Array& x) { return Map(x, std::sqrt); }

Array SumTo(const Array& x, const Sizes& shape) { return Reduce(x, shape, 0, Add); }
Array Sum(const Array& x, const Sizes& axes) { return SumTo(x, ReducedShape(x.shape, axes)); }

Array Mean(const Array& x, const Sizes& axes) {
  const Array sums = Sum(x, axes);
  return sums / (static_cast<double>(x.Elements()) / sums.Elements());
}

Array Max(const Array& x, const Sizes& axes) {
  return Reduce(x, ReducedShape(x.shape, axes), -INFINITY, Larger);
}

Array LogSoftmax(const Array& x, const Sizes& axes) {
  const Array shifted = x - Max(x, axes);
  return shifted - Log(Sum(Exp(shifted), axes));
}

}  // namespace jumar::sim
