#include "op_host/tiling/common.h"

namespace jumar::ascend {

ElementwiseTiling TileElementwise(KernelId kernel, const ElementwiseProblem& p, const Chip& chip) {
  const KernelRow& row = RowOf(kernel);
  const Knobs knobs = KnobsFor(chip, row.name, {p.rows, p.columns, 1}, p.dtype);
  const int32_t unit = PitchUnit({p.dtype}), scratch_tiles = row.scratch_tiles[p.choice];
  // Tiles alternate between the first two groups of banks: see kernels/ascend/elementwise.h.
  const auto buffers_for = [&](Extents tile) {
    const int64_t floats = tile.rows * RoundUp(tile.columns, unit);
    Buffers b{};
    b.input_count = b.output_count = static_cast<uint8_t>(Chosen(knobs.buffers, 1, 2));
    b.values = (p.input_count + 1) / 2 * TileBytes(floats);
    b.operand = p.input_count / 2 * TileBytes(floats);
    b.temporary = (scratch_tiles + 1) / 2 * TileBytes(floats);
    b.companion = scratch_tiles / 2 * TileBytes(floats);
    b.input = BytesFor(p.input_count * floats, p.dtype);
    b.output = BytesFor(p.output_count * floats, p.dtype);
    return b;
  };
  const auto fits = [&](Extents tile) {
    return tile.rows * tile.columns <= kMaxUbBytes && Fits(buffers_for(tile), chip);
  };

  const Work work{row.cycles_per_repeat, row.cycles_per_tile,
                  1.0 * (p.input_count + p.output_count) * ElementBytes(p.dtype)};
  const int64_t cores = CoresFor(1.0 * p.rows * p.columns, work, chip, knobs);
  const Extents part = p.rows == 1
                           ? Extents{1, Even(p.columns, CeilDiv(p.columns, cores), kColumnUnit)}
                           : ShareMatrices(1, {p.rows, p.columns}, cores);
  // Up to this size, two tiles fit the first bank of each group and share it with nothing else.
  const int64_t usual =
      std::min<int64_t>(TileElementsFor(1.0 * part.rows * part.columns, work), 8192);
  const int64_t most = RoundUp(Chosen(knobs.tile_columns, usual, kMaxUbBytes), 2 * kColumnUnit);
  Extents tile = LongTile(1, part.columns, most, fits);
  if (tile.columns == part.columns) {
    const int64_t most_rows = Chosen(knobs.tile_rows, most / tile.columns, kMaxTileRows);
    tile.rows =
        Even(part.rows,
             LargestThatFits(most_rows, [&](int64_t rows) { return fits({rows, part.columns}); }));
  }
  return {MakeGrid(1, {p.rows, p.columns}, part, tile, unit), WithGaps(buffers_for(tile), chip), p};
}

const char* AddLaunches(KernelId kernel, const ElementwiseProblem& p, const ElementwiseArgs& args,
                        Planner& planner) {
  Launch launch = LaunchOf(kernel, 0, TileElementwise(kernel, p, planner.chip), planner.chip);
  std::copy_n(args.outputs, p.output_count,
              std::copy_n(args.inputs, p.input_count, launch.addresses));
  planner.launches.push_back(launch);
  return "elementwise";
}

}  // namespace jumar::ascend
