// These types hold the mean and variance of lines, and merge those of several pieces of a line.
#pragma once

#include "matrix.h"

namespace jumar::ascend {

// Deviations are divided by max(1, their magnitude / 2^40) before they are squared. That is exactly
// 1 for ordinary lines, and keeps the squares of huge ones finite. An infinite magnitude gives a
// finite scale, so that the variance is inf rather than NaN.
__aicore__ inline void MagnitudeToScale(const Floats& magnitude, int32_t n) {
  vec::Muls(magnitude, magnitude, 0x1p-40f, n);
  vec::Maxs(magnitude, magnitude, 1.0f, n);
  vec::Mins(magnitude, magnitude, 0x1p88f, n);
}

// Each has one lane per line. The mean is mean + mean_low, and the variance is variance * scale^2.
struct Moments {
  Floats mean;
  Floats mean_low;
  Floats variance;
  Floats scale;
};

// This holds the moments of up to `capacity` pieces of the same lines, as kMomentFields arrays with
// `lanes` values per piece. It stores standard deviations, which cannot overflow.
class PieceMoments {
 public:
  __aicore__ inline PieceMoments(const Floats& storage, int32_t capacity, int32_t lanes)
      : lanes_(lanes),
        count_(storage),
        mean_(storage[capacity * lanes]),
        low_(storage[2 * capacity * lanes]),
        deviation_(storage[3 * capacity * lanes]) {}

  __aicore__ inline void Set(int32_t piece, const Moments& moments, const Floats& count) const {
    const int32_t at = piece * lanes_;
    vec::Copy(count_[at], count, lanes_);
    // mean_ gets the float nearest to mean + mean_low, so that equal means have equal bits.
    vec::Add(mean_[at], moments.mean, moments.mean_low, lanes_);
    vec::Sub(low_[at], moments.mean, mean_[at], lanes_);
    vec::Add(low_[at], low_[at], moments.mean_low, lanes_);
    vec::Sqrt(deviation_[at], moments.variance, lanes_);
    vec::Mul(deviation_[at], deviation_[at], moments.scale, lanes_);
  }

  // Combines the first `pieces` pieces, and overwrites them. The variance of the whole is the
  // weighted mean of each piece's variance plus its squared distance from the whole's mean.
  __aicore__ inline void Merge(int32_t pieces, const Moments& whole, const Floats& count,
                               const Floats& temporary) const {
    const Shape shape = {pieces, lanes_, lanes_};
    const int32_t n = shape.Size();
    const Floats &share = count_, &distance = mean_;
    vec::Copy(count, FoldRows(temporary, count_, shape), lanes_);
    WithColumns<Op::kDiv>(share, count_, count, shape);

    // Averaging differences from the first piece gives a constant row its exact mean.
    WithColumns<Op::kSub>(temporary, mean_, mean_, shape);
    Average(whole.mean, temporary, shape, temporary);
    vec::Add(whole.mean, whole.mean, mean_, lanes_);
    WithColumns<Op::kSub>(distance, mean_, whole.mean, shape);
    vec::Add(distance, distance, low_, n);
    Average(whole.mean_low, distance, shape, temporary);
    WithColumns<Op::kSub>(distance, distance, whole.mean_low, shape);

    vec::Abs(temporary, distance, n);
    vec::Add(temporary, temporary, deviation_, n);
    Average(whole.scale, temporary, shape, temporary);
    MagnitudeToScale(whole.scale, lanes_);
    WithColumns<Op::kDiv>(distance, distance, whole.scale, shape);
    WithColumns<Op::kDiv>(deviation_, deviation_, whole.scale, shape);
    vec::Mul(distance, distance, distance, n);
    vec::Mul(deviation_, deviation_, deviation_, n);
    vec::Add(deviation_, deviation_, distance, n);
    Average(whole.variance, deviation_, shape, temporary);
  }

 private:
  __aicore__ inline void Average(const Floats& dst, const Floats& values, const Shape& shape,
                                 const Floats& temporary) const {
    vec::Mul(temporary, values, count_, shape.Size());
    vec::Copy(dst, FoldRows(temporary, temporary, shape), lanes_);
  }

  int32_t lanes_;
  Floats count_;
  Floats mean_;
  Floats low_;
  Floats deviation_;
};

}  // namespace jumar::ascend
