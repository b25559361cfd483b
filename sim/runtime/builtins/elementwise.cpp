// Computes arithmetic, comparisons and choices, element by element.
#include <cmath>

#include "aclnn.h"
#include "aclop.h"

namespace jumar::sim {
namespace {

// A number is compared with floating-point elements in their own precision.
Array ComparableWith(const aclTensor& x, const Array& number) {
  if (x.dtype != ACL_FLOAT && x.dtype != ACL_FLOAT16 && x.dtype != ACL_BF16) return number;
  uint8_t bytes[sizeof(double)];
  StoreElement(bytes, x.dtype, number.Item());
  return LoadElement(bytes, x.dtype);
}

enum Rounding : int { kExact = 0, kTowardsZero = 1, kDown = 2 };

Array Divide(const Array& x, const Array& y, Rounding mode) {
  if (mode == kExact) return x / y;
  return mode == kTowardsZero ? Map(x / y, std::trunc) : Map(x / y, std::floor);
}

// Returns how far each element of a matrix is above the diagonal.
Array Diagonals(const Sizes& shape) { return Positions(shape, -1) - Positions(shape, -2); }

template <class Bound>
Array Clamp(const Array& x, const std::optional<Bound>& low, const std::optional<Bound>& high) {
  const Array raised = low ? Maximum(x, *low) : x;
  return high ? Minimum(raised, *high) : raised;
}

}  // namespace

JUMAR_ACLNN(InplaceZero, Out x) { x.Write(0); }
JUMAR_ACLNN(InplaceOne, Out x) { x.Write(1); }
JUMAR_ACLNN(InplaceFillScalar, Out x, Scalar value) { x.Write(value); }
JUMAR_ACLNN(InplaceFillTensor, Out x, Ref value) { x.CopyFrom(value); }
JUMAR_ACLNN(Arange, Scalar start, Scalar, Scalar step, Out out) {
  out.Write(start + step * Positions(out.shape, 0));
}

JUMAR_ACLOP(ZerosLike) { op.Output(0).Write(0); }
JUMAR_ACLOP(OnesLike) { op.Output(0).Write(1); }
// The inputs are (shape, value).
JUMAR_ACLOP(Fill) { op.Output(0).Write(op.In(1)); }
// The inputs are (start, limit, step).
JUMAR_ACLOP(Range) { op.Output(0).Write(op.In(0) + op.In(2) * Positions(op.Output(0).shape, 0)); }

JUMAR_ACLNN(Neg, In x, Out out) { out.Write(-x); }
JUMAR_ACLNN(Abs, In x, Out out) { out.Write(Map(x, std::fabs)); }
JUMAR_ACLNN(Sign, In x, Out out) { out.Write((x > 0) - (x < 0)); }
JUMAR_ACLNN(Floor, In x, Out out) { out.Write(Map(x, std::floor)); }
JUMAR_ACLNN(Ceil, In x, Out out) { out.Write(Map(x, std::ceil)); }
JUMAR_ACLNN(Round, In x, Out out) { out.Write(Map(x, std::nearbyint)); }
JUMAR_ACLNN(RoundDecimals, In x, int64_t decimals, Out out) {
  const double scale = std::pow(10.0, decimals);
  out.Write(Map(x * scale, std::nearbyint) / scale);
}
JUMAR_ACLNN(Reciprocal, In x, Out out) { out.Write(1 / x); }
JUMAR_ACLNN(Sqrt, In x, Out out) { out.Write(Sqrt(x)); }
JUMAR_ACLNN(Rsqrt, In x, Out out) { out.Write(1 / Sqrt(x)); }
JUMAR_ACLNN(Exp, In x, Out out) { out.Write(Exp(x)); }
JUMAR_ACLNN(Log, In x, Out out) { out.Write(Log(x)); }
JUMAR_ACLNN(Sin, In x, Out out) { out.Write(Map(x, std::sin)); }
JUMAR_ACLNN(Cos, In x, Out out) { out.Write(Map(x, std::cos)); }
JUMAR_ACLNN(Tan, In x, Out out) { out.Write(Map(x, std::tan)); }
JUMAR_ACLNN(Asin, In x, Out out) { out.Write(Map(x, std::asin)); }
JUMAR_ACLNN(Acos, In x, Out out) { out.Write(Map(x, std::acos)); }
JUMAR_ACLNN(Atan, In x, Out out) { out.Write(Map(x, std::atan)); }
JUMAR_ACLNN(Sinh, In x, Out out) { out.Write(Map(x, std::sinh)); }
JUMAR_ACLNN(Cosh, In x, Out out) { out.Write(Map(x, std::cosh)); }
JUMAR_ACLNN(Expm1, In x, Out out) { out.Write(Map(x, std::expm1)); }
JUMAR_ACLNN(Log1p, In x, Out out) { out.Write(Map(x, std::log1p)); }
JUMAR_ACLNN(Log2, In x, Out out) { out.Write(Map(x, std::log2)); }
JUMAR_ACLNN(Log10, In x, Out out) { out.Write(Map(x, std::log10)); }
JUMAR_ACLNN(Erf, In x, Out out) { out.Write(Map(x, std::erf)); }
JUMAR_ACLNN(Erfc, In x, Out out) { out.Write(Map(x, std::erfc)); }

// The inputs are (y, dy).
JUMAR_ACLOP(SqrtGrad) { op.Output(0).Write(0.5 * op.In(1) / op.In(0)); }
JUMAR_ACLOP(RsqrtGrad) { op.Output(0).Write(-0.5 * op.In(1) * Pow(op.In(0), 3)); }

JUMAR_ACLNN(Add, In x, In y, Scalar alpha, Out out) { out.Write(x + alpha * y); }
JUMAR_ACLNN(Adds, In x, Scalar y, Scalar alpha, Out out) { out.Write(x + alpha * y); }
JUMAR_ACLNN(InplaceAdd, Ref x, In y, Scalar alpha) { x.Write(x.Read() + alpha * y); }
JUMAR_ACLNN(InplaceAdds, Ref x, Scalar y, Scalar alpha) { x.Write(x.Read() + alpha * y); }
JUMAR_ACLNN(Sub, In x, In y, Scalar alpha, Out out) { out.Write(x - alpha * y); }
JUMAR_ACLNN(Subs, In x, Scalar y, Scalar alpha, Out out) { out.Write(x - alpha * y); }
JUMAR_ACLNN(InplaceSub, Ref x, In y, Scalar alpha) { x.Write(x.Read() - alpha * y); }
JUMAR_ACLNN(InplaceSubs, Ref x, Scalar y, Scalar alpha) { x.Write(x.Read() - alpha * y); }
JUMAR_ACLNN(Mul, In x, In y, Out out) { out.Write(x * y); }
JUMAR_ACLNN(Muls, In x, Scalar y, Out out) { out.Write(x * y); }
JUMAR_ACLNN(InplaceMul, Ref x, In y) { x.Write(x.Read() * y); }
JUMAR_ACLNN(InplaceMuls, Ref x, Scalar y) { x.Write(x.Read() * y); }
JUMAR_ACLNN(Div, In x, In y, Out out) { out.Write(x / y); }
JUMAR_ACLNN(Divs, In x, Scalar y, Out out) { out.Write(x / y); }
JUMAR_ACLNN(InplaceDiv, Ref x, In y) { x.Write(x.Read() / y); }
JUMAR_ACLNN(InplaceDivs, Ref x, Scalar y) { x.Write(x.Read() / y); }
JUMAR_ACLNN(DivMod, In x, In y, Rounding mode, Out out) { out.Write(Divide(x, y, mode)); }
JUMAR_ACLNN(DivMods, In x, Scalar y, Rounding mode, Out out) { out.Write(Divide(x, y, mode)); }
JUMAR_ACLNN(FloorDivide, In x, In y, Out out) { out.Write(Divide(x, y, kDown)); }
JUMAR_ACLNN(PowTensorTensor, In x, In y, Out out) { out.Write(Pow(x, y)); }
JUMAR_ACLNN(PowTensorScalar, In x, Scalar y, Out out) { out.Write(Pow(x, y)); }
JUMAR_ACLNN(PowScalarTensor, Scalar x, In y, Out out) { out.Write(Pow(x, y)); }

JUMAR_ACLOP(RealDiv) { op.Output(0).Write(op.In(0) / op.In(1)); }
JUMAR_ACLOP(AddN) {
  Array sum = op.In(0);
  for (size_t input = 1; input < op.inputs.size(); ++input) sum = sum + op.In(input);
  op.Output(0).Write(sum);
}

#define JUMAR_COMPARISON(name, compare)                                      \
  JUMAR_ACLNN(name##Tensor, In x, In y, Out out) { out.Write(x compare y); } \
  JUMAR_ACLNN(name##Scalar, Ref x, Scalar y, Out out) {                      \
    out.Write(x.Read() compare ComparableWith(x, y));                        \
  }

JUMAR_COMPARISON(Eq, ==)
JUMAR_COMPARISON(Ne, !=)
JUMAR_COMPARISON(Lt, <)
JUMAR_COMPARISON(Le, <=)
JUMAR_COMPARISON(Gt, >)
JUMAR_COMPARISON(Ge, >=)

JUMAR_ACLNN(IsFinite, In x, Out out) { out.Write(Map(x, std::fabs) < INFINITY); }
JUMAR_ACLNN(LogicalNot, In x, Out out) { out.Write(x == 0); }
JUMAR_ACLNN(LogicalAnd, In x, In y, Out out) { out.Write(Where(x, y != 0, 0)); }
JUMAR_ACLNN(LogicalOr, In x, In y, Out out) { out.Write(Where(x, 1, y != 0)); }

JUMAR_ACLNN(Maximum, In x, In y, Out out) { out.Write(Maximum(x, y)); }
JUMAR_ACLNN(Minimum, In x, In y, Out out) { out.Write(Minimum(x, y)); }
JUMAR_ACLNN(Clamp, In x, OptionalScalar low, OptionalScalar high, Out out) {
  out.Write(Clamp(x, low, high));
}
JUMAR_ACLNN(ClampTensor, In x, OptionalIn low, OptionalIn high, Out out) {
  out.Write(Clamp(x, low, high));
}

JUMAR_ACLNN(SWhere, In condition, In yes, In no, Out out) { out.Write(Where(condition, yes, no)); }
JUMAR_ACLNN(InplaceMaskedFillScalar, Ref x, In mask, Scalar value) {
  x.Write(Where(mask, value, x.Read()));
}
JUMAR_ACLNN(InplaceMaskedFillTensor, Ref x, In mask, In value) {
  x.Write(Where(mask, value, x.Read()));
}
JUMAR_ACLNN(Tril, In x, int64_t diagonal, Out out) {
  out.Write(Where(Diagonals(x.shape) <= diagonal, x, 0));
}
JUMAR_ACLNN(Triu, In x, int64_t diagonal, Out out) {
  out.Write(Where(Diagonals(x.shape) >= diagonal, x, 0));
}

JUMAR_ACLOP(Tril) {
  op.Output(0).Write(Where(Diagonals(op.Output(0).shape) <= op.Number("diagonal"), op.In(0), 0));
}

}  // namespace jumar::sim
