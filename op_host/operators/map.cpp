// The operators that run a Function: (x) -> (y), and backward (dy, x or y) -> (dx).
#include "op_host/operator.h"

namespace jumar {
namespace {

// Reads the attributes, and sets the problem's shape. It starts as that of an elementwise one.
using Fold = void (*)(const Tensor& x, const std::vector<int64_t>& integers, MapProblem&);

// Integers: dim, and the result's DType.
void FoldSoftmax(const Tensor& x, const std::vector<int64_t>& integers, MapProblem& problem) {
  Require(integers.size() == 2, "wrong number of attributes");
  const int axis = AxisIndex(integers[0], x.shape, "dim is out of range");
  problem.outer = x.shape.Product(0, axis);
  problem.n = x.shape.Product(axis, axis + 1);
  problem.inner = x.shape.Product(axis + 1);
  problem.elementwise = false;
  if (!problem.backward) problem.out_dtype = DTypeOr(integers[1], x.dtype);
}

// Integers: the flavour.
void FoldGelu(const Tensor&, const std::vector<int64_t>& integers, MapProblem& problem) {
  Require(integers.size() == 1, "wrong number of attributes");
  problem.activation = GeluFlavour(integers[0]);
}

template <Function kFunction, Fold kFold, bool kBackward>
struct MapOperator {
  static MapProblem ProblemOf(const Call& call) {
    const Tensor &dy = call.inputs[0], &x = call.inputs[kBackward];
    Require(x.Present() && dy.dtype == x.dtype && Compatible(dy.shape, x.shape),
            "the gradient must have the shape and dtype of the result");
    MapProblem problem{1,       x.Elements(),      1,    kFunction, x.dtype,
                       x.dtype, Activation::kNone, true, kBackward};
    kFold(x, call.attributes.integers, problem);
    return problem;
  }

  static void Infer(Call& call) {
    call.outputs[0].dtype = ProblemOf(call).out_dtype;
    call.outputs[0].shape = call.inputs[0].shape;
  }

  static bool ReadsInPlace(const Call& call, int index) { return call.inputs[index].DenseFrom(0); }

  static const char* Run(const Call& call, Backend& backend) {
    const Tensor *in = call.inputs, &out = call.outputs[0];
    Require(out.Present(), "the result is not optional");
    // Any other dtype means converting x first, which is the caller's job.
    Require(out.dtype == in[0].dtype || out.dtype == DType::kFloat32,
            "dtype must be float32 or that of x");
    return backend.Map(ProblemOf(call),
                       {in[kBackward].data, kBackward ? in[0].data : nullptr, out.data});
  }

  static Operator Named(const char* name) {
    return {name, 1 + kBackward, 1, Infer, ReadsInPlace, Run};
  }
};

}  // namespace

std::vector<Operator> MapOperators() {
  return {MapOperator<Function::kSoftmax, FoldSoftmax, false>::Named("softmax"),
          MapOperator<Function::kSoftmaxBackward, FoldSoftmax, true>::Named("softmax_backward"),
          MapOperator<Function::kGelu, FoldGelu, false>::Named("gelu"),
          MapOperator<Function::kGeluBackward, FoldGelu, true>::Named("gelu_backward")};
}

}  // namespace jumar
