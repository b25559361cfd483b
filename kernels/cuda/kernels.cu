// Turns each problem into operators on lines.
#include "kernels/cuda/launch.h"
#include "kernels/cuda/norm_backward.h"
#include "kernels/cuda/norm_forward.h"
#include "kernels/cuda/softmax.h"
#include "kernels/cuda/sum.h"

namespace jumar::cuda {
namespace {

constexpr Array kNoArray{nullptr, 0, DType::kAbsent};

// An array of one number for each line moves in packs only if the lines are columns.
Array IfColumns(const Shape& shape, const Array& array) {
  return shape.inner > 1 ? array : kNoArray;
}

Array IfRows(const Shape& shape, const Array& array) { return shape.inner > 1 ? kNoArray : array; }

NormArrays ArraysOf(const NormProblem& p, const void* weight, const void* bias,
                    const float* stats) {
  return {{weight, 0, p.weight_dtype},
          {bias, 0, p.bias_dtype},
          {stats, p.inner, DType::kFloat32},
          {stats ? stats + p.rows * p.inner : nullptr, p.inner, DType::kFloat32},
          p.weight_offset,
          p.activation,
          p.centred};
}

Access AccessOf(const Shape& shape, const NormArrays& norm, const Array& a, const Array& b,
                const Array& c, const Array& d) {
  return Access(shape.RunLength(), {a, b, c, d, IfRows(shape, norm.weight),
                                    IfRows(shape, norm.bias), IfColumns(shape, norm.means)});
}

// Float32 partial sums of the parameters' gradients, in bands, to be added up in order.
struct Bands {
  Bands(const NormProblem& p, int64_t count, Queue& queue) : count(count) {
    const auto allocate = [&](bool wanted) {
      return Array{wanted ? queue.Workspace(count * p.width) : nullptr, p.width, DType::kFloat32};
    };
    dweights = allocate(p.want_dweight);
    dbiases = allocate(p.want_dbias);
  }

  void AddUp(const NormProblem& p, const NormBackwardArgs& args, Queue& queue) const {
    const auto add_up = [&](const Array& bands, void* total, DType dtype) {
      if (total) Sum({1, count, p.width, DType::kFloat32, dtype}, bands.data, total, queue);
    };
    add_up(dweights, args.dweight, p.weight_dtype);
    add_up(dbiases, args.dbias, p.bias_dtype);
  }

