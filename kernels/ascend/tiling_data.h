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
// The statistics that a part of a long row passes on: see RowMoments and NormBackward.
constexpr int32_t kMomentFields = 4;
constexpr int32_t kGradientSumFields = 2;
// Vectors with one lane per row of a tile that a norm kernel works in.
constexpr int32_t kRowVectors = 7;
constexpr int32_t kGeluTemporaries = 3;

// Rows that fit in UB take one launch. Longer ones take two: the first reduces each part of a row,
// and the second combines the parts and computes the result.
enum class Stage : int32_t { kWhole, kPartial, kFinal };

// The direction of a sum.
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
  int32_t gelu_piece;  // elements that GELU handles at a time
  float inverse_width;
};

struct SumTiling {
  Grid grid;
  Buffers buffers;
  DType dtype;
  DType out_dtype;
};

}  // namespace jumar::ascend
