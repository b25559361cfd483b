// Tiling for the norms. The strategies:
//
//   multi_row   several whole rows in a tile
//   single_row  one whole row in a tile
//   long_row    rows longer than UB, and enough of them for every core: two launches
//   split_row   as long_row, but with few rows, so that each is shared between cores
#include "op_host/tiling_common.h"

namespace jumar::ascend {
namespace {

// Up to this length, a float32 sum of equal float16 values is exact, and so is a constant row's
// mean.
constexpr int64_t kMaxTileColumns = 8192;
// Below this, GELU's instructions spend longer starting than computing.
constexpr int64_t kLeastGeluPiece = 256;

// What decides the size of a launch's buffers.
struct Choice {
  Stage stage;
  Extents tile;
  int64_t segments = 1;
  int64_t gelu_piece = 0;
  uint8_t output_count = 2;
};

class NormTiler {
 public:
  NormTiler(const NormProblem& problem, const Chip& chip, bool backward,
            const NormConstraints& constraints)
      : p_(problem), chip_(chip), backward_(backward), constraints_(constraints) {}

  NormPlan Plan() const {
    if (p_.width <= kMaxTileColumns && !constraints_.long_rows) {
      const auto fits = [&](int64_t rows) {
        return Fit(Preferred(Stage::kWhole, {rows, p_.width}));
      };
      if (const int64_t most = LargestThatFits(kMaxTileRows, fits)) {
        const Grid grid = WholeGrid(most);
        return WholeRows(grid, Preferred(Stage::kWhole, {grid.tile_rows, p_.width}));
      }
      // Reading x once is worth giving up the second output buffer, and then long GELU pieces.
      Choice frugal = Preferred(Stage::kWhole, {1, p_.width});
      frugal.output_count = 1;
      if (!Fit(frugal)) frugal.gelu_piece = std::min(frugal.gelu_piece, kLeastGeluPiece);
      if (Fit(frugal)) return WholeRows(WholeGrid(1), frugal);
    }
    return LongRows();
  }

 private:
  int64_t TileFloats(Extents tile) const { return tile.rows * PitchFor(tile.columns, p_.dtype); }

  bool UsesGelu(Stage stage) const {
    return p_.activation != Activation::kNone && (backward_ || stage != Stage::kPartial);
  }

  // With a third of a tile for each, GELU's temporaries take the room of one more tile at most.
  Choice Preferred(Stage stage, Extents tile, int64_t segments = 1) const {
    const int64_t third = TileFloats(tile) / kGeluTemporaries / kRepeatFloats * kRepeatFloats;
    return {stage, tile, segments, UsesGelu(stage) ? std::max<int64_t>(third, kRepeatFloats) : 0};
  }

  Buffers BuffersFor(const Choice& c) const {
    const bool partial = c.stage == Stage::kPartial, whole = c.stage == Stage::kWhole;
    const int64_t floats = TileFloats(c.tile);
    const int64_t lanes = RoundUp(c.tile.rows, kBlockFloats);
    const auto tile_bytes = static_cast<uint32_t>(floats * ElementBytes(p_.dtype));
    const uint32_t stats_bytes = FloatBytes(2 * lanes);
    const uint32_t sums_bytes = kBlockBytes * (backward_ ? kGradientSumFields : kMomentFields);
    const uint32_t gelu_bytes = FloatBytes(kGeluTemporaries * c.gelu_piece);
    const bool weight = p_.weight_dtype != DType::kAbsent && (backward_ || !partial);
    const bool bias = p_.bias_dtype != DType::kAbsent && (backward_ ? UsesGelu(c.stage) : !partial);

    Buffers b{};
    b.input = backward_ ? 2 * tile_bytes + stats_bytes : tile_bytes;
    if (c.stage == Stage::kFinal) b.input += static_cast<uint32_t>(c.segments) * sums_bytes;
    b.output_count = c.output_count;
    b.parameters = FloatBytes((weight + bias) * RoundUp(c.tile.columns, 2 * kBlockFloats));
    b.parameter_count = whole ? 1 : 2;
    b.widened = p_.dtype == DType::kFloat32 ? 0 : FloatBytes((backward_ ? 2 : 1) * floats);
    b.temporary = FloatBytes(floats);
    b.row_sums =
        FloatBytes(std::max(RowSumFloats(c.tile.rows, c.tile.columns), RowSumFloats(1, lanes)));
    b.row_blocks = static_cast<uint32_t>(lanes * kBlockBytes);
    b.row_vectors = FloatBytes(kRowVectors * lanes);
    if (backward_) {
      if (p_.want_dx) b.output = partial ? sums_bytes : tile_bytes;
      if (!partial && (p_.want_dweight || p_.want_dbias)) {
        b.accumulators = FloatBytes(2 * PitchFor(c.tile.columns, p_.dtype));
      }
      b.gelu = gelu_bytes;
    } else {
      b.output = partial ? sums_bytes : tile_bytes + stats_bytes;
      const uint32_t merge_bytes = whole ? 0 : kMaxSegments * kBlockBytes;
      b.temporary = std::max({b.temporary, gelu_bytes, merge_bytes});
      if (partial) b.moments = kMaxSegments * sums_bytes;
    }
    return b;
  }

