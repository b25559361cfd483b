// Tiling for GroupNorm. The strategies have the ending "_channels_last" in that layout:
//
//   held   whole groups fit a tile, and are read once
//   swept  a core reads whole groups twice
//   split  cores share the groups' positions: two launches
#include "op_host/tiling/common.h"

namespace jumar::ascend {
namespace {

constexpr int64_t kMostPartGroups = 128, kMostTileElements = 16256, kMostCopiedRows = 4095;

class GroupTiler {
 public:
  GroupTiler(KernelId kernel, const GroupNormProblem& problem, const Chip& chip)
      : p_(problem),
        chip_(chip),
        backward_(kernel == KernelId::kGroupNormBackward),
        group_channels_(p_.channels / p_.groups),
        unit_(PitchUnit({p_.dtype, p_.out_dtype})),
        knobs_(KnobsFor(chip, std::string(RowOf(kernel).name) + (p_.channels_last ? "_last" : ""),
                        {p_.samples, p_.groups, group_channels_, p_.positions}, p_.dtype)) {}

  // `parts` is 0 for one launch, or -1 to leave that to the estimates.
  GroupNormTiling Best(int64_t parts) const {
    constexpr int64_t kMostRounds = 4;
    if (parts < 0 && knobs_.segments > 0) parts = knobs_.segments > 1 ? knobs_.segments : 0;
    const int64_t cores = Chosen(knobs_.cores, chip_.cores, chip_.cores);
    Candidate best{};
    const auto consider = [&](int64_t groups, int64_t count) {
      const Candidate candidate = Try(groups, std::min<int64_t>(count, kMaxSegments), cores);
      if (candidate.cycles < best.cycles) best = candidate;
    };
    for (int64_t most = std::min(p_.groups, kMostPartGroups); most >= 1;) {
      const int64_t groups = Even(p_.groups, most);
      const int64_t strips = p_.samples * CeilDiv(p_.groups, groups);
      consider(groups, std::max<int64_t>(parts, 0));
      for (int64_t rounds = 0; rounds <= kMostRounds && parts < 0; ++rounds) {
        // A small problem does best on few cores.
        const int64_t count = (rounds == 0 ? cores / 2 : rounds * cores) / strips;
        if (count > 1 && p_.positions > 1) consider(groups, count);
      }
      most = groups - 1;
    }
    Require(best.cycles < INFINITY, "this chip's UB is too small for a group's channels");
    const Grid& grid = best.grid;
    const int64_t segments = p_.channels_last ? grid.row_parts : grid.column_parts;
    return {grid,
            WithGaps(BuffersFor(best.groups, segments, {grid.tile_rows, grid.tile_columns},
                                grid.pitch_unit),
                     chip_),
            p_,
            static_cast<int32_t>(group_channels_),
            static_cast<int32_t>(best.groups),
            static_cast<int32_t>(segments),
            static_cast<float>(1.0 / (group_channels_ * p_.positions)),
            true,
            true,
            true,
            true};
  }

 private:
  struct Candidate {
    int64_t groups = 0;
    Grid grid{};
    double cycles = INFINITY;
  };

  Buffers BuffersFor(int64_t groups, int64_t segments, Extents tile, int32_t unit) const {
    const int64_t floats = tile.rows * RoundUp(tile.columns, unit);
    const int64_t channel_lanes = RoundUp(groups * group_channels_, 2 * kBlockFloats);
    const int64_t group_lanes = RoundUp(groups, kBlockFloats);
    const int64_t regrouped = groups * RoundUp(group_channels_, kBlockFloats);
    const int64_t fields = backward_ ? kGradientSumFields : kMomentFields;
    Buffers b{}, for_groups{};
    b.input_count = b.output_count = static_cast<uint8_t>(Chosen(knobs_.buffers, 1, 2));
    b.values = TileBytes(floats);
    b.temporary = TileBytes(std::max({floats, channel_lanes, regrouped, segments * group_lanes}));
    b.input = BytesFor(floats, p_.dtype) + backward_ * BytesFor(floats, p_.out_dtype);
    b.output = BytesFor(floats, backward_ ? p_.dtype : p_.out_dtype);
    b.parameters = FloatBytes(2 * channel_lanes + (2 + fields * segments) * group_lanes);
    b.accumulators = FloatBytes(backward_ * 2 * channel_lanes + fields * group_lanes);
    if (backward_) b.operand = b.values;
    if (backward_ && p_.silu) b.companion = b.values;
    b.moments = groups > 1 && group_channels_ % kBlockFloats != 0 ? FloatBytes(regrouped) : 0;
    b.row_vectors = FloatBytes((kChannelVectors + 1) * channel_lanes + kGroupVectors * group_lanes);
    SizeLines(b, AlongOf(p_), tile, unit);
    SizeLines(for_groups, Along::kRow, {groups, group_channels_}, kBlockFloats);
    b.row_sums = std::max(b.row_sums, for_groups.row_sums);
    // A tile's first channel may lie anywhere in a block.
    const uint32_t blocks = p_.channels_last ? 0 : b.row_blocks + kBlockFloats * kBlockBytes;
    b.row_blocks = std::max(blocks, for_groups.row_blocks);
    return b;
  }

