// The norms share this code, which finds the mean and the variance of contiguous lines.
#pragma once

#include <cfloat>

#include "kernels/cpu/norm.h"

namespace jumar::cpu {
namespace {

// Moments are taken of x * scale - pivot.
struct Frame {
  float scale;
  float pivot;
};

struct RowStats {
  float mean;
  float rstd;
  float offset;  // This corrects the mean's rounding error, in output units.
};

template <bool kCentred, bool kFramed, class Values>
JUMAR_INLINE void AddMoments(Values x, int64_t begin, int64_t end, Frame frame, Accumulator& sum,
                             Accumulator& squares) {
  ForEachPiece(begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    auto value = Load(x + i, piece);
    if constexpr (kFramed) value = FillPastEnd(Fma(value, frame.scale, -frame.pivot), piece);
    if constexpr (kCentred) sum.Add(value);
    squares.AddProduct(value, value);
  });
}

template <bool kCentred, bool kFramed, class Values>
JUMAR_INLINE Sums BlockMoments(Values x, int64_t begin, int64_t end, Frame frame) {
  Accumulator sum, squares;
  AddMoments<kCentred, kFramed>(x, begin, end, frame, sum, squares);
  return {kCentred ? sum.Total() : 0.0f, squares.Total()};
}

template <bool kCentred, class Values>
__attribute__((noinline)) Sums FramedMoments(Values x, int64_t width, Frame frame) {
  return SumRow(width, [&](int64_t begin, int64_t end) JUMAR_LAMBDA {
    return BlockMoments<kCentred, true>(x, begin, end, frame);
  });
}

// A Refinement looks for a frame in which a line's moments are accurate. The first one is unless
// the mean is not small beside the spread, or the squares overflow.
class Refinement {
 public:
  // Takes the moments in `frame`. Returns true if it has moved that, so they must be taken again.
  bool Moves(Sums sums, int64_t width) {
    if (rounds_ == 0 && frame.scale == 1 && !(sums.second <= FLT_MAX)) {
      frame.scale = kOverflowScale;
      return true;
    }
    const double shift = sums.first / static_cast<double>(width);
    // The second round leaves the pivot at the float nearest the mean; nothing can improve on that.
    if (rounds_ == 2 || !(shift * sums.first > kSmallMean * sums.second)) return false;
    frame.pivot = static_cast<float>(frame.pivot + shift);
    ++rounds_;
    return true;
  }

  RowStats Stats(Sums sums, int64_t width, float eps) const {
    const double count = static_cast<double>(width), unscale = 1.0 / frame.scale;
    const double shift = sums.first / count;
    double variance = sums.second / count - shift * shift;
    if (variance < 0) variance = 0;
    const double mean = (frame.pivot + shift) * unscale;
    const double rstd = 1 / __builtin_sqrt(variance * unscale * unscale + eps);
    const float rounded = static_cast<float>(mean);
    return {rounded, static_cast<float>(rstd), static_cast<float>((rounded - mean) * rstd)};
  }

  Frame frame{1.0f, 0.0f};

 private:
  int rounds_ = 0;
};

// Takes the moments again, with `moments_in(frame)`, until they are accurate.
template <class MomentsIn>
RowStats Refine(Sums sums, int64_t width, float eps, MomentsIn moments_in) {
  Refinement refinement;
  while (refinement.Moves(sums, width)) sums = moments_in(refinement.frame);
  return refinement.Stats(sums, width, eps);
}

// This holds the statistics of a group of rows, with one lane for each row.
class GroupStats {
 public:
  JUMAR_INLINE void SetMoments(int64_t k, Sums about_zero) {
    first_[k] = about_zero.first;
    second_[k] = about_zero.second;
  }

  // Sets the moments of a whole group, whose rows must each fit one block.
  template <bool kCentred, class T>
  __attribute__((noinline)) void MeasureAll(Matrix<T> x, int64_t width) {
    Native sums[kMaxGroup], squares[kMaxGroup];
    for (int64_t k = 0; k < kMaxGroup; ++k) {
      Accumulator sum, square;
      AddMoments<kCentred, false>(x.Row(k), 0, width, {}, sum, square);
      if (kCentred) sums[k] = sum.Lanes();
      squares[k] = square.Lanes();
    }
    if (kCentred) StoreNative(first_, SumOfEach(sums));
    StoreNative(second_, SumOfEach(squares));
  }

  // moments_in(k, frame) gives the moments of row k in another frame.
  template <class MomentsIn>
  JUMAR_INLINE void Finish(int64_t rows, int64_t width, float eps, MomentsIn moments_in) {
    const float count = static_cast<float>(width);
    NativeInts any_unfit{};
    for (int64_t k = 0; k < rows; k += kLanes) {
      const Native mean = LoadNative(first_ + k) / count, square = LoadNative(second_ + k) / count;
      StoreNative(mean_ + k, mean);
      StoreNative(rstd_ + k, 1.0f / NativeSqrt(NativeFma(-mean, mean, square) + eps));
      StoreNative(offset_ + k, Native{});
      const NativeInts unfit = ~((mean * mean <= kSmallMean * square) & (square <= FLT_MAX));
      StoreBytes(unfit_ + k, unfit);
      any_unfit |= unfit;
    }
    if (NativeSum((Native)any_unfit) == 0) return;
    for (int64_t k = 0; k < rows; ++k) {
      if (!unfit_[k]) continue;
      const RowStats stats = Refine({first_[k], second_[k]}, width, eps,
                                    [&](Frame frame) { return moments_in(k, frame); });
      mean_[k] = stats.mean;
      rstd_[k] = stats.rstd;
      offset_[k] = stats.offset;
    }
  }

  JUMAR_INLINE RowStats operator[](int64_t k) const { return {mean_[k], rstd_[k], offset_[k]}; }

 private:
  static_assert(kMaxGroup % kLanes == 0);
  alignas(64) float first_[kMaxGroup] = {}, second_[kMaxGroup] = {};
  alignas(64) float mean_[kMaxGroup], rstd_[kMaxGroup], offset_[kMaxGroup];
  alignas(64) int32_t unfit_[kMaxGroup];
};

}  // namespace
}  // namespace jumar::cpu
