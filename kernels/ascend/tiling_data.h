// The host passes these structs to the kernels. op_host/tiling/ fills them in.
#pragma once

#include <cstdint>

#include "../problem.h"

namespace jumar::ascend {

constexpr int32_t kBlockBytes = 32;
constexpr int32_t kBlockFloats = 8;
constexpr int32_t kRepeatFloats = 64;
constexpr int32_t kMaxRepeats = 255;
// This is one block in each of UB's bank groups, so addresses this far apart are in the same group.
constexpr uint32_t kBankRowBytes = 512;

// A tile of long rows has at most this many rows, so that one statistic for each fills one block.
constexpr int32_t kLongTileRows = kBlockFloats;
// From this many rows on, block reductions finish a row sum sooner than a whole-repeat one.
constexpr int32_t kManyRows = 20;
// A long row is cut into at most this many parts.
constexpr int32_t kMaxSegments = 64;
// A part of a long row passes on this many statistics: see Moments, NormBackward and AlongAxis.
constexpr int32_t kMomentFields = 4;
constexpr int32_t kGradientSumFields = 2;
constexpr int32_t kAxisFields = 2;
// A norm, and an AlongAxis kernel, works in this many vectors with one lane per line of a tile.
constexpr int32_t kRowVectors = 8;
constexpr int32_t kAxisVectors = 6;
constexpr int32_t kLossVectors = kAxisVectors + 2;
constexpr int32_t kGatedNormVectors = 4;
// A gated norm leaves this many partial sums of its weight's gradient.
constexpr int32_t kGatedNormParts = 48;
// A GroupNorm works in this many vectors with a lane for each channel of a part, and for each
// group.
constexpr int32_t kChannelVectors = 8;
constexpr int32_t kGroupVectors = 8;
// A tile of logits has at most this many rows, whose labels the scalar unit holds.
constexpr int32_t kMaxLossRows = 64;

// A Stage selects a norm's kernel. kWhole and kColumns do the whole job, along rows or down
// columns. Rows that are shared between cores take two launches: kPartial reduces each part of a
// row, and kFinal combines the parts and computes the result.
enum class Stage : int32_t { kWhole, kPartial, kFinal, kColumns };

// As a template argument, this leaves a type to the tiling data.
constexpr DType kAnyDType = DType::kAbsent;

// Along is the direction of a reduction. A line is the row or column that gives one value.
enum class Along : int32_t { kRow, kColumn };

// The first sweep over a line takes its statistics, and the last writes its result. They are one
// sweep if the line fits a tile, and separate launches if cores share it.
enum class Sweeps : int32_t { kOne, kTwo, kFirstOnly, kLastOnly };

// A Grid cuts `batches` matrices into parts for the cores, and each part into UB tiles.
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
  int32_t pitch_unit;  // A tile's rows are padded to a multiple of this many elements.
  Sweeps sweeps;       // A core makes these sweeps over each part.
};

// These are the UB buffers' sizes in bytes, in address order. An unused one is zero. The host
// computes them because device and host functions cannot be shared.
//
// The order keeps bank conflicts away. Two sources are read in one cycle if they lie 256 bytes
// apart modulo 512, and the destination is then written in the same cycle if it lies in another
// 64 KiB than the other source. So there are three groups, and gaps that set them apart.
struct Buffers {
  // The first group holds the tile that is being worked on.
  uint32_t values;
  uint32_t companion;
  uint32_t first_gap;
  // The second group holds what the tile is combined with.
  uint32_t operand;
  uint32_t temporary;
  uint32_t output;
  uint32_t parameters;
  uint32_t accumulators;
  uint32_t input;
  uint32_t late_input;
  uint32_t early_output;
  uint32_t second_gap;
  // The third group holds the values for each line.
  uint32_t moments;
  uint32_t row_sums;
  uint32_t row_blocks;
  uint32_t row_vectors;

  uint8_t input_count;
  uint8_t output_count;
  bool output_follows_values;  // The output buffer is then in the first group.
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
  int32_t segments;    // The partial stage has this many column parts.
  int32_t pieces;      // The moments of this many tiles are saved before they are merged.
  int32_t gelu_piece;  // GELU handles this many elements at a time.
  // The parameters, and the sums of their gradients, are repeated over this many rows in UB, so
  // that one instruction serves as many rows of a tile.
  int32_t copies;
  // If the parameters are used only once, or UB has no room, they are widened at each use.
  bool parameters_stay_narrow;
  float inverse_width;
  // These are float32, unless one part has all the rows, so that its sums are the final gradients.
  DType dweights_dtype;
  DType dbiases_dtype;
  DType dscales_dtype;
  DType dshifts_dtype;
};

// A batch is a sample. A part has whole groups, or else is one segment of their positions.
struct GroupNormTiling {
  Grid grid;
  Buffers buffers;
  GroupNormProblem problem;
  int32_t group_channels;
  int32_t part_groups;
  int32_t segments;
  float inverse_size;  // This is that of a whole group.
  bool want_stats;
  bool want_dx;
  bool want_dweight;
  bool want_dbias;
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

struct GatedNormTiling {
  Grid grid;
  Buffers buffers;
  GatedNormProblem problem;
  uint32_t weight_start;  // The weight begins at this byte of an input buffer.
  float inverse_width;
};

// This says how a rotation finds each element's partner: see op_host/tiling/rotary.cpp.
enum class Pairing : int32_t { kHalves, kNeighbours, kGather };

struct RotaryTiling {
  Grid grid;
  Buffers buffers;
  RotaryProblem problem;
  int32_t pitch;  // Vectors and the tables' rows are this many elements apart in UB.
  // The tables begin at these bytes of an input buffer.
  uint32_t cos_start;
  uint32_t sin_start;
  Pairing pairing;
};

struct LossTiling {
  Grid grid;
  Buffers buffers;
  LossProblem problem;
  // The labels, and the backward pass's vectors, begin at these bytes of an input buffer.
  uint32_t labels_start;
  uint32_t vectors_start;
  float inverse_classes;
};

struct SumTiling {
  Grid grid;
  Buffers buffers;
  DType dtype;
  DType out_dtype;
  DType second_dtype;  // Unless it is absent, the second batch has a separate output.
};

struct ArithmeticTiling {
  Grid grid;
  Buffers buffers;
  ArithmeticProblem problem;
  int32_t second_start;  // The second term begins at this byte of an input buffer.
  int32_t column_rows;   // A term that is a column is loaded this many rows at a time.
};

}  // namespace jumar::ascend
