// GroupNorm is tiled by these strategies, whose names end in "_channels_last" in that layout:
//
//   held   whole groups fit a tile, and are read once
//   swept  a core reads whole groups twice
//   split  cores share the groups' positions: two launches
#include "op_host/tiling/common.h"

namespace jumar::ascend {
namespace {

constexpr int64_t kMostPartGroups = 128, kMostTileElements = 16256;
constexpr int64_t kAnyLength = INT64_MAX;

// Estimates a tiling's time from the instructions that kernels/ascend/matrix.h would choose.
double GroupNormCycles(const GroupNormProblem& p, bool backward, const Grid& grid,
                       int64_t most_cores) {
  constexpr double kStart = 28, kBlockReduce = 73, kWholeReduce = 93;
  constexpr double kPerPart = 1100, kPerCore = 700, kPerMerge = 1500, kSecondCode = 9000;
  const int64_t parts = grid.batches * grid.row_parts * grid.column_parts;
  const int64_t cores = std::min(parts, most_cores), turns = CeilDiv(parts, cores);
  const int64_t rows = grid.tile_rows, pitch = RoundUp(grid.tile_columns, grid.pitch_unit);
  const int64_t strips = CeilDiv(pitch, kRepeatFloats);
  const int64_t down = CeilDiv(grid.part_rows, rows);
  const int64_t across = CeilDiv(grid.part_columns, grid.tile_columns);
  const double tiles = down * across, rounds = p.channels_last ? down : across;
  const double repeats =
      1.0 * grid.part_rows * RoundUp(grid.part_columns, grid.pitch_unit) / kRepeatFloats;

  // These are the cycles of a pass over the part: a plain one, one with a value for each channel,
  // and a sum for each channel.
  const double plain = repeats + tiles * kStart;
  const bool is_flat = !p.channels_last && pitch % kRepeatFloats == 0;
  const double spreads = std::min({rows, strips, is_flat ? strips / kBlockFloats + 3 : rows});
  const double spread = repeats * strips * kRepeatFloats / pitch + tiles * kStart * (spreads + 1);
  const bool shrinks_twice = strips % kBlockFloats == 0 && strips > 3 * kBlockFloats;
  const double folds = std::min(CeilDiv(strips, shrinks_twice ? 64 : 8) - 1, rows + 1);
  const double blocks = is_flat ? 1 + shrinks_twice + (pitch != grid.tile_columns) : strips;
  const double along_rows =
      kBlockReduce * blocks + kStart * folds + kWholeReduce + 7 * std::min<int64_t>(rows, 16);
  const double sum =
      1.2 * repeats + tiles * (p.channels_last ? kStart * (std::log2(rows) + 3) : along_rows);

  // L2 moves every 512-byte line that a burst touches in full.
  const int64_t size = ElementBytes(p.dtype), burst = grid.tile_columns * size;
  const double lines = std::max(BurstCost(burst, grid.columns * size), 256.0) / burst;
  const double bytes = 1.0 * grid.part_rows * grid.part_columns * size *
                       (grid.tile_columns == grid.columns ? 1 : lines);
  const auto sweep = [&](double vector, double tensors) {
    const double memory =
        tensors * bytes * std::max(1 / 32.0, cores / (most_cores * kSharedBytesPerCycle));
    return turns * (std::max(vector, memory) + 0.1 * std::min(vector, memory) + kPerPart);
  };
  const bool is_held = grid.sweeps == Sweeps::kOne, is_split = grid.sweeps == Sweeps::kFirstOnly;
  const double gradient = 2 * plain + spread + p.silu * (2 * spread + 9 * plain + 4 * repeats);
  const double first = backward ? sweep(gradient + plain + 2 * sum, 2)
                                : sweep(2 * plain + spread + (2 + 1 / rounds) * sum, 1);
  const double last =
      backward ? sweep(!is_held * gradient + 3 * spread + 2 * plain, is_held ? 1 : 3)
               : sweep(2 * plain + 3 * spread + p.silu * (3 * plain + 4 * repeats), 2 - is_held);
  const double starts = cores * kPerCore;
  return first + last + starts + is_split * (kSecondCode + starts / 2 + turns * kPerMerge);
}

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

