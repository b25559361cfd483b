// Sums over one axis are tiled by these strategies:
//
//   multi_row, single_row  the last axis, with several whole rows in a tile, or one
//   long_row               the last axis, in several tiles on one core
//   split_row              the last axis, in several parts, which a further launch adds up
//   columns                any other axis, as columns of a matrix
//   split_columns          columns in several parts, which a further launch adds up
#include "op_host/tiling/common.h"

namespace jumar::ascend {
namespace {

// A part adds its tiles one after another. Bounding their number bounds the rounding error.
constexpr int64_t kMaxTilesInPart = 32;
// The sums of this many rows are stored together.
constexpr int64_t kGatheredRows = 256;

class SumTiler {
 public:
  SumTiler(const SumProblem& problem, const Chip& chip, Along along, int64_t part_length)
      : p_(problem),
        chip_(chip),
        knobs_(KnobsFor(chip, "reduce_sum", {p_.outer, p_.n, p_.inner}, p_.dtype)),
        along_(along),
        part_length_(part_length),
        unit_(PitchUnit({p_.dtype})),
        work_{2.5, 350, 1.0 * ElementBytes(p_.dtype)},
        cores_(CoresFor(1.0 * p_.outer * p_.n * p_.inner, work_, chip, knobs_)) {
    if (along == Along::kRow) unit_ = RowPitchUnit(p_.n, unit_);
  }

  SumPlan Rows() const {
    const Extents matrix{p_.outer, p_.n};
    // A core with one row overlaps its load and its sum only if that is several tiles.
    const int64_t usual =
        p_.outer <= cores_ && p_.n > 8192 ? std::max<int64_t>(p_.n / 2, 8192) : p_.n;
    const int64_t most_columns =
        std::max(Chosen(knobs_.tile_columns, usual, kMaxUbBytes), kColumnUnit);
    const int64_t most_rows =
        LargestThatFits(kMaxTileRows, [&](int64_t rows) { return Fit({rows, p_.n}); });
    if (most_rows > 0 && p_.n <= most_columns && (part_length_ == 0 || part_length_ >= p_.n)) {
      const Grid grid = WholeRowGrid(matrix, unit_, most_rows, work_, chip_, knobs_);
      return Finish(WholeRowStrategy(grid), grid);
    }
    const auto fits = [&](Extents tile) { return Fit(tile); };
    const int64_t widest = LongTile(1, p_.n, most_columns, fits).columns;
    const int64_t length = Cut(widest, p_.outer, work_.bytes, kColumnUnit).length;
    const Grid grid =
        MakeGrid(1, matrix, {1, length}, LongTile(1, length, most_columns, fits), unit_);
    return Finish(grid.column_parts > 1 ? "split_row" : "long_row", grid);
  }

  SumPlan Columns() const {
    // Panels should be narrow enough to give every core some columns, if the bursts stay long.
    const int64_t size = ElementBytes(p_.dtype), line = 512 / size;
    const int64_t wanted = std::min(RoundUp(knobs_.tile_columns, line), 8 * line);
    Grid grid{};
    double least_cycles = INFINITY;
    for (int64_t width = wanted ? wanted : line; width <= (wanted ? wanted : 8 * line);
         width *= 2) {
      const int64_t columns = Even(p_.inner, width, line);
      const int64_t most_rows = LargestThatFits(Chosen(knobs_.tile_rows, kMaxBursts, kMaxBursts),
                                                [&](int64_t rows) { return Fit({rows, columns}); });
      const auto [length, cycles] = Cut(most_rows, p_.outer * CeilDiv(p_.inner, columns),
                                        BurstCost(columns * size, p_.inner * size), 1);
      if (cycles >= least_cycles) continue;
      least_cycles = cycles;
      grid = MakeGrid(p_.outer, {p_.n, p_.inner}, {length, columns},
                      {Even(length, most_rows), columns}, unit_);
    }
    return Finish(grid.row_parts > 1 ? "split_columns" : "columns", grid);
  }

 private:
  Buffers BuffersFor(Extents tile) const {
    const int64_t floats = tile.rows * RoundUp(tile.columns, unit_);
    const int64_t rows = tile.rows < kManyRows ? kGatheredRows : tile.rows;
    const int64_t sums = RoundUp(along_ == Along::kRow ? rows : tile.columns, kBlockFloats);
    Buffers b{};
    b.input_count = b.output_count = 2;
    b.values = p_.dtype == DType::kFloat32 ? 0 : TileBytes(floats);
    b.temporary = b.output = FloatBytes(sums);
    b.input = BytesFor(floats, p_.dtype);
    if (along_ == Along::kRow) {
      b.row_vectors = FloatBytes(sums);
      SizeLines(b, along_, tile, unit_);
    }
    return b;
  }

  bool Fit(Extents tile) const {
    return tile.rows * tile.columns <= kMaxUbBytes && Fits(BuffersFor(tile), chip_);
  }

