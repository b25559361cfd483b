// These formulas compute softmax, and its gradient from its result.
#pragma once

#include "along_axis.h"

namespace jumar::ascend {

// The first sweep keeps each line's running maximum, and its sum of exp(x - maximum). The maximum
// starts at the lowest finite float, so a tile that is all -inf adds zeros and not NaN. A line that
// is all -inf then comes to 0 / 0, which is torch's NaN.
struct SoftmaxFormula {
  enum : int32_t { kMaximum, kTotal, kExcess, kPart, kOld, kShare };

  template <Along kAlong>
  static __aicore__ inline void Apply(const Operands<kAlong>& o) {
    const Shape& shape = o.tile.shape;
    const int32_t count = o.lines.Count(shape);
    if (o.tile.first_sweep) RaiseMaximum(o);
    o.lines.template WithLines<Op::kSub>(o.x, o.x, o.Vector(kMaximum), shape);
    vec::Exp(o.x, o.x, shape.Size());
    if (o.tile.first_sweep) AddToTotal(o);
    if (!o.tile.last_sweep) return;
    const Floats share = o.Vector(kShare);
    if (o.lines.Starts(o.tile)) {
      vec::Fill(share, 1.0f, count);
      vec::Div(share, share, o.Vector(kTotal), count);
    }
    o.lines.template WithLines<Op::kMul>(o.x, o.x, share, shape);
  }

  template <Along kAlong>
  static __aicore__ inline void Merge(const Operands<kAlong>& o, const Floats& fields,
                                      const Shape& parts) {
    const Floats maxima = fields, totals = fields[parts.Size()];
    o.lines.template ReduceColumns<Op::kMax>(o.Vector(kMaximum), maxima, parts);
    WithColumns<Op::kSub>(maxima, maxima, o.Vector(kMaximum), parts);
    vec::Exp(maxima, maxima, parts.Size());
    vec::Mul(totals, totals, maxima, parts.Size());
    o.lines.ReduceColumns(o.Vector(kTotal), totals, parts);
  }

  // The cross-entropy uses these two steps too.
  template <Along kAlong>
  static __aicore__ inline void RaiseMaximum(const Operands<kAlong>& o) {
    constexpr float kLowest = -0x1.fffffep127f;
    const int32_t count = o.lines.Count(o.tile.shape);
    const Floats maximum = o.Vector(kMaximum), part = o.Vector(kPart), old = o.Vector(kOld);
    o.lines.template ReduceLines<Op::kMax>(part, o.x, o.tile.shape);
    // Each rise rescales the total and adds rounding error. Rounded up, the maximum seldom rises.
    if (!o.tile.last_sweep) vec::CeilIfPossible(part, count);
    if (o.lines.Starts(o.tile)) return vec::Maxs(maximum, part, kLowest, count);
    vec::Copy(old, maximum, count);
    vec::Max(maximum, maximum, part, count);
    vec::Sub(old, old, maximum, count);
    vec::Exp(old, old, count);
    vec::Mul(o.Vector(kTotal), o.Vector(kTotal), old, count);
    vec::Mul(o.Vector(kExcess), o.Vector(kExcess), old, count);
  }

  // This is Kahan's summation, because a line can have thousands of tiles.
  template <Along kAlong>
  static __aicore__ inline void AddToTotal(const Operands<kAlong>& o) {
    const int32_t count = o.lines.Count(o.tile.shape);
    const Floats total = o.Vector(kTotal), excess = o.Vector(kExcess), part = o.Vector(kPart);
    if (o.lines.Starts(o.tile)) {
      if (!o.tile.last_sweep) vec::Fill(excess, 0.0f, count);
      return o.lines.ReduceLines(total, o.x, o.tile.shape);
    }
    o.lines.ReduceLines(part, o.x, o.tile.shape);
    vec::Sub(part, part, excess, count);
    vec::Copy(excess, total, count);
    vec::Add(total, total, part, count);
    vec::Sub(excess, total, excess, count);
    vec::Sub(excess, excess, part, count);
  }
};

// Computes dx = y (dy - the sum of y dy). The operand x holds y.
struct SoftmaxBackwardFormula {
  template <Along kAlong>
  static __aicore__ inline void Apply(const Operands<kAlong>& o) {
    const Shape& shape = o.tile.shape;
    const Floats total = o.Vector(0), part = o.Vector(1);
    if (o.tile.first_sweep) {
      const bool starts = o.lines.Starts(o.tile);
      vec::Mul(o.companion, o.x, o.dy, shape.Size());
      o.lines.ReduceLines(starts ? total : part, o.companion, shape);
      if (!starts) vec::Add(total, total, part, o.lines.Count(shape));
    }
    if (!o.tile.last_sweep) return;
    o.lines.template WithLines<Op::kSub>(o.dy, o.dy, total, shape);
    vec::Mul(o.x, o.x, o.dy, shape.Size());
  }

  template <Along kAlong>
  static __aicore__ inline void Merge(const Operands<kAlong>& o, const Floats& fields,
                                      const Shape& parts) {
    o.lines.ReduceColumns(o.Vector(0), fields, parts);
  }
};

template <Along kAlong>
using Softmax = AlongAxis<SoftmaxFormula, kAlong>;

template <Along kAlong>
using SoftmaxBackward = AlongAxis<SoftmaxBackwardFormula, kAlong>;

}  // namespace jumar::ascend
