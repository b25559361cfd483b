// The norms are tiled by these strategies:
//
//   multi_row     several whole rows in a tile
//   single_row    one whole row in a tile
//   long_row      rows longer than UB, and enough of them for every core: each is read twice, and
//                 the backward pass takes two launches
//   split_row     long rows that are each shared between cores: two launches
//   columns       channels-first data whose channels fit a tile
//   long_columns  more channels than that: each panel of columns is read twice
//
// An adaptive norm's samples are the grid's batches, unless each token has its own scale.
#include <utility>

#include "op_host/tiling/common.h"

namespace jumar::ascend {
namespace {

// Up to this length, a float32 sum of equal float16 values is exact, and so is a constant row's
// mean. Other types have more bits to spare, or take a second mean.
constexpr int64_t kMaxHalfColumns = 8192;
// Below this, GELU's instructions spend longer starting than computing.
constexpr int64_t kLeastGeluPiece = 256;

// The parameters are repeated in UB up to this many elements.
constexpr int64_t kCopiedElements = 4096;

// A Choice holds everything that decides the size of a launch's buffers.
struct Choice {
  Stage stage;
  Extents tile;
  int64_t segments = 1;
  int64_t gelu_piece = 0;
  int64_t copies = 1;
  uint8_t buffers = 1;
  bool narrow_parameters = false;
  bool in_pieces = false;  // It is true if a line takes several tiles.
};

class NormTiler {
 public:
  NormTiler(const NormProblem& problem, const Chip& chip, bool backward,
            const NormConstraints& constraints)
      : p_(problem),
        chip_(chip),
        backward_(backward),
        constraints_(constraints),
        rows_(p_.sample_rows > 1 ? p_.sample_rows : p_.rows),
        batches_(p_.rows / rows_),
        knobs_(KnobsFor(chip, TuningName(), {p_.rows, p_.width, p_.inner}, p_.dtype)),
        buffers_(Chosen(knobs_.buffers, 1, 2)),
        unit_(PitchUnit({p_.dtype, p_.residual_dtype, p_.sum_dtype, p_.out_dtype})) {
    if (IsAdaptive()) unit_ = std::max(unit_, PitchUnit({p_.scale_dtype, p_.shift_dtype}));
    if (p_.inner == 1) unit_ = RowPitchUnit(p_.width, unit_);
  }

  NormPlan Plan() {
    if (p_.inner > 1) return Columns();
    // A long row's two backward aclnn operators must agree, although their tuning keys differ.
    const bool agreed = backward_ && constraints_.part_rows != 0;
    const bool halves = !backward_ && p_.centred && p_.sum_dtype == DType::kFloat16;
    const int64_t limit = (halves ? 1 : 2) * kMaxHalfColumns;
    const int64_t most_columns = agreed ? limit : Chosen(knobs_.tile_columns, limit, limit);
    if (p_.width <= std::max(most_columns, kColumnUnit) && constraints_.launches != 2) {
      const auto fits = [&](int64_t rows) {
        return Fit(Preferred(Stage::kWhole, {rows, p_.width}));
      };
      buffers_ = Chosen(knobs_.buffers, 2, 2);
      int64_t most = LargestThatFits(kMaxTileRows, fits);
      if (!GainsFromTwoBuffers({p_.rows, p_.width}, most, WorkOf(), chip_, knobs_)) {
        buffers_ = 1;
        most = LargestThatFits(kMaxTileRows, fits);
      }
      Grid grid = WholeRowGrid({rows_, p_.width}, unit_, std::max<int64_t>(most, 1), WorkOf(),
                               chip_, knobs_, PartRows());
      grid.batches = batches_;
      Choice choice = Preferred(Stage::kWhole, {grid.tile_rows, p_.width});
      // To read x only once, the parameters stay narrow if need be, and then GELU's pieces shrink.
      const bool used_once = grid.part_rows == grid.tile_rows && choice.copies == 1;
      if (most == 0 || used_once)
        choice.narrow_parameters = !backward_ || !RecomputesResult(Stage::kWhole);
      if (!Fit(choice)) choice.gelu_piece = std::min(choice.gelu_piece, kLeastGeluPiece);
      if (Fit(choice)) {
        return {WholeRowStrategy(grid), std::nullopt, Stage::kWhole, Finish(grid, choice), 0};
      }
    }
    if (agreed) knobs_ = {};
    buffers_ = Chosen(knobs_.buffers, 1, 2);
    return LongRows(std::min(most_columns, p_.width - 1));
  }

 private:
  bool IsAdaptive() const { return p_.sample_rows != 0; }
  bool IsPerToken() const { return p_.sample_rows == 1; }

