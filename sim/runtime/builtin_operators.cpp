// A few of CANN's own operators, computed on the host in float64: what the frameworks need to copy
// and convert tensors, and what MindSpore needs to train a small Dense network.
#include <cmath>
#include <cstring>

#include "aclnn/generated.h"
#include "error.h"
#include "host_arithmetic.h"

namespace jumar::sim {
namespace {

using Tensors = aclOpExecutor::Tensors;
using Tensor = const aclTensor*;
using Scalar = const aclScalar*;
using Axes = const aclIntArray*;

struct Operation {
  std::vector<Tensor> tensors;  // the inputs, and then the output unless it is the first of them
  std::function<void(const Actor&, const Tensors&)> run;
};

// The result is function(a, b) of the first tensor and the second, if there is one. It goes to the
// last tensor, or in place to the first.
Operation Map(std::vector<Tensor> tensors, bool in_place,
              std::function<double(double, double)> function) {
  return {tensors, [=](const Actor& actor, const Tensors& t) {
            const aclTensor& out = in_place ? *t.front() : *t.back();
            Values a = Read(actor, *t[0], out.shape);
            const Values b = t.size() + in_place > 2 ? Read(actor, *t[1], out.shape) : a;
            for (size_t k = 0; k < a.size(); ++k) a[k] = function(a[k], b[k]);
            Write(actor, out, a);
          }};
}

void Copy(const Actor& actor, const aclTensor& to, const aclTensor& from) {
  if (to.dtype != from.dtype) return Write(actor, to, Read(actor, from, to.shape));
  // Bytes, because float64 cannot hold every integer, nor a NaN's payload.
  const int64_t size = ElementBytes(to.dtype);
  const uint8_t* source = actor.Read(from.Address(), from.SpanBytes());
  uint8_t* target = actor.Write(to.Address(), to.SpanBytes());
  ForEachIndex(
      to.shape, {to.strides, Broadcast(from.shape, from.strides, to.shape)},
      [&](const int64_t* at) { std::memmove(target + at[0] * size, source + at[1] * size, size); });
}

Operation Convert(Tensor x, Tensor out) {
  return {{x, out}, [](const Actor& actor, const Tensors& t) { Copy(actor, *t[1], *t[0]); }};
}

Operation Reduce(Tensor x, Axes axes, Tensor out, bool mean) {
  Sizes kept = x->shape;
  if (!axes || axes->values.empty()) kept.assign(kept.size(), 1);
  for (size_t k = 0; axes && !kept.empty() && k < axes->values.size(); ++k) {
    kept.at((axes->values[k] + kept.size()) % kept.size()) = 1;
  }
  return {{x, out}, [=](const Actor& actor, const Tensors& t) {
            Values sums = SumTo(actor, *t[0], kept);
            for (double& sum : sums) sum *= mean ? double(sums.size()) / t[0]->Elements() : 1;
            Write(actor, *t[1], sums);
          }};
}

// beta * addend + alpha * a @ b, for matrices and batches of them. The addend comes first, if any.
Operation Multiply(std::vector<Tensor> tensors, double beta, double alpha) {
  return {tensors, [=](const Actor& actor, const Tensors& t) {
            const aclTensor &a = *t[t.size() - 3], &b = *t[t.size() - 2], &out = *t.back();
            if (a.shape.size() < 2 || b.shape.size() < 2) {
              throw Error(kOperatorInvalid, "a product with a vector is not simulated");
            }
            Sizes a_shape = out.shape, b_shape = out.shape;
            const int64_t m = out.shape.end()[-2], n = out.shape.back(), depth = a.shape.back();
            a_shape.back() = b_shape.end()[-2] = depth;
            const Values left = Read(actor, a, a_shape), right = Read(actor, b, b_shape);
            Values sums = t.size() == 4 ? Read(actor, *t[0], out.shape) : Values(out.Elements());
            for (int64_t at = 0; at < out.Elements(); ++at) {
              const int64_t row = at / n, column = row / m * depth * n + at % n;
              sums[at] *= beta;
              for (int64_t k = 0; k < depth; ++k)
                sums[at] += alpha * left[row * depth + k] * right[column + k * n];
            }
            Write(actor, out, sums);
          }};
}

aclnnStatus Plan(const char* name, const std::function<Operation()>& make,
                 uint64_t* workspace_bytes, aclOpExecutor** executor) {
  return Api([&] {
    const Operation operation = make();
    *workspace_bytes = 0;
    *executor = new aclOpExecutor{name, CopiesOf(operation.tensors), 0,
                                  [run = operation.run](const Actor& actor, const Tensors& tensors,
                                                        void*) { run(actor, tensors); },
                                  operation.tensors};
  });
}

}  // namespace

#define JUMAR_UNPACK(...) __VA_ARGS__
#define JUMAR_BUILTIN(name, parameters, ...)                                                     \
  extern "C" aclnnStatus aclnn##name##GetWorkspaceSize(JUMAR_UNPACK parameters, uint64_t* bytes, \
                                                       aclOpExecutor** executor) {               \
    return Plan("aclnn" #name, [&]() -> Operation { return __VA_ARGS__; }, bytes, executor);     \
  }                                                                                              \
  extern "C" aclnnStatus aclnn##name(void* workspace, uint64_t bytes, aclOpExecutor* executor,   \
                                     aclrtStream stream) {                                       \
    return RunExecutor(workspace, bytes, executor, stream);                                      \
  }

