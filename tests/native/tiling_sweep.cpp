// Tiles seeded random problems of up to 2^40 elements, which are too large to run. Checks each plan
// against the hardware's limits, and that the kernels' own walk of it meets every element once.
// Prints how often each strategy was chosen.
//
//   tiling_sweep TRIALS LEAST_ELEMENTS MOST_TILES
//
// Of a plan with more tiles than that, only the starts of its first, last and one other part are
// walked.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <utility>

#include "kernels/ascend/tiles.h"
#include "op_host/tiling/common.h"

namespace {

using namespace jumar;
using namespace jumar::ascend;

std::mt19937_64 generator(1);
std::string problem_text;
int64_t most_tiles;

// A Gather takes fewer than 256 whole repeats.
constexpr int64_t kMaxGathered = (kMaxRepeats + 1) * kRepeatFloats - 1;

#define EXPECT(condition)                                               \
  if (!(condition)) {                                                   \
    std::printf("%s fails for %s\n", #condition, problem_text.c_str()); \
    std::exit(1);                                                       \
  }

int64_t Below(int64_t limit) { return static_cast<int64_t>(generator() % limit); }

DType AnyFloat() { return static_cast<DType>(Below(3)); }
DType AnyFloatOrAbsent() { return static_cast<DType>(Below(4)); }

// The size is evenly spread in its logarithm.
int64_t SizeUpTo(int64_t most) {
  const double fraction = Below(1 << 20) / double{1 << 20};
  return std::max<int64_t>(1, static_cast<int64_t>(std::pow(most, fraction)));
}

// This asks for whatever a tuning file might.
struct RandomTuning : Tuning {
  RandomTuning() {
    for (int64_t* knob :
         {&knobs.cores, &knobs.tile_rows, &knobs.tile_columns, &knobs.segments, &knobs.buffers}) {
      *knob = Below(2) ? 0 : SizeUpTo(Below(8) ? 1 << 14 : INT32_MAX);
    }
  }

  Knobs For(const Chip&, const std::string&) const override { return knobs; }

  Knobs knobs;
};

// Returns whether the walk got to the part's end within `tiles_left`.
bool WalkPart(TileWalk& walk, const Grid& grid, int64_t part, int64_t& tiles_left) {
  const int64_t top = part / grid.column_parts % grid.row_parts * grid.part_rows;
  const int64_t left = part % grid.column_parts * grid.part_columns;
  const int64_t bottom = std::min(top + grid.part_rows, grid.rows);
  const int64_t right = std::min(left + grid.part_columns, grid.columns);
  for (int sweep = 0; sweep < (grid.sweeps == Sweeps::kTwo ? 2 : 1); ++sweep) {
    for (int64_t column = left, width = 0; column < right; column += width) {
      width = walk.Current().shape.columns;
      EXPECT(width >= 1 && width <= grid.tile_columns && column + width <= right);
      for (int64_t row = top; row < bottom; walk.Advance()) {
        if (--tiles_left < 0) return false;
        const Tile& tile = walk.Current();
        EXPECT(!walk.Done() && tile.batch == part / (grid.row_parts * grid.column_parts));
        EXPECT(tile.row == row && tile.column == column && tile.shape.columns == width);
        EXPECT(tile.shape.rows >= 1 && tile.shape.Size() <= TileElements(grid));
        row += tile.shape.rows;
        EXPECT(row <= bottom);
      }
    }
  }
  return true;
}

void CheckCoverage(const Grid& grid, int64_t elements, const Chip& chip) {
  EXPECT(grid.batches * grid.rows * grid.columns == elements);
  const int64_t parts = grid.batches * grid.row_parts * grid.column_parts;
  const double tiles = 1.0 * parts * CeilDiv(grid.part_rows, grid.tile_rows) *
                       CeilDiv(grid.part_columns, grid.tile_columns);
  const int64_t blocks = AscendC::block_count =
      LaunchOf(KernelId::kSum, 0, TilingPrefix{grid, {}}, chip).blocks;
  EXPECT(blocks >= 1 && blocks <= chip.cores);
  if (tiles > most_tiles) {
    for (const int64_t part : {int64_t{0}, Below(parts), parts - 1}) {
      AscendC::block_index = part;
      TileWalk walk(grid);
      int64_t tiles_left = 100;
      WalkPart(walk, grid, part, tiles_left);
    }
    return;
  }
  int64_t tiles_left = 2 * most_tiles;
  for (AscendC::block_index = 0; AscendC::block_index < blocks; ++AscendC::block_index) {
    TileWalk walk(grid);
    for (int64_t part = AscendC::block_index; part < parts; part += blocks) {
      EXPECT(WalkPart(walk, grid, part, tiles_left));
    }
    EXPECT(walk.Done());
  }
}

void CheckLaunch(const Grid& grid, const Buffers& b, int64_t elements, const Chip& chip,
                 int64_t most_rows) {
  EXPECT(grid.tile_rows >= 1 && grid.tile_rows <= most_rows);
  EXPECT(grid.tile_columns >= 1);
  // RowOps::FoldStrips has 8-bit strides over the block sums.
  EXPECT(grid.tile_rows == 1 || grid.tile_columns <= kMaxRepeats * kRepeatFloats);
  EXPECT((grid.row_parts - 1) * grid.part_rows < grid.rows);
  EXPECT(grid.row_parts * grid.part_rows >= grid.rows);
  EXPECT((grid.column_parts - 1) * grid.part_columns < grid.columns);
  EXPECT(grid.column_parts * grid.part_columns >= grid.columns);
  CheckCoverage(grid, elements, chip);
  EXPECT(TotalBytes(b) <= chip.ub_bytes);
  for (const uint32_t bytes : {b.values, b.companion, b.first_gap, b.operand, b.temporary, b.output,
                               b.parameters, b.accumulators, b.input, b.late_input, b.early_output,
                               b.second_gap, b.moments, b.row_sums, b.row_blocks, b.row_vectors}) {
    EXPECT(bytes % kBlockBytes == 0);
  }
}

const char* CheckNorm(const NormProblem& problem, const NormPlan& plan, const Chip& chip) {
  const Grid& grid = plan.main.grid;
  const bool columns = plan.stage == Stage::kColumns;
  const bool whole = plan.stage == Stage::kWhole && grid.sweeps == Sweeps::kOne;
  const int64_t elements = problem.rows * problem.width * problem.inner;
  CheckLaunch(grid, plan.main.buffers, elements, chip,
              whole || columns ? kMaxRepeats : kLongTileRows);
  EXPECT(!whole || grid.tile_columns == problem.width);
  EXPECT(!whole || grid.batches > 1 || grid.row_parts <= chip.cores);
  EXPECT(!columns || (grid.row_parts == 1 && grid.part_columns == grid.tile_columns));
  EXPECT(plan.main.pieces >= 2);
  EXPECT(problem.activation == Activation::kNone || plan.main.gelu_piece >= kRepeatFloats);
  if (plan.partial) {
    CheckLaunch(plan.partial->grid, plan.partial->buffers, elements, chip, kLongTileRows);
    EXPECT(plan.partial->grid.column_parts == plan.main.segments);
    EXPECT(plan.main.segments <= kMaxSegments);
    EXPECT(plan.partial->grid.part_rows == grid.tile_rows);
    EXPECT(grid.part_rows % grid.tile_rows == 0);
  }
  return plan.strategy;
}

const char* CheckAlongAxis(const AxisProblem& problem, const Chip& chip) {
  const AxisPlan plan = TileAlongAxis(KernelId::kSoftmax, problem, chip);
  const Grid& grid = plan.tiling.grid;
  const bool along_row = plan.along == Along::kRow;
  CheckLaunch(grid, plan.tiling.buffers, problem.outer * problem.n * problem.inner, chip,
              along_row ? kMaxRepeats : kMaxBursts);
  const int64_t length = along_row ? grid.tile_columns : grid.tile_rows;
  const int64_t segments = along_row ? grid.column_parts : grid.row_parts;
  EXPECT(grid.sweeps != Sweeps::kOne || length == problem.n);
  EXPECT((segments > 1) == (plan.partial_floats > 0));
  EXPECT((grid.sweeps == Sweeps::kLastOnly) == (plan.partial_floats > 0));
  EXPECT(TileAlongAxis(KernelId::kSoftmax, problem, chip, true).partial_floats == 0);
  return plan.strategy;
}

void CheckElementwise(int64_t rows, int64_t columns, DType dtype, const Chip& chip) {
  const auto check = [&](auto kernel) {
    using Kernel = decltype(kernel);
    if constexpr (std::is_same_v<typename Kernel::Problem, ElementwiseProblem>) {
      const ElementwiseProblem problem{rows,
                                       columns,
                                       {},
                                       Kernel::kInputs,
                                       Kernel::kOutputs,
                                       dtype,
                                       static_cast<int32_t>(Below(Kernel::kChoices))};
      const ElementwiseTiling tiling = TileElementwise(Kernel::kId, problem, chip);
      CheckLaunch(tiling.grid, tiling.buffers, rows * columns, chip, kMaxRepeats);
    }
  };
#define CHECK_KERNEL(Name) check(kernel::Name{});
  JUMAR_KERNELS(CHECK_KERNEL)
}

const char* CheckSum(const SumProblem& problem, const Chip& chip) {
  const SumPlan plan = TileSum(problem, chip);
  const Grid& grid = plan.tiling.grid;
  CheckLaunch(grid, plan.tiling.buffers, problem.outer * problem.n * problem.inner, chip,
              plan.along == Along::kRow ? kMaxRepeats : kMaxBursts);
  EXPECT(plan.along == Along::kColumn || grid.part_rows == grid.tile_rows ||
         grid.part_columns == grid.tile_columns);
  if (plan.rest) {
    EXPECT(plan.rest->n < problem.n);
    CheckSum(*plan.rest, chip);
  }
  return plan.strategy;
}

void CheckArithmetic(int64_t batches, int64_t rows, int64_t columns, const Chip& chip) {
  ArithmeticProblem problem{batches, rows, columns, {batches}, {}, 1, 0, {}, {}};
  problem.out_dtype = AnyFloat();
  problem.terms[0] = {problem.out_dtype, true, true, {}};
  const int64_t kind = Below(4);  // a number, a row, a column or a matrix
  problem.terms[1] = {kind ? AnyFloat() : DType::kAbsent, kind > 1, kind % 2 == 1, {}};
  const ArithmeticTiling tiling = TileArithmetic(problem, chip);
  CheckLaunch(tiling.grid, tiling.buffers, batches * rows * columns, chip,
              kind == 2 ? kMaxRepeats : kMaxBursts);
}

void CheckGroupNorm(KernelId kernel, int64_t rows, int64_t positions, DType dtype,
                    const Chip& chip) {
  // Only a real chip's UB holds the largest groups.
  const int64_t most = chip.ub_bytes >= 188160 ? kMaxGroupChannels : 512;
  const int64_t group_channels = SizeUpTo(std::min(rows, most));
  const int64_t groups = SizeUpTo(rows / group_channels);
  const GroupNormProblem problem{rows / group_channels / groups,
                                 groups * group_channels,
                                 positions,
                                 groups,
                                 dtype,
                                 AnyFloat(),
                                 dtype,
                                 dtype,
                                 0,
                                 Below(2) == 1,
                                 Below(2) == 1};
  const GroupNormTiling tiling = TileGroupNorm(kernel, problem, chip);
  const Grid& grid = tiling.grid;
  CheckLaunch(grid, tiling.buffers, problem.samples * problem.channels * positions, chip,
              problem.channels_last ? kMaxBursts : kMaxRepeats);
  EXPECT(tiling.segments <= kMaxSegments);
  EXPECT(tiling.part_groups * RoundUp(group_channels, 2 * kBlockFloats) <= kMaxGathered);
  EXPECT(tiling.segments == 1 || grid.sweeps == Sweeps::kFirstOnly);
  EXPECT(problem.channels_last ? grid.tile_columns == grid.part_columns
                               : grid.tile_rows < kManyRows || grid.tile_rows % kBlockFloats == 0 ||
                                     grid.tile_rows == grid.part_rows);
}

void CheckAdaptiveNorm(NormProblem problem, const Chip& chip) {
  problem.sample_rows = Below(4) ? problem.inner : 1;
  problem.rows *= std::exchange(problem.inner, 1);
  problem.residual_dtype = DType::kAbsent;
  problem.sum_dtype = problem.dtype;
  problem.activation = Activation::kNone;
  problem.scale_dtype = AnyFloatOrAbsent();
  problem.shift_dtype = problem.scale_dtype == DType::kAbsent ? AnyFloat() : AnyFloatOrAbsent();
  problem.want_sum = false;
  const NormPlan forward = TileNormForward(problem, chip);
  CheckNorm(problem, forward, chip);
  EXPECT(forward.stage == Stage::kWhole);
  problem.want_dscale = problem.scale_dtype != DType::kAbsent && Below(2);
  problem.want_dshift = problem.shift_dtype != DType::kAbsent && Below(2);
  CheckNorm(problem, TileNormBackward(problem, chip), chip);
}

// Returns the tiling of a kernel that takes one launch.
template <class Tiling, class Args, class Problem>
Tiling OnlyTiling(KernelId kernel, const Problem& problem, const Chip& chip) {
  Planner planner(chip, nullptr);
  AddLaunches(kernel, problem, Args{}, planner);
  EXPECT(planner.launches.size() == 1);
  // A core beyond these would have no row for its sums of the weight's gradient.
  EXPECT(kernel != KernelId::kGatedNormBackward || planner.launches[0].blocks <= kGatedNormParts);
  return planner.launches[0].TilingAs<Tiling>();
}

void CheckGatedNorm(int64_t rows, const Chip& chip) {
  GatedNormProblem problem{};
  problem.rows = rows;
  problem.width = SizeUpTo(kMaxGatedNormWidth);
  problem.dtype = AnyFloat();
  problem.gate_dtype = AnyFloat();
  problem.weight_dtype = AnyFloatOrAbsent();
  problem.out_dtype = AnyFloat();
  const auto tiling = OnlyTiling<GatedNormTiling, GatedNormArgs>(
      Below(2) ? KernelId::kGatedNorm : KernelId::kGatedNormBackward, problem, chip);
  const Grid& grid = tiling.grid;
  CheckLaunch(grid, tiling.buffers, rows * problem.width, chip, kMaxRepeats);
  EXPECT(grid.column_parts == 1);
  EXPECT(grid.part_rows == grid.tile_rows || grid.tile_columns == problem.width);
}

void CheckCrossEntropy(int64_t rows, int64_t classes, const Chip& chip) {
  const LossProblem problem{rows,       classes,       classes, -1,
                            AnyFloat(), DType::kInt64, 0,       30.0f * Below(2)};
  const bool backward = Below(2);
  const auto tiling = OnlyTiling<LossTiling, LossArgs>(
      backward ? KernelId::kCrossEntropyBackward : KernelId::kCrossEntropy, problem, chip);
  const Grid& grid = tiling.grid;
  CheckLaunch(grid, tiling.buffers, rows * classes, chip, kMaxLossRows);
  EXPECT(backward || grid.column_parts == 1);
  EXPECT(grid.part_rows == grid.tile_rows || grid.tile_columns == classes);
}

void CheckRotary(int64_t vectors, const Chip& chip) {
  const int64_t batches = SizeUpTo(vectors), rows = SizeUpTo(vectors / batches);
  const int64_t columns = vectors / batches / rows;
  const auto pairs = static_cast<int32_t>(SizeUpTo(kMaxRotaryWidth / 2));
  const auto rest = static_cast<int32_t>(Below(2) ? 0 : Below(kMaxRotaryWidth - 2 * pairs + 1));
  const RotaryProblem problem{{batches, rows, columns},
                              {},
                              {Below(2), Below(2), Below(2)},
                              2 * pairs + rest,
                              2 * pairs,
                              AnyFloat(),
                              AnyFloat(),
                              Below(2) == 1,
                              Below(2) == 1};
  const auto tiling = OnlyTiling<RotaryTiling, RotaryArgs>(
      problem.backward ? KernelId::kRotaryBackward : KernelId::kRotary, problem, chip);
  const Grid& grid = tiling.grid;
  CheckLaunch(grid, tiling.buffers, batches * rows * columns, chip, kMaxBursts);
  const int64_t tile_vectors = grid.tile_rows * grid.tile_columns;
  EXPECT(tile_vectors <= kMaxBursts);
  EXPECT(tiling.pairing != Pairing::kGather || tile_vectors * tiling.pitch <= kMaxGathered);
}

}  // namespace

int main(int, char** argv) {
  const int64_t least_elements = std::atoll(argv[2]);
  most_tiles = std::atoll(argv[3]);
  std::map<std::string, int> counts;
  for (int trial = 0; trial < std::atoi(argv[1]); ++trial) {
    const RandomTuning tuning;
    const Chip chip{SizeUpTo(128), kMinUbBytes + Below(kMaxUbBytes - kMinUbBytes + 1),
                    Below(2) && least_elements == 1 ? &tuning : nullptr};
    const int64_t n = SizeUpTo(trial % 2 ? 1 << 15 : int64_t{1} << 40);
    const int64_t rows = std::max(SizeUpTo((int64_t{1} << 40) / n), least_elements / n);
    const auto dtype = AnyFloat();
    problem_text =
        "trial " + std::to_string(trial) + ": " + std::to_string(rows) + "x" + std::to_string(n);
    NormProblem norm{};
    const int64_t inner = Below(2) ? 1 : SizeUpTo(rows);
    norm.rows = rows / inner;
    norm.inner = inner;
    norm.width = norm.x_pitch = norm.dy_pitch = n;
    norm.dtype = dtype;
    norm.residual_dtype = AnyFloatOrAbsent();
    norm.want_sum = norm.residual_dtype != DType::kAbsent && Below(2);
    norm.sum_dtype = norm.residual_dtype != DType::kAbsent ? AnyFloat() : dtype;
    norm.out_dtype = AnyFloat();
    norm.weight_dtype = AnyFloatOrAbsent();
    norm.bias_dtype = AnyFloatOrAbsent();
    norm.activation = static_cast<Activation>(Below(3));
    norm.centred = Below(2);
    norm.want_dbias = Below(2);
    norm.want_dx = Below(2);
    norm.want_dweight = Below(2);
    ++counts[std::string("forward:") + CheckNorm(norm, TileNormForward(norm, chip), chip)];
    ++counts[std::string("backward:") + CheckNorm(norm, TileNormBackward(norm, chip), chip)];
    // These tilings try many candidates, so only some trials have them.
    if (trial % 8 == 0) {
      CheckGroupNorm(Below(2) ? KernelId::kGroupNorm : KernelId::kGroupNormBackward, rows, n, dtype,
                     chip);
    }
    const AxisProblem axis{rows / inner, n, inner, dtype, norm.out_dtype, Below(2) == 1};
    ++counts[std::string("axis:") + CheckAlongAxis(axis, chip)];
    Below(2) ? CheckElementwise(rows, n, dtype, chip) : CheckElementwise(1, rows * n, dtype, chip);
    ++counts[std::string("sum:") + CheckSum({rows / inner, n, inner, dtype, dtype}, chip)];
    CheckArithmetic(inner, rows / inner, n, chip);
    CheckAdaptiveNorm(norm, chip);
    CheckCrossEntropy(rows, n, chip);
    CheckGatedNorm(SizeUpTo(1 << 27), chip);
    CheckRotary(SizeUpTo(1 << 30), chip);
  }
  for (const auto& [strategy, count] : counts) std::printf("%s %d\n", strategy.c_str(), count);
}
