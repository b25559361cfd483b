// What the host tells a kernel. op_host/tiling/ fills these in.
#pragma once

#include <cstdint>

#include "../problem.h"

namespace jumar::ascend {

constexpr int32_t kBlockBytes = 32;
constexpr int32_t kBlockFloats = 8;
constexpr int32_t kRepeatFloats = 64;
constexpr int32_t kMaxRepeats = 255;
// This is one block in each of UB's bank groups. What follows so many bytes starts in the same
// group.
constexpr uint32_t kBankRowBytes = 512;

// A tile of long rows has at most this many, so that one statistic of all its rows is one block.
constexpr int32_t kLongTileRows = kBlockFloats;
// From this many rows on, block reductions finish a row sum sooner than a whole-repeat one.
constexpr int32_t kManyRows = 20;
// A long row is cut into at most this many parts.
constexpr int32_t kMaxSegments = 64;
// The statistics that a part of a long row passes on: see Moments, NormBackward and AlongAxis.
constexpr int32_t kMomentFields = 4;
constexpr int32_t kGradientSumFields = 2;
constexpr int32_t kAxisFields = 2;
// Vectors with one lane per line of a tile that a norm works in, and an AlongAxis kernel.
constexpr int32_t kRowVectors = 8;
constexpr int32_t kAxisVectors = 6;

// A norm's kernels. kWhole and kColumns do the whole job, along rows or down columns. Rows that are
// shared between cores take two launches: kPartial reduces each part of a row, and kFinal combines
// the parts and computes the result.
enum class Stage : int32_t { kWhole, kPartial, kFinal, kColumns };

// The direction of a reduction. A line is the row or column that gives one value.
enum class Along : int32_t { kRow, kColumn };

// A line is measured in a first sweep, and gets its result in the last. They are one if it fits a
// tile, and in separate launches if cores share it.
enum class Sweeps : int32_t { kOne, kTwo, kFirstOnly, kLastOnly };

// `batches` matrices, cut into parts that are dealt out to the cores, and those into UB tiles.
struct Grid {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t part_rows;
  int64_t part_columns;
  int64_t row_parts;
  int64_t column_parts;
  int32_t tile_rows;
  int32_t tile_columns;
  int32_t pitch_unit;  // a tile's rows are padded to a multiple of this many elements
  Sweeps sweeps;       // over each part
};

// Bytes of each UB buffer, in the order of their addresses; zero if a kernel does without it. The
// host sizes them because device and host functions cannot be shared.
//
// The order keeps bank conflicts away. Two sources are read in one cycle if they lie 256 bytes
// apart modulo 512, and the destination is then written in the same cycle if it lies in another
// 64 KiB than the other source. So there are three groups, and gaps that set them apart.
struct Buffers {
  // The tile being worked on.
  uint32_t values;
  uint32_t companion;
  uint32_t first_gap;
  // What it is combined with.
  uint32_t operand;
  uint32_t temporary;
  uint32_t output;
  uint32_t parameters;
  uint32_t accumulators;
  uint32_t input;
  uint32_t late_input;
  uint32_t early_output;
  uint32_t second_gap;
  // The values of its lines.
  uint32_t moments;
  uint32_t row_sums;
  uint32_t row_blocks;
  uint32_t row_vectors;

  uint8_t input_count;
  uint8_t output_count;
  bool output_is_scratch;      // it is worked in until the result is ready
  bool output_follows_values;  // and so belongs to the first group
};

// Every tiling below starts with these, so the host can read them from any launch.
struct TilingPrefix {
  Grid grid;
  Buffers buffers;
};

struct NormTiling {
  Grid grid;
  Buffers buffers;
  NormProblem problem;
  int32_t segments;    // column parts in the partial stage
  int32_t pieces;      // tiles whose moments are kept before they are merged
  int32_t gelu_piece;  // elements that GELU handles at a time
  // The rows that the parameters, and the sums of their gradients, are repeated over in UB, so that
  // one instruction serves as many rows of a tile.
  int32_t copies;
  bool parameters_stay_narrow;  // and are widened at each use: there is only one, or no room
  float inverse_width;
  // float32, unless one part has all the rows, and its sums are the gradients themselves.
  DType dweights_dtype;
  DType dbiases_dtype;
};

struct AxisTiling {
  Grid grid;
  Buffers buffers;
  AxisProblem problem;
};

struct ElementwiseTiling {
  Grid grid;
  Buffers buffers;
  ElementwiseProblem problem;
};

struct SumTiling {
  Grid grid;
  Buffers buffers;
  DType dtype;
  DType out_dtype;
  DType second_dtype;  // unless it is absent, the second batch has an output of its own
};

struct ArithmeticTiling {
  Grid grid;
  Buffers buffers;
  ArithmeticProblem problem;
  int32_t second_start;  // the byte of an input buffer at which the second term begins
  int32_t column_rows;   // that are loaded at a time, of a term that is a column
};

}  // namespace jumar::ascend