// A scalar may be destroyed before the second phase, so its value is copied.
#define JUMAR_OF(expression, ...)                                                 \
  [__VA_ARGS__]([[maybe_unused]] double a, [[maybe_unused]] double b) -> double { \
    return expression;                                                            \
  }

JUMAR_BUILTIN(InplaceCopy, (Tensor to, Tensor from),
              {{to, from}, [](const Actor& actor, const Tensors& t) { Copy(actor, *t[0], *t[1]); }})
JUMAR_BUILTIN(Cast, (Tensor x, aclDataType, Tensor out), Convert(x, out))
JUMAR_BUILTIN(Expand, (Tensor x, Axes, Tensor out), Convert(x, out))
JUMAR_BUILTIN(InplaceZero, (Tensor x), Map({x}, true, JUMAR_OF(0, )))
JUMAR_BUILTIN(InplaceOne, (Tensor x), Map({x}, true, JUMAR_OF(1, )))
JUMAR_BUILTIN(InplaceFillScalar, (Tensor x, Scalar s), Map({x}, true, JUMAR_OF(c, c = s->value)))
JUMAR_BUILTIN(Neg, (Tensor x, Tensor out), Map({x, out}, false, JUMAR_OF(-a, )))
JUMAR_BUILTIN(Sqrt, (Tensor x, Tensor out), Map({x, out}, false, JUMAR_OF(std::sqrt(a), )))
JUMAR_BUILTIN(Tanh, (Tensor x, Tensor out), Map({x, out}, false, JUMAR_OF(std::tanh(a), )))
JUMAR_BUILTIN(Relu, (Tensor x, Tensor out), Map({x, out}, false, JUMAR_OF(a < 0 ? 0 : a, )))
JUMAR_BUILTIN(TanhBackward, (Tensor dy, Tensor y, Tensor out),
              Map({dy, y, out}, false, JUMAR_OF(a * (1 - b * b), )))
JUMAR_BUILTIN(ThresholdBackward, (Tensor dy, Tensor x, Scalar s, Tensor out),
              Map({dy, x, out}, false, JUMAR_OF(b > c ? a : 0, c = s->value)))
JUMAR_BUILTIN(Add, (Tensor x, Tensor y, Scalar s, Tensor out),
              Map({x, y, out}, false, JUMAR_OF(a + c * b, c = s->value)))
JUMAR_BUILTIN(Sub, (Tensor x, Tensor y, Scalar s, Tensor out),
              Map({x, y, out}, false, JUMAR_OF(a - c * b, c = s->value)))
JUMAR_BUILTIN(Mul, (Tensor x, Tensor y, Tensor out), Map({x, y, out}, false, JUMAR_OF(a* b, )))
JUMAR_BUILTIN(Div, (Tensor x, Tensor y, Tensor out), Map({x, y, out}, false, JUMAR_OF(a / b, )))
JUMAR_BUILTIN(InplaceAdd, (Tensor x, Tensor y, Scalar s),
              Map({x, y}, true, JUMAR_OF(a + c * b, c = s->value)))
JUMAR_BUILTIN(InplaceSub, (Tensor x, Tensor y, Scalar s),
              Map({x, y}, true, JUMAR_OF(a - c * b, c = s->value)))
JUMAR_BUILTIN(Adds, (Tensor x, Scalar s, Scalar alpha, Tensor out),
              Map({x, out}, false, JUMAR_OF(a + c, c = s->value * alpha->value)))
JUMAR_BUILTIN(Subs, (Tensor x, Scalar s, Scalar alpha, Tensor out),
              Map({x, out}, false, JUMAR_OF(a - c, c = s->value * alpha->value)))
JUMAR_BUILTIN(Muls, (Tensor x, Scalar s, Tensor out),
              Map({x, out}, false, JUMAR_OF(a* c, c = s->value)))
JUMAR_BUILTIN(Divs, (Tensor x, Scalar s, Tensor out),
              Map({x, out}, false, JUMAR_OF(a / c, c = s->value)))
JUMAR_BUILTIN(PowTensorScalar, (Tensor x, Scalar s, Tensor out),
              Map({x, out}, false, JUMAR_OF(std::pow(a, c), c = s->value)))
JUMAR_BUILTIN(PowTensorTensor, (Tensor x, Tensor y, Tensor out),
              Map({x, y, out}, false, JUMAR_OF(std::pow(a, b), )))
JUMAR_BUILTIN(ReduceSum, (Tensor x, Axes axes, bool, aclDataType, Tensor out),
              Reduce(x, axes, out, false))
JUMAR_BUILTIN(Mean, (Tensor x, Axes axes, bool, aclDataType, Tensor out),
              Reduce(x, axes, out, true))
JUMAR_BUILTIN(Matmul, (Tensor a, Tensor b, Tensor out, int8_t), Multiply({a, b, out}, 0, 1))
JUMAR_BUILTIN(Mm, (Tensor a, Tensor b, Tensor out, int8_t), Multiply({a, b, out}, 0, 1))
JUMAR_BUILTIN(Addmm, (Tensor c, Tensor a, Tensor b, Scalar beta, Scalar alpha, Tensor out, int8_t),
              Multiply({c, a, b, out}, beta->value, alpha->value))

}  // namespace jumar::sim
