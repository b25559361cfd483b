// A forward norm widens a tile to float32, adds the residual, and centres, scales and activates it
// without leaving UB. Its statistics never leave the vector pipe.
#pragma once

#include "gelu.h"
#include "global_array.h"
#include "modulation.h"
#include "moments.h"
#include "parameters.h"

namespace jumar::ascend {

// Most calls in a model are small, and find none of the kernel in the 16 KiB instruction cache. So
// the commonest have a specialisation, from which the compiler drops every other type and option.
// It is for rows that fit a tile, tensors that all have `kDtype`, the usual parameters and no GELU.
template <Stage kStage, DType kDtype = kAnyDType, bool kCentres = false, bool kAdds = false,
          bool kIsAdaptive = false>
class Norm {
 public:
  // `partials` is [row part][kMomentFields][segment][kLongTileRows]: the partial stage's only
  // output, and an input of the final one.
  __aicore__ inline Norm(Memory& memory, const NormTiling& tiling, GM_ADDR x, GM_ADDR residual,
                         GM_ADDR weight, GM_ADDR bias, GM_ADDR y, GM_ADDR sum, GM_ADDR stats,
                         GM_ADDR partials, GM_ADDR scale = nullptr, GM_ADDR shift = nullptr)
      : tiling_(tiling),
        problem_(tiling.problem),
        x_(x, problem_.dtype),
        residual_(residual, problem_.residual_dtype),
        y_(y, problem_.out_dtype),
        sum_(sum, problem_.sum_dtype),
        stats_(stats, DType::kFloat32),
        partials_(partials, DType::kFloat32),
        memory_(memory),
        lines_(memory_, tiling.grid),
        parameters_(memory_.parameters, tiling, lines_, weight, bias, problem_.bias_dtype),
        modulation_(memory_.late_input, tiling, scale, shift, problem_.shift_dtype),
        lanes_(lines_.Lanes()),
        values_(memory_.values),
        temporary_(memory_.temporary),
        vectors_(memory_.row_vectors) {
    const int32_t elements = TileElements(tiling.grid);
    residual_start_ = elements * x_.ElementSize();
    partials_start_ = residual_start_ + elements * residual_.ElementSize();
    stats_start_ = elements * y_.ElementSize();
    moments_.mean = vectors_;
    moments_.mean_low = vectors_[lanes_];
    moments_.variance = vectors_[2 * lanes_];
    rstd_ = vectors_[3 * lanes_];
    variance_total_ = vectors_[4 * lanes_];
    count_ = vectors_[5 * lanes_];
    moments_.scale = vectors_[6 * lanes_];
    ones_ = vectors_[7 * lanes_];
  }

  // Guarding the squares against overflow costs three more passes, and a branch on each tile's
  // variance would stall the core. So the core looks once, at the end, and starts over if it must.
  __aicore__ inline void Process() {
    for (guarded_ = false;; guarded_ = true) {
      is_first_tile_ = true;
      RunPipeline(*this, tiling_.grid);
      if (guarded_ || is_first_tile_ || !CanOverflow() || VariancesWereFinite()) return;
      AscendC::PipeBarrier<PIPE_ALL>();
    }
  }

