// The forward norms. A tile is widened to float32, centred, scaled and activated without leaving
// UB, and its statistics never leave the vector pipe.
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
                                GM_ADDR weight, GM_ADDR bias, GM_ADDR y, GM_ADDR stats,
                                GM_ADDR partials)
      : tiling_(tiling),
        problem_(tiling.problem),
        x_(x, problem_.dtype),
        y_(y, problem_.dtype),
        stats_(stats, DType::kFloat32),
        partials_(partials, DType::kFloat32),
        parameters_(pipe, tiling, weight, bias, problem_.bias_dtype),
        rows_(pipe, tiling.buffers),
        lanes_(AlignUp(tiling.grid.tile_rows, kBlockFloats)),
        tile_bytes_(tiling.grid.tile_rows * PitchOf(tiling.grid.tile_columns, problem_.dtype) *
                    BytesOf(problem_.dtype)) {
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
      RunPipeline(*this, tiling_.grid, problem_.dtype);
      const bool can_overflow = kStage != Stage::kFinal && problem_.dtype != DType::kFloat16;
      if (guarded_ || !can_overflow || VariancesWereFinite()) return;
      AscendC::PipeBarrier<PIPE_ALL>();
    }
  }

  __aicore__ inline void CopyIn(const Tile& tile) {
    parameters_.CopyIn(tile);
    const Bytes slot = input_.AllocTensor<uint8_t>();
    x_.LoadTile(slot, tile, problem_.x_pitch);
    if (kStage == Stage::kFinal && tile.left) {
      partials_.Load(slot[tile_bytes_], tile.row_part * PartialFloats(), PartialFloats());
    }
    input_.EnQue(slot);
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const Shape& shape = tile.shape;
    parameters_.Acquire(tile, temporary_);
    Bytes slot = input_.DeQue<uint8_t>();
    const Floats values = vec::Widen(widened_, slot, problem_.dtype, shape.Size());
    if constexpr (kStage == Stage::kFinal) {
      if (tile.left) {
        PieceMoments(AsFloats(slot[tile_bytes_]), tiling_.segments)
            .Merge(tiling_.segments, moments_, count_, temporary_);
      }
      rows_.WithRows<Op::kSub>(values, values, moments_.mean, shape);
      if (IsFloat32()) rows_.WithRows<Op::kSub>(values, values, moments_.mean_low, shape);
    } else {
      CentreAndMeasure(values, shape);
    }
    if constexpr (kStage == Stage::kPartial) {
      CollectPiece(tile);
    } else {
      Normalise(values, tile);
    }
    input_.FreeTensor(slot);
    parameters_.Release(tile);
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (kStage == Stage::kPartial && !tile.right) return;
    Bytes slot = output_.DeQue<uint8_t>();
    if constexpr (kStage == Stage::kPartial) {
      partials_.Store(tile.row_part * PartialFloats() + tile.column_part * kBlockFloats, slot,
                      kBlockFloats, kMomentFields, tiling_.segments * kBlockFloats);
    } else {
      y_.StoreTile(slot, tile, problem_.width);
      if (SavesStats(tile))
        stats_.Store(tile.row, slot[tile_bytes_], tile.shape.rows, 2, problem_.rows);
    }
    output_.FreeTensor(slot);
  }

 private:
  __aicore__ inline bool IsFloat32() const { return problem_.dtype == DType::kFloat32; }

  __aicore__ inline bool SavesStats(const Tile& tile) const {
    return problem_.want_stats && tile.column == 0;
  }

  __aicore__ inline int32_t PartialFloats() const {
    return kMomentFields * tiling_.segments * kBlockFloats;
  }

  // Divides rather than multiplying by 1 / n, so that a constant row centres to exactly zero.
  __aicore__ inline void SubtractMean(const Floats& mean, const Floats& values,
                                      const Shape& shape) {
    rows_.Sum(mean, values, shape);
    vec::Div(mean, mean, count_, shape.rows);
    rows_.WithRows<Op::kSub>(values, values, mean, shape);
  }

  __aicore__ inline void CentreAndMeasure(const Floats& values, const Shape& shape) {
    vec::Fill(count_, static_cast<float>(shape.columns), lanes_);
    SubtractMean(moments_.mean, values, shape);
    // Only float32 data is fine enough to notice the first mean's rounding error.
    if (IsFloat32()) {
      SubtractMean(moments_.mean_low, values, shape);
    } else if (kStage == Stage::kPartial) {
      vec::Fill(moments_.mean_low, 0.0f, lanes_);  // the last merge left other rows' here
    }
    if (guarded_) {
      vec::Abs(temporary_, values, shape.Size());
      rows_.Sum(moments_.scale, temporary_, shape);
      MagnitudeToScale(moments_.scale, shape.rows);
      rows_.WithRows<Op::kDiv>(temporary_, values, moments_.scale, shape);
    } else {
      vec::Fill(moments_.scale, 1.0f, lanes_);
    }
    const Floats& deviations = guarded_ ? temporary_ : values;
    vec::Mul(temporary_, deviations, deviations, shape.Size());
    rows_.Sum(moments_.variance, temporary_, shape);
    vec::Div(moments_.variance, moments_.variance, count_, shape.rows);
    vec::Add(variance_total_, variance_total_, moments_.variance, shape.rows);
  }

  __aicore__ inline bool VariancesWereFinite() {
    const Shape lanes = {1, lanes_, lanes_};
    rows_.Sum(temporary_, variance_total_, lanes);
    const AscendC::TEventID event = GetTPipePtr()->FetchEventID(AscendC::HardEvent::V_S);
    AscendC::SetFlag<AscendC::HardEvent::V_S>(event);
    AscendC::WaitFlag<AscendC::HardEvent::V_S>(event);
    constexpr uint32_t kExponent = 0x7f800000;
    return (temporary_.ReinterpretCast<uint32_t>().GetValue(0) & kExponent) != kExponent;
  }

  // Keeps a tile's moments, and at the end of the part queues those of all its tiles together.
  __aicore__ inline void CollectPiece(const Tile& tile) {
    const PieceMoments pieces(pieces_, kMaxSegments);
    if (tile.left) piece_count_ = 0;
    pieces.Set(piece_count_++, moments_, count_);
    if (!tile.right && piece_count_ < kMaxSegments) return;
    if (piece_count_ > 1) pieces.Merge(piece_count_, moments_, count_, temporary_);
    if (tile.right) {
      const Bytes slot = output_.AllocTensor<uint8_t>();
      PieceMoments(AsFloats(slot), 1).Set(0, moments_, count_);
      output_.EnQue(slot);
    } else {
      pieces.Set(0, moments_, count_);
      piece_count_ = 1;
    }
  }

  // Sqrt and Div, because Rsqrt is good to about three digits. Beside a scaled variance, which is
  // at least 2^54, eps no longer matters.
  __aicore__ inline void ComputeRstd(int32_t rows) {
    vec::Adds(temporary_, moments_.variance, problem_.eps, rows);
    vec::Sqrt(temporary_, temporary_, rows);
    vec::Mul(temporary_, temporary_, moments_.scale, rows);
    vec::Fill(rstd_, 1.0f, rows);
    vec::Div(rstd_, rstd_, temporary_, rows);
  }

  __aicore__ inline void Normalise(const Floats& values, const Tile& tile) {
    const Shape& shape = tile.shape;
    if (tile.left) ComputeRstd(shape.rows);
    rows_.WithRows<Op::kMul>(values, values, rstd_, shape);
    if (parameters_.HasWeight()) parameters_.Scale(values, values, shape);
    if (parameters_.HasBias()) parameters_.Shift(values, shape);
    if (problem_.activation != Activation::kNone) {
      Gelu(tiling_, temporary_).Value(values, shape.Size());
    }
    const Bytes slot = output_.AllocTensor<uint8_t>();
    vec::Narrow(slot, values, problem_.dtype, shape.Size());
    if (SavesStats(tile)) {
      const Floats stats = AsFloats(slot[tile_bytes_]);
      vec::Add(stats, moments_.mean, moments_.mean_low, shape.rows);
      vec::Copy(stats[AlignUp(shape.rows, kBlockFloats)], rstd_, shape.rows);
    }
    output_.EnQue(slot);
  }

  const NormTiling& tiling_;
  const NormProblem& problem_;
  GlobalArray x_;
  GlobalArray y_;
  GlobalArray stats_;
  GlobalArray partials_;
  Parameters parameters_;
  RowOps rows_;
  int32_t lanes_;
  int32_t tile_bytes_;
  InputQueue input_;
  OutputQueue output_;
  WorkBuffer widened_buffer_;
  WorkBuffer temporary_buffer_;
  WorkBuffer pieces_buffer_;
  WorkBuffer vectors_buffer_;
  Floats widened_;
  Floats temporary_;
  Floats pieces_;
  Floats vectors_;
  RowMoments moments_;
  Floats rstd_;
  Floats count_;
  Floats variance_total_;
  int32_t piece_count_ = 0;
  bool guarded_ = false;
};

}  // namespace jumar::ascend
