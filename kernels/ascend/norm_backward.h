// The backward norms. With n the normalised input and g the gradient before the activation:
//
//   dbias = sum of g over the rows,  dweight = sum of g n over the rows,
//   dx = rstd (g w - mean(g w) - n mean(g w n))
//
// n and the activation's input are recomputed in UB. Each part sums its own dweight and dbias in
// UB, and a ReduceSum launch adds those up: no atomics, so results repeat bit for bit.
#pragma once

#include "gelu.h"
#include "global_array.h"
#include "parameters.h"

namespace jumar::ascend {

template <Stage kStage>
class NormBackward {
 public:
  // `dweights` and `dbiases` are float32 [row part][width]. `partials` holds the sums of g w and
  // g w n as [row tile][kGradientSumFields][segment][kLongTileRows]: the partial stage's only
  // output, and an input of the final one.
  __aicore__ inline NormBackward(AscendC::TPipe* pipe, const NormTiling& tiling, GM_ADDR dy,
                                 GM_ADDR x, GM_ADDR weight, GM_ADDR bias, GM_ADDR stats, GM_ADDR dx,
                                 GM_ADDR dweights, GM_ADDR dbiases, GM_ADDR partials)
      : tiling_(tiling),
        problem_(tiling.problem),
        dy_(dy, problem_.dtype),
        x_(x, problem_.dtype),
        stats_(stats, DType::kFloat32),
        dx_(dx, problem_.dtype),
        dweights_(dweights, DType::kFloat32),
        dbiases_(dbiases, DType::kFloat32),
        partials_(partials, DType::kFloat32),
        parameters_(pipe, tiling, weight, bias,
                    HasActivation() ? problem_.bias_dtype : DType::kAbsent),
        rows_(pipe, tiling.buffers),
        lanes_(AlignUp(tiling.grid.tile_rows, kBlockFloats)),
        widest_(PitchOf(tiling.grid.tile_columns, problem_.dtype)),
        tile_bytes_(tiling.grid.tile_rows * widest_ * BytesOf(problem_.dtype)) {
    const Buffers& buffers = tiling.buffers;
    pipe->InitBuffer(input_, 2, buffers.input);
    if (problem_.want_dx) pipe->InitBuffer(output_, buffers.output_count, buffers.output);
    if (SumsColumns()) pipe->InitBuffer(column_sums_, 1, buffers.accumulators);
    wide_x_ = AllocateFloats(pipe, widened_buffer_, buffers.widened);
    if (buffers.widened != 0) wide_dy_ = wide_x_[tiling.grid.tile_rows * widest_];
    temporary_ = AllocateFloats(pipe, temporary_buffer_, buffers.temporary);
    gelu_ = AllocateFloats(pipe, gelu_buffer_, buffers.gelu);
    sums_ = AllocateFloats(pipe, vectors_buffer_, buffers.row_vectors);
  }

  __aicore__ inline void Process() {
    vec::Fill(sums_, 0.0f, kRowVectors * lanes_);
    RunPipeline(*this, tiling_.grid, problem_.dtype);
  }

  // A slot holds x, dy, mean, rstd and, in the final stage, the partial sums.
  __aicore__ inline void CopyIn(const Tile& tile) {
    parameters_.CopyIn(tile);
    const Bytes slot = input_.AllocTensor<uint8_t>();
    x_.LoadTile(slot, tile, problem_.x_pitch);
    dy_.LoadTile(slot[tile_bytes_], tile, problem_.dy_pitch);
    stats_.Load(slot[2 * tile_bytes_], tile.row, tile.shape.rows, 2, problem_.rows);
    if (kStage == Stage::kFinal && problem_.want_dx) {
      partials_.Load(slot[PartialsOffset()], PartialsOf(tile), PartialFloats());
    }
    input_.EnQue(slot);
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const Shape& shape = tile.shape;
    parameters_.Acquire(tile, temporary_);
    Bytes slot = input_.DeQue<uint8_t>();
    const Floats mean = AsFloats(slot[2 * tile_bytes_]);
    const Floats rstd = mean[AlignUp(shape.rows, kBlockFloats)];
    const Floats n = vec::Widen(wide_x_, slot, problem_.dtype, shape.Size());
    const Floats g = vec::Widen(wide_dy_, slot[tile_bytes_], problem_.dtype, shape.Size());
    rows_.WithRows<Op::kSub>(n, n, mean, shape);
    rows_.WithRows<Op::kMul>(n, n, rstd, shape);
    if (HasActivation()) ApplySlope(g, n, shape);
    if (SumsColumns()) SumColumns(g, n, tile);
    if (problem_.want_dx) {
      if (parameters_.HasWeight()) parameters_.Scale(g, g, shape);
      if constexpr (kStage == Stage::kFinal) {
        MergeSums(AsFloats(slot[PartialsOffset()]));
      } else {
        SumRows(g, n, shape);
      }
      if constexpr (kStage == Stage::kPartial) {
        CollectSums(tile);
      } else {
        ComputeDx(g, n, rstd, shape);
      }
    }
    input_.FreeTensor(slot);
    parameters_.Release(tile);
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (problem_.want_dx && (kStage != Stage::kPartial || tile.right)) {
      Bytes slot = output_.DeQue<uint8_t>();
      if constexpr (kStage == Stage::kPartial) {
        partials_.Store(PartialsOf(tile) + tile.column_part * kBlockFloats, slot, kBlockFloats,
                        kGradientSumFields, tiling_.segments * kBlockFloats);
      } else {
        dx_.StoreTile(slot, tile, problem_.width);
      }
      output_.FreeTensor(slot);
    }
    if (SumsColumns() && tile.bottom) {
      Bytes slot = column_sums_.DeQue<uint8_t>();
      const int64_t offset = tile.row_part * problem_.width + tile.column;
      if (problem_.want_dweight) dweights_.Store(offset, slot, tile.shape.columns);
      if (problem_.want_dbias)
        dbiases_.Store(offset, slot[widest_ * sizeof(float)], tile.shape.columns);
      column_sums_.FreeTensor(slot);
    }
  }

