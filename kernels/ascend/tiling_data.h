// What the host tells a kernel. op_host/tiling.h fills these in.
#pragma once

#include <cstdint>

#include "../problem.h"

namespace jumar::ascend {

constexpr int32_t kBlockBytes = 32;
constexpr int32_t kBlockFloats = 8;
constexpr int32_t kRepeatFloats = 64;
constexpr int32_t kMaxRepeats = 255;

// A tile of long rows has at most this many, so that one statistic of all its rows is one block.
constexpr int32_t kLongTileRows = kBlockFloats;
// A long row is cut into at most this many parts.
constexpr int32_t kMaxSegments = 64;
// The statistics that a part of a long row passes on: see Moments and NormBackward.
constexpr int32_t kMomentFields = 4;
constexpr int32_t kGradientSumFields = 2;
// Vectors with one lane per line of a tile that a norm kernel works in.
constexpr int32_t kRowVectors = 7;
constexpr int32_t kGeluTemporaries = 3;
// What a Function may work in: such vectors, and if it is elementwise, tiles.
constexpr int32_t kMapVectors = 6;
constexpr int32_t kMapTemporaries = kGeluTemporaries;

// A norm's kernels. kWhole and kColumns do the whole job, along rows or down columns. Rows that are
// shared between cores take two launches: kPartial reduces each part of a row, and kFinal combines
// the parts and computes the result.
enum class Stage : int32_t { kWhole, kPartial, kFinal, kColumns };

// The direction of a reduction. A line is the row or column that gives one value.
enum class Along : int32_t { kRow, kColumn };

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
  int32_t sweeps;      // over each part: lines longer than a tile are measured, and then read again
};

// Bytes of each UB buffer; zero if a kernel does without it. The host sizes them because device
// and host functions cannot be shared.
struct Buffers {
  uint32_t input;  // double-buffered
  uint32_t output;
  uint32_t parameters;
  uint32_t accumulators;
  uint32_t widened;
  uint32_t temporary;
  uint32_t row_sums;
  uint32_t row_blocks;
  uint32_t row_vectors;
  uint32_t moments;
  uint32_t gelu;
  uint8_t output_count;
  uint8_t parameter_count;
};

struct NormTiling {
  NormProblem problem;
  Grid grid;
  Buffers buffers;
  int32_t segments;    // column parts in the partial stage
  int32_t pieces;      // tiles whose moments are kept before they are merged
  int32_t gelu_piece;  // elements that GELU handles at a time
  float inverse_width;
};

struct MapTiling {
  MapProblem problem;
  Grid grid;
  Buffers buffers;
};

struct SumTiling {
  Grid grid;
  Buffers buffers;
  DType dtype;
  DType out_dtype;
};

}  // namespace jumar::ascend
