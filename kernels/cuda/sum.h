#pragma once

#include "kernels/cuda/launch.h"

namespace jumar::cuda {

struct LineSum {
  static constexpr int kPacks = 4, kMostLanes = 1024;
  static constexpr bool kWritesLines = false;
  Array x, y;

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    while (lines.Next()) {
      auto values = OpenOne(lines, x);
      PerLine<Sums<typename Lines::Real, 1>, Lines::kColumns> sums;
      const auto add = [&](const typename Lines::Place&, const Pack& v) {
        if constexpr (Lines::kColumns) {
          JUMAR_EACH(k, kPack) sums[k].terms[0] += v[k];
        } else {
          sums[0].terms[0] += ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
        }
      };
      if (!lines.Reduce(values, sums, add)) continue;
      lines.Save(y, [&](int k) { return static_cast<float>(sums[k].terms[0]); });
    }
  }
};

inline const char* Run(kernel::Sum, const SumProblem& p, const SumArgs& args, Queue& queue) {
  const Shape shape{p.outer, p.n, p.inner};
  const LineSum op{{args.x, shape.RunLength(), p.dtype}, {args.y, p.inner, p.out_dtype}};
  return RunOnLines(op, shape, Access(shape.RunLength(), {op.x, IfColumns(shape, op.y)}), queue);
}

}  // namespace jumar::cuda