  // A slot holds x, the residual and, in the final stage, the partial moments.
  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    x_.LoadTile(slot, tile, problem_.x_pitch);
    if (HasResidual()) residual_.LoadTile(slot[residual_start_], tile, problem_.residual_pitch);
    if (kStage == Stage::kFinal && tile.left) {
      partials_.Load(slot[partials_start_], tile.row_part * PartialFloats(),
                     FloatRows(1, PartialFloats()));
    }
    memory_.input.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    const Shape& shape = tile.shape;
    if (Writes(tile)) parameters_.CopyIn(tile);
    if constexpr (kIsAdaptive) {
      if (Writes(tile)) modulation_.CopyIn(tile);
    }
    if (is_first_tile_) ResetVectors();
    const Bytes slot = memory_.input.DeQue();
    if (HasResidual()) {
      const Floats x = x_.Read(values_, slot, shape);
      vec::Add(values_, x, residual_.Read(temporary_, slot[residual_start_], shape), shape.Size());
    } else {
      x_.ReadInto(values_, slot, shape);
    }
    if (kStage == Stage::kFinal && tile.left) {
      TakeScratch();
      PieceMoments(AsFloats(slot[partials_start_]), tiling_.segments, lanes_)
          .Merge(tiling_.segments, moments_, count_, temporary_);
    }
    memory_.input.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    if (HasResidual()) RoundSum(tile);
    if (kStage != Stage::kFinal && (!kIsGeneral || tile.first_sweep)) {
      CentreAndMeasure(tile.shape);
    } else if (Centres()) {
      Subtract(moments_.mean, tile.shape);
      if (TakesSecondMean()) Subtract(moments_.mean_low, tile.shape);
    }
    if (Writes(tile)) {
      Normalise(tile);
    } else {
      CollectPiece(tile);
    }
    if (holds_output_) memory_.output.Free();
    holds_output_ = false;
  }

  // A slot holds y and the statistics.
  __aicore__ inline void CopyOut(const Tile& tile) {
    if (kStage == Stage::kPartial ? !tile.right : !Writes(tile)) return;
    const Bytes slot = memory_.output.DeQue();
    if constexpr (kStage == Stage::kPartial) {
      partials_.Store(tile.row_part * PartialFloats() + tile.column_part * kBlockFloats, slot,
                      FloatRows(kMomentFields, kBlockFloats), tiling_.segments * kBlockFloats);
    } else {
      y_.StoreTile(slot, tile, tiling_.grid.columns);
      if (SavesStats(tile)) {
        stats_.StoreStatistics(lines_.First(tile), slot[stats_start_],
                               lines_.Vectors(2, tile.shape), problem_.rows * problem_.inner);
      }
    }
    memory_.output.Free();
  }

 private:
  static constexpr Along kAlong = kStage == Stage::kColumns ? Along::kColumn : Along::kRow;

  static constexpr bool kIsGeneral = kDtype == kAnyDType;
  using Array = GlobalArrayOf<kDtype>;

  __aicore__ inline bool IsFloat32() const { return sum_.IsFloat32(); }
  __aicore__ inline bool Centres() const { return kIsGeneral ? problem_.centred : kCentres; }
  __aicore__ inline bool HasResidual() const {
    return kIsGeneral && !kIsAdaptive ? residual_.Exists() : kAdds;
  }
  __aicore__ inline bool IsGuarded() const { return CanOverflow() && guarded_; }

  // Only float32 is fine enough to notice the first mean's rounding error.
  __aicore__ inline bool TakesSecondMean() const { return IsFloat32() || y_.IsFloat32(); }

  __aicore__ inline bool Writes(const Tile& tile) const {
    return kStage != Stage::kPartial && (!kIsGeneral || tile.last_sweep);
  }

  // Returns whether a line takes several tiles.
  __aicore__ inline bool InPieces() const {
    return kStage == Stage::kPartial || kStage == Stage::kFinal ||
           (kIsGeneral && tiling_.grid.sweeps == Sweeps::kTwo);
  }

  __aicore__ inline bool SavesStats(const Tile& tile) const {
    return problem_.want_stats && (kAlong == Along::kRow ? tile.column : tile.row) == 0;
  }

  __aicore__ inline int32_t PartialFloats() const {
    return kMomentFields * tiling_.segments * kBlockFloats;
  }

  // This runs while the first tile is being loaded.
  __aicore__ inline void ResetVectors() {
    vec::Fill(vectors_, 1.0f, kRowVectors * lanes_);
    if (kIsGeneral) vec::Fill(moments_.mean, 0.0f, 2 * lanes_);
    if (!InPieces()) vec::Fill(count_, static_cast<float>(problem_.width), lanes_);
    is_first_tile_ = false;
  }

