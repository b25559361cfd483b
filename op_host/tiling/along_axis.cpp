// The kernels that work along one axis, such as softmax, are tiled by these strategies:
//
//   multi_row, single_row  the last axis, with several whole rows in a tile, or one
//   long_row               the last axis, in several tiles that one core reads twice
//   split_row              the last axis, shared between cores: two launches
//   split_columns          any other axis, shared between cores: two launches
//   columns, long_columns  any other axis, as columns that fit a tile, or are read twice
#include "op_host/tiling/common.h"

namespace jumar::ascend {
namespace {

class AxisTiler {
 public:
  AxisTiler(KernelId kernel, const AxisProblem& problem, const Chip& chip)
      : p_(problem),
        chip_(chip),
        knobs_(KnobsFor(chip, RowOf(kernel).name, {p_.outer, p_.n, p_.inner}, p_.dtype)),
        buffers_(Chosen(knobs_.buffers, 1, 2)),
        along_(problem.inner == 1 ? Along::kRow : Along::kColumn),
        unit_(PitchUnit({problem.dtype, problem.out_dtype})) {
    if (along_ == Along::kRow) unit_ = RowPitchUnit(p_.n, unit_);
  }

  AxisPlan Plan(bool one_launch) {
    const int64_t most_segments = one_launch ? 1 : kMaxSegments;
    if (along_ == Along::kColumn) return Columns(most_segments);
    const int64_t most_columns = Chosen(knobs_.tile_columns, kMaxUbBytes, kMaxUbBytes);
    const auto fits = [&](int64_t rows) { return Fit({rows, p_.n}); };
    const bool whole = p_.n <= std::max(most_columns, kColumnUnit);
    buffers_ = Chosen(knobs_.buffers, 2, 2);
    const int64_t doubled = LargestThatFits(kMaxTileRows, fits);
    if (!GainsFromTwoBuffers({p_.outer, p_.n}, doubled, WorkOf(), chip_, knobs_)) buffers_ = 1;
    if (const int64_t most_rows = whole ? LargestThatFits(kMaxTileRows, fits) : 0) {
      const Grid grid = WholeRowGrid({p_.outer, p_.n}, unit_, most_rows, WorkOf(), chip_, knobs_);
      return Finish(WholeRowStrategy(grid), grid);
    }
    buffers_ = Chosen(knobs_.buffers, 1, 2);
    return LongRows(std::min(most_columns, p_.n - 1), most_segments);
  }

 private:
  Work WorkOf() const {
    const double bytes = (p_.backward ? 3 : 2) * ElementBytes(p_.dtype);
    return p_.backward ? Work{8, 450, bytes} : Work{9.5, 800, bytes};
  }

  // Wide panels make long bursts and fill the lanes. Narrow ones are read only once, or keep more
  // cores busy.
  AxisPlan Columns(int64_t most_segments) const {
    constexpr int64_t kWidest = 512, kMostMergedFloats = 1024;
    const int64_t wanted = std::min(RoundUp(knobs_.tile_columns, unit_), kWidest);
    Grid best{};
    for (int64_t width = wanted ? wanted : kWidest; width >= (wanted ? wanted : 16);
         width -= std::min<int64_t>(width / 2, kRepeatFloats)) {
      const int64_t columns = Even(p_.inner, width, std::min<int64_t>(width, kRepeatFloats));
      const int64_t panels = p_.outer * CeilDiv(p_.inner, columns);
      const int64_t most = std::min({most_segments, p_.n, kMostMergedFloats / columns});
      const int64_t shared = Chosen(knobs_.segments, CeilDiv(chip_.cores + 1, panels) - 1, most);
      for (const int64_t segments :
           {Chosen(knobs_.segments, 1, most), std::max<int64_t>(shared, 1)}) {
        const Grid grid = Panels(columns, segments);
        if (best.batches == 0 || CyclesOf(grid) < CyclesOf(best)) best = grid;
      }
    }
    if (best.row_parts == 1) return Finish(PanelStrategy(best), best);
    AxisPlan plan = Finish("split_columns", best, best.row_parts);
    plan.partial_floats = p_.outer * best.column_parts * kAxisFields * best.row_parts *
                          RoundUp(best.tile_columns, unit_);
    return plan;
  }

  Grid Panels(int64_t columns, int64_t segments) const {
    const Extents part{CeilDiv(p_.n, segments), columns};
    const Grid one =
        PanelGrid(1, part, columns, unit_, Chosen(knobs_.tile_rows, kMaxBursts, kMaxBursts),
                  [&](Extents tile) { return Fit(tile, segments); });
    return MakeGrid(p_.outer, {p_.n, p_.inner}, part, {one.tile_rows, columns}, unit_,
                    part.rows < p_.n ? Sweeps::kLastOnly : one.sweeps);
  }

