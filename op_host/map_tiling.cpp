// Tiling for the Functions, each in one launch. The strategies:
//
//   elementwise            runs of elements
//   multi_row, single_row  the last axis, with several whole rows in a tile, or one
//   long_row               the last axis, in several tiles that one core reads twice
//   columns, long_columns  any other axis, as columns that fit a tile, or are read twice
#include "op_host/tiling_common.h"

namespace jumar::ascend {
namespace {

// Copies are at full speed well below this, and smaller tiles start the pipeline sooner.
constexpr int64_t kMaxTileFloats = 8192;

class MapTiler {
 public:
  MapTiler(const MapProblem& problem, const Chip& chip)
      : p_(problem),
        chip_(chip),
        along_(problem.inner == 1 ? Along::kRow : Along::kColumn),
        unit_(PitchUnit({problem.dtype, problem.out_dtype})) {}

  MapPlan Plan() const {
    if (along_ == Along::kColumn) {
      const Grid grid =
          PanelGrid(p_.outer, {p_.n, p_.inner}, unit_, [&](Extents tile) { return Fit(tile); });
      return Finish(PanelStrategy(grid), grid);
    }
    const Extents matrix{p_.outer, p_.n};
    const int64_t most_columns =
        kColumnUnit * LargestThatFits(kMaxTileFloats / kColumnUnit,
                                      [&](int64_t units) { return Fit({1, units * kColumnUnit}); });
    if (p_.elementwise) {
      constexpr int64_t kLeastPart = 4 * kColumnUnit;
      const int64_t part =
          Even(p_.n, std::max(CeilDiv(p_.n, chip_.cores), kLeastPart), kColumnUnit);
      const Extents tile{1, Even(part, most_columns, kColumnUnit)};
      return Finish("elementwise", MakeGrid(1, matrix, {1, part}, tile, unit_));
    }
    const auto fits = [&](int64_t rows) { return Fit({rows, p_.n}); };
    if (const int64_t most_rows = LargestThatFits(kMaxTileRows, fits)) {
      const Grid grid = WholeRowGrid(matrix, unit_, most_rows, chip_);
      return Finish(WholeRowStrategy(grid), grid);
    }
    const Extents tile{1, Even(p_.n, most_columns, kColumnUnit)};
    return Finish("long_row", MakeGrid(1, matrix, {1, p_.n}, tile, unit_, 2));
  }

 private:
  Buffers BuffersFor(Extents tile) const {
    const int64_t floats = tile.rows * RoundUp(tile.columns, unit_);
    const int64_t inputs = p_.backward ? 2 : 1;
    Buffers b{};
    b.input = BytesFor(inputs * floats, p_.dtype);
    b.output = BytesFor(floats, p_.out_dtype);
    b.output_count = 2;
    b.widened = p_.dtype == DType::kFloat32 ? 0 : FloatBytes(inputs * floats);
    b.temporary = FloatBytes((p_.elementwise ? kMapTemporaries : 1) * floats);
    b.row_vectors = FloatBytes(kMapVectors * LanesFor(along_, tile, unit_));
    if (!p_.elementwise) SizeLines(b, along_, tile, unit_);
    return b;
  }

  // A row that fits is read only once, which is worth a larger tile.
  bool Fit(Extents tile) const {
    const int64_t most = tile.rows == 1 ? kMaxRepeats * kRepeatFloats : kMaxTileFloats;
    return tile.rows * tile.columns <= most && Fits(BuffersFor(tile), chip_);
  }

  MapPlan Finish(const char* strategy, const Grid& grid) const {
    return {strategy, along_, {p_, grid, BuffersFor({grid.tile_rows, grid.tile_columns})}};
  }

  const MapProblem& p_;
  const Chip& chip_;
  Along along_;
  int32_t unit_;
};

}  // namespace

MapPlan TileMap(const MapProblem& problem, const Chip& chip) {
  return MapTiler(problem, chip).Plan();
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
