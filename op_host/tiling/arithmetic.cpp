// Arithmetic is bound by memory, so its tiling aims at an even share for each core, and at tiles
// that are small enough for the first load and the last store to be brief.
#include "op_host/tiling/common.h"

namespace jumar::ascend {
namespace {

class ArithmeticTiler {
 public:
  ArithmeticTiler(const ArithmeticProblem& problem, const Chip& chip)
      : p_(problem),
        chip_(chip),
        knobs_(KnobsFor(chip, TuningName(), {p_.batches, p_.rows, p_.columns}, p_.out_dtype)),
        unit_(PitchUnit({problem.terms[0].dtype, problem.terms[1].dtype, problem.out_dtype})) {}

  ArithmeticTiling Plan() {
    const int64_t cores =
        CoresFor(1.0 * p_.batches * p_.rows * RoundUp(p_.columns, unit_), WorkOf(), chip_, knobs_);
    const Extents part = ShareMatrices(p_.batches, {p_.rows, p_.columns}, cores);
    if (part.rows <= kMaxTileRows) whole_column_ = part.rows;
    const Extents tile = TileOf(part);
    return {MakeGrid(p_.batches, {p_.rows, p_.columns}, part, tile, unit_),
            WithGaps(BuffersFor(tile), chip_), p_,
            static_cast<int32_t>(InputBytes(p_.terms[0], tile)),
            static_cast<int32_t>(ColumnRows(tile))};
  }

 private:
  // The four operations share their tuning entries, because each is bound by memory.
  std::string TuningName() const {
    std::string name = "arithmetic";
    for (const Term& term : p_.terms) {
      if (term.dtype == DType::kAbsent) {
        name += "_number";
      } else if (!term.varies_down || !term.varies_across) {
        name += term.varies_across ? "_row" : "_column";
      }
    }
    return name;
  }

  static bool IsColumn(const Term& term) {
    return term.dtype != DType::kAbsent && !term.varies_across;
  }
  bool HasColumn() const { return IsColumn(p_.terms[0]) || IsColumn(p_.terms[1]); }

  int64_t ColumnRows(Extents tile) const { return whole_column_ ? whole_column_ : tile.rows; }

  Work WorkOf() const {
    double bytes = ElementBytes(p_.out_dtype);
    for (const Term& term : p_.terms)
      bytes += term.varies_down && term.varies_across ? BytesFor(1, term.dtype) : 0;
    return {4, 150, bytes};
  }

  Extents TileOf(Extents part) const {
    const int64_t pitch = RoundUp(part.columns, unit_);
    const int64_t usual = (16 << 10) / ElementBytes(p_.out_dtype);
    const auto fits = [&](Extents tile) {
      return tile.rows * tile.columns <= kMaxUbBytes && Fits(BuffersFor(tile), chip_);
    };
    const int64_t most_columns = Chosen(knobs_.tile_columns, usual + kColumnUnit, kMaxUbBytes);
    if (part.columns > most_columns || !fits({1, part.columns})) {
      return LongTile(1, part.columns, most_columns, fits);
    }
    const int64_t most_rows =
        Chosen(knobs_.tile_rows, CeilDiv(usual, pitch), HasColumn() ? kMaxTileRows : kMaxBursts);
    const int64_t rows =
        LargestThatFits(most_rows, [&](int64_t count) { return fits({count, part.columns}); });
    return {Even(part.rows, rows), part.columns};
  }

  uint32_t InputBytes(const Term& term, Extents tile) const {
    const int64_t pitch = RoundUp(tile.columns, unit_);
    return WholeBankRows(BytesFor(!term.varies_across ? RoundUp(ColumnRows(tile), 2 * kBlockFloats)
                                  : term.varies_down  ? tile.rows * pitch
                                                      : pitch,
                                  term.dtype));
  }

  // A whole tile of 32-bit elements is used where it was loaded.
  uint32_t ExpandedBytes(const Term& term, int64_t floats) const {
    const bool as_loaded = term.varies_down && term.varies_across && BytesFor(1, term.dtype) == 4;
    return as_loaded ? 0 : TileBytes(floats);
  }

  Buffers BuffersFor(Extents tile) const {
    const int64_t floats = tile.rows * RoundUp(tile.columns, unit_);
    Buffers b{};
    b.input_count = 2;  // One is loaded while the other is read.
    b.output_count = static_cast<uint8_t>(Chosen(knobs_.buffers, 2, 2));
    b.values = ExpandedBytes(p_.terms[0], floats);
    b.operand = ExpandedBytes(p_.terms[1], floats);
    b.input = InputBytes(p_.terms[0], tile) + InputBytes(p_.terms[1], tile);
    b.output = BytesFor(floats, p_.out_dtype);
    if (HasColumn()) {
      b.row_vectors = FloatBytes(RoundUp(ColumnRows(tile), 2 * kBlockFloats));
      b.row_blocks = b.row_vectors * kBlockFloats;
    }
    return b;
  }

  const ArithmeticProblem& p_;
  const Chip& chip_;
  Knobs knobs_;
  int32_t unit_;
  int64_t whole_column_ = 0;  // This is a part's row count if that is small, or else 0.
};

}  // namespace

ArithmeticTiling TileArithmetic(const ArithmeticProblem& problem, const Chip& chip) {
  return ArithmeticTiler(problem, chip).Plan();
}

const char* AddLaunches(KernelId kernel, const ArithmeticProblem& problem,
                        const ArithmeticArgs& args, Planner& planner) {
  planner.Add(LaunchOf(kernel, 0, TileArithmetic(problem, planner.chip), planner.chip),
              {args.terms[0], args.terms[1], args.out});
  return problem.rows == 1 ? "elementwise" : "broadcast";
}

}  // namespace jumar::ascend