  std::string TuningName() const {
    return std::string(IsAdaptive()                          ? "adaptive_"
                       : p_.residual_dtype != DType::kAbsent ? "add_"
                                                             : "") +
           (p_.centred ? "layer_norm" : "rms_norm") +
           (p_.activation != Activation::kNone ? "_gelu" : "") + (backward_ ? "_backward" : "");
  }

  // Returns 0 to leave it to WholeRowGrid. One core needs no launch to add up the parameters'
  // gradients, which saves more than a few others would.
  int64_t PartRows() const {
    constexpr int64_t kFewCores = 3;
    if (constraints_.part_rows != 0) return constraints_.part_rows;
    const int64_t cores = CoresFor(1.0 * p_.rows * p_.width, WorkOf(), chip_, knobs_);
    if (batches_ > 1) return ShareSamples(cores);
    const bool has_sums =
        p_.want_dweight || p_.want_dbias || (!IsPerToken() && (p_.want_dscale || p_.want_dshift));
    return has_sums && cores <= kFewCores && knobs_.cores == 0 ? p_.rows : 0;
  }

  // Returns the height of parts within the samples that gives the busiest core the least to do.
  int64_t ShareSamples(int64_t cores) const {
    constexpr int64_t kElementsPerPart = 8192, kMostRounds = 4;
    int64_t best = 0, least = INT64_MAX;
    for (int64_t rounds = 1; rounds <= kMostRounds; ++rounds) {
      const int64_t rows = CeilDiv(rows_, std::max<int64_t>(1, rounds * cores / batches_));
      const int64_t part = (rows + 1) * p_.width + kElementsPerPart;
      const int64_t elements = CeilDiv(batches_ * CeilDiv(rows_, rows), cores) * part;
      if (elements >= least) continue;
      least = elements;
      best = rows;
    }
    return best;
  }

  int64_t Pitch(Extents tile) const { return RoundUp(tile.columns, unit_); }

  bool UsesGelu(Stage stage) const {
    return p_.activation != Activation::kNone && (backward_ || stage != Stage::kPartial);
  }

  // The backward pass then needs n w + b, and so the bias too.
  bool RecomputesResult(Stage stage) const {
    return UsesGelu(stage) || (p_.want_dscale && stage != Stage::kPartial);
  }

  Work WorkOf() const {
    const double bytes = ElementBytes(p_.dtype), added = p_.residual_dtype != DType::kAbsent;
    Work work = backward_ ? Work{14, 750, 3 * bytes} : Work{8, 550, 2 * bytes};
    const bool fine = p_.sum_dtype == DType::kFloat32 || p_.out_dtype == DType::kFloat32;
    const int means = !p_.centred ? 0 : !backward_ && fine ? 2 : 1;
    work = {work.per_repeat + 4 * means, work.per_tile + 400 * means, work.bytes};
    if (UsesGelu(Stage::kWhole)) {
      work.per_repeat += backward_ ? 38 : 17;
      work.per_tile += backward_ ? 900 : 430;
    }
    if (IsPerToken()) {
      work = {work.per_repeat + 4, work.per_tile + 150, work.bytes + (2 + backward_) * bytes};
    }
    return {work.per_repeat + 4 * added, work.per_tile + 100 * added,
            work.bytes + (backward_ ? 1 : 2) * bytes * added};
  }

  Choice Preferred(Stage stage, Extents tile, int64_t segments = 1) const {
    Choice choice{stage, tile, segments};
    if (UsesGelu(stage)) {
      const int64_t pieces = backward_ ? 2 : 1;
      choice.gelu_piece = RoundUp(CeilDiv(tile.rows * Pitch(tile), pieces), 2 * kRepeatFloats);
    }
    choice.buffers = static_cast<uint8_t>(buffers_);
    choice.in_pieces = (stage == Stage::kColumns ? tile.rows : tile.columns) < p_.width;
    // An instruction for each strip of a narrow tile does as well, but sums less accurately.
    if (stage == Stage::kWhole && !choice.in_pieces && (backward_ || tile.columns > kColumnUnit)) {
      choice.copies = std::clamp<int64_t>(kCopiedElements / Pitch(tile), 1, tile.rows);
    }
    return choice;
  }

  static Along AlongOf(Stage stage) {
    return stage == Stage::kColumns ? Along::kColumn : Along::kRow;
  }

  int64_t Lanes(const Choice& c) const { return LanesFor(AlongOf(c.stage), c.tile, unit_); }

  int64_t Pieces(const Choice& c) const {
    const int64_t most = std::max<int64_t>(2, kMaxSegments * kLongTileRows / Lanes(c));
    const int64_t length = c.stage == Stage::kColumns ? c.tile.rows : c.tile.columns;
    return std::clamp<int64_t>(CeilDiv(p_.width, length), 2, most);
  }

