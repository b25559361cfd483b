// The forward norms. A tile is widened to float32, added to, centred, scaled and activated without
// leaving UB, and its statistics never leave the vector pipe.
#pragma once

#include "gelu.h"
#include "global_array.h"
#include "moments.h"
#include "parameters.h"

namespace jumar::ascend {

template <Stage kStage>
class NormForward {
 public:
  // `partials` is [row part][kMomentFields][segment][kLongTileRows]: the partial stage's only
  // output, and an input of the final one.
  __aicore__ inline NormForward(AscendC::TPipe* pipe, const NormTiling& tiling, GM_ADDR x,
                                GM_ADDR residual, GM_ADDR weight, GM_ADDR bias, GM_ADDR y,
                                GM_ADDR sum, GM_ADDR stats, GM_ADDR partials)
      : tiling_(tiling),
        problem_(tiling.problem),
        x_(x, problem_.dtype),
        residual_(residual, problem_.residual_dtype),
        y_(y, problem_.out_dtype),
        sum_(sum, problem_.sum_dtype),
        stats_(stats, DType::kFloat32),
        partials_(partials, DType::kFloat32),
        lines_(pipe, tiling.grid, tiling.buffers),
        parameters_(pipe, tiling, lines_, weight, bias, problem_.bias_dtype),
        lanes_(lines_.Lanes()) {
    const int32_t elements = TileElements(tiling.grid);
    residual_start_ = elements * BytesOf(problem_.dtype);
    partials_start_ = residual_start_ + elements * BytesOf(problem_.residual_dtype);
    stats_start_ = elements * BytesOf(problem_.out_dtype);
    sum_start_ = stats_start_ + 2 * lanes_ * BytesOf(DType::kFloat32);

    const Buffers& buffers = tiling.buffers;
    pipe->InitBuffer(input_, 2, buffers.input);
    pipe->InitBuffer(output_, buffers.output_count, buffers.output);
    widened_ = AllocateFloats(pipe, widened_buffer_, buffers.widened);
    temporary_ = AllocateFloats(pipe, temporary_buffer_, buffers.temporary);
    pieces_ = AllocateFloats(pipe, pieces_buffer_, buffers.moments);
    vectors_ = AllocateFloats(pipe, vectors_buffer_, buffers.row_vectors);
    moments_.mean = vectors_;
    moments_.mean_low = vectors_[lanes_];
    moments_.variance = vectors_[2 * lanes_];
    moments_.scale = vectors_[3 * lanes_];
    rstd_ = vectors_[4 * lanes_];
    count_ = vectors_[5 * lanes_];
    variance_total_ = vectors_[6 * lanes_];
  }

  // Guarding the squares against overflow costs three more passes, and a branch on each tile's
  // variance would stall the core. So the core looks once, at the end, and starts over if it must.
  __aicore__ inline void Process() {
    for (guarded_ = false;; guarded_ = true) {
      vec::Fill(vectors_, 0.0f, kRowVectors * lanes_);
      RunPipeline(*this, tiling_.grid);
      const bool can_overflow = kStage != Stage::kFinal && problem_.sum_dtype != DType::kFloat16;
      if (guarded_ || !can_overflow || VariancesWereFinite()) return;
      AscendC::PipeBarrier<PIPE_ALL>();
    }
  }

  // A slot holds x, the residual and, in the final stage, the partial moments.
  __aicore__ inline void CopyIn(const Tile& tile) {
    if (Writes(tile)) parameters_.CopyIn(tile);
    const Bytes slot = input_.AllocTensor<uint8_t>();
    x_.LoadTile(slot, tile, problem_.x_pitch);
    if (HasResidual()) residual_.LoadTile(slot[residual_start_], tile, problem_.residual_pitch);
    if (kStage == Stage::kFinal && tile.left) {
      partials_.Load(slot[partials_start_], tile.row_part * PartialFloats(),
                     FloatRows(1, PartialFloats()));
    }
    input_.EnQue(slot);
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const Shape& shape = tile.shape;
    Bytes slot = input_.DeQue<uint8_t>();
    const Floats values = vec::Widen(widened_, slot, problem_.dtype, shape.Size());
    if (HasResidual()) AddResidual(values, slot[residual_start_], tile);
    if (kStage != Stage::kFinal && tile.first_sweep) {
      CentreAndMeasure(values, tile);
    } else {
      if (kStage == Stage::kFinal && tile.left) {
        PieceMoments(AsFloats(slot[partials_start_]), tiling_.segments, lanes_)
            .Merge(tiling_.segments, moments_, count_, temporary_);
      }
      if (problem_.centred) Subtract(values, moments_.mean, shape);
      if (problem_.centred && IsFloat32()) Subtract(values, moments_.mean_low, shape);
    }
    if (Writes(tile)) {
      Normalise(values, tile);
    } else {
      CollectPiece(tile);
    }
    input_.FreeTensor(slot);
  }

