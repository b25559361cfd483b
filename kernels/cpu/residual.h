// The residual is added just ahead of the norm, which then finds the sum in the cache.
#pragma once

#include "kernels/arguments.h"
#include "kernels/cpu/row.h"

namespace jumar::cpu {
namespace {

// A Region is a range of the contiguous runs of a norm's tensors, and a range of their columns.
struct Region {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

// Returns the scratch floats that the sum needs if the caller does not want it as an output.
inline int64_t SpareFloats(const NormForwardArgs& args, int64_t elements) {
  return args.residual && !args.sum ? PartsOf(elements, kPackElements) * kPackElements : 0;
}

template <class T>
__attribute__((noinline)) void Add(Matrix<T> sum, Matrix<T> x, Matrix<T> residual, int64_t rows,
                                   int64_t begin, int64_t end) {
  for (int64_t row = 0; row < rows; ++row) {
    const Pointer<T> to = sum.Row(row), a = x.Row(row), b = residual.Row(row);
    ForEachPiece(begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      Store(to + i, Load(a + i, piece) + Load(b + i, piece), piece);
    });
  }
}

// Returns the region of x, or of x + residual if there is a residual. That sum goes to its output
// if there is one, and otherwise to `spare`.
template <class T>
JUMAR_INLINE Matrix<T> ValuesToNormalise(const NormProblem& p, const NormForwardArgs& args,
                                         Region region, float* spare, int64_t sum_pitch,
                                         Workers workers = {1, 1}) {
  const auto region_of = [&](const void* data, DType dtype, int64_t pitch) JUMAR_LAMBDA {
    return Matrix<T>{PointerTo<T>(data, dtype) + (region.row * pitch + region.column), pitch};
  };
  const Matrix<T> x = region_of(args.x, p.dtype, p.x_pitch);
  if (!args.residual) return x;
  const Matrix<T> residual = region_of(args.residual, p.residual_dtype, p.residual_pitch);
  const Matrix<T> sum = args.sum ? region_of(args.sum, p.sum_dtype, sum_pitch)
                                 : Matrix<T>{PointerTo<T>(spare, p.sum_dtype), region.columns};
  if (workers.count == 1) {
    Add(sum, x, residual, region.rows, 0, region.columns);
  } else if (region.rows == 1) {
    ParallelFor(workers, PartsOf(region.columns, kBlock), [=](int64_t begin, int64_t end, int) {
      Add(sum, x, residual, 1, begin * kBlock, Smaller(end * kBlock, region.columns));
    });
  } else {
    ParallelFor(workers, region.rows, [=](int64_t begin, int64_t end, int) {
      const auto from = [&](Matrix<T> matrix) {
        return Matrix<T>{matrix.Row(begin), matrix.pitch};
      };
      Add(from(sum), from(x), from(residual), end - begin, 0, region.columns);
    });
  }
  return sum;
}

}  // namespace
}  // namespace jumar::cpu