  int64_t count;
  Array dweights, dbiases;
};

const char* HeldNormBackward(NormBackwardPass op, const NormProblem& p,
                             const NormBackwardArgs& args, const Access& access, Queue& queue) {
  const Sweep sweep = PlanHeld({p.rows, p.width, 1}, access, NormBackwardPass::kPacks);
  if (!p.want_dweight && !p.want_dbias) return RunHeld(op, sweep, access, sweep.tasks, queue);
  // Each block leaves a band, so there are no more than can run at once, unless a thread's float32
  // sums would grow long.
  constexpr int64_t kMostRowsOfAThread = 128;
  const int64_t resident =
      queue.multiprocessors * (NormBackwardPass::kMostLanes / ThreadsForHeld(sweep));
  const int64_t waves = CeilDiv(sweep.tasks, resident * kMostRowsOfAThread);
  const Bands bands(p, std::min(sweep.tasks, waves * resident), queue);
  op.dweights = bands.dweights;
  op.dbiases = bands.dbiases;
  const char* strategy = RunHeld(op, sweep, access, bands.count, queue);
  bands.AddUp(p, args, queue);
  return strategy;
}

const char* SumParameterGradients(const GradientInputs& in, const NormProblem& p,
                                  const NormBackwardArgs& args, Queue& queue) {
  const Shape shape{p.rows, p.width, p.inner};
  if (p.inner == 1) {
    const Array dweight{args.dweight, 0, p.weight_dtype}, dbias{args.dbias, 0, p.bias_dtype};
    return RunOnLines(ParameterGradients{in, dweight, dbias, p.width}, {1, p.rows, p.width},
                      AccessOf(shape, in.norm, in.x, in.dy, dweight, dbias), queue);
  }
  const Bands bands(p, p.rows, queue);
  const char* strategy =
      RunOnLines(ParameterGradients{in, bands.dweights, bands.dbiases, p.width},
                 {p.rows * p.width, p.inner, 1},
                 AccessOf(shape, in.norm, in.x, in.dy, kNoArray, kNoArray), queue);
  bands.AddUp(p, args, queue);
  return strategy;
}

template <bool kMayAdd>
NormForwardPass<kMayAdd> ForwardPassOf(const NormProblem& p, const NormForwardArgs& args) {
  const int64_t run = Shape{p.rows, p.width, p.inner}.RunLength();
  return {ArraysOf(p, args.weight, args.bias, args.stats),
          {args.x, p.x_pitch, p.dtype},
          {args.residual, p.residual_pitch, p.residual_dtype},
          {args.y, run, p.out_dtype},
          {args.sum, run, p.sum_dtype},
          1.0 / static_cast<double>(p.width),
          p.eps,
          p.round_before_weight};
}

}  // namespace

const char* NormForward(const NormProblem& p, const NormForwardArgs& args, Queue& queue) {
  const Shape shape{p.rows, p.width, p.inner};
  const NormForwardPass<true> op = ForwardPassOf<true>(p, args);
  const Access access = AccessOf(shape, op.norm, op.x, op.residual, op.y, op.sum);
  if (args.residual || !FitsRegisters<NormForwardPass<false>>(shape)) {
    return RunOnLines(op, shape, access, queue);
  }
  const Sweep sweep = PlanHeld(shape, access, NormForwardPass<false>::kPacks);
  return RunHeld(ForwardPassOf<false>(p, args), sweep, access, sweep.tasks, queue);
}

const char* NormBackward(const NormProblem& p, const NormBackwardArgs& args, Queue& queue) {
  const Shape shape{p.rows, p.width, p.inner};
  const GradientInputs in{ArraysOf(p, args.weight, args.bias, args.stats),
                          {args.x, p.x_pitch, p.dtype},
                          {args.dy, p.dy_pitch, p.out_dtype}};
  const NormBackwardPass op{in,
                            {args.dsum, p.residual_pitch, p.residual_dtype},
                            {args.dx, shape.RunLength(), p.dtype},
                            kNoArray,
                            kNoArray,
                            1.0f / static_cast<float>(p.width)};
  const Access access = AccessOf(shape, in.norm, in.x, in.dy, op.dsum, op.dx);
  if (FitsRegisters<NormBackwardPass>(shape)) return HeldNormBackward(op, p, args, access, queue);
  const char* strategy = "empty";
  if (p.want_dweight || p.want_dbias) strategy = SumParameterGradients(in, p, args, queue);
  return p.want_dx ? RunOnLines(op, shape, access, queue) : strategy;
}

const char* Map(const MapProblem& p, const MapArgs& args, Queue& queue) {
  const Shape shape{p.outer, p.n, p.inner};
  const int64_t run = shape.RunLength();
  const Array x{args.x, run, p.dtype}, dy{args.dy, run, p.dtype}, out{args.out, run, p.out_dtype};
  const Access access(run, {x, dy, out});
  switch (p.function) {
    case Function::kSoftmax: return RunOnLines(Softmax{x, out}, shape, access, queue);
    case Function::kSoftmaxBackward:
      return RunOnLines(SoftmaxBackward{x, dy, out}, shape, access, queue);
    case Function::kGelu: return RunOnElements(Gelu{x, out, p.activation}, p.n, access, queue);
    case Function::kGeluBackward:
      return RunOnElements(GeluBackward{x, dy, out, p.activation}, p.n, access, queue);
  }
  throw std::invalid_argument("this function has no CUDA kernel");
}

const char* Sum(const SumProblem& p, const void* x, void* y, Queue& queue) {
  const Shape shape{p.outer, p.n, p.inner};
  const LineSum op{{x, shape.RunLength(), p.dtype}, {y, p.inner, p.out_dtype}};
  return RunOnLines(op, shape, Access(shape.RunLength(), {op.x, IfColumns(shape, op.y)}), queue);
}

}  // namespace jumar::cuda