  // Returns no rows if none fit.
  Extents TileOf(int64_t groups, int64_t segments, Extents part, int32_t unit) const {
    const auto fits = [&](Extents tile) {
      return tile.rows * RoundUp(tile.columns, unit) <= kMostTileElements &&
             Fits(BuffersFor(groups, segments, tile, unit), chip_);
    };
    const int64_t limit = std::min(part.rows, p_.channels_last ? kMostCopiedRows : kMaxTileRows);
    const int64_t most_columns = Chosen(knobs_.tile_columns, part.columns, part.columns);
    int64_t rows = LargestThatFits(Chosen(knobs_.tile_rows, limit, limit),
                                   [&](int64_t n) { return fits({n, part.columns}); });
    if (p_.channels_last) return {rows == 0 ? 0 : Even(part.rows, rows), part.columns};
    if (rows == 0 || std::max(most_columns, kColumnUnit) < part.columns) {
      if (!fits({1, kColumnUnit})) return {};
      return LongTile(1, part.columns, std::min(most_columns, kMostTileElements), fits);
    }
    // A reduction of many rows writes whole blocks of lanes.
    if (rows < kManyRows || rows == part.rows) return {Even(part.rows, rows), part.columns};
    return {Even(part.rows, rows / kBlockFloats * kBlockFloats, kBlockFloats), part.columns};
  }

  // `parts` is 0 for one launch.
  Candidate Try(int64_t groups, int64_t parts, int64_t cores) const {
    const int64_t length = parts == 0 ? p_.positions : SegmentLength(p_.positions, parts);
    const auto oriented = [&](int64_t channels, int64_t positions) {
      return p_.channels_last ? Extents{positions, channels} : Extents{channels, positions};
    };
    const Extents part = oriented(groups * group_channels_, std::min(length, p_.positions));
    const int32_t unit = p_.channels_last ? unit_ : RowPitchUnit(part.columns, unit_);
    const Extents tile = TileOf(groups, CeilDiv(p_.positions, length), part, unit);
    if (tile.rows == 0) return {};
    const bool is_held = tile.rows == part.rows && tile.columns == part.columns;
    const Grid grid = MakeGrid(p_.samples, oriented(p_.channels, p_.positions), part, tile, unit,
                               parts > 0 ? Sweeps::kFirstOnly
                               : is_held ? Sweeps::kOne
                                         : Sweeps::kTwo);
    return {groups, grid, Cycles(grid, cores)};
  }

