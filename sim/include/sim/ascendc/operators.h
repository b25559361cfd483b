// Declares the operators on whole tensors, as in `dst = a + b`.
#pragma once

#include "sim/ascendc/vector.h"

namespace jumar::sim {

// An operator cannot have the defaulted parameter that records the caller's line. This conversion
// of its right operand can.
template <class T>
struct RightOperand {
  RightOperand(const AscendC::LocalTensor<T>& tensor, JUMAR_SIM_SITE)
      : tensor(tensor), site(site) {}

  AscendC::LocalTensor<T> tensor;
  Site site;
};

template <class Function>
struct TensorOperation {
  using IsTensorOperation = void;

  Function Into;
};

template <class Function>
TensorOperation(Function) -> TensorOperation<Function>;

}  // namespace jumar::sim

// The last argument is the call that computes `dst` from `a` and `b`.
#define JUMAR_SIM_OPERATOR(symbol, ...)                                        \
  template <class T>                                                           \
  auto operator symbol(const LocalTensor<T>& a,                                \
                       std::common_type_t<jumar::sim::RightOperand<T>> b) {    \
    return jumar::sim::TensorOperation{[=](const auto& dst) { __VA_ARGS__; }}; \
  }
#define JUMAR_SIM_ARITHMETIC(symbol, Name) \
  JUMAR_SIM_OPERATOR(symbol, Name(dst, a, b.tensor, dst.GetSize(), b.site))
#define JUMAR_SIM_BITWISE(symbol, Name) \
  JUMAR_SIM_OPERATOR(symbol, Name(dst, a, b.tensor, dst.GetLength() / 2, b.site))
#define JUMAR_SIM_COMPARISON(symbol, mode) \
  JUMAR_SIM_OPERATOR(symbol, Compare(dst, a, b.tensor, CMPMODE::mode, a.GetSize(), b.site))

namespace AscendC {

JUMAR_SIM_ARITHMETIC(+, Add)
JUMAR_SIM_ARITHMETIC(-, Sub)
JUMAR_SIM_ARITHMETIC(*, Mul)
JUMAR_SIM_ARITHMETIC(/, Div)
JUMAR_SIM_BITWISE(&, And)
JUMAR_SIM_BITWISE(|, Or)
JUMAR_SIM_COMPARISON(<, LT)
JUMAR_SIM_COMPARISON(>, GT)
JUMAR_SIM_COMPARISON(<=, LE)
JUMAR_SIM_COMPARISON(>=, GE)
JUMAR_SIM_COMPARISON(==, EQ)
JUMAR_SIM_COMPARISON(!=, NE)

}  // namespace AscendC
