// Computes CANN's built-in LayerNorm and RMSNorm, which a model uses until it is swapped.
#include "aclnn.h"
#include "aclop.h"

namespace jumar::sim {
namespace {

// Gives a statistic of each row the shape that broadcasts against `x`.
Array PerRow(const Array& statistic, const Array& x, const Sizes& axes) {
  Sizes shape = x.shape;
  for (const int64_t dim : axes) shape[Axis(dim, shape)] = 1;
  return Reshape(statistic, shape);
}

Array InverseRms(const Array& x, const Sizes& axes, double eps) {
  return 1 / Sqrt(Mean(x * x, axes) + eps);
}

// Returns the gradient of x * InverseRms(x), given that product as `unit`.
Array RmsGradient(const Array& dy, const Array& unit, const Array& rstd, const Sizes& axes) {
  return rstd * (dy - unit * Mean(dy * unit, axes));
}

Array Centred(const Array& x, const Sizes& axes) { return x - Mean(x, axes); }

}  // namespace

JUMAR_ACLNN(LayerNorm, In x, IntArray shape, OptionalIn weight, OptionalIn bias, double eps,
            Out out, OptionalOut mean_out, OptionalOut rstd_out) {
  const Sizes axes = LastAxes(shape.size());
  const Array mean = Mean(x, axes), rstd = InverseRms(x - mean, axes, eps);
  out.Write((x - mean) * rstd * weight.value_or(1) + bias.value_or(0));
  if (mean_out) mean_out->Write(mean);
  if (rstd_out) rstd_out->Write(rstd);
}

JUMAR_ACLNN(LayerNormBackward, In dy, In x, IntArray shape, In mean, In stored_rstd,
            OptionalIn weight, OptionalIn, BoolArray wanted, OptionalOut dx, OptionalOut dweight,
            OptionalOut dbias) {
  const Sizes axes = LastAxes(shape.size());
  const Array rstd = PerRow(stored_rstd, x, axes), unit = (x - PerRow(mean, x, axes)) * rstd;
  if (wanted.at(0)) {
    dx.value().Write(Centred(RmsGradient(dy * weight.value_or(1), unit, rstd, axes), axes));
  }
  if (wanted.at(1)) dweight.value().Write(SumTo(dy * unit, shape));
  if (wanted.at(2)) dbias.value().Write(SumTo(dy, shape));
}

JUMAR_ACLNN(RmsNorm, In x, In weight, double eps, Out out, Out rstd_out) {
  const Array rstd = InverseRms(x, LastAxes(weight.shape.size()), eps);
  out.Write(x * rstd * weight);
  rstd_out.Write(rstd);
}

JUMAR_ACLNN(RmsNormGrad, In dy, In x, In stored_rstd, In weight, Out dx, Out dweight) {
  const Sizes axes = LastAxes(weight.shape.size());
  const Array rstd = PerRow(stored_rstd, x, axes), unit = x * rstd;
  dx.Write(RmsGradient(dy * weight, unit, rstd, axes));
  dweight.Write(SumTo(dy * unit, weight.shape));
}

// The inputs are (x, weight, bias), and the outputs are (y, mean, variance).
JUMAR_ACLOP(LayerNorm) {
  const Array x = op.In(0);
  const Sizes axes = LastAxes(x.shape.size() - Axis(op.Number("begin_norm_axis"), x.shape));
  const Array mean = Mean(x, axes), variance = Mean(Pow(x - mean, 2), axes);
  op.Output(0).Write((x - mean) / Sqrt(variance + op.Number("epsilon", 1e-7)) * op.In(1) +
                     op.In(2));
  op.Output(1).Write(mean);
  op.Output(2).Write(variance);
}

// The inputs are (dy, x, variance, mean, weight). This operator is not told the layer's epsilon, so
// CANN's kernel uses a constant, and so does this one.
JUMAR_ACLOP(LayerNormGrad) {
  const Array dy = op.In(0), x = op.In(1), variance = op.In(2), weight = op.In(4);
  Sizes axes = {-1};
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (variance.shape.at(axis) != x.shape[axis]) axes.push_back(axis);
  }
  const double eps = op.Input(2).dtype == ACL_FLOAT ? 1e-12 : 1e-5;
  const Array rstd = 1 / Sqrt(variance + eps), unit = (x - op.In(3)) * rstd;
  op.Output(0).Write(Centred(RmsGradient(dy * weight, unit, rstd, axes), axes));
  op.Output(1).Write(SumTo(dy * unit, weight.shape));
  op.Output(2).Write(SumTo(dy, weight.shape));
}

}  // namespace jumar::sim