  // Without a residual, the output buffer is also the scratch. It is taken late, because the
  // previous store still reads it.
  __aicore__ inline void TakeScratch() {
    if (HasResidual() || holds_output_) return;
    temporary_ = AsFloats(memory_.output.Alloc());
    holds_output_ = true;
  }

  __aicore__ inline Bytes TakeOutput() {
    if (!holds_output_) return memory_.output.Alloc();
    holds_output_ = false;
    return AsBytes(temporary_);
  }

  // The norm is of the rounded sum, as it would be if the model added first.
  __aicore__ inline void RoundSum(const Tile& tile) {
    const int32_t n = tile.shape.Size();
    if (problem_.want_sum && Writes(tile)) {
      vec::Round(values_, memory_.early_output.Alloc(), sum_.Type(), n);
      memory_.early_output.EnQue();
      sum_.StoreTile(memory_.early_output.DeQue(), tile, tiling_.grid.columns);
      memory_.early_output.Free();
    } else if (!IsFloat32()) {
      vec::Round(values_, AsBytes(temporary_), sum_.Type(), n);
    }
  }

  __aicore__ inline void Subtract(const Floats& mean, const Shape& shape) {
    lines_.template WithLines<Op::kSub>(values_, values_, mean, shape);
  }

  // Divides rather than multiplying by 1 / n, so that a constant line centres to exactly zero.
  __aicore__ inline void Average(const Floats& mean, const Floats& terms, const Shape& shape) {
    lines_.ReduceLines(mean, terms, shape);
    vec::Div(mean, mean, count_, lines_.Count(shape));
  }

  __aicore__ inline void CentreAndMeasure(const Shape& shape) {
    if (InPieces()) {  // The last merge overwrote these vectors.
      vec::Fill(count_, static_cast<float>(lines_.Length(shape)), lanes_);
      vec::Fill(moments_.mean_low, 0.0f, lanes_);
      vec::Fill(moments_.scale, 1.0f, lanes_);
    }
    const int32_t means = !Centres() ? 0 : TakesSecondMean() ? 2 : 1;
    for (int32_t index = 0; index < means; ++index) {
      const Floats& mean = index == 0 ? moments_.mean : moments_.mean_low;
      Average(mean, values_, shape);
      Subtract(mean, shape);
    }
    TakeScratch();
    if (IsGuarded()) {
      vec::Abs(temporary_, values_, shape.Size());
      lines_.ReduceLines(moments_.scale, temporary_, shape);
      MagnitudeToScale(moments_.scale, lines_.Count(shape));
      lines_.template WithLines<Op::kDiv>(temporary_, values_, moments_.scale, shape);
    }
    const Floats& deviations = IsGuarded() ? temporary_ : values_;
    vec::Mul(temporary_, deviations, deviations, shape.Size());
    Average(moments_.variance, temporary_, shape);
    if (CanOverflow()) {
      vec::Add(variance_total_, variance_total_, moments_.variance, lines_.Count(shape));
    }
  }

  __aicore__ inline bool CanOverflow() const {
    return kStage != Stage::kFinal && sum_.Type() != DType::kFloat16;
  }

  __aicore__ inline bool VariancesWereFinite() {
    const bool has_one_line = kAlong == Along::kRow && tiling_.grid.tile_rows == 1;
    if (!has_one_line) lines_.Reduce(rstd_, variance_total_, FloatRows(1, lanes_));
    Synchronise<AscendC::HardEvent::V_S>();
    constexpr uint32_t kExponent = 0x7f800000;
    const Floats& total = has_one_line ? variance_total_ : rstd_;
    return (total.ReinterpretCast<uint32_t>().GetValue(0) & kExponent) != kExponent;
  }

