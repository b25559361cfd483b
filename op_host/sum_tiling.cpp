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
  const int64_t floats = tile.rows * PitchFor(tile.columns, p.dtype);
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
  return tile.rows * PitchFor(tile.columns, p.dtype) <= kMaxTileFloats &&
         Fits(BuffersFor(p, along, tile), chip);
}

// The length of a part of the summed axis, given how many cores could share that axis.
int64_t PartLength(int64_t n, int64_t tile_length, int64_t sharing) {
  const int64_t tiles = CeilDiv(CeilDiv(n, tile_length), std::max<int64_t>(sharing, 1));
  return std::min(tiles, kMaxTilesInPart) * tile_length;
}

SumPlan Finish(const char* strategy, const SumProblem& p, Along along, const Grid& grid,
               const SumProblem& rest) {
  const bool complete = rest.n == 1;
  return {strategy,
          along,
          {grid, BuffersFor(p, along, {grid.tile_rows, grid.tile_columns}), p.dtype,
           complete ? p.out_dtype : DType::kFloat32},
          complete ? std::nullopt : std::optional(rest)};
}

SumPlan TileRows(const SumProblem& p, const Chip& chip) {
  const Extents matrix{p.outer, p.n};
  const int64_t most_rows = LargestThatFits(
      kMaxTileRows, [&](int64_t rows) { return TileFits(p, Along::kRow, {rows, p.n}, chip); });
  Grid grid;
  const char* strategy;
  if (most_rows > 0) {
    grid = WholeRowGrid(matrix, p.dtype, most_rows, chip);
    strategy = WholeRowStrategy(grid);
  } else {
    const int64_t units = LargestThatFits(kMaxTileFloats / kColumnUnit, [&](int64_t count) {
      return TileFits(p, Along::kRow, {1, count * kColumnUnit}, chip);
    });
    const int64_t columns = Even(p.n, units * kColumnUnit, kColumnUnit);
    grid = MakeGrid(1, matrix, {1, PartLength(p.n, columns, chip.cores / p.outer)}, {1, columns});
    strategy = grid.column_parts > 1 ? "split_row" : "long_row";
  }
  return Finish(strategy, p, Along::kRow, grid,
                {1, grid.column_parts, p.outer, DType::kFloat32, p.out_dtype});
}

SumPlan TileColumns(const SumProblem& p, const Chip& chip) {
  // Narrow enough to give every core columns of its own, but never to short bursts.
  const int64_t per_core = RoundUp(CeilDiv(p.inner, CeilDiv(chip.cores, p.outer)), kColumnUnit);
  const int64_t columns = Even(p.inner, std::min(per_core, 4 * kColumnUnit), kColumnUnit);
  const int64_t rows = Even(p.n, LargestThatFits(kMaxTileFloats, [&](int64_t count) {
                              return TileFits(p, Along::kColumn, {count, columns}, chip);
                            }));
  const int64_t sharing = chip.cores / (p.outer * CeilDiv(p.inner, columns));
  const Grid grid =
      MakeGrid(p.outer, {p.n, p.inner}, {PartLength(p.n, rows, sharing), columns}, {rows, columns});
  return Finish(grid.row_parts > 1 ? "split_columns" : "columns", p, Along::kColumn, grid,
                {p.outer, grid.row_parts, p.inner, DType::kFloat32, p.out_dtype});
}

}  // namespace

SumPlan TileSum(const SumProblem& problem, const Chip& chip) {
  return problem.inner == 1 ? TileRows(problem, chip) : TileColumns(problem, chip);
}

}  // namespace jumar::ascend
