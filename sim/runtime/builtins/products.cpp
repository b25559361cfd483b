// Computes matrix products, and the bias of a dense layer. The last parameter of a product lets a
// device lower its precision, which the simulation never does.
#include "aclnn.h"
#include "aclop.h"

namespace jumar::sim {
namespace {

Sizes WithMatrix(Sizes batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

// This is NumPy's matmul, except that the result keeps the axis of size 1 that a vector is given.
Array Matmul(const Array& a, const Array& b) {
  if (a.shape.size() == 1) return Matmul(Reshape(a, {1, a.Elements()}), b);
  if (b.shape.size() == 1) return Matmul(a, Reshape(b, {b.Elements(), 1}));
  const int64_t rows = a.shape[Axis(-2, a.shape)], depth = b.shape[Axis(-2, b.shape)];
  const int64_t columns = b.shape.back();
  if (a.shape.back() != depth) {
    throw Error(kOperatorInvalid, "the inner sizes differ: ", a.shape.back(), " and ", depth);
  }
  const Sizes batch =
      BroadcastShape({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const Array left = Expand(a, WithMatrix(batch, rows, depth));
  const Array right = Expand(b, WithMatrix(batch, depth, columns));
  Array result(WithMatrix(batch, rows, columns), 0);
  for (int64_t row = 0; row < Product(batch) * rows; ++row) {
    double* sums = result.values.data() + row * columns;
    for (int64_t k = 0; k < depth; ++k) {
      const double factor = left.values[row * depth + k];
      const double* line = right.values.data() + (row / rows * depth + k) * columns;
      for (int64_t column = 0; column < columns; ++column) sums[column] += factor * line[column];
    }
  }
  return result;
}

// A `beta` of 0 ignores the addend, even where that is NaN.
Array AddProduct(const Array& addend, const Array& a, const Array& b, const Array& beta,
                 const Array& alpha) {
  return Where(beta, beta * addend, 0) + alpha * Matmul(a, b);
}

// Returns the shape in which a bias broadcasts against the first input.
Sizes BiasShape(const Operands& op) {
  const Sizes shape = op.Input(0).shape;
  const bool channels_first = op.String("data_format", "NHWC").rfind("NC", 0) == 0;
  return Positions(shape, channels_first ? 1 : -1).shape;
}

}  // namespace

JUMAR_ACLNN(Matmul, In a, In b, Out out, int8_t) { out.Write(Matmul(a, b)); }
JUMAR_ACLNN(Mm, In a, In b, Out out, int8_t) { out.Write(Matmul(a, b)); }
JUMAR_ACLNN(BatchMatMul, In a, In b, Out out, int8_t) { out.Write(Matmul(a, b)); }
JUMAR_ACLNN(Addmm, In addend, In a, In b, Scalar beta, Scalar alpha, Out out, int8_t) {
  out.Write(AddProduct(addend, a, b, beta, alpha));
}
JUMAR_ACLNN(Baddbmm, In addend, In a, In b, Scalar beta, Scalar alpha, Out out, int8_t) {
  out.Write(AddProduct(addend, a, b, beta, alpha));
}

JUMAR_ACLOP(BiasAdd) { op.Output(0).Write(op.In(0) + Reshape(op.In(1), BiasShape(op))); }
JUMAR_ACLOP(BiasAddGrad) { op.Output(0).Write(SumTo(op.In(0), BiasShape(op))); }

}  // namespace jumar::sim
