// Computes sums, means and extremes. The output's own shape says whether the reduced axes are kept.
#include <cmath>

#include "aclnn.h"
#include "aclop.h"

namespace jumar::sim {
namespace {

// Returns the index of the first largest element along an axis. A NaN counts as the largest.
Array ArgMax(const Array& x, int64_t dim) {
  const Array is_largest = (x == Max(x, {dim})) + (x != x);
  return -Max(Where(is_largest, -Positions(x.shape, dim), -INFINITY), {dim});
}

Array Norm(const Array& x, double order, const Sizes& axes) {
  const Array sizes = Map(x, std::fabs);
  if (std::isinf(order)) return order > 0 ? Max(sizes, axes) : -Max(-sizes, axes);
  return order == 0 ? Sum(x != 0, axes) : Pow(Sum(Pow(sizes, order), axes), 1 / order);
}

void ReduceInput(const Operands& op, Array (*reduce)(const Array&, const Sizes&)) {
  const Sizes axes = op.In(1).Integers();
  const bool does_nothing = axes.empty() && op.Number("noop_with_empty_axes", 1) != 0;
  op.Output(0).Write(does_nothing ? op.In(0) : reduce(op.In(0), axes));
}

}  // namespace

JUMAR_ACLNN(ReduceSum, In x, IntArray dims, bool, aclDataType, Out out) { out.Write(Sum(x, dims)); }
JUMAR_ACLNN(Mean, In x, IntArray dims, bool, aclDataType, Out out) { out.Write(Mean(x, dims)); }
JUMAR_ACLNN(All, In x, IntArray dims, bool, Out out) { out.Write(Sum(x == 0, dims) == 0); }
JUMAR_ACLNN(Any, In x, IntArray dims, bool, Out out) { out.Write(Sum(x != 0, dims) != 0); }

// This is MindSpore's own check for overflow. Despite its name, it sets the flag for an inf or a
// NaN.
JUMAR_ACLNN(AllFinite, In x, Ref flag) {
  if (!(Max(Map(x, std::fabs)).Item() < INFINITY)) flag.Write(1);
}

JUMAR_ACLNN(Max, In x, Out out) { out.Write(Max(x)); }
JUMAR_ACLNN(Min, In x, Out out) { out.Write(-Max(-x)); }
JUMAR_ACLNN(Amax, In x, IntArray dims, bool, Out out) { out.Write(Max(x, dims)); }
JUMAR_ACLNN(Amin, In x, IntArray dims, bool, Out out) { out.Write(-Max(-x, dims)); }
JUMAR_ACLNN(ArgMax, In x, int64_t dim, bool, Out out) { out.Write(ArgMax(x, dim)); }
JUMAR_ACLNN(MaxDim, In x, int64_t dim, bool, Out out, Out indices) {
  out.Write(Max(x, {dim}));
  indices.Write(ArgMax(x, dim));
}

JUMAR_ACLNN(LinalgVectorNorm, In x, Scalar order, IntArray dims, bool, aclDataType, Out out) {
  out.Write(Norm(x, order.Item(), dims));
}

// The inputs are (x, axes).
JUMAR_ACLOP(ReduceSum) { ReduceInput(op, Sum); }
JUMAR_ACLOP(ReduceMean) { ReduceInput(op, Mean); }
JUMAR_ACLOP(ArgMaxV2) { op.Output(0).Write(ArgMax(op.In(0), op.In(1).Item())); }

}  // namespace jumar::sim
