// The tiling functions share this arithmetic.
#pragma once

#include <cmath>

#include "op_host/kernel_table.h"
#include "op_host/tiling/planner.h"

namespace jumar::ascend {

// One strided instruction covers at most this many rows, in whole groups of 8 for Brcb.
constexpr int64_t kMaxTileRows = kMaxRepeats / kBlockFloats * kBlockFloats;
// One copy moves at most this many rows, each as a burst.
constexpr int64_t kMaxBursts = 4095;
// Long rows are cut at multiples of this many elements, which keeps their copies aligned.
constexpr int64_t kColumnUnit = 256;

inline Knobs KnobsFor(const Chip& chip, const std::string& kernel,
                      const std::vector<int64_t>& sizes, DType dtype) {
  return chip.tuning ? chip.tuning->For(chip, ProblemName(kernel, sizes, dtype)) : Knobs();
}

// Returns the knob's value, or `usual` if it is not set, but never more than `most`.
inline int64_t Chosen(int64_t knob, int64_t usual, int64_t most) {
  return std::min(knob > 0 ? knob : usual, most);
}

// Returns the fewest elements that make a whole number of blocks in each of these types.
inline int32_t PitchUnit(std::initializer_list<DType> dtypes) {
  const bool narrow = std::any_of(dtypes.begin(), dtypes.end(), [](DType dtype) {
    return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
  });
  return narrow ? 2 * kBlockFloats : kBlockFloats;
}

// A row that can afford it is padded to whole repeats, so that one instruction can take a whole
// tile. A still longer one is padded to pairs of them, so that all rows start in the same banks.
inline int32_t RowPitchUnit(int64_t columns, int32_t least_unit) {
  return columns > 32 * kRepeatFloats  ? 2 * kRepeatFloats
         : columns > 4 * kRepeatFloats ? kRepeatFloats
                                       : least_unit;
}

inline uint32_t BytesFor(int64_t elements, DType dtype) {
  return static_cast<uint32_t>(elements * ElementBytes(dtype));
}

inline uint32_t FloatBytes(int64_t floats) { return static_cast<uint32_t>(floats * sizeof(float)); }

inline uint32_t WholeBankRows(int64_t bytes) {
  return static_cast<uint32_t>(RoundUp(bytes, kBankRowBytes));
}

inline uint32_t TileBytes(int64_t floats) { return WholeBankRows(FloatBytes(floats)); }

// Returns the scratch that RowOps needs for block reductions, and to spread a value over each row.
inline int64_t RowSumFloats(int64_t rows, int64_t pitch) {
  if (pitch <= kRepeatFloats) return 0;
  const int64_t first = RoundUp(pitch / kBlockFloats, kBlockFloats);
  return rows * (first + (first % kRepeatFloats == 0 ? first / kBlockFloats : 0));
}

int64_t TotalBytes(const Buffers&);

// Returns whether the buffers fit UB. It must be called before WithGaps sets the gaps.
bool Fits(const Buffers&, const Chip&);

// Spends the remaining UB on the gaps that prevent bank conflicts.
Buffers WithGaps(Buffers, const Chip&);

// Returns the largest n from 1 to `most` that fits, or 0. Anything below it must fit too.
template <class Predicate>
int64_t LargestThatFits(int64_t most, Predicate fits) {
  int64_t least = 0;
  while (least < most) {
    const int64_t middle = (least + most + 1) / 2;
    if (fits(middle)) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

// Returns a multiple of `unit` that cuts `total` into as few pieces as `most` would, but evenly.
inline int64_t Even(int64_t total, int64_t most, int64_t unit = 1) {
  return std::min(total, RoundUp(CeilDiv(total, CeilDiv(total, most)), unit));
}

struct Extents {
  int64_t rows;
  int64_t columns;
};

// Returns the size of a vector that has one lane for each line of a tile.
inline int64_t LanesFor(Along along, Extents tile, int32_t pitch_unit) {
  return along == Along::kRow ? RoundUp(tile.rows, kBlockFloats)
                              : RoundUp(tile.columns, pitch_unit);
}

// Sizes the buffers of Lines.
void SizeLines(Buffers&, Along, Extents tile, int32_t pitch_unit);

Grid MakeGrid(int64_t batches, Extents matrix, Extents part, Extents tile, int32_t pitch_unit,
              Sweeps = Sweeps::kOne);

// Work estimates what a kernel costs a core, in cycles. The default tilings follow from it, and
// were checked against the timing model.
struct Work {
  double per_repeat;  // The vector pipe takes this long for 64 elements.
  double per_tile;    // Starting a tile's instructions takes this long.
  double bytes;       // This many bytes are loaded and stored for each element.
};

// Each further core delays a launch by this much, in a model whose other kernels have emptied the
// instruction caches: the blocks start in turn, and the cores take turns to fetch the code.
inline double CoreStartCycles(const Work& work) { return 200 + work.per_tile / 4; }

// This is a core's share of the memory's bandwidth when all cores are busy.
constexpr double kSharedBytesPerCycle = 17;
constexpr double kLaunchCycles = 3000;

// Returns the bytes that a burst costs. One that starts anywhere in a 512-byte line may reach into
// one more.
inline double BurstCost(int64_t bytes, int64_t pitch_bytes) {
  const int64_t line = std::min<int64_t>(bytes, 512);
  return bytes + (pitch_bytes % line == 0 && 512 % line == 0 ? 0 : line);
}

// Returns whether UB is better spent on double buffering, which hides the memory's delays, than on
// larger tiles. With two buffers, a tile has room for `tile_rows` whole rows.
bool GainsFromTwoBuffers(Extents matrix, int64_t tile_rows, const Work&, const Chip&, const Knobs&);

// Each further core starts later than the last, so a small problem does best on few.
int64_t CoresFor(double elements, const Work&, const Chip&, const Knobs&);

// Returns the best size for a core's tiles. Each tile costs the start of its instructions, but the
// first one's load and the last one's store overlap nothing.
int64_t TileElementsFor(double part_elements, const Work&);

// Cuts `batches` matrices into parts, so that the busiest of the cores has the least to do.
Extents ShareMatrices(int64_t batches, Extents matrix, int64_t cores);

// Tiles whole rows, with one part for each core that is worth starting unless `part_rows` is given.
Grid WholeRowGrid(Extents matrix, int32_t pitch_unit, int64_t most_tile_rows, const Work&,
                  const Chip&, const Knobs&, int64_t part_rows = 0);

inline const char* WholeRowStrategy(const Grid& grid) {
  return grid.tile_rows > 1 ? "multi_row" : "single_row";
}

// A Total is a gradient that partial sums add up to. It is null if it is not wanted.
struct Total {
  void* data;
  DType dtype;
};

// These are the float32 partial sums of two gradients of one size, each as [part][element]. They
// are adjacent, so that one launch can add up both.
class PartialSums {
 public:
  PartialSums(Total first, Total second, int64_t parts, int64_t elements, Planner&);

  // Each is null if its gradient is.
  float* first_sums;
  float* second_sums;

  void AddUp(Planner&) const;

 private:
  Total first_, second_;
  int64_t parts_, elements_;
};

// A Sharing says how long rows are cut into parts for the cores.
struct Sharing {
  int64_t tile_rows;
  int64_t part_columns;
  int64_t segments;
};

struct SharingRules {
  double per_repeat;      // A repeat takes this many cycles, over both sweeps.
  double per_column;      // The rows of a tile share this many more.
  double for_splitting;   // The launch that segments add costs this, or 0 if there are two anyway.
  int64_t most_rows;      // A tile has at most this many rows.
  int64_t most_segments;  // It is 1 if there can be no second launch.
  int64_t part_rows = 0;  // Unless it is 0, no tile may straddle a multiple of it.
};

Sharing ShareLongRows(Extents matrix, const SharingRules&, const Chip&, const Knobs&);

// Returns the widest tile of `rows` rows that fits, for parts of `part_columns`.
template <class Predicate>
Extents LongTile(int64_t rows, int64_t part_columns, int64_t most_columns, Predicate fits) {
  const int64_t limit = std::max<int64_t>(1, most_columns / kRepeatFloats);
  const int64_t most = kRepeatFloats * LargestThatFits(limit, [&](int64_t units) {
                         return fits(Extents{rows, units * kRepeatFloats});
                       });
  // A row takes the fewest instructions to reduce if its block sums fill whole blocks.
  const int64_t unit = most < kColumnUnit       ? kRepeatFloats
                       : most < 6 * kColumnUnit ? kColumnUnit
                                                : 2 * kColumnUnit;
  return {rows, Even(part_columns, most / unit * unit, unit)};
}

// Each part is a panel of columns, from top to bottom. If that is not one tile, it is read twice.
template <class Predicate>
Grid PanelGrid(int64_t outer, Extents matrix, int64_t columns, int32_t pitch_unit, int64_t limit,
               Predicate fits) {
  const auto rows_fit = [&](int64_t rows) { return fits(Extents{rows, columns}); };
  const int64_t most_rows = matrix.rows <= limit && rows_fit(matrix.rows)
                                ? matrix.rows
                                : LargestThatFits(std::min(limit, matrix.rows - 1), rows_fit);
  return MakeGrid(outer, matrix, {matrix.rows, columns},
                  {Even(matrix.rows, std::max<int64_t>(most_rows, 1)), columns}, pitch_unit,
                  most_rows < matrix.rows ? Sweeps::kTwo : Sweeps::kOne);
}

inline const char* PanelStrategy(const Grid& grid) {
  return grid.tile_rows < grid.rows ? "long_columns" : "columns";
}

}  // namespace jumar::ascend