  struct Parts {
    int64_t length;
    double cycles;
  };

  // Cuts the summed axis into parts, for `lines` lines that each take `bytes` per step. Parts go to
  // the cores in turn, so the core with the most sets the time.
  Parts Cut(int64_t tile_length, int64_t lines, double bytes, int64_t unit) const {
    const auto of_length = [&](int64_t length) {
      const int64_t parts = lines * CeilDiv(p_.n, length), cores = std::min(parts, chip_.cores);
      const double part = std::min(length, p_.n) * bytes;
      const double busiest = CeilDiv(parts, cores) * (part / 32 + work_.per_tile);
      const double memory = parts * part / (chip_.cores * kSharedBytesPerCycle);
      return Parts{length, std::max(busiest + cores * CoreStartCycles(work_), memory) +
                               (length < p_.n ? kLaunchCycles + 1000 : 0)};
    };
    if (part_length_ != 0) return of_length(part_length_);
    const auto of_count = [&](int64_t count) {
      return of_length(RoundUp(CeilDiv(p_.n, count), unit));
    };
    // A further launch must have less to add up than this one.
    const int64_t fewest = CeilDiv(p_.n, kMaxTilesInPart * std::max<int64_t>(tile_length, 2));
    const int64_t most = std::max(fewest, p_.n / 4);
    if (knobs_.segments > 0) return of_count(std::clamp(knobs_.segments, fewest, most));
    Parts best = of_count(fewest);
    for (int64_t count = fewest + 1; count <= std::min(most, fewest + cores_); ++count) {
      if (const Parts parts = of_count(count); parts.cycles < best.cycles) best = parts;
    }
    return best;
  }

  SumPlan Finish(const char* strategy, const Grid& grid) const {
    const int64_t parts = along_ == Along::kRow ? grid.column_parts : grid.row_parts;
    const SumProblem rest{1, parts, p_.outer * p_.inner, DType::kFloat32, p_.out_dtype};
    return {strategy,
            along_,
            {grid, WithGaps(BuffersFor({grid.tile_rows, grid.tile_columns}), chip_), p_.dtype,
             parts == 1 ? p_.out_dtype : DType::kFloat32, DType::kAbsent},
            parts == 1 ? std::nullopt : std::optional(rest)};
  }

  const SumProblem& p_;
  const Chip& chip_;
  Knobs knobs_;
  Along along_;
  int64_t part_length_;
  int32_t unit_;
  Work work_;
  int64_t cores_;
};

}  // namespace

SumPlan TileSum(const SumProblem& problem, const Chip& chip, int64_t part_length) {
  if (problem.n == 0) {
    // An empty sum uses tiles of no rows, for which the kernel writes zeros.
    const SumProblem flat{1, 1, problem.outer * problem.inner, problem.dtype, problem.out_dtype};
    SumPlan plan = SumTiler(flat, chip, Along::kColumn, 0).Columns();
    plan.tiling.grid.rows = 0;
    return plan;
  }
  if (problem.inner == 1) return SumTiler(problem, chip, Along::kRow, part_length).Rows();
  return SumTiler(problem, chip, Along::kColumn, part_length).Columns();
}

PartialSums::PartialSums(Total first, Total second, int64_t parts, int64_t elements,
                         Planner& planner)
    : first_(first), second_(second), parts_(parts), elements_(elements) {
  const int64_t first_floats = first.data ? parts * elements : 0;
  float* const sums = planner.Workspace(first_floats + (second.data ? parts * elements : 0));
  first_sums = first.data ? sums : nullptr;
  second_sums = second.data ? sums + first_floats : nullptr;
}

void PartialSums::AddUp(Planner& planner) const {
  if (first_.data && second_.data && elements_ > 1) {
    SumPlan both = TileSum({2, parts_, elements_, DType::kFloat32, first_.dtype}, planner.chip);
    if (!both.rest) {
      both.tiling.second_dtype = second_.dtype;
      return planner.Add(LaunchOf(KernelId::kSum, both.along, both.tiling, planner.chip),
                         {first_sums, first_.data, second_.data});
    }
  }
  for (const auto& [sums, total] :
       {std::pair(first_sums, first_), std::pair(second_sums, second_)}) {
    if (!total.data) continue;
    planner.Run(kernel::Sum{}, {1, parts_, elements_, DType::kFloat32, total.dtype},
                {sums, total.data});
  }
}

const char* AddLaunches(KernelId kernel, const SumProblem& problem, const SumArgs& args,
                        Planner& planner) {
  const SumPlan plan = TileSum(problem, planner.chip);
  void* sums = plan.rest ? planner.Workspace(plan.rest->n * plan.rest->inner) : args.y;
  planner.Add(LaunchOf(kernel, plan.along, plan.tiling, planner.chip), {args.x, sums});
  if (plan.rest) AddLaunches(kernel, *plan.rest, {sums, args.y}, planner);
  return plan.strategy;
}

}  // namespace jumar::ascend
