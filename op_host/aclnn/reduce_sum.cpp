// The sum over adjacent axes as single launches. Integers: the first and last of the axes, keepdim,
// and the result's type or, for the partial operator, `parts`.
#include "op_host/aclnn/operators.h"

namespace jumar::aclnn {
namespace {

struct Axes {
  int first;
  int last;  // one past
  Dims result_shape;
};

Axes AxesOf(const Call& call) {
  const Dims& shape = call.inputs[0].shape;
  const std::vector<int64_t>& integers = call.attributes.integers;
  const char* const complaint = "first_axis or last_axis is out of range";
  const int first = AxisIndex(integers[0], shape, complaint);
  const int last = AxisIndex(integers[1], shape, complaint);
  Require(first <= last, "first_axis comes after last_axis");
  Axes axes{first, std::min(last + 1, shape.size()), {}};
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool summed = first <= axis && axis <= last;
    if (!summed || integers[2]) axes.result_shape.push_back(summed ? 1 : shape[axis]);
  }
  return axes;
}

void InferSum(Call& call) {
  Tensor& y = call.outputs[0];
  y.shape = AxesOf(call).result_shape;
  y.dtype = static_cast<DType>(call.attributes.integers.back());
}

void InferPartial(Call& call) {
  const Axes axes = AxesOf(call);
  const int64_t length = KnownProduct(call.inputs[0].shape, axes.first, axes.last);
  Tensor& partials = call.outputs[0];
  partials.dtype = kF32;
  partials.shape = {};
  partials.shape.push_back(PartCount(length, call.attributes.integers.back()));
  for (const int64_t size : axes.result_shape) partials.shape.push_back(size);
}

template <bool kPartial>
ascend::Launch Tile(const Call& call, const ascend::Chip& chip) {
  const Tensor &x = call.inputs[0], &y = call.outputs[0];
  const Axes axes = AxesOf(call);
  SumProblem problem{x.shape.Product(0, axes.first), x.shape.Product(axes.first, axes.last),
                     x.shape.Product(axes.last), x.dtype, y.dtype};
  if (y.Elements() == 0) problem.outer = problem.n = problem.inner = 1;
  const int64_t parts = kPartial ? call.attributes.integers.back() : 1;
  const ascend::Launch launch =
      LaunchOf(TileSum(problem, chip, PartLength(problem.n, parts)), chip);
  return y.Elements() == 0 ? Idle(launch) : launch;
}

}  // namespace

const Operator& ReduceSum() {
  static const Operator op{{{"x", Slot::kInput}},
                           {{"first_axis", Attribute::kInteger},
                            {"last_axis", Attribute::kInteger},
                            {"keepdim", Attribute::kFlag},
                            {"dtype", Attribute::kDType}},
                           {{"y", Slot::kResult}},
                           {{kF32, kF32},
                            {kF16, kF16},
                            {kBf16, kBf16},
                            {kF16, kF32},
                            {kBf16, kF32},
                            {kF32, kF16},
                            {kF32, kBf16}},
                           InferSum,
                           Tile<false>};
  return op;
}

const Operator& ReduceSumPartial() {
  static const Operator op{{{"x", Slot::kInput}},
                           {{"first_axis", Attribute::kInteger},
                            {"last_axis", Attribute::kInteger},
                            {"keepdim", Attribute::kFlag},
                            {"parts", Attribute::kInteger}},
                           {{"partials", Slot::kFloat32}},
                           {{kF32, kF32}, {kF16, kF32}, {kBf16, kF32}},
                           InferPartial,
                           Tile<true>};
  return op;
}

}  // namespace jumar::aclnn