  // The estimate was checked against the timing model.
  double Cycles(const Grid& grid, int64_t most_cores) const {
    constexpr double kPerInstruction = 28, kPerPart = 1100, kPerCore = 330, kPerMerge = 1500;
    const int64_t parts = grid.batches * grid.row_parts * grid.column_parts;
    const int64_t cores = std::min(parts, most_cores), rounds = CeilDiv(parts, cores);
    const int64_t pitch = RoundUp(grid.tile_columns, grid.pitch_unit);
    const int64_t tiles =
        CeilDiv(grid.part_rows, grid.tile_rows) * CeilDiv(grid.part_columns, grid.tile_columns);
    const double repeats =
        1.0 * grid.part_rows * RoundUp(grid.part_columns, grid.pitch_unit) / kRepeatFloats;
    // An operation with a value for each channel takes this many instructions.
    const double spread = std::min<int64_t>(grid.tile_rows, CeilDiv(pitch, kRepeatFloats)) + 1;
    const int64_t size = ElementBytes(p_.dtype);
    const double waste =
        grid.tile_columns == grid.columns
            ? 1
            : BurstCost(grid.tile_columns * size, grid.columns * size) / (grid.tile_columns * size);
    const double bytes = 1.0 * grid.part_rows * grid.part_columns * size * waste;
    const double slope = backward_ && p_.silu;
    const auto sweep = [&](double per_repeat, double spreads, double instructions, double moved) {
      const double vector =
          repeats * per_repeat + tiles * kPerInstruction * (spreads * spread + instructions);
      const double memory =
          moved * bytes * std::max(1 / 32.0, cores / (most_cores * kSharedBytesPerCycle));
      return rounds * (std::max(vector, memory) + kPerPart);
    };
    const double first =
        backward_ ? sweep(7 + 15 * slope, 1 + 2 * slope, 16 + 9 * slope, 2) : sweep(7, 1, 16, 1);
    const bool is_held = grid.sweeps == Sweeps::kOne;
    const double again = backward_ && !is_held;
    const double last = backward_ ? sweep(5 + again * (3 + 15 * slope), 3 + again * (1 + 2 * slope),
                                          2 + again * (2 + 9 * slope), 1 + 2 * again)
                                  : sweep(5 + 7 * p_.silu, 3, 2 + 3 * p_.silu, 2 - is_held);
    const double starts = cores * kPerCore;
    const bool is_split = grid.sweeps == Sweeps::kFirstOnly;
    return first + last + starts + (is_split ? kLaunchCycles + starts + rounds * kPerMerge : 0);
  }

  const GroupNormProblem& p_;
  const Chip& chip_;
  bool backward_;
  int64_t group_channels_;
  int32_t unit_;
  Knobs knobs_;
};

const char* StrategyOf(const GroupNormTiling& tiling) {
  static const char* const kNames[][2] = {{"held", "held_channels_last"},
                                          {"swept", "swept_channels_last"},
                                          {"split", "split_channels_last"}};
  return kNames[static_cast<int>(tiling.grid.sweeps)][tiling.problem.channels_last];
}

}  // namespace

GroupNormTiling TileGroupNorm(KernelId kernel, const GroupNormProblem& problem, const Chip& chip,
                              std::optional<int64_t> parts) {
  return GroupTiler(kernel, problem, chip).Best(parts.value_or(-1));
}

const char* AddLaunches(KernelId kernel, const GroupNormProblem& p, const GroupNormArgs& args,
                        Planner& planner) {
  const bool backward = kernel == KernelId::kGroupNormBackward;
  GroupNormTiling tiling = TileGroupNorm(kernel, p, planner.chip);
  const char* const strategy = StrategyOf(tiling);
  tiling.want_stats = args.stats;
  tiling.want_dx = args.out;
  tiling.want_dweight = args.dweight;
  tiling.want_dbias = args.dbias;
  const bool is_split = tiling.grid.sweeps == Sweeps::kFirstOnly && args.out;
  const int64_t fields = backward ? kGradientSumFields : kMomentFields;
  const void* const partials =
      planner.Workspace(is_split * p.samples * fields * tiling.segments * p.groups);
  const PartialSums sums({args.dweight, p.weight_dtype}, {args.dbias, p.bias_dtype},
                         p.samples * tiling.segments, p.channels, planner);
  const auto add = [&](Sweeps sweeps) {
    tiling.grid.sweeps = sweeps;
    const Launch launch = LaunchOf(kernel, AlongOf(p), tiling, planner.chip);
    if (!backward) {
      return planner.Add(launch, {args.x, args.weight, args.bias, args.out, args.stats, partials});
    }
    planner.Add(launch, {args.dy, args.x, args.weight, args.bias, args.stats, args.out,
                         sums.first_sums, sums.second_sums, partials});
  };
  add(args.out ? tiling.grid.sweeps : Sweeps::kFirstOnly);
  if (is_split) add(Sweeps::kLastOnly);
  sums.AddUp(planner);
  return strategy;
}

}  // namespace jumar::ascend
