// Tiling for sums over one axis. The strategies:
//
//   multi_row, single_row  the last axis, with several whole rows in a tile, or one
//   long_row               the last axis, in several tiles on one core
//   split_row              the last axis, in several parts, which a further launch adds up
//   columns                any other axis, as columns of a matrix
//   split_columns          columns in several parts, which a further launch adds up
#include "op_host/tiling_common.h"

namespace jumar::ascend {
namespace {

// Copies are at full speed well below this, and smaller tiles start the pipeline sooner.
constexpr int64_t kMaxTileFloats = 8192;
// A part adds its tiles one after another. Bounding their number bounds the rounding error.
constexpr int64_t kMaxTilesInPart = 32;

Buffers BuffersFor(const SumProblem& p, Along along, Extents tile) {
  const int64_t floats = tile.rows * RoundUp(tile.columns, PitchUnit({p.dtype}));
  const uint32_t sums =
      FloatBytes(RoundUp(along == Along::kRow ? tile.rows : tile.columns, kBlockFloats));
  Buffers b{};
  b.input = static_cast<uint32_t>(floats * ElementBytes(p.dtype));
  b.output = sums;
  b.output_count = 2;
  b.accumulators = sums;
  b.widened = p.dtype == DType::kFloat32 ? 0 : FloatBytes(floats);
  if (along == Along::kRow) {
    b.row_vectors = sums;
    b.row_sums = FloatBytes(RowSumFloats(tile.rows, tile.columns));
  }
  return b;
}

bool TileFits(const SumProblem& p, Along along, Extents tile, const Chip& chip) {
  return tile.rows * RoundUp(tile.columns, PitchUnit({p.dtype})) <= kMaxTileFloats &&
         Fits(BuffersFor(p, along, tile), chip);
}

// The length of a part of the summed axis, given how many cores could share that axis.
int64_t PartLength(int64_t n, int64_t tile_length, int64_t sharing) {
  const int64_t tiles = CeilDiv(CeilDiv(n, tile_length), std::max<int64_t>(sharing, 1));
  return std::min(tiles, kMaxTilesInPart) * tile_length;
}

SumPlan Finish(const char* strategy, const SumProblem& p, Along along, const Grid& grid) {
  const int64_t parts = along == Along::kRow ? grid.column_parts : grid.row_parts;
  const SumProblem rest{1, parts, p.outer * p.inner, DType::kFloat32, p.out_dtype};
  return {strategy,
          along,
          {grid, BuffersFor(p, along, {grid.tile_rows, grid.tile_columns}), p.dtype,
           parts == 1 ? p.out_dtype : DType::kFloat32},
          parts == 1 ? std::nullopt : std::optional(rest)};
}

SumPlan TileRows(const SumProblem& p, const Chip& chip, int64_t part_length) {
  const Extents matrix{p.outer, p.n};
  const int64_t most_rows = LargestThatFits(
      kMaxTileRows, [&](int64_t rows) { return TileFits(p, Along::kRow, {rows, p.n}, chip); });
  if (most_rows > 0 && (part_length == 0 || part_length >= p.n)) {
    const Grid grid = WholeRowGrid(matrix, PitchUnit({p.dtype}), most_rows, chip);
    return Finish(WholeRowStrategy(grid), p, Along::kRow, grid);
  }
  const int64_t units = LargestThatFits(kMaxTileFloats / kColumnUnit, [&](int64_t count) {
    return TileFits(p, Along::kRow, {1, count * kColumnUnit}, chip);
  });
  const int64_t columns = Even(part_length ? part_length : p.n, units * kColumnUnit, kColumnUnit);
  if (part_length == 0) part_length = PartLength(p.n, columns, chip.cores / p.outer);
  const Grid grid = MakeGrid(1, matrix, {1, part_length}, {1, columns}, PitchUnit({p.dtype}));
  return Finish(grid.column_parts > 1 ? "split_row" : "long_row", p, Along::kRow, grid);
}

SumPlan TileColumns(const SumProblem& p, const Chip& chip, int64_t part_length) {
  // Narrow enough to give every core columns of its own, but never to short bursts.
  const int64_t per_core = RoundUp(CeilDiv(p.inner, CeilDiv(chip.cores, p.outer)), kColumnUnit);
  const int64_t columns = Even(p.inner, std::min(per_core, 4 * kColumnUnit), kColumnUnit);
  const int64_t most_rows = LargestThatFits(kMaxTileFloats, [&](int64_t count) {
    return TileFits(p, Along::kColumn, {count, columns}, chip);
  });
  const int64_t rows = Even(part_length ? part_length : p.n, most_rows);
  const int64_t sharing = chip.cores / (p.outer * CeilDiv(p.inner, columns));
  if (part_length == 0) part_length = PartLength(p.n, rows, sharing);
  const Grid grid = MakeGrid(p.outer, {p.n, p.inner}, {part_length, columns}, {rows, columns},
                             PitchUnit({p.dtype}));
  return Finish(grid.row_parts > 1 ? "split_columns" : "columns", p, Along::kColumn, grid);
}

}  // namespace

SumPlan TileSum(const SumProblem& problem, const Chip& chip, int64_t part_length) {
  if (problem.n == 0) {
    // Tiles of no rows, which leave their zeroed totals as they are.
    SumPlan plan = TileColumns(
        {1, 1, problem.outer * problem.inner, problem.dtype, problem.out_dtype}, chip, 0);
    plan.tiling.grid.rows = 0;
    return plan;
  }
  return (problem.inner == 1 ? TileRows : TileColumns)(problem, chip, part_length);
}

}  // namespace jumar::ascend
