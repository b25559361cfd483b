// The gated norm is tiled by these strategies:
//
//   multi_row, single_row  several whole rows in a tile, or one
//   long_row               a row in several tiles, which one core reads twice
#include "op_host/tiling/common.h"

namespace jumar::ascend {

const char* AddLaunches(KernelId kernel, const GatedNormProblem& p, const GatedNormArgs& args,
                        Planner& planner) {
  Chip chip = planner.chip;
  const bool backward = kernel == KernelId::kGatedNormBackward;
  const Knobs knobs = KnobsFor(chip, RowOf(kernel).name, {p.rows, p.width, 1}, p.dtype);
  chip.cores = std::min<int64_t>(chip.cores, kGatedNormParts);
  const int32_t unit =
      RowPitchUnit(p.width, PitchUnit({p.dtype, p.gate_dtype, p.weight_dtype, p.out_dtype}));
  // An input buffer has x, the gate, any dy, and then the weight.
  const auto tile_bytes = [&](Extents tile) {
    const int64_t floats = tile.rows * RoundUp(tile.columns, unit);
    return BytesFor(floats, p.dtype) + BytesFor(floats, p.gate_dtype) +
           backward * BytesFor(floats, p.out_dtype);
  };
  const auto buffers_for = [&](Extents tile) {
    const int64_t pitch = RoundUp(tile.columns, unit), floats = tile.rows * pitch;
    Buffers b{};
    b.input_count = b.output_count = static_cast<uint8_t>(Chosen(knobs.buffers, 1, 2));
    b.values = b.operand = TileBytes(floats);
    b.companion = (backward ? 3 : 1) * b.values;
    b.temporary = (backward ? 2 : 0) * b.values;
    b.input = tile_bytes(tile) + BytesFor(pitch, p.weight_dtype);
    b.output = backward ? BytesFor(floats, p.dtype) + BytesFor(floats, p.gate_dtype)
                        : BytesFor(floats, p.out_dtype);
    b.accumulators = backward * FloatBytes(RoundUp(p.width, unit));
    b.moments = FloatBytes(pitch);
    b.row_vectors = FloatBytes(kGatedNormVectors * RoundUp(tile.rows, kBlockFloats));
    SizeLines(b, Along::kRow, tile, unit);
    return b;
  };
  const auto fits = [&](Extents tile) { return Fits(buffers_for(tile), chip); };

  const Extents matrix{p.rows, p.width};
  const Work work{backward ? 45.0 : 22.0, backward ? 2200.0 : 1100.0,
                  (backward ? 5.0 : 3.0) * ElementBytes(p.dtype)};
  const int64_t most_columns = std::max(Chosen(knobs.tile_columns, p.width, p.width), kColumnUnit);
  const int64_t most_rows =
      LargestThatFits(kMaxTileRows, [&](int64_t n) { return fits({n, p.width}); });
  const bool is_whole = most_rows > 0 && p.width <= most_columns;
  const Grid grid = is_whole
                        ? WholeRowGrid(matrix, unit, most_rows, work, chip, knobs)
                        : MakeGrid(1, matrix, {1, p.width},
                                   LongTile(1, p.width, most_columns, fits), unit, Sweeps::kTwo);
  const Extents tile{grid.tile_rows, grid.tile_columns};
  const GatedNormTiling tiling{grid, WithGaps(buffers_for(tile), chip), p, tile_bytes(tile),
                               static_cast<float>(1.0 / p.width)};
  const Launch launch = LaunchOf(kernel, 0, tiling, chip);
  if (!backward) {
    planner.Add(launch, {args.x, args.gate, args.weight, args.out});
  } else {
    // An aclnn operator leaves the partial sums to its caller.
    const void* partials =
        planner.HasWorkspace() ? planner.Workspace(kGatedNormParts * p.width) : args.dweight;
    planner.Add(launch, {args.dy, args.x, args.gate, args.weight, args.out, args.dgate, partials});
    if (args.dweight && planner.HasWorkspace()) {
      planner.Run(kernel::Sum{}, {1, kGatedNormParts, p.width, DType::kFloat32, p.weight_dtype},
                  {partials, args.dweight});
    }
  }
  return is_whole ? WholeRowStrategy(grid) : "long_row";
}

}  // namespace jumar::ascend