 private:
  __aicore__ inline bool HasActivation() const { return problem_.activation != Activation::kNone; }

  __aicore__ inline bool SumsColumns() const {
    return kStage != Stage::kPartial && (problem_.want_dweight || problem_.want_dbias);
  }

  __aicore__ inline int32_t PartialFloats() const {
    return kGradientSumFields * tiling_.segments * kBlockFloats;
  }

  __aicore__ inline int64_t PartialsOf(const Tile& tile) const {
    return tile.row / tiling_.grid.tile_rows * PartialFloats();
  }

  __aicore__ inline int32_t PartialsOffset() const { return 2 * tile_bytes_ + 2 * kBlockBytes; }

  __aicore__ inline void ApplySlope(const Floats& g, const Floats& n, const Shape& shape) {
    if (parameters_.HasWeight()) {
      parameters_.Scale(temporary_, n, shape);
    } else {
      vec::Copy(temporary_, n, shape.Size());
    }
    if (parameters_.HasBias()) parameters_.Shift(temporary_, shape);
    Gelu(tiling_, gelu_).Slope(temporary_, shape.Size());
    vec::Mul(g, g, temporary_, shape.Size());
  }

  __aicore__ inline void SumColumns(const Floats& g, const Floats& n, const Tile& tile) {
    const Shape& shape = tile.shape;
    if (tile.top) {
      accumulators_ = column_sums_.AllocTensor<float>();
      vec::Fill(accumulators_, 0.0f, 2 * widest_);
    }
    if (problem_.want_dweight) {
      vec::Mul(temporary_, g, n, shape.Size());
      FoldRows(temporary_, shape);
      vec::Add(accumulators_, accumulators_, temporary_, shape.pitch);
    }
    if (problem_.want_dbias) {
      // The first fold goes into the temporary, because g is still needed.
      const Floats dbias = accumulators_[widest_];
      const Shape pairs = {shape.rows / 2, shape.columns, shape.pitch};
      if (shape.rows % 2 != 0) vec::Add(dbias, dbias, g[2 * pairs.Size()], shape.pitch);
      if (pairs.rows > 0) {
        vec::Add(temporary_, g, g[pairs.Size()], pairs.Size());
        FoldRows(temporary_, pairs);
        vec::Add(dbias, dbias, temporary_, shape.pitch);
      }
    }
    if (tile.bottom) column_sums_.EnQue(accumulators_);
  }

  // sums_ holds each row's sum of g w, then from lanes_ on its sum of g w n.
  __aicore__ inline void SumRows(const Floats& g, const Floats& n, const Shape& shape) {
    rows_.Sum(sums_, g, shape);
    vec::Mul(temporary_, g, n, shape.Size());
    rows_.Sum(sums_[lanes_], temporary_, shape);
  }

  __aicore__ inline void CollectSums(const Tile& tile) {
    if (tile.left) {
      accumulators_ = output_.AllocTensor<float>();
      vec::Copy(accumulators_, sums_, 2 * lanes_);
    } else {
      vec::Add(accumulators_, accumulators_, sums_, 2 * lanes_);
    }
    if (tile.right) output_.EnQue(accumulators_);
  }

  __aicore__ inline void MergeSums(const Floats& partials) {
    const Shape segments = {tiling_.segments, kBlockFloats, kBlockFloats};
    for (int32_t field = 0; field < kGradientSumFields; ++field) {
      FoldRows(partials[field * segments.Size()], segments);
      vec::Copy(sums_[field * lanes_], partials[field * segments.Size()], kBlockFloats);
    }
  }

  __aicore__ inline void ComputeDx(const Floats& g, const Floats& n, const Floats& rstd,
                                   const Shape& shape) {
    vec::Muls(sums_, sums_, tiling_.inverse_width, 2 * lanes_);
    rows_.WithRows<Op::kSub>(g, g, sums_, shape);
    rows_.WithRows<Op::kMul>(n, n, sums_[lanes_], shape);
    vec::Sub(g, g, n, shape.Size());
    rows_.WithRows<Op::kMul>(g, g, rstd, shape);
    const Bytes slot = output_.AllocTensor<uint8_t>();
    vec::Narrow(slot, g, problem_.dtype, shape.Size());
    output_.EnQue(slot);
  }

  const NormTiling& tiling_;
  const NormProblem& problem_;
  GlobalArray dy_;
  GlobalArray x_;
  GlobalArray stats_;
  GlobalArray dx_;
  GlobalArray dweights_;
  GlobalArray dbiases_;
  GlobalArray partials_;
  Parameters parameters_;
  RowOps rows_;
  int32_t lanes_;
  int32_t widest_;
  int32_t tile_bytes_;
  InputQueue input_;
  OutputQueue output_;
  OutputQueue column_sums_;
  WorkBuffer widened_buffer_;
  WorkBuffer temporary_buffer_;
  WorkBuffer gelu_buffer_;
  WorkBuffer vectors_buffer_;
  Floats wide_x_;
  Floats wide_dy_;
  Floats temporary_;
  Floats gelu_;
  Floats sums_;
  Floats accumulators_;
};

}  // namespace jumar::ascend
