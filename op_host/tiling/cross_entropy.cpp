// The cross-entropy is tiled by these strategies:
//
//   multi_row, single_row  several whole rows in a tile, or one
//   long_row               a row in several tiles, on one core
//   split_row              the gradient of a few long rows, shared between cores
#include "op_host/tiling/common.h"

namespace jumar::ascend {

const char* AddLaunches(KernelId kernel, const LossProblem& p, const LossArgs& args,
                        Planner& planner) {
  const Chip& chip = planner.chip;
  const bool backward = kernel == KernelId::kCrossEntropyBackward;
  const Knobs knobs = KnobsFor(chip, RowOf(kernel).name, {p.rows, p.classes, 1}, p.dtype);
  const int32_t unit = RowPitchUnit(p.classes, PitchUnit({p.dtype}));
  // An input buffer has the logits, then the labels, and then three vectors for the gradient.
  const auto logit_bytes = [&](Extents tile) {
    return BytesFor(tile.rows * RoundUp(tile.columns, unit), p.dtype);
  };
  const auto vector_bytes = [&](Extents tile) {
    return FloatBytes(RoundUp(tile.rows, kBlockFloats));
  };
  const auto buffers_for = [&](Extents tile) {
    Buffers b{};
    b.input_count = b.output_count = static_cast<uint8_t>(Chosen(knobs.buffers, 2, 2));
    b.values = TileBytes(tile.rows * RoundUp(tile.columns, unit));
    b.operand = p.softcap ? b.values : 0;
    b.input = logit_bytes(tile) + (backward ? 5 : 2) * vector_bytes(tile);
    b.output = backward ? logit_bytes(tile) : 3 * vector_bytes(tile);
    b.row_vectors = kLossVectors * vector_bytes(tile);
    SizeLines(b, Along::kRow, tile, unit);
    return b;
  };
  const auto fits = [&](Extents tile) {
    return tile.rows * tile.columns <= kMaxUbBytes && Fits(buffers_for(tile), chip);
  };

  const Extents matrix{p.rows, p.classes};
  const Work work{7, 900, (1.0 + backward) * ElementBytes(p.dtype)};
  const int64_t most_columns =
      std::max(Chosen(knobs.tile_columns, kMaxUbBytes, kMaxUbBytes), kColumnUnit);
  const int64_t most_rows =
      LargestThatFits(kMaxLossRows, [&](int64_t n) { return fits({n, p.classes}); });
  Grid grid;
  const char* strategy;
  if (most_rows > 0 && p.classes <= most_columns) {
    grid = WholeRowGrid(matrix, unit, most_rows, work, chip, knobs);
    strategy = WholeRowStrategy(grid);
  } else {
    const int64_t segments =
        backward ? Chosen(knobs.segments, CeilDiv(chip.cores + 1, p.rows) - 1, kMaxSegments) : 1;
    const Extents part{
        1, Even(p.classes, CeilDiv(p.classes, std::max<int64_t>(segments, 1)), kColumnUnit)};
    const Extents tile = LongTile(1, part.columns, most_columns, fits);
    grid = MakeGrid(1, matrix, part, tile, unit, Sweeps::kFirstOnly);
    strategy = grid.column_parts > 1 ? "split_row" : "long_row";
  }

  const Extents tile{grid.tile_rows, grid.tile_columns};
  const LossTiling tiling{grid,
                          WithGaps(buffers_for(tile), chip),
                          p,
                          logit_bytes(tile),
                          logit_bytes(tile) + 2 * vector_bytes(tile),
                          static_cast<float>(1.0 / p.classes)};
  const Launch launch = LaunchOf(kernel, 0, tiling, chip);
  backward ? planner.Add(launch, {args.dy, args.logits, args.labels, args.stats, args.out})
           : planner.Add(launch, {args.logits, args.labels, args.out, args.stats});
  return strategy;
}

}  // namespace jumar::ascend