  // `parts` is 0 for one launch. Without it, the estimates decide.
  GroupNormTiling Best(std::optional<int64_t> parts) const {
    constexpr int64_t kMostRounds = 4;
    if (!parts && knobs_.segments > 0) parts = knobs_.segments > 1 ? knobs_.segments : 0;
    const int64_t cores = Chosen(knobs_.cores, chip_.cores, chip_.cores);
    // A small problem may do best on half of the cores.
    const bool is_small = p_.samples * p_.channels * p_.positions < (1 << 21);
    Candidate best{};
    const auto consider = [&](int64_t groups, int64_t count) {
      const int64_t segments = std::min<int64_t>(count, kMaxSegments);
      // Rows of these lengths take few instructions to reduce.
      for (const int64_t most_columns : {kAnyLength, 8 * kColumnUnit, 2 * kColumnUnit}) {
        const int64_t columns = p_.channels_last || knobs_.tile_columns <= 0
                                    ? most_columns
                                    : RoundUp(knobs_.tile_columns, kColumnUnit);
        const Candidate candidate = Try(groups, segments, columns, cores);
        if (candidate.cycles < best.cycles) best = candidate;
        if (p_.channels_last || p_.positions <= 2 * kColumnUnit) break;
      }
    };
    for (int64_t most = std::min(p_.groups, kMostPartGroups); most >= 1;) {
      const int64_t groups = Even(p_.groups, most);
      const int64_t strips = p_.samples * CeilDiv(p_.groups, groups);
      consider(groups, parts.value_or(0));
      for (int64_t rounds = is_small ? 0 : 1; rounds <= kMostRounds && !parts; ++rounds) {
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
  Extents TileOf(int64_t groups, int64_t segments, Extents part, int64_t most_columns,
                 int32_t unit) const {
    const auto fits = [&](Extents tile) {
      return tile.rows * RoundUp(tile.columns, unit) <= kMostTileElements &&
             Fits(BuffersFor(groups, segments, tile, unit), chip_);
    };
    const int64_t limit = std::min(part.rows, p_.channels_last ? kMaxBursts : kMaxTileRows);
    const int64_t columns = std::min(part.columns, most_columns);
    const int64_t rows = LargestThatFits(Chosen(knobs_.tile_rows, limit, limit),
                                         [&](int64_t n) { return fits({n, columns}); });
    if (p_.channels_last) return {rows == 0 ? 0 : Even(part.rows, rows), columns};
    if (rows == 0) {
      if (!fits({1, kColumnUnit})) return {};
      return LongTile(1, part.columns, std::min(columns, kMostTileElements), fits);
    }
    // A reduction of many rows writes whole blocks of lanes.
    if (rows < kManyRows || rows == part.rows) return {Even(part.rows, rows), columns};
    return {Even(part.rows, rows / kBlockFloats * kBlockFloats, kBlockFloats), columns};
  }

  // `parts` is 0 for one launch.
  Candidate Try(int64_t groups, int64_t parts, int64_t most_columns, int64_t cores) const {
    const int64_t length = parts == 0 ? p_.positions : SegmentLength(p_.positions, parts);
    const auto oriented = [&](int64_t channels, int64_t positions) {
      return p_.channels_last ? Extents{positions, channels} : Extents{channels, positions};
    };
    const Extents part = oriented(groups * group_channels_, std::min(length, p_.positions));
    const int32_t unit = p_.channels_last ? unit_ : RowPitchUnit(part.columns, unit_);
    const Extents tile = TileOf(groups, CeilDiv(p_.positions, length), part, most_columns, unit);
    if (tile.rows == 0) return {};
    const bool is_held = tile.rows == part.rows && tile.columns == part.columns;
    const Grid grid = MakeGrid(p_.samples, oriented(p_.channels, p_.positions), part, tile, unit,
                               parts > 0 ? Sweeps::kFirstOnly
                               : is_held ? Sweeps::kOne
                                         : Sweeps::kTwo);
    return {groups, grid, GroupNormCycles(p_, backward_, grid, cores)};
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
  return GroupTiler(kernel, problem, chip).Best(parts);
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