  double CyclesOf(const Grid& grid) const {
    const Work work = WorkOf();
    const int64_t parts = grid.batches * grid.row_parts * grid.column_parts;
    const double sweeps = grid.sweeps == Sweeps::kOne ? 1 : 1.5;
    const double arithmetic = sweeps * (grid.part_rows * CeilDiv(grid.tile_columns, kRepeatFloats) *
                                            (work.per_repeat + 2) +
                                        CeilDiv(grid.part_rows, grid.tile_rows) * work.per_tile);
    const int64_t size = ElementBytes(p_.dtype), cores = std::min(parts, chip_.cores);
    const double bytes = work.bytes / size * BurstCost(grid.tile_columns * size, p_.inner * size);
    const double memory = parts * grid.part_rows * bytes / (chip_.cores * kSharedBytesPerCycle);
    const double launch = kLaunchCycles + cores * CoreStartCycles(work);
    return std::max(CeilDiv(parts, cores) * arithmetic, memory) +
           (grid.row_parts > 1 ? 2 : 1) * launch;
  }

  AxisPlan LongRows(int64_t most_columns, int64_t most_segments) const {
    const Extents matrix{p_.outer, p_.n};
    const Sharing sharing =
        ShareLongRows(matrix, {20, 0, 1000, kLongTileRows, most_segments}, chip_, knobs_);
    const int64_t segments = sharing.segments;
    const Extents tile = LongTile(sharing.tile_rows, sharing.part_columns, most_columns,
                                  [&](Extents candidate) { return Fit(candidate, segments); });
    const Grid grid = MakeGrid(1, matrix, {tile.rows, sharing.part_columns}, tile, unit_,
                               segments > 1 ? Sweeps::kLastOnly : Sweeps::kTwo);
    if (segments == 1) return Finish("long_row", grid);
    AxisPlan plan = Finish("split_row", grid, segments);
    plan.partial_floats = grid.row_parts * kAxisFields * segments * kLongTileRows;
    return plan;
  }

  Buffers BuffersFor(Extents tile, int64_t segments) const {
    const int64_t floats = tile.rows * RoundUp(tile.columns, unit_);
    Buffers b{};
    b.input_count = b.output_count = static_cast<uint8_t>(buffers_);
    b.values = TileBytes(floats);
    b.input = BytesFor((p_.backward ? 2 : 1) * floats, p_.dtype);
    b.output = BytesFor(floats, p_.out_dtype);
    if (p_.backward) b.operand = b.companion = b.values;
    b.row_vectors = FloatBytes(kAxisVectors * LanesFor(along_, tile, unit_));
    SizeLines(b, along_, tile, unit_);
    if (segments > 1) {
      const int64_t lanes = LanesFor(along_, tile, unit_);
      b.input += FloatBytes(kAxisFields * segments * lanes);
      b.output = std::max(b.output, FloatBytes(kAxisFields * lanes));
      b.row_sums = std::max(b.row_sums, FloatBytes(segments * lanes));
    }
    return b;
  }

  bool Fit(Extents tile, int64_t segments = 1) const {
    return tile.rows * tile.columns <= kMaxUbBytes && Fits(BuffersFor(tile, segments), chip_);
  }

  AxisPlan Finish(const char* strategy, const Grid& grid, int64_t segments = 1) const {
    const Buffers buffers = BuffersFor({grid.tile_rows, grid.tile_columns}, segments);
    return {strategy, along_, {grid, WithGaps(buffers, chip_), p_}};
  }

  const AxisProblem& p_;
  const Chip& chip_;
  Knobs knobs_;
  int64_t buffers_;
  Along along_;
  int32_t unit_;
};

}  // namespace

AxisPlan TileAlongAxis(KernelId kernel, const AxisProblem& problem, const Chip& chip,
                       bool one_launch) {
  return AxisTiler(kernel, problem, chip).Plan(one_launch);
}

const char* AddLaunches(KernelId kernel, const AxisProblem& problem, const AxisArgs& args,
                        Planner& planner) {
  const AxisPlan plan = TileAlongAxis(kernel, problem, planner.chip, !planner.HasWorkspace());
  const float* partials = planner.Workspace(plan.partial_floats);
  const auto add = [&](Sweeps sweeps) {
    AxisTiling tiling = plan.tiling;
    tiling.grid.sweeps = sweeps;
    const Launch launch = LaunchOf(kernel, plan.along, tiling, planner.chip);
    problem.backward ? planner.Add(launch, {args.dy, args.x, args.out, partials})
                     : planner.Add(launch, {args.x, args.out, partials});
  };
  if (partials) add(Sweeps::kFirstOnly);
  add(plan.tiling.grid.sweeps);
  return plan.strategy;
}

// Wide panels make long bursts. Tall ones are narrower, which leaves fewer tiles to be merged one
// after another, and so less rounding error.
int64_t PanelColumns(int64_t outer, int64_t n, int64_t inner) {
  constexpr int64_t kPanelsForAnyChip = 48, kShortestGoodBurst = 64;
  int64_t most = n <= 32 ? 256 : n <= 1024 ? 128 : n <= 8192 ? 64 : n <= 32768 ? 32 : 16;
  while (most > kShortestGoodBurst && outer * CeilDiv(inner, most) < kPanelsForAnyChip) most /= 2;
  return Even(inner, most, 2 * kBlockFloats);
}

}  // namespace jumar::ascend
