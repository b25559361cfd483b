// This kernel adds, subtracts, multiplies or divides. It loads and stores an int32 as a float32.
#pragma once

#include "kernels/cpu/writer.h"

namespace jumar::cpu {
namespace {

constexpr DType StorageOf(DType dtype) { return dtype == DType::kInt32 ? DType::kFloat32 : dtype; }

// The branches cost less than the loads, and one build then serves every operation.
template <int N>
JUMAR_INLINE void Combine(Operation operation, bool integers, Pack<N>& a, const Pack<N>& b) {
#define JUMAR_COMBINE(Vector, sign) \
  JUMAR_EACH(k, N) a.v[k] = (Native)((Vector)a.v[k] sign(Vector) b.v[k])
  if (integers) {
    if (operation == Operation::kAdd) JUMAR_COMBINE(NativeBits, +);
    if (operation == Operation::kSubtract) JUMAR_COMBINE(NativeBits, -);
    if (operation == Operation::kMultiply) JUMAR_COMBINE(NativeBits, *);
  } else {
    if (operation == Operation::kAdd) JUMAR_COMBINE(Native, +);
    if (operation == Operation::kSubtract) JUMAR_COMBINE(Native, -);
    if (operation == Operation::kMultiply) JUMAR_COMBINE(Native, *);
    if (operation == Operation::kDivide) JUMAR_COMBINE(Native, /);
  }
#undef JUMAR_COMBINE
}

// TermRows reads one term as a thread goes through the rows.
template <class T>
class TermRows {
 public:
  TermRows(const ArithmeticProblem& p, const Term& term, const void* data)
      : p_(p),
        term_(term),
        data_(PointerTo<T>(data, StorageOf(term.dtype))),
        row_(data_),
        pitch_(!term.varies_down    ? 0
               : term.varies_across ? p.columns
                                    : 1),
        is_number_(term.dtype == DType::kAbsent),
        is_constant_(is_number_ || !term.varies_across),
        constant_((Native)(NativeInts{} + p.number)) {}

  JUMAR_INLINE void EnterBatch(int64_t batch) {
    start_ = 0;
    for (int axis = 0; axis < p_.batch_axes; batch /= p_.batch_sizes[axis++]) {
      start_ += batch % p_.batch_sizes[axis] * term_.batch_strides[axis];
    }
  }

  JUMAR_INLINE void EnterRow(int64_t row) {
    if (is_number_) return;
    row_ = data_ + (start_ + row * pitch_);
    if (is_constant_)
      constant_ = (Native)(NativeInts{} + ((NativeInts)Load(row_, Tail{1}).v[0])[0]);
  }

  template <class Piece>
  JUMAR_INLINE auto At(int64_t i, Piece piece) const {
    decltype(Zeros(piece)) pack;
    if (is_constant_) {
      JUMAR_EACH(k, int(sizeof pack / sizeof constant_)) pack.v[k] = constant_;
    } else {
      pack = Load(row_ + i, piece);
    }
    return pack;
  }

 private:
  const ArithmeticProblem& p_;
  const Term& term_;
  Pointer<T> data_;
  Pointer<T> row_;
  int64_t pitch_;
  int64_t start_ = 0;
  bool is_number_;
  bool is_constant_;
  Native constant_;
};

template <class T>
void CombineAll(const ArithmeticProblem& p, const ArithmeticArgs& args, int threads) {
  const int64_t rows = p.batches * p.rows, elements = rows * p.columns;
  const Workers workers = WorkersFor(2 * elements, threads);
  ParallelFor(workers, PartsOf(elements, kBlock), [&](int64_t first, int64_t last, int) {
    TermRows<T> a(p, p.terms[0], args.terms[0]), b(p, p.terms[1], args.terms[1]);
    const Writer<T> out(args.out, StorageOf(p.out_dtype), rows, p.columns, workers);
    const Operation operation = p.operation;
    const bool integers = std::is_same_v<T, float> && p.out_dtype == DType::kInt32;
    const int64_t width = p.columns, first_row = first * kBlock / width;
    int64_t column = first * kBlock % width,
            left = Smaller(last * kBlock, elements) - first * kBlock;
    for (int64_t batch = first_row / p.rows, row = first_row % p.rows; left > 0; ++batch, row = 0) {
      a.EnterBatch(batch);
      b.EnterBatch(batch);
      for (; row < p.rows && left > 0; ++row, column = 0) {
        a.EnterRow(row);
        b.EnterRow(row);
        const int64_t end = Smaller(width, column + left);
        out.Write(batch * p.rows + row, column, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
          auto values = a.At(i, piece);
          Combine(operation, integers, values, b.At(i, piece));
          return values;
        });
        left -= end - column;
      }
    }
  });
}

inline const char* Run(kernel::Arithmetic, const ArithmeticProblem& p, const ArithmeticArgs& args,
                       int threads) {
  const DType storage = StorageOf(p.out_dtype);
  if (!AreAll(p.out_dtype, p.terms[0].dtype, p.terms[1].dtype) || storage == DType::kBFloat16) {
    CombineAll<Mixed>(p, args, threads);
  } else {
    (storage == DType::kFloat32 ? CombineAll<float> : CombineAll<Half>)(p, args, threads);
  }
  return p.rows == 1 ? "elementwise" : "broadcast";
}

}  // namespace
}  // namespace jumar::cpu