  // A slot holds y, the statistics and the sum.
  __aicore__ inline void CopyOut(const Tile& tile) {
    if (kStage == Stage::kPartial ? !tile.right : !Writes(tile)) return;
    Bytes slot = output_.DeQue<uint8_t>();
    if constexpr (kStage == Stage::kPartial) {
      partials_.Store(tile.row_part * PartialFloats() + tile.column_part * kBlockFloats, slot,
                      FloatRows(kMomentFields, kBlockFloats), tiling_.segments * kBlockFloats);
    } else {
      y_.StoreTile(slot, tile, tiling_.grid.columns);
      if (WritesSum(tile)) sum_.StoreTile(slot[sum_start_], tile, tiling_.grid.columns);
      if (SavesStats(tile)) {
        stats_.Store(lines_.First(tile), slot[stats_start_], lines_.Vectors(2, tile.shape),
                     problem_.rows * problem_.inner);
      }
    }
    output_.FreeTensor(slot);
  }

 private:
  static constexpr Along kAlong = kStage == Stage::kColumns ? Along::kColumn : Along::kRow;

  __aicore__ inline bool IsFloat32() const { return problem_.sum_dtype == DType::kFloat32; }
  __aicore__ inline bool HasResidual() const { return problem_.residual_dtype != DType::kAbsent; }

  __aicore__ inline bool Writes(const Tile& tile) const {
    return kStage != Stage::kPartial && tile.last_sweep;
  }

  __aicore__ inline bool WritesSum(const Tile& tile) const {
    return problem_.want_sum && Writes(tile);
  }

  __aicore__ inline bool SavesStats(const Tile& tile) const {
    return problem_.want_stats && (kAlong == Along::kRow ? tile.column : tile.row) == 0;
  }

  __aicore__ inline int32_t PartialFloats() const {
    return kMomentFields * tiling_.segments * kBlockFloats;
  }

  // The norm is of the rounded sum, as it would be if the model added first.
  __aicore__ inline void AddResidual(const Floats& values, const Bytes& residual,
                                     const Tile& tile) {
    const int32_t n = tile.shape.Size();
    vec::Add(values, values, vec::Widen(temporary_, residual, problem_.residual_dtype, n), n);
    if (WritesSum(tile)) {
      result_ = output_.AllocTensor<uint8_t>();
      vec::Round(values, result_[sum_start_], problem_.sum_dtype, n);
    } else if (!IsFloat32()) {
      vec::Round(values, AsBytes(temporary_), problem_.sum_dtype, n);
    }
  }

  __aicore__ inline void Subtract(const Floats& values, const Floats& mean, const Shape& shape) {
    lines_.template WithLines<Op::kSub>(values, values, mean, shape);
  }

  // Divides rather than multiplying by 1 / n, so that a constant line centres to exactly zero.
  __aicore__ inline void Average(const Floats& mean, const Floats& values, const Shape& shape) {
    lines_.ReduceLines(mean, values, shape);
    vec::Div(mean, mean, count_, lines_.Count(shape));
  }

  __aicore__ inline void CentreAndMeasure(const Floats& values, const Tile& tile) {
    const Shape& shape = tile.shape;
    vec::Fill(count_, static_cast<float>(lines_.Length(shape)), lanes_);
    // The last merge left other lines' low parts here.
    if (!Writes(tile)) vec::Fill(moments_.mean_low, 0.0f, lanes_);
    // Only float32 data is fine enough to notice the first mean's rounding error.
    const int32_t means = !problem_.centred ? 0 : IsFloat32() ? 2 : 1;
    for (int32_t index = 0; index < means; ++index) {
      const Floats& mean = index == 0 ? moments_.mean : moments_.mean_low;
      Average(mean, values, shape);
      Subtract(values, mean, shape);
    }
    if (guarded_) {
      vec::Abs(temporary_, values, shape.Size());
      lines_.ReduceLines(moments_.scale, temporary_, shape);
      MagnitudeToScale(moments_.scale, lines_.Count(shape));
      lines_.template WithLines<Op::kDiv>(temporary_, values, moments_.scale, shape);
    } else {
      vec::Fill(moments_.scale, 1.0f, lanes_);
    }
    const Floats& deviations = guarded_ ? temporary_ : values;
    vec::Mul(temporary_, deviations, deviations, shape.Size());
    Average(moments_.variance, temporary_, shape);
    vec::Add(variance_total_, variance_total_, moments_.variance, lines_.Count(shape));
  }

