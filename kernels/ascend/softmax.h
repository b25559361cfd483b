// Softmax, and its gradient from its result.
#pragma once

#include "map.h"

namespace jumar::ascend {

// The first sweep keeps each line's running maximum, and its sum of exp(x - maximum). The maximum
// starts at the lowest finite float, so a tile that is all -inf adds zeros and not NaN. A line that
// is all -inf then comes to 0 / 0, which is torch's NaN.
template <>
struct Formula<Function::kSoftmax> {
  template <Along kAlong>
  static __aicore__ inline void Apply(const Operands<kAlong>& o) {
    constexpr float kLowest = -0x1.fffffep127f;
    const Shape& shape = o.tile.shape;
    const int32_t count = o.lines.Count(shape);
    const Floats maximum = o.Vector(0), total = o.Vector(1), part = o.Vector(2), old = o.Vector(3);
    const bool continues = o.tile.first_sweep && !o.lines.Starts(o.tile);
    if (continues) {
      vec::Copy(old, maximum, count);
      o.lines.template ReduceLines<Op::kMax>(part, o.x, shape);
      vec::Max(maximum, maximum, part, count);
      vec::Sub(old, old, maximum, count);
      vec::Exp(old, old, count);
      vec::Mul(total, total, old, count);
    } else if (o.tile.first_sweep) {
      o.lines.template ReduceLines<Op::kMax>(maximum, o.x, shape);
      vec::Maxs(maximum, maximum, kLowest, count);
    }
    o.lines.template WithLines<Op::kSub>(o.x, o.x, maximum, shape);
    vec::Exp(o.x, o.x, shape.Size());
    if (o.tile.first_sweep) o.lines.ReduceLines(continues ? part : total, o.x, shape);
    if (continues) vec::Add(total, total, part, count);
    if (!o.tile.last_sweep) return;
    if (o.lines.Starts(o.tile)) {
      vec::Fill(part, 1.0f, count);
      vec::Div(part, part, total, count);
    }
    o.lines.template WithLines<Op::kMul>(o.x, o.x, part, shape);
  }
};

// dx = y (dy - the sum of y dy), with y as x.
template <>
struct Formula<Function::kSoftmaxBackward> {
  template <Along kAlong>
  static __aicore__ inline void Apply(const Operands<kAlong>& o) {
    const Shape& shape = o.tile.shape;
    const Floats total = o.Vector(0), part = o.Vector(1);
    if (o.tile.first_sweep) {
      const bool starts = o.lines.Starts(o.tile);
      vec::Mul(o.temporary, o.x, o.dy, shape.Size());
      o.lines.ReduceLines(starts ? total : part, o.temporary, shape);
      if (!starts) vec::Add(total, total, part, o.lines.Count(shape));
    }
    if (!o.tile.last_sweep) return;
    o.lines.template WithLines<Op::kSub>(o.dy, o.dy, total, shape);
    vec::Mul(o.x, o.x, o.dy, shape.Size());
  }
};

}  // namespace jumar::ascend