  Buffers BuffersFor(const Choice& c) const {
    const bool partial = c.stage == Stage::kPartial, columns = c.stage == Stage::kColumns;
    const int64_t floats = c.tile.rows * Pitch(c.tile), lanes = Lanes(c);
    const int64_t positions = columns ? RoundUp(c.tile.rows, 2 * kBlockFloats) : Pitch(c.tile);
    const auto tile_of = [&](DType dtype) { return BytesFor(floats, dtype); };
    const uint32_t stats_bytes = FloatBytes(2 * lanes);
    const uint32_t sums_bytes = kBlockBytes * (backward_ ? kGradientSumFields : kMomentFields);
    const bool weight = p_.weight_dtype != DType::kAbsent && (backward_ || !partial);
    const bool bias =
        p_.bias_dtype != DType::kAbsent && (backward_ ? RecomputesResult(c.stage) : !partial);
    const uint32_t parameter_bytes = TileBytes(c.copies * positions);

    Buffers b{};
    b.input_count = b.output_count = c.buffers;
    // Each half of a buffer is for the scale, or for the shift.
    const auto modulation_bytes = [&](bool scale, bool shift, DType widest) {
      return (scale + shift) * (IsPerToken() ? WholeBankRows(tile_of(widest)) : parameter_bytes);
    };
    if (IsAdaptive()) {
      const bool is_wide = p_.scale_dtype == DType::kFloat32 || p_.shift_dtype == DType::kFloat32;
      const DType widest = is_wide ? DType::kFloat32 : DType::kFloat16;
      b.late_input = modulation_bytes(p_.scale_dtype != DType::kAbsent,
                                      !backward_ && p_.shift_dtype != DType::kAbsent, widest);
      if (!partial) {
        b.early_output = modulation_bytes(p_.want_dscale, p_.want_dshift,
                                          constraints_.part_rows ? DType::kFloat32 : widest);
      }
    }
    b.values = TileBytes(floats);
    b.companion = TileBytes(c.gelu_piece);
    const uint32_t narrow_bytes = WholeBankRows(
        std::max(BytesFor(positions, p_.weight_dtype), BytesFor(positions, p_.bias_dtype)));
    b.parameters = (weight + bias) * (c.narrow_parameters ? narrow_bytes : parameter_bytes);
    b.input = tile_of(p_.dtype) + tile_of(backward_ ? p_.out_dtype : p_.residual_dtype);
    if (c.stage == Stage::kFinal) b.input += static_cast<uint32_t>(c.segments) * sums_bytes;
    b.row_vectors = FloatBytes(kRowVectors * lanes);
    SizeLines(b, AlongOf(c.stage), c.tile, unit_);
    if (backward_) {
      b.output = TileBytes(std::max(floats, positions));
      b.output_follows_values = true;
      b.operand = b.values;
      b.temporary = (p_.activation == Activation::kGeluTanh ? 2 : 1) * b.companion;
      if (!partial) b.accumulators = (p_.want_dweight + p_.want_dbias) * parameter_bytes;
      b.input += stats_bytes;
      if (!partial && p_.want_dx && !IsAdaptive()) b.late_input = tile_of(p_.residual_dtype);
      return b;
    }
    b.output = WholeBankRows(partial ? sums_bytes : tile_of(p_.out_dtype) + stats_bytes);
    if (!partial && p_.want_sum) b.early_output = tile_of(p_.sum_dtype);
    const int64_t merged = c.stage == Stage::kFinal ? c.segments * lanes
                           : c.in_pieces || partial ? Pieces(c) * lanes
                                                    : 0;
    if (c.stage != Stage::kFinal) b.moments = FloatBytes(kMomentFields * merged);
    b.temporary = TileBytes(std::max({floats, positions, merged}));
    // A residual needs a temporary at once, while the last tile is still being stored.
    if (p_.residual_dtype == DType::kAbsent)
      b.output = std::max(b.output, std::exchange(b.temporary, 0));
    return b;
  }

  bool Fit(const Choice& choice) const { return Fits(BuffersFor(choice), chip_); }

  // Gives the room that is left to GELU.
  NormTiling Finish(const Grid& grid, Choice choice) const {
    if (choice.gelu_piece > 0) {
      constexpr int64_t kUnit = 2 * kRepeatFloats;
      const int64_t units = CeilDiv(choice.tile.rows * Pitch(choice.tile), kUnit);
      const int64_t most = LargestThatFits(units, [&](int64_t count) {
        Choice larger = choice;
        larger.gelu_piece = count * kUnit;
        return Fit(larger);
      });
      choice.gelu_piece = kUnit * Even(units, most);
    }
    return {grid,
            WithGaps(BuffersFor(choice), chip_),
            p_,
            static_cast<int32_t>(choice.segments),
            static_cast<int32_t>(Pieces(choice)),
            static_cast<int32_t>(choice.gelu_piece),
            static_cast<int32_t>(choice.copies),
            choice.narrow_parameters,
            static_cast<float>(1.0 / p_.width),
            DType::kFloat32,
            DType::kFloat32,
            DType::kFloat32,
            DType::kFloat32};
  }