  __aicore__ inline bool VariancesWereFinite() {
    lines_.Reduce(temporary_, variance_total_, FloatRows(1, lanes_));
    const AscendC::TEventID event = GetTPipePtr()->FetchEventID(AscendC::HardEvent::V_S);
    AscendC::SetFlag<AscendC::HardEvent::V_S>(event);
    AscendC::WaitFlag<AscendC::HardEvent::V_S>(event);
    constexpr uint32_t kExponent = 0x7f800000;
    return (temporary_.ReinterpretCast<uint32_t>().GetValue(0) & kExponent) != kExponent;
  }

  // Keeps a tile's moments. At the end of the part, moments_ are those of all its tiles together.
  __aicore__ inline void CollectPiece(const Tile& tile) {
    const PieceMoments pieces(pieces_, tiling_.pieces, lanes_);
    if (lines_.Starts(tile)) piece_count_ = 0;
    pieces.Set(piece_count_++, moments_, count_);
    if (!lines_.Ends(tile) && piece_count_ < tiling_.pieces) return;
    if (piece_count_ > 1) pieces.Merge(piece_count_, moments_, count_, temporary_);
    if (!lines_.Ends(tile)) {
      pieces.Set(0, moments_, count_);
      piece_count_ = 1;
    } else if constexpr (kStage == Stage::kPartial) {
      const Bytes slot = output_.AllocTensor<uint8_t>();
      PieceMoments(AsFloats(slot), 1, lanes_).Set(0, moments_, count_);
      output_.EnQue(slot);
    }
  }

  // Sqrt and Div, because Rsqrt is good to about three digits. Beside a scaled variance, which is
  // at least 2^54, eps no longer matters.
  __aicore__ inline void ComputeRstd(int32_t count) {
    vec::Adds(temporary_, moments_.variance, problem_.eps, count);
    vec::Sqrt(temporary_, temporary_, count);
    vec::Mul(temporary_, temporary_, moments_.scale, count);
    vec::Fill(rstd_, 1.0f, count);
    vec::Div(rstd_, rstd_, temporary_, count);
  }

  __aicore__ inline void Normalise(const Floats& values, const Tile& tile) {
    const Shape& shape = tile.shape;
    const int32_t count = lines_.Count(shape);
    if (lines_.Starts(tile)) ComputeRstd(count);
    lines_.template WithLines<Op::kMul>(values, values, rstd_, shape);
    if (problem_.round_before_weight) {
      vec::Round(values, AsBytes(temporary_), problem_.dtype, shape.Size());
    }
    parameters_.Acquire(tile, temporary_);
    if (parameters_.HasWeight()) parameters_.Scale(values, values, shape);
    if (parameters_.HasBias()) parameters_.Shift(values, shape);
    parameters_.Release(tile);
    if (problem_.activation != Activation::kNone) {
      Gelu(problem_.activation, problem_.out_dtype, temporary_, tiling_.gelu_piece)
          .Value(values, shape.Size());
    }
    if (!WritesSum(tile)) result_ = output_.AllocTensor<uint8_t>();
    vec::Narrow(result_, values, problem_.out_dtype, shape.Size());
    if (SavesStats(tile)) {
      const Floats stats = AsFloats(result_[stats_start_]);
      vec::Add(stats, moments_.mean, moments_.mean_low, count);
      vec::Copy(stats[lines_.Vectors(2, shape).pitch], rstd_, count);
    }
    output_.EnQue(result_);
  }

  const NormTiling& tiling_;
  const NormProblem& problem_;
  GlobalArray x_;
  GlobalArray residual_;
  GlobalArray y_;
  GlobalArray sum_;
  GlobalArray stats_;
  GlobalArray partials_;
  Lines<kAlong> lines_;
  Parameters<kAlong> parameters_;
  int32_t lanes_;
  int32_t residual_start_;
  int32_t partials_start_;
  int32_t stats_start_;
  int32_t sum_start_;
  InputQueue input_;
  OutputQueue output_;
  WorkBuffer widened_buffer_;
  WorkBuffer temporary_buffer_;
  WorkBuffer pieces_buffer_;
  WorkBuffer vectors_buffer_;
  Bytes result_;
  Floats widened_;
  Floats temporary_;
  Floats pieces_;
  Floats vectors_;
  Moments moments_;
  Floats rstd_;
  Floats count_;
  Floats variance_total_;
  int32_t piece_count_ = 0;
  bool guarded_ = false;
};

}  // namespace jumar::ascend
