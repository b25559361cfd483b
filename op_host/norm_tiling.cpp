// Tiling for the norms. The strategies:
//
//   multi_row     several whole rows in a tile
//   single_row    one whole row in a tile
//   long_row      rows longer than UB, and enough of them for every core: each is read twice, and
//                 the backward pass takes two launches
//   split_row     few long rows, so that each is shared between cores: two launches
//   columns       channels-first data whose channels fit a tile
//   long_columns  more channels than that: each panel of columns is read twice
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
  bool in_pieces = false;  // a line takes several tiles
};

class NormTiler {
 public:
  NormTiler(const NormProblem& problem, const Chip& chip, bool backward,
            const NormConstraints& constraints)
      : p_(problem),
        chip_(chip),
        backward_(backward),
        constraints_(constraints),
        unit_(PitchUnit({p_.dtype, p_.residual_dtype, p_.sum_dtype, p_.out_dtype})) {}

  NormPlan Plan() const {
    if (p_.inner > 1) return Columns();
    if (p_.width <= kMaxTileColumns && constraints_.launches != 2) {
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
  int64_t TileFloats(Extents tile) const { return tile.rows * RoundUp(tile.columns, unit_); }

  bool UsesGelu(Stage stage) const {
    return p_.activation != Activation::kNone && (backward_ || stage != Stage::kPartial);
  }

  // With a third of a tile for each, GELU's temporaries take the room of one more tile at most.
  Choice Preferred(Stage stage, Extents tile, int64_t segments = 1) const {
    const int64_t third = TileFloats(tile) / kGeluTemporaries / kRepeatFloats * kRepeatFloats;
    Choice choice{stage, tile, segments};
    if (UsesGelu(stage)) choice.gelu_piece = std::max<int64_t>(third, kRepeatFloats);
    choice.in_pieces = (stage == Stage::kColumns ? tile.rows : tile.columns) < p_.width;
    return choice;
  }

  static Along AlongOf(Stage stage) {
    return stage == Stage::kColumns ? Along::kColumn : Along::kRow;
  }

  int64_t Lanes(const Choice& c) const { return LanesFor(AlongOf(c.stage), c.tile, unit_); }

  int64_t Pieces(const Choice& c) const {
    return std::max<int64_t>(2, kMaxSegments * kLongTileRows / Lanes(c));
  }

  Buffers BuffersFor(const Choice& c) const {
    const bool partial = c.stage == Stage::kPartial, columns = c.stage == Stage::kColumns;
    const int64_t floats = TileFloats(c.tile), lanes = Lanes(c);
    const int64_t positions = RoundUp(columns ? c.tile.rows : c.tile.columns, 2 * kBlockFloats);
    const auto tile_of = [&](DType dtype) { return BytesFor(floats, dtype); };
    const uint32_t stats_bytes = FloatBytes(2 * lanes);
    const uint32_t sums_bytes = kBlockBytes * (backward_ ? kGradientSumFields : kMomentFields);
    const uint32_t gelu_bytes = FloatBytes(kGeluTemporaries * c.gelu_piece);
    const bool weight = p_.weight_dtype != DType::kAbsent && (backward_ || !partial);
    const bool bias = p_.bias_dtype != DType::kAbsent && (backward_ ? UsesGelu(c.stage) : !partial);

    Buffers b{};
    b.input = tile_of(p_.dtype) + tile_of(p_.residual_dtype);
    if (c.stage == Stage::kFinal) b.input += static_cast<uint32_t>(c.segments) * sums_bytes;
    b.output_count = c.output_count;
    b.parameters = FloatBytes((weight + bias) * positions);
    // One buffer will do only if a core loads the parameters once.
    const int64_t part_rows = constraints_.part_rows;
    const bool one_part = part_rows == 0 || CeilDiv(p_.rows, part_rows) <= chip_.cores;
    b.parameter_count = c.stage == Stage::kWhole && !c.in_pieces && one_part ? 1 : 2;
    b.widened = p_.dtype == DType::kFloat32 ? 0 : FloatBytes(floats);
    b.temporary = FloatBytes(std::max(floats, positions));
    b.row_vectors = FloatBytes(kRowVectors * lanes);
    SizeLines(b, AlongOf(c.stage), c.tile, unit_);
    if (backward_) {
      b.input += tile_of(p_.out_dtype) + stats_bytes;
      if (p_.out_dtype != DType::kFloat32) b.widened += FloatBytes(floats);
      if (p_.want_dx) b.output = partial ? sums_bytes : tile_of(p_.dtype);
      if (!partial) b.accumulators = FloatBytes((p_.want_dweight + p_.want_dbias) * positions);
      b.gelu = gelu_bytes;
      return b;
    }
    const uint32_t sum_bytes = p_.want_sum ? tile_of(p_.sum_dtype) : 0;
    b.output = partial ? sums_bytes : tile_of(p_.out_dtype) + stats_bytes + sum_bytes;
    const uint32_t merge_bytes = c.in_pieces || partial ? FloatBytes(Pieces(c) * lanes) : 0;
    b.temporary = std::max({b.temporary, gelu_bytes, merge_bytes});
    if (c.stage != Stage::kFinal) b.moments = kMomentFields * merge_bytes;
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
            static_cast<int32_t>(Pieces(choice)),
            static_cast<int32_t>(choice.gelu_piece),
            static_cast<float>(1.0 / p_.width)};
  }

  Grid WholeGrid(int64_t most_tile_rows) const {
    return WholeRowGrid({p_.rows, p_.width}, unit_, most_tile_rows, chip_, constraints_.part_rows);
  }

  NormPlan WholeRows(const Grid& grid, const Choice& choice) const {
    return {WholeRowStrategy(grid), std::nullopt, Stage::kWhole, Finish(grid, choice), 0};
  }

  NormPlan Columns() const {
    Grid grid = PanelGrid(p_.rows, {p_.width, p_.inner}, unit_, [&](Extents tile) {
      Choice choice = Preferred(Stage::kColumns, tile);
      choice.in_pieces = true;  // so that whatever is smaller than a tile that fits, fits
      return Fit(choice);
    });
    if (backward_ && !p_.want_dx) grid.sweeps = 1;
    const Choice choice = Preferred(Stage::kColumns, {grid.tile_rows, grid.tile_columns});
    return {PanelStrategy(grid), std::nullopt, Stage::kColumns, Finish(grid, choice), 0};
  }

  // The widest tile, for parts of `part_columns`, with which `fits` holds.
  template <class Predicate>
  Extents LongTile(int64_t rows, int64_t part_columns, Predicate fits) const {
    constexpr int64_t kUnit = kRepeatFloats;
    // Narrower than the row, or else it would not count as a piece of it.
    const int64_t limit = std::max<int64_t>(1, std::min(kMaxTileColumns, p_.width - 1) / kUnit);
    const int64_t most = kUnit * LargestThatFits(limit, [&](int64_t units) {
                           return fits(Extents{rows, units * kUnit});
                         });
    const int64_t unit = most < kColumnUnit ? kUnit : kColumnUnit;
    return {rows, Even(part_columns, most / unit * unit, unit)};
  }

  // Rows share a tile so that they share the load of the parameters.
  int64_t SharedTileRows() const { return Even(CeilDiv(p_.rows, chip_.cores), kLongTileRows); }

  NormPlan SweptRows() const {
    const Extents tile = LongTile(SharedTileRows(), p_.width, [&](Extents candidate) {
      return Fit(Preferred(Stage::kWhole, candidate));
    });
    const Grid grid = MakeGrid(1, {p_.rows, p_.width}, {tile.rows, p_.width}, tile, unit_, 2);
    return {"long_row", std::nullopt, Stage::kWhole, Finish(grid, Preferred(Stage::kWhole, tile)),
            0};
  }

  NormPlan LongRows() const {
    const bool split = p_.rows < chip_.cores;
    if (!backward_ && (!split || constraints_.launches == 1)) return SweptRows();
    int64_t tile_rows = split ? Even(p_.rows, kLongTileRows) : SharedTileRows();
    // Both launches must cut the rows into the same tiles, so none may straddle two parts.
    while (constraints_.part_rows < p_.rows && constraints_.part_rows % tile_rows != 0) --tile_rows;
    const int64_t row_tiles = CeilDiv(p_.rows, tile_rows);
    const int64_t sharing = split ? std::min<int64_t>(chip_.cores / row_tiles, kMaxSegments) : 1;
    const int64_t part_columns = RoundUp(CeilDiv(p_.width, sharing), kColumnUnit);
    const int64_t segments = CeilDiv(p_.width, part_columns);
    const Extents tile = LongTile(tile_rows, part_columns, [&](Extents candidate) {
      return Fit(Preferred(Stage::kPartial, candidate, segments)) &&
             Fit(Preferred(Stage::kFinal, candidate, segments));
    });
    const Grid by_rows = MakeGrid(1, {p_.rows, p_.width}, {tile_rows, part_columns}, tile, unit_);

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
    return MakeGrid(1, {p_.rows, p_.width}, part, tile, unit_);
  }

  const NormProblem& p_;
  const Chip& chip_;
  bool backward_;
  const NormConstraints& constraints_;
  int32_t unit_;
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
