// The column driver works down n, for data of the shape [outer][n][inner].
//
// Each lane is a column of its own, so nothing is transposed and nothing is summed across lanes.
// A panel of columns is as wide as will stay in the cache between its passes.
#pragma once

#include "kernels/cpu/row.h"

namespace jumar::cpu {
namespace {

constexpr int64_t kMaxPanel = 1024;
// A column is summed in float32 within a block of rows, and in float64 across blocks.
constexpr int64_t kBlockRows = 64;
// This many rows are read side by side, with their columns' sums in registers.
constexpr int64_t kStripRows = 8;

// This holds a value for each column of a panel.
struct alignas(64) PerColumn {
  // The extra vector is there because a streamed row's tail starts anywhere and is read whole.
  float values[kMaxPanel + kLanes];

  template <class Piece>
  JUMAR_INLINE auto At(int64_t i, Piece piece) const {
    return Load(values + i, Padded(piece));
  }
};

template <class Values, class Piece>
JUMAR_INLINE void AddTo(float* sums, const Values& values, Piece piece) {
  Store(sums, Load(sums, Padded(piece)) + values, Padded(piece));
}

// Adds up `count` vectors that are `pitch` apart, in float64.
JUMAR_INLINE Native AddDown(const float* partials, int64_t count, int64_t pitch) {
  if (count == 1) return LoadNative(partials);
  using Doubles = double __attribute__((vector_size(kLanes * 8)));
  Doubles total{};
  for (int64_t k = 0; k < count; ++k) {
    total += __builtin_convertvector(LoadNative(partials + k * pitch), Doubles);
  }
  return __builtin_convertvector(total, Native);
}

struct Panel {
  int64_t first_row;  // This index also counts the rows of earlier matrices.
  int64_t rows;
  int64_t column;
  int64_t width;
  int64_t first_line;  // This is the first column's index among those of all matrices.
  int64_t band;
  Workers sharing;  // These threads work on this panel.
  float* partials;
  float* spare;

  int64_t PaddedWidth() const { return PartsOf(width, kLanes) * kLanes; }

  template <class T>
  Matrix<T> Of(const void* data, DType dtype, int64_t inner) const {
    return {PointerTo<T>(data, dtype) + (first_row * inner + column), inner};
  }

  // Calls body(begin, end, first, second) for each strip of rows, to add to the arrays that it is
  // given. `second` may be null.
  template <class Body>
  void Sum(PerColumn* first, PerColumn* second, Body body) const {
    const int64_t padded = PaddedWidth();
    ForEachStrip(0.0f, body);
    for (int64_t i = 0; i < (second ? 2 : 1) * padded; i += kLanes) {
      const Native sum = AddDown(partials + i, PartsOf(rows, kBlockRows), 2 * padded);
      StoreNative(i < padded ? first->values + i : second->values + (i - padded), sum);
    }
  }

  // Does the same for a maximum, which `body` keeps in `first`. It may miss a NaN.
  template <class Body>
  void Maximum(PerColumn* maximum, Body body) const {
    const int64_t padded = PaddedWidth();
    ForEachStrip(-__builtin_inff(), body);
    for (int64_t i = 0; i < padded; i += kLanes) {
      Native most = LoadNative(partials + i);
      for (int64_t block = 1; block < PartsOf(rows, kBlockRows); ++block) {
        most = NativeMax(most, LoadNative(partials + 2 * block * padded + i));
      }
      StoreNative(maximum->values + i, most);
    }
  }

 private:
  template <class Body>
  void ForEachStrip(float start, const Body& body) const {
    const int64_t padded = PaddedWidth();
    ParallelFor(sharing, PartsOf(rows, kBlockRows), [&](int64_t begin, int64_t end, int) {
      for (int64_t block = begin; block < end; ++block) {
        float* sums = partials + 2 * block * padded;
        for (int64_t i = 0; i < 2 * padded; i += kLanes) StoreNative(sums + i, Splat(start));
        const int64_t last = Smaller((block + 1) * kBlockRows, rows);
        for (int64_t row = block * kBlockRows; row < last; row += kStripRows) {
          body(row, Smaller(row + kStripRows, last), sums, sums + padded);
        }
      }
    });
  }
};

// The panels, and the bands of them that one thread takes in order, depend on the shape alone.
class Panels {
 public:
  Panels(int64_t outer, int64_t n, int64_t inner, int cost, int threads)
      : workers(WorkersFor(outer * n * inner * cost, threads)), n_(n), inner_(inner) {
    const int64_t most = n <= 128 ? kMaxPanel : n <= 1024 ? 256 : 512;
    width = Smaller(inner, PartsOf(inner, PartsOf(inner, most) * kPackElements) * kPackElements);
    across_ = PartsOf(inner, width);
    count_ = outer * across_;
    band_panels_ = Smaller(64, PartsOf(count_, 64));
    bands = PartsOf(count_, band_panels_);
  }

  // Calls body(panel) for each panel, with scratch at panel.spare. Returns the strategy's name.
  template <class Body>
  const char* ForEach(int64_t spare_floats, Body body) const {
    // With few panels, the threads share each one's rows.
    const bool split =
        bands < 4 * workers.count && bands % workers.count != 0 && n_ >= workers.count * kBlockRows;
    const Workers outside{split ? 1 : static_cast<int>(Smaller(workers.count, bands)),
                          workers.allowed};
    const int64_t partial_floats = 2 * PartsOf(n_, kBlockRows) * PartsOf(width, kLanes) * kLanes;
    const Scratch scratch(outside.count * (partial_floats + spare_floats));
    ParallelFor(outside, bands, [&](int64_t begin, int64_t end, int worker) {
      float* worker_scratch = scratch.data + worker * (partial_floats + spare_floats);
      for (int64_t k = begin * band_panels_; k < Smaller(end * band_panels_, count_); ++k) {
        const int64_t matrix = k / across_, column = k % across_ * width;
        body(Panel{matrix * n_, n_, column, Smaller(width, inner_ - column),
                   matrix * inner_ + column, k / band_panels_, split ? workers : Workers{1, 1},
                   worker_scratch, worker_scratch + partial_floats});
      }
    });
    return split ? "split_panels" : "panels";
  }

  Workers workers;
  int64_t width;
  int64_t bands;

 private:
  int64_t n_, inner_, across_, count_, band_panels_;
};

}  // namespace
}  // namespace jumar::cpu
