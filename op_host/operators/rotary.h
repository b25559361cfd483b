// The rotary embedding is (x, cos, sin) -> (y), and its backward pass is (dy, cos, sin) -> (dx).
#pragma once

#include "op_host/operator.h"

namespace jumar {

template <class Declared, class Kernel>
struct RotaryOperator {
  static void Infer(Call& call) {
    const Tensor &x = call.inputs[0], &cos = call.inputs[1], &sin = call.inputs[2];
    Require(cos.dtype == sin.dtype && Compatible(cos.shape, sin.shape),
            "cos and sin must have one shape and one dtype");
    const int rank = cos.shape.size(), missing = x.shape.size() - rank;
    Require(rank >= 1 && missing >= 0, "cos must have from one axis to as many as x");
    for (int axis = 0; axis + 1 < rank; ++axis) {
      Require(cos.shape[axis] == 1 || Compatible({cos.shape[axis]}, {x.shape[missing + axis]}),
              "cos must broadcast to the shape of x");
    }
    const int64_t turned = cos.shape[rank - 1], width = x.shape[missing + rank - 1];
    Require(turned == kUnknownSize ||
                (turned > 0 && turned % 2 == 0 && (width == kUnknownSize || turned <= width)),
            "the width of cos must be even, and from 2 to that of x");
    call.outputs[0].SetLike(x, x.dtype);
  }

  // Joins neighbouring axes that both x and the tables step through evenly. Returns nothing if more
  // axes remain than the problem has.
  static std::optional<RotaryProblem> Fold(const Call& call) {
    const Tensor &x = call.inputs[0], &cos = call.inputs[1];
    const int last = x.shape.size() - 1, missing = x.shape.size() - cos.shape.size();
    const int64_t turned = cos.shape[last - missing];
    RotaryProblem p{{1, 1, 1},
                    {},
                    {},
                    static_cast<int32_t>(x.shape[last]),
                    static_cast<int32_t>(turned),
                    x.dtype,
                    cos.dtype,
                    Declared{call.attributes}.interleaved,
                    Kernel::kId == KernelId::kRotaryBackward};
    int place = kRotaryAxes;
    for (int axis = last - 1; axis >= 0; --axis) {
      if (x.shape[axis] == 1) continue;
      if (x.strides[axis] < 0) return std::nullopt;
      const bool varies = axis >= missing && cos.shape[axis - missing] != 1;
      const int64_t table_stride = varies ? cos.shape.Product(axis - missing + 1) : 0;
      if (place == kRotaryAxes || x.strides[axis] != p.sizes[place] * p.x_strides[place] ||
          table_stride != p.sizes[place] * p.table_strides[place]) {
        if (--place < 0) return std::nullopt;
        p.x_strides[place] = x.strides[axis];
        p.table_strides[place] = table_stride;
      }
      p.sizes[place] *= x.shape[axis];
    }
    return p;
  }

  static bool ReadsInPlace(const Call& call, int index) {
    const Tensor& x = call.inputs[0];
    return index == 0 && x.DenseFrom(x.shape.size() - 1) && Fold(call);
  }

  static const char* Run(const Call& call, Backend& backend) {
    const Tensor* const in = call.inputs;
    Require(call.outputs[0].Present(), "the result is not optional");
    Require(in[0].shape[in[0].shape.size() - 1] <= kMaxRotaryWidth, "x is wider than 1024");
    const std::optional<RotaryProblem> problem = Fold(call);
    Require(problem.has_value(),
            "broadcasting of cos may start or stop at most twice along the axes");
    return backend.Run(Kernel{}, *problem,
                       {in[0].data, in[1].data, in[2].data, call.outputs[0].data});
  }
};

}  // namespace jumar
