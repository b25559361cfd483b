// A sum over any set of axes runs as a chain of sums over one.
#pragma once

#include <bitset>

#include "op_host/operator.h"

namespace jumar {

using AxisSet = std::bitset<Dims::kMaxRank>;

// An empty list stands for all axes.
inline AxisSet SummedAxes(const Dims& listed, const Dims& shape) {
  if (listed.size() == 0) return AxisSet().set();
  AxisSet summed;
  for (const int64_t axis : listed) {
    const int index = AxisIndex(axis, shape, "dim is out of range");
    Require(!summed[index], "dim names an axis twice");
    summed[index] = true;
  }
  return summed;
}

// Returns the axes that are longer than 1, outermost in memory first.
inline Dims MemoryOrder(const Tensor& x) {
  Dims order;
  for (int axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] == 1) continue;
    order.push_back(axis);
    for (int k = order.size() - 1; k > 0 && x.strides[order[k - 1]] < x.strides[axis]; --k) {
      std::swap(order[k - 1], order[k]);
    }
  }
  return order;
}

// Merges neighbouring axes into runs. The odd runs are summed, and the even ones remain.
inline Dims AlternatingRuns(const Tensor& x, const AxisSet& summed) {
  Dims runs;
  runs.push_back(1);
  for (const int64_t axis : MemoryOrder(x)) {
    if (summed[axis] != (runs.size() % 2 == 0)) runs.push_back(1);
    runs[runs.size() - 1] *= x.shape[axis];
  }
  if (runs.size() > 1) return runs;
  // With nothing to sum, a single row of columns is the fastest copy.
  return {1, 1, runs[0]};
}

// Rows of a few elements would leave vectors and DMA bursts nearly empty. Returns how many of them
// to treat as one wide row, to be folded by a later pass.
inline int64_t RowsToJoin(int64_t n, int64_t inner) {
  constexpr int64_t kNarrow = 32, kMostRows = 256, kLeastJoinedRows = 8;
  if (inner == 1 || inner >= kNarrow) return 1;
  for (int64_t rows = std::min(kMostRows, n / kLeastJoinedRows); rows * inner >= kNarrow; --rows) {
    if (n % rows == 0) return rows;
  }
  return 1;
}

template <class Declared, class Kernel>
struct ReduceSumOperator {
  static void Infer(Call& call) {
    const Declared attributes{call.attributes};
    const Tensor& x = call.inputs[0];
    const AxisSet summed = SummedAxes(attributes.dim, x.shape);
    Tensor& y = call.outputs[0];
    y.dtype = DTypeOr(attributes.dtype, x.dtype);
    y.shape = {};
    for (int axis = 0; axis < x.shape.size(); ++axis) {
      if (!summed[axis] || attributes.keepdim) y.shape.push_back(summed[axis] ? 1 : x.shape[axis]);
    }
  }

  // Any permutation of a dense tensor will do, as long as the remaining axes stay in order.
  static bool ReadsInPlace(const Call& call, int) {
    const Tensor& x = call.inputs[0];
    const AxisSet summed = SummedAxes(Declared{call.attributes}.dim, x.shape);
    const Dims order = MemoryOrder(x);
    int64_t stride = 1, next_remaining = Dims::kMaxRank;
    for (int k = order.size() - 1; k >= 0; --k) {
      const int axis = order[k];
      if (x.strides[axis] != stride || (!summed[axis] && axis > next_remaining)) return false;
      if (!summed[axis]) next_remaining = axis;
      stride *= x.shape[axis];
    }
    return true;
  }

  static const char* Run(const Call& call, Backend& backend) {
    const Tensor &x = call.inputs[0], &y = call.outputs[0];
    // Any other dtype means converting x first, which is the caller's job.
    Require(y.dtype == x.dtype || y.dtype == DType::kFloat32, "dtype must be float32 or that of x");
    Dims runs = AlternatingRuns(x, SummedAxes(Declared{call.attributes}.dim, x.shape));
    const char* first_strategy = nullptr;
    const void* from = x.data;
    DType dtype = x.dtype;
    while (true) {
      // Summing the longest run first leaves the smallest intermediate.
      int longest = 1;
      for (int run = 3; run < runs.size(); run += 2) {
        if (runs[run] >= runs[longest]) longest = run;
      }
      SumProblem pass{runs.Product(0, longest), runs[longest], runs.Product(longest + 1), dtype,
                      DType::kFloat32};
      runs[longest] = RowsToJoin(pass.n, pass.inner);
      pass.n /= runs[longest];
      pass.inner *= runs[longest];
      const bool last = pass.outer * pass.inner == y.Elements();
      if (last) pass.out_dtype = y.dtype;
      void* to = last ? y.data : backend.Workspace(pass.outer * pass.inner);
      const char* strategy = backend.Run(Kernel{}, pass, {from, to});
      if (!first_strategy) first_strategy = strategy;
      if (last) return first_strategy;
      from = to;
      dtype = DType::kFloat32;
    }
  }
};

}  // namespace jumar
