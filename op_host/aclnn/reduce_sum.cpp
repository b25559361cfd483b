// Each of these sums over adjacent axes is one launch. docs/reference/aclnn.md lists their
// attributes.
#include "op_host/generated/aclnn.h"

namespace jumar::aclnn {
namespace {

struct Axes {
  int first;
  int last;  // This is one past the last summed axis.
  Dims result_shape;
};

Axes AxesOf(const Call& call) {
  const Dims& shape = call.inputs[0].shape;
  AttributeReader read(call.attributes);
  const char* const message = "first_axis or last_axis is out of range";
  const int first = AxisIndex(read.Integer(), shape, message);
  const int last = AxisIndex(read.Integer(), shape, message);
  const bool keepdim = read.Integer();
  Require(first <= last, "first_axis comes after last_axis");
  Axes axes{first, std::min(last + 1, shape.size()), {}};
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool summed = first <= axis && axis <= last;
    if (!summed || keepdim) axes.result_shape.push_back(summed ? 1 : shape[axis]);
  }
  return axes;
}

void InferSum(const Operator&, Call& call) {
  Tensor& y = call.outputs[0];
  y.shape = AxesOf(call).result_shape;
  y.dtype = static_cast<DType>(call.attributes.integers.back());
}

void InferPartial(const Operator&, Call& call) {
  const Axes axes = AxesOf(call);
  const int64_t length = KnownProduct(call.inputs[0].shape, axes.first, axes.last);
  Tensor& partials = call.outputs[0];
  partials.dtype = kF32;
  partials.shape = {PartCount(length, call.attributes.integers.back())};
  for (const int64_t size : axes.result_shape) partials.shape.push_back(size);
}

template <bool kPartial>
ascend::Launch Tile(const Operator&, const Call& call, const ascend::Chip& chip) {
  const Tensor &x = call.inputs[0], &y = call.outputs[0];
  const Axes axes = AxesOf(call);
  SumProblem problem{x.shape.Product(0, axes.first), x.shape.Product(axes.first, axes.last),
                     x.shape.Product(axes.last), x.dtype, y.dtype};
  if (y.Elements() == 0) problem.outer = problem.n = problem.inner = 1;
  const int64_t parts = kPartial ? call.attributes.integers.back() : 1;
  const ascend::SumPlan plan = TileSum(problem, chip, PartLength(problem.n, parts));
  const ascend::Launch launch = LaunchOf(KernelId::kSum, plan.along, plan.tiling, chip);
  return y.Elements() == 0 ? Idle(launch) : launch;
}

}  // namespace

Operator ImplementReduceSum(Operator op) {
  const bool partial = IndexOf(op.attributes, "parts") >= 0;
  op.variants = {{kF32, kF32}, {kF16, kF32}, {kBf16, kF32}};
  if (!partial)
    op.variants.insert(op.variants.end(),
                       {{kF16, kF16}, {kBf16, kBf16}, {kF32, kF16}, {kF32, kBf16}});
  op.infer = partial ? InferPartial : InferSum;
  op.tile = partial ? Tile<true> : Tile<false>;
  return op;
}

}  // namespace jumar::aclnn