  // Saves a tile's moments. At the end of the part, moments_ are those of all its tiles together.
  __aicore__ inline void CollectPiece(const Tile& tile) {
    const PieceMoments pieces(memory_.moments, tiling_.pieces, lanes_);
    if (lines_.Starts(tile)) piece_count_ = 0;
    pieces.Set(piece_count_++, moments_, count_);
    if (!lines_.Ends(tile) && piece_count_ < tiling_.pieces) return;
    if (piece_count_ > 1) pieces.Merge(piece_count_, moments_, count_, temporary_);
    if (!lines_.Ends(tile)) {
      pieces.Set(0, moments_, count_);
      piece_count_ = 1;
    } else if constexpr (kStage == Stage::kPartial) {
      const Bytes slot = TakeOutput();
      PieceMoments(AsFloats(slot), 1, lanes_).Set(0, moments_, count_);
      memory_.output.EnQue();
    }
  }

  // This uses Sqrt and Div, because Rsqrt is good to only about three digits. eps needs no scaling:
  // it is negligible beside a scaled variance, which is at least 2^54.
  __aicore__ inline void ComputeRstd(int32_t count) {
    vec::Adds(rstd_, moments_.variance, problem_.eps, count);
    vec::Sqrt(rstd_, rstd_, count);
    if (IsGuarded() || InPieces()) vec::Mul(rstd_, rstd_, moments_.scale, count);
    vec::Div(rstd_, ones_, rstd_, count);
  }

  __aicore__ inline void Normalise(const Tile& tile) {
    const Shape& shape = tile.shape;
    const int32_t count = lines_.Count(shape);
    if (lines_.Starts(tile)) ComputeRstd(count);
    lines_.template WithLines<Op::kMul>(values_, values_, rstd_, shape);
    TakeScratch();
    if (problem_.round_before_weight) {
      vec::Round(values_, AsBytes(temporary_), x_.Type(), shape.Size());
    }
    parameters_.Acquire(tile, temporary_);
    if (parameters_.HasWeight()) parameters_.Scale(values_, values_, shape);
    if (parameters_.HasBias()) parameters_.Shift(values_, shape);
    parameters_.Release(tile);
    if constexpr (kIsAdaptive) {
      modulation_.Apply(values_, temporary_, tile);
    } else if (kIsGeneral && problem_.activation != Activation::kNone) {
      Gelu(problem_.activation, problem_.out_dtype, memory_.companion, temporary_,
           tiling_.gelu_piece)
          .Value(values_, shape.Size());
    }
    const Bytes result = TakeOutput();
    vec::Narrow(result, values_, y_.Type(), shape.Size());
    if (SavesStats(tile)) {
      const Floats stats = AsFloats(result[stats_start_]);
      if (kIsGeneral) {
        vec::Add(stats, moments_.mean, moments_.mean_low, count);
      } else {
        vec::Muls(stats, moments_.mean, kCentres ? 1.0f : 0.0f, count);
      }
      vec::Copy(stats[lines_.Vectors(2, shape).pitch], rstd_, count);
    }
    memory_.output.EnQue();
  }

  const NormTiling& tiling_;
  const NormProblem& problem_;
  Array x_;
  Array residual_;
  Array y_;
  Array sum_;
  GlobalArrayOf<DType::kFloat32> stats_;
  GlobalArrayOf<DType::kFloat32> partials_;
  Memory& memory_;
  Lines<kAlong> lines_;
  Parameters<kAlong, kDtype, kCentres> parameters_;
  Modulation<kIsAdaptive> modulation_;
  int32_t lanes_;
  int32_t residual_start_;
  int32_t partials_start_;
  int32_t stats_start_;
  Floats values_;
  Floats temporary_;
  Floats vectors_;
  Moments moments_;
  Floats rstd_;
  Floats count_;
  Floats ones_;
  Floats variance_total_;
  int32_t piece_count_ = 0;
  bool is_first_tile_ = true;
  bool guarded_ = false;
  bool holds_output_ = false;
};

}  // namespace jumar::ascend