  bool Fit(const Choice& choice) const { return Fits(BuffersFor(choice), chip_); }

  // Gives the room that is left to GELU.
  NormTiling Finish(const Grid& grid, Choice choice) const {
    if (choice.gelu_piece > 0) {
      const int64_t most = CeilDiv(TileFloats(choice.tile), kRepeatFloats);
      choice.gelu_piece = kRepeatFloats * LargestThatFits(most, [&](int64_t repeats) {
                            Choice larger = choice;
                            larger.gelu_piece = repeats * kRepeatFloats;
                            return Fit(larger);
                          });
    }
    return {p_,
            grid,
            BuffersFor(choice),
            static_cast<int32_t>(choice.segments),
            static_cast<int32_t>(choice.gelu_piece),
            static_cast<float>(1.0 / p_.width)};
  }

  Grid WholeGrid(int64_t most_tile_rows) const {
    return WholeRowGrid({p_.rows, p_.width}, p_.dtype, most_tile_rows, chip_,
                        constraints_.part_rows);
  }

  NormPlan WholeRows(const Grid& grid, const Choice& choice) const {
    return {WholeRowStrategy(grid), std::nullopt, Stage::kWhole, Finish(grid, choice), 0};
  }

  NormPlan LongRows() const {
    // Rows share a tile so that they share the load of the parameters.
    const bool split = p_.rows < chip_.cores;
    int64_t tile_rows = Even(split ? p_.rows : CeilDiv(p_.rows, chip_.cores), kLongTileRows);
    // Both launches must cut the rows into the same tiles, so none may straddle two parts.
    while (constraints_.part_rows < p_.rows && constraints_.part_rows % tile_rows != 0) --tile_rows;
    const int64_t row_tiles = CeilDiv(p_.rows, tile_rows);
    const int64_t sharing = split ? std::min<int64_t>(chip_.cores / row_tiles, kMaxSegments) : 1;
    const int64_t part_columns = RoundUp(CeilDiv(p_.width, sharing), kColumnUnit);
    const int64_t segments = CeilDiv(p_.width, part_columns);

    constexpr int64_t kUnit = kRepeatFloats;
    const int64_t most = kUnit * LargestThatFits(kMaxTileColumns / kUnit, [&](int64_t units) {
                           const Extents tile{tile_rows, units * kUnit};
                           return Fit(Preferred(Stage::kPartial, tile, segments)) &&
                                  Fit(Preferred(Stage::kFinal, tile, segments));
                         });
    const int64_t unit = most < kColumnUnit ? kUnit : kColumnUnit;
    const Extents matrix{p_.rows, p_.width};
    const Extents tile{tile_rows, Even(part_columns, most / unit * unit, unit)};
    const Grid by_rows = MakeGrid(1, matrix, {tile_rows, part_columns}, tile);

    NormPlan plan{
        segments > 1 ? "split_row" : "long_row", std::nullopt, Stage::kFinal,
        Finish(backward_ ? ByColumns(tile) : by_rows, Preferred(Stage::kFinal, tile, segments)), 0};
    if (!backward_ || p_.want_dx) {
      plan.partial = Finish(by_rows, Preferred(Stage::kPartial, tile, segments));
      plan.partial_floats =
          row_tiles * (backward_ ? kGradientSumFields : kMomentFields) * segments * kLongTileRows;
    }
    return plan;
  }

  // Tall parts, so that few partial sums of dweight and dbias leave UB.
  Grid ByColumns(Extents tile) const {
    const int64_t column_tiles = CeilDiv(p_.width, tile.columns);
    const int64_t tiles_across = CeilDiv(column_tiles, chip_.cores);
    const int64_t row_parts = chip_.cores / CeilDiv(column_tiles, tiles_across);
    Extents part{constraints_.part_rows, tiles_across * tile.columns};
    if (part.rows == 0) part.rows = RoundUp(CeilDiv(p_.rows, row_parts), tile.rows);
    return MakeGrid(1, {p_.rows, p_.width}, part, tile);
  }

  const NormProblem& p_;
  const Chip& chip_;
  bool backward_;
  const NormConstraints& constraints_;
};

}  // namespace

NormPlan TileNormForward(const NormProblem& problem, const Chip& chip,
                         const NormConstraints& constraints) {
  return NormTiler(problem, chip, false, constraints).Plan();
}

NormPlan TileNormBackward(const NormProblem& problem, const Chip& chip,
                          const NormConstraints& constraints) {
  return NormTiler(problem, chip, true, constraints).Plan();
}

}  // namespace jumar::ascend
