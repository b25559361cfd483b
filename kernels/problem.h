// What a kernel is asked to compute, with the shape already folded. Every back end shares these,
// and device code includes them, so they hold only plain data.
#pragma once

#include <cstdint>

namespace jumar {

enum class DType : int32_t { kFloat32, kFloat16, kBFloat16, kAbsent };

enum class Activation : int32_t { kNone, kGeluErf, kGeluTanh };

// y = activation((x - mean) * rstd * weight + bias) over `rows` rows of `width` elements.
// The statistics are one float32 array: every row's mean, then every row's rstd.
struct NormProblem {
  int64_t rows;
  int64_t width;
  int64_t x_pitch;  // elements from one row to the next; outputs are always dense
  int64_t dy_pitch;
  DType dtype;  // of x, y, dy and dx
  DType weight_dtype;
  DType bias_dtype;
  Activation activation;
  float eps;
  bool want_stats;
  bool want_dx;
  bool want_dweight;
  bool want_dbias;
};

// y[outer][inner] = the sum over n of the dense x[outer][n][inner].
struct SumProblem {
  int64_t outer;
  int64_t n;
  int64_t inner;
  DType dtype;
  DType out_dtype;
};

// Host code only: device functions need their own qualifier.
constexpr int64_t ElementBytes(DType dtype) { return dtype == DType::kFloat32 ? 4 : 2; }
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

}  // namespace jumar