  // The panel is not a knob, because the shape of an aclnn operator's output follows from it.
  NormPlan Columns() const {
    const auto fits = [&](Extents tile) {
      Choice choice = Preferred(Stage::kColumns, tile);
      if (!choice.in_pieces) return Fit(choice);
      Buffers b = BuffersFor(choice);
      // Assuming the most pieces keeps the search monotonic: a smaller tile then always fits.
      b.moments = backward_ ? 0 : FloatBytes(kMomentFields * kMaxSegments * kLongTileRows);
      b.temporary = std::max(b.temporary, b.moments / kMomentFields);
      return Fits(b, chip_);
    };
    Grid grid = PanelGrid(p_.rows, {p_.width, p_.inner}, PanelColumns(p_.rows, p_.width, p_.inner),
                          unit_, Chosen(knobs_.tile_rows, kMaxTileRows, kMaxTileRows), fits);
    if (backward_ && !p_.want_dx) grid.sweeps = Sweeps::kOne;
    return {PanelStrategy(grid), std::nullopt, Stage::kColumns,
            Finish(grid, Preferred(Stage::kColumns, {grid.tile_rows, grid.tile_columns})), 0};
  }

  // Rows share a tile so that they share the parameters. Whether a row has segments, and how many
  // rows a tile has, depend on the shape and the type of x alone.
  NormPlan LongRows(int64_t most_columns) const {
    const SharingRules rules =
        backward_ ? SharingRules{30,
                                 12,
                                 0,
                                 p_.dtype == DType::kFloat32 ? 4 : 2,
                                 IsAdaptive() ? 1 : kMaxSegments,
                                 constraints_.part_rows}
                  : SharingRules{p_.centred ? 22.0 : 15.0, 6, 1500, kLongTileRows,
                                 constraints_.launches == 1 || IsAdaptive() ? 1 : kMaxSegments};
    const Extents matrix{rows_, p_.width};
    const auto [tile_rows, part_columns, segments] = ShareLongRows(matrix, rules, chip_, knobs_);
    const Extents part{tile_rows, part_columns};
    const bool swept = !backward_ && segments == 1;
    const auto choose = [&, parts = segments](Stage stage, Extents tile) {
      Choice choice = Preferred(stage, tile, parts);
      choice.in_pieces = true;
      choice.narrow_parameters = !backward_;
      choice.copies = 1;
      return choice;
    };
    const Extents tile = LongTile(tile_rows, part_columns, most_columns, [&](Extents candidate) {
      const auto fits = [&](Stage stage) { return Fit(choose(stage, candidate)); };
      return swept ? fits(Stage::kWhole) : fits(Stage::kPartial) && fits(Stage::kFinal);
    });
    if (swept) {
      const Grid grid = MakeGrid(batches_, matrix, part, tile, unit_, Sweeps::kTwo);
      return {"long_row", std::nullopt, Stage::kWhole, Finish(grid, choose(Stage::kWhole, tile)),
              0};
    }
    const Grid by_rows = MakeGrid(batches_, matrix, part, tile, unit_);

    NormPlan plan{segments > 1 ? "split_row" : "long_row", std::nullopt, Stage::kFinal,
                  Finish(backward_ ? ByColumns(tile) : by_rows, choose(Stage::kFinal, tile)), 0};
    if (!backward_ || p_.want_dx) {
      plan.partial = Finish(by_rows, choose(Stage::kPartial, tile));
      plan.partial_floats = batches_ * by_rows.row_parts *
                            (backward_ ? kGradientSumFields : kMomentFields) * segments *
                            kLongTileRows;
    }
    return plan;
  }

  // The parts are tall, so that few partial sums of dweight and dbias leave UB.
  Grid ByColumns(Extents tile) const {
    const int64_t column_tiles = CeilDiv(p_.width, tile.columns);
    const int64_t tiles_across = CeilDiv(column_tiles, chip_.cores);
    const int64_t row_parts = CeilDiv(chip_.cores / CeilDiv(column_tiles, tiles_across), batches_);
    Extents part{constraints_.part_rows, tiles_across * tile.columns};
    if (part.rows == 0) part.rows = RoundUp(CeilDiv(rows_, row_parts), tile.rows);
    return MakeGrid(batches_, {rows_, p_.width}, part, tile, unit_);
  }

  const NormProblem& p_;
  const Chip& chip_;
  bool backward_;
  const NormConstraints& constraints_;
  int64_t rows_;  // A batch has this many.
  int64_t batches_;
  Knobs knobs_;
  int64_t buffers_;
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
