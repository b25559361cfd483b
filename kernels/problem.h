// A problem is what a kernel is asked to compute, with the shape already folded. Every back end
// shares these structs, and device code includes them, so they hold only plain data.
#pragma once

#include <cstdint>

#include "generated/dtypes.h"

namespace jumar {

enum class Activation : int32_t { kNone, kGeluErf, kGeluTanh };

// With s = x + residual, rounded to `sum_dtype`, and n = (s - mean) * rstd:
//
//   y = activation(n * (weight + weight_offset) + bias)
//
// The tensors are [rows][width][inner], and are normalised along the width. The statistics are one
// float32 array of [2][rows][inner]: every mean, then every rstd.
//
// An adaptive norm has no residual, activation or inner axis. It multiplies y by 1 + scale, and
// adds shift. Those are [rows / sample_rows][width], and either may be absent.
//
// The backward kernels are given s as their x, and the gradient of s as their residual.
struct NormProblem {
  int64_t rows;
  int64_t width;
  int64_t inner;
  // A pitch counts the elements from one contiguous run to the next. A run is a row, or `inner`
  // elements if there are several. Outputs are always dense.
  int64_t x_pitch;
  int64_t residual_pitch;
  int64_t dy_pitch;
  int64_t sample_rows;  // It is 1 for a scale for each token, and 0 unless the norm is adaptive.
  int64_t scale_pitch;
  int64_t shift_pitch;
  DType dtype;  // x and dx have this dtype.
  DType residual_dtype;
  DType sum_dtype;  // This is the dtype of x if nothing is added to it.
  DType out_dtype;  // y and dy have this dtype.
  DType weight_dtype;
  DType bias_dtype;
  DType scale_dtype;
  DType shift_dtype;
  Activation activation;
  float eps;
  float weight_offset;
  bool centred;              // If this is false, the mean counts as zero.
  bool round_before_weight;  // If this is true, n is rounded to the dtype of x.
  bool want_sum;
  bool want_stats;
  bool want_dx;
  bool want_dweight;
  bool want_dbias;
  bool want_dscale;
  bool want_dshift;
};

constexpr int64_t kMaxGroupChannels = 2048;

// Each sample's channels form `groups` groups, which are normalised as a centred norm's lines are.
// The tensors are dense: [samples][channels][positions], or [samples][positions][channels] if
// `channels_last`. The statistics are one float32 array of [2][samples][groups].
struct GroupNormProblem {
  int64_t samples;
  int64_t channels;
  int64_t positions;
  int64_t groups;
  DType dtype;      // x and dx have this dtype.
  DType out_dtype;  // y and dy have this dtype.
  DType weight_dtype;
  DType bias_dtype;
  float eps;
  bool channels_last;
  bool silu;
};

// The result has the shape of the dense x[outer][n][inner], and is computed along n from x, and in
// a backward pass from dy too.
struct AxisProblem {
  int64_t outer;
  int64_t n;
  int64_t inner;
  DType dtype;  // x and dy have this dtype.
  DType out_dtype;
  bool backward;
};

constexpr int32_t kMaxElementwiseTensors = 4;

// Each element of each output is a function of the inputs' elements at the same place. Every tensor
// is [rows][columns], and the outputs are dense.
struct ElementwiseProblem {
  int64_t rows;
  int64_t columns;
  int64_t pitches[kMaxElementwiseTensors];  // Each input's rows are this many elements apart.
  int32_t input_count;
  int32_t output_count;
  DType dtype;
  int32_t choice;  // This is the value of the operator's Choice attribute, or 0 if it has none.
};

// y[outer][inner] is the sum over n of the dense x[outer][n][inner].
struct SumProblem {
  int64_t outer;
  int64_t n;
  int64_t inner;
  DType dtype;
  DType out_dtype;
};

constexpr int64_t kMaxGatedNormWidth = 8192;

// This is RMSNorm along the rows of x[rows][width]. silu(gate) multiplies x if `gate_first`, and
// otherwise the result. The outputs and dy are dense.
struct GatedNormProblem {
  int64_t rows;
  int64_t width;
  int64_t x_pitch;
  int64_t gate_pitch;
  DType dtype;
  DType gate_dtype;
  DType weight_dtype;
  DType out_dtype;  // y and dy have this.
  float eps;
  float weight_offset;
  bool round_before_weight;
  bool gate_first;
};

constexpr int32_t kRotaryAxes = 3;
constexpr int32_t kMaxRotaryWidth = 1024;

// The first `turned` elements of each vector of `width` turn in pairs, and the rest pass through.
// The vectors of x lie along three axes, and those of the result are dense.
struct RotaryProblem {
  int64_t sizes[kRotaryAxes];
  int64_t x_strides[kRotaryAxes];
  int64_t table_strides[kRotaryAxes];  // They are 0 along an axis whose vectors share their angles.
  int32_t width;
  int32_t turned;
  DType dtype;
  DType table_dtype;
  bool interleaved;
  bool backward;
};

// Each row of logits[rows][classes] has a label and a float32 loss. The statistics are one float32
// array of [2][rows]: a level near each row's maximum, then the log of each sum of exp(logit -
// level).
struct LossProblem {
  int64_t rows;
  int64_t classes;
  int64_t pitch;  // The rows of the logits are this many elements apart.
  int64_t ignore_index;
  DType dtype;
  DType label_dtype;
  float smoothing;
  float softcap;  // It is 0 if there is none.
};

enum class Operation : int32_t { kAdd, kSubtract, kMultiply, kDivide };

constexpr int32_t kMaxBatchAxes = 6;

// A Term is one operand of an ArithmeticProblem. In each batch it is a dense matrix, or a row or a
// column that is repeated to make one.
struct Term {
  DType dtype;  // It is kAbsent if the term is the problem's number.
  bool varies_down;
  bool varies_across;
  int64_t batch_strides[kMaxBatchAxes];
};

// out[batch][row][column] is one term combined with the other. Integers wrap.
struct ArithmeticProblem {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t batch_sizes[kMaxBatchAxes];  // The innermost axis comes first.
  Term terms[2];
  int32_t batch_axes;
  int32_t number;  // This is an int32, or the bits of a float32.
  Operation operation;
  DType out_dtype;
};

// These are for the host alone, because device functions need their own qualifier.
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

}  // namespace jumar
