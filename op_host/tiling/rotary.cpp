// The rotary embedding is tiled by these strategies:
//
//   halves      both halves of a vector start on a block of UB
//   neighbours  interleaved pairs of 16-bit elements, which change places by shifts
//   gather      any other pairs, whose partners are gathered one by one
#include "op_host/tiling/common.h"

namespace jumar::ascend {
namespace {

struct RotaryStrategy {
  const char* name;
  Pairing pairing;
  double cycles_per_repeat;
};

RotaryStrategy StrategyFor(const RotaryProblem& p, int32_t pitch, const Chip& chip) {
  if (!p.interleaved && p.turned / 2 % kBlockFloats == 0) return {"halves", Pairing::kHalves, 6};
  // The backward pass shifts the sines as they were loaded, so those must fill their rows in UB.
  const bool shifts = p.interleaved && !chip.Is310P() && p.dtype != DType::kFloat32 &&
                      p.table_dtype != DType::kFloat32 &&
                      (!p.backward || RoundUp(p.turned, 2 * kBlockFloats) == pitch);
  if (shifts) return {"neighbours", Pairing::kNeighbours, 9};
  return {"gather", Pairing::kGather, 19};
}

}  // namespace

const char* AddLaunches(KernelId kernel, const RotaryProblem& p, const RotaryArgs& args,
                        Planner& planner) {
  const Chip& chip = planner.chip;
  const Extents matrix{p.sizes[1], p.sizes[2]};
  const Knobs knobs = KnobsFor(chip, RowOf(kernel).name,
                               {p.sizes[0] * matrix.rows, matrix.columns, p.width}, p.dtype);
  const auto pitch = static_cast<int32_t>(RoundUp(p.width, PitchUnit({p.dtype, p.table_dtype})));
  const RotaryStrategy strategy = StrategyFor(p, pitch, chip);
  const auto table_floats = [&](Extents tile) {
    return (p.table_strides[1] ? tile.rows : 1) * (p.table_strides[2] ? tile.columns : 1) * pitch;
  };
  const auto buffers_for = [&](Extents tile) {
    const int64_t floats = tile.rows * tile.columns * pitch;
    Buffers b{};
    b.input_count = b.output_count = static_cast<uint8_t>(Chosen(knobs.buffers, 2, 2));
    b.values = b.operand = TileBytes(floats);
    b.temporary = b.companion = TileBytes(table_floats(tile));
    b.output = BytesFor(floats, p.dtype);
    b.input = b.output + 2 * BytesFor(table_floats(tile), p.table_dtype);
    b.row_sums = strategy.pairing == Pairing::kGather ? FloatBytes(floats) : 0;
    b.row_vectors = strategy.pairing == Pairing::kHalves ? 0 : FloatBytes(pitch);
    return b;
  };

  const Work work{strategy.cycles_per_repeat, 600, 2.0 * ElementBytes(p.dtype)};
  const int64_t vectors = p.sizes[0] * matrix.rows * matrix.columns;
  const int64_t cores = CoresFor(1.0 * vectors * pitch, work, chip, knobs);
  constexpr int64_t kMostFloats = 12288;
  const int64_t floats =
      std::min(TileElementsFor(1.0 * vectors * pitch / cores, work), kMostFloats);
  const int64_t most = std::clamp<int64_t>(floats / pitch, 1, kMaxBursts);
  // A table that changes along the rows' vectors is loaded less often if a tile has several rows.
  constexpr int64_t kRowsForATable = 8;
  const bool rows_share = p.table_strides[2] && !p.table_strides[1];
  const int64_t least_rows = rows_share ? std::min({kRowsForATable, matrix.rows, most}) : 1;
  const auto largest = [&](int64_t total, int64_t limit, auto tile_of) {
    const auto fits = [&](int64_t n) { return Fits(buffers_for(tile_of(n)), chip); };
    return Even(total, std::max<int64_t>(1, LargestThatFits(std::min(total, limit), fits)));
  };
  Extents tile;
  tile.columns = largest(matrix.columns, Chosen(knobs.tile_columns, most / least_rows, kMaxBursts),
                         [&](int64_t n) { return Extents{least_rows, n}; });
  tile.rows =
      largest(matrix.rows, Chosen(knobs.tile_rows, most / tile.columns, kMaxBursts / tile.columns),
              [&](int64_t n) { return Extents{n, tile.columns}; });

  // Each core gets one part where the batches allow it, cut along the axis that has more tiles.
  Extents part = matrix;
  const int64_t shares = std::max<int64_t>(1, cores / p.sizes[0]);
  if (p.sizes[0] > 1 && vectors > 4 * cores * tile.rows * tile.columns) {
    part = tile;
  } else if (CeilDiv(matrix.rows, tile.rows) >= CeilDiv(matrix.columns, tile.columns)) {
    part.rows = CeilDiv(matrix.rows, shares);
  } else {
    part.columns = CeilDiv(matrix.columns, shares);
  }
  tile = {Even(part.rows, tile.rows), Even(part.columns, tile.columns)};

  const Buffers buffers = buffers_for(tile);
  const uint32_t table_bytes = BytesFor(table_floats(tile), p.table_dtype);
  const RotaryTiling tiling{MakeGrid(p.sizes[0], matrix, part, tile, 1),
                            WithGaps(buffers, chip),
                            p,
                            pitch,
                            buffers.output,
                            buffers.output + table_bytes,
                            strategy.pairing};
  planner.Add(LaunchOf(kernel, 0, tiling, chip), {args.x, args.cos, args.sin, args.y});
  return strategy.name;
}

}  // namespace jumar::ascend
