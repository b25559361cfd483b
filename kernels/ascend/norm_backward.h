// The backward norms. With n the normalised input and g the gradient before the activation:
//
//   dbias = sum of g over the lines,  dweight = sum of g n over the lines,
//   dx = rstd (g w - mean(g w) - n mean(g w n)) + dsum
//
// Only a centred norm has the first mean. n and the activation's input are recomputed in UB. Each
// part sums its own dweight and dbias in UB, and a ReduceSum launch adds those up: no atomics, so
// results repeat bit for bit.
#pragma once

#include "gelu.h"
#include "global_array.h"
#include "parameters.h"

namespace jumar::ascend {

template <Stage kStage>
class NormBackward {
 public:
  // `dweights` and `dbiases` are float32 [part][width]. `partials` holds the sums of g w and g w n
  // as [row tile][kGradientSumFields][segment][kLongTileRows]: the partial stage's only output, and
  // an input of the final one.
  __aicore__ inline NormBackward(AscendC::TPipe* pipe, const NormTiling& tiling, GM_ADDR dy,
                                 GM_ADDR dsum, GM_ADDR x, GM_ADDR weight, GM_ADDR bias,
                                 GM_ADDR stats, GM_ADDR dx, GM_ADDR dweights, GM_ADDR dbiases,
                                 GM_ADDR partials)
      : tiling_(tiling),
        problem_(tiling.problem),
        dy_(dy, problem_.out_dtype),
        dsum_(dsum, problem_.residual_dtype),
        x_(x, problem_.dtype),
        stats_(stats, DType::kFloat32),
        dx_(dx, problem_.dtype),
        dweights_(dweights, DType::kFloat32),
        dbiases_(dbiases, DType::kFloat32),
        partials_(partials, DType::kFloat32),
        lines_(pipe, tiling.grid, tiling.buffers),
        parameters_(pipe, tiling, lines_, weight, bias,
                    HasActivation() ? problem_.bias_dtype : DType::kAbsent),
        lanes_(lines_.Lanes()) {
    const int32_t elements = TileElements(tiling.grid);
    dy_start_ = elements * BytesOf(problem_.dtype);
    stats_start_ = dy_start_ + elements * BytesOf(problem_.out_dtype);
    dsum_start_ = stats_start_ + 2 * lanes_ * BytesOf(DType::kFloat32);
    partials_start_ = dsum_start_ + elements * BytesOf(problem_.residual_dtype);

    const Buffers& buffers = tiling.buffers;
    pipe->InitBuffer(input_, 2, buffers.input);
    if (problem_.want_dx) pipe->InitBuffer(output_, buffers.output_count, buffers.output);
    if (buffers.accumulators != 0) pipe->InitBuffer(parameter_sums_, 1, buffers.accumulators);
    wide_x_ = wide_dy_ = AllocateFloats(pipe, widened_buffer_, buffers.widened);
    if (problem_.dtype != DType::kFloat32 && problem_.out_dtype != DType::kFloat32) {
      wide_dy_ = wide_x_[elements];
    }
    temporary_ = AllocateFloats(pipe, temporary_buffer_, buffers.temporary);
    gelu_ = AllocateFloats(pipe, gelu_buffer_, buffers.gelu);
    sums_ = AllocateFloats(pipe, vectors_buffer_, buffers.row_vectors);
  }

  __aicore__ inline void Process() {
    vec::Fill(sums_, 0.0f, kRowVectors * lanes_);
    RunPipeline(*this, tiling_.grid);
  }

  // A slot holds x, dy, mean, rstd, dsum and, in the final stage, the partial sums.
  __aicore__ inline void CopyIn(const Tile& tile) {
    parameters_.CopyIn(tile);
    const Bytes slot = input_.AllocTensor<uint8_t>();
    x_.LoadTile(slot, tile, problem_.x_pitch);
    dy_.LoadTile(slot[dy_start_], tile, problem_.dy_pitch);
    stats_.Load(slot[stats_start_], lines_.First(tile), lines_.Vectors(2, tile.shape),
                problem_.rows * problem_.inner);
    if (AddsDsum(tile)) dsum_.LoadTile(slot[dsum_start_], tile, problem_.residual_pitch);
    if (kStage == Stage::kFinal && problem_.want_dx) {
      partials_.Load(slot[partials_start_], PartialsOf(tile), FloatRows(1, PartialFloats()));
    }
    input_.EnQue(slot);
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const Shape& shape = tile.shape;
    parameters_.Acquire(tile, temporary_);
    Bytes slot = input_.DeQue<uint8_t>();
    const Floats mean = AsFloats(slot[stats_start_]);
    const Floats rstd = mean[lines_.Vectors(2, shape).pitch];
    const Floats n = vec::Widen(wide_x_, slot, problem_.dtype, shape.Size());
    const Floats g = vec::Widen(wide_dy_, slot[dy_start_], problem_.out_dtype, shape.Size());
    if (problem_.centred) lines_.template WithLines<Op::kSub>(n, n, mean, shape);
    lines_.template WithLines<Op::kMul>(n, n, rstd, shape);
    if (HasActivation()) ApplySlope(g, n, shape);
    if (SumsParameters(tile)) SumParameters(g, n, tile);
    if (problem_.want_dx) {
      if (parameters_.HasWeight()) parameters_.Scale(g, g, shape);
      if constexpr (kStage == Stage::kFinal) {
        MergeSums(AsFloats(slot[partials_start_]));
      } else if (tile.first_sweep) {
        SumLines(g, n, tile);
      }
      if (WritesDx(tile)) ComputeDx(g, n, rstd, slot, tile);
      if (PassesSumsOn(tile)) {
        const Floats result = output_.AllocTensor<float>();
        vec::Copy(result, sums_, 2 * lanes_);
        output_.EnQue(result);
      }
    }
    input_.FreeTensor(slot);
    parameters_.Release(tile);
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (WritesDx(tile) || PassesSumsOn(tile)) {
      Bytes slot = output_.DeQue<uint8_t>();
      if constexpr (kStage == Stage::kPartial) {
        partials_.Store(PartialsOf(tile) + tile.column_part * kBlockFloats, slot,
                        FloatRows(kGradientSumFields, kBlockFloats),
                        tiling_.segments * kBlockFloats);
      } else {
        dx_.StoreTile(slot, tile, tiling_.grid.columns);
      }
      output_.FreeTensor(slot);
    }
    if (SumsParameters(tile) && (!kAlongRow || tile.bottom)) {
      Bytes slot = parameter_sums_.DeQue<uint8_t>();
      const int64_t panel = tile.batch * tiling_.grid.column_parts + tile.column_part;
      const int64_t offset = kAlongRow ? tile.row_part * problem_.width + tile.column
                                       : panel * problem_.width + tile.row;
      const Shape positions = FloatRows(1, lines_.Length(tile.shape));
      if (problem_.want_dweight) dweights_.Store(offset, slot, positions);
      if (problem_.want_dbias) dbiases_.Store(offset, slot[DbiasStart()], positions);
      parameter_sums_.FreeTensor(slot);
    }
  }

 private:
  static constexpr bool kAlongRow = kStage != Stage::kColumns;
  static constexpr Along kAlong = kAlongRow ? Along::kRow : Along::kColumn;

  __aicore__ inline bool HasActivation() const { return problem_.activation != Activation::kNone; }

  __aicore__ inline bool SumsParameters(const Tile& tile) const {
    return tiling_.buffers.accumulators != 0 && tile.first_sweep;
  }

  __aicore__ inline bool WritesDx(const Tile& tile) const {
    return kStage != Stage::kPartial && problem_.want_dx && tile.last_sweep;
  }

  __aicore__ inline bool AddsDsum(const Tile& tile) const {
    return problem_.residual_dtype != DType::kAbsent && WritesDx(tile);
  }

  __aicore__ inline bool PassesSumsOn(const Tile& tile) const {
    return kStage == Stage::kPartial && tile.right;
  }

  __aicore__ inline int32_t PartialFloats() const {
    return kGradientSumFields * tiling_.segments * kBlockFloats;
  }

  __aicore__ inline int64_t PartialsOf(const Tile& tile) const {
    return tile.row / tiling_.grid.tile_rows * PartialFloats();
  }

  __aicore__ inline uint32_t DbiasStart() const {
    return problem_.want_dweight ? tiling_.buffers.accumulators / 2 : 0;
  }

  __aicore__ inline void ApplySlope(const Floats& g, const Floats& n, const Shape& shape) {
    if (parameters_.HasWeight()) {
      parameters_.Scale(temporary_, n, shape);
    } else {
      vec::Copy(temporary_, n, shape.Size());
    }
    if (parameters_.HasBias()) parameters_.Shift(temporary_, shape);
    Gelu(problem_.activation, DType::kFloat32, gelu_, tiling_.gelu_piece)
        .Slope(temporary_, shape.Size());
    vec::Mul(g, g, temporary_, shape.Size());
  }

  // Along rows, the sums gather down a part. Down columns, each tile has positions of its own.
  __aicore__ inline void SumParameters(const Floats& g, const Floats& n, const Tile& tile) {
    if (!kAlongRow || tile.top) accumulators_ = parameter_sums_.AllocTensor<uint8_t>();
    if (problem_.want_dweight) {
      vec::Mul(temporary_, g, n, tile.shape.Size());
      SumPositions(AsFloats(accumulators_), temporary_, tile);
    }
    if (problem_.want_dbias) SumPositions(AsFloats(accumulators_[DbiasStart()]), g, tile);
    if (!kAlongRow || tile.bottom) parameter_sums_.EnQue(accumulators_);
  }

  __aicore__ inline void SumPositions(const Floats& totals, const Floats& terms, const Tile& tile) {
    if constexpr (kAlongRow) {
      const Floats sums = FoldRows(temporary_, terms, tile.shape);
      if (tile.top) return vec::Copy(totals, sums, tile.shape.pitch);
      vec::Add(totals, totals, sums, tile.shape.pitch);
    } else {
      lines_.Reduce(totals, terms, tile.shape);
    }
  }

  // sums_ holds each line's sum of g w, and from lanes_ on its sum of g w n.
  __aicore__ inline void SumLines(const Floats& g, const Floats& n, const Tile& tile) {
    const Floats sums = lines_.Starts(tile) ? sums_ : sums_[2 * lanes_];
    if (problem_.centred) lines_.ReduceLines(sums, g, tile.shape);
    vec::Mul(temporary_, g, n, tile.shape.Size());
    lines_.ReduceLines(sums[lanes_], temporary_, tile.shape);
    if (!lines_.Starts(tile)) vec::Add(sums_, sums_, sums, 2 * lanes_);
  }

  __aicore__ inline void MergeSums(const Floats& partials) {
    const Shape segments = FloatRows(tiling_.segments, kBlockFloats);
    for (int32_t field = 0; field < kGradientSumFields; ++field) {
      const Floats parts = partials[field * segments.Size()];
      vec::Copy(sums_[field * lanes_], FoldRows(parts, parts, segments), kBlockFloats);
    }
  }

  __aicore__ inline void ComputeDx(const Floats& g, const Floats& n, const Floats& rstd,
                                   const Bytes& input, const Tile& tile) {
    const Shape& shape = tile.shape;
    const Floats means = sums_[4 * lanes_];
    vec::Muls(means, sums_, tiling_.inverse_width, 2 * lanes_);
    if (problem_.centred) lines_.template WithLines<Op::kSub>(g, g, means, shape);
    lines_.template WithLines<Op::kMul>(n, n, means[lanes_], shape);
    vec::Sub(g, g, n, shape.Size());
    lines_.template WithLines<Op::kMul>(g, g, rstd, shape);
    if (AddsDsum(tile)) {
      const Floats dsum =
          vec::Widen(temporary_, input[dsum_start_], problem_.residual_dtype, shape.Size());
      vec::Add(g, g, dsum, shape.Size());
    }
    const Bytes slot = output_.AllocTensor<uint8_t>();
    vec::Narrow(slot, g, problem_.dtype, shape.Size());
    output_.EnQue(slot);
  }

  const NormTiling& tiling_;
  const NormProblem& problem_;
  GlobalArray dy_;
  GlobalArray dsum_;
  GlobalArray x_;
  GlobalArray stats_;
  GlobalArray dx_;
  GlobalArray dweights_;
  GlobalArray dbiases_;
  GlobalArray partials_;
  Lines<kAlong> lines_;
  Parameters<kAlong> parameters_;
  int32_t lanes_;
  int32_t dy_start_;
  int32_t stats_start_;
  int32_t dsum_start_;
  int32_t partials_start_;
  InputQueue input_;
  OutputQueue output_;
  OutputQueue parameter_sums_;
  WorkBuffer widened_buffer_;
  WorkBuffer temporary_buffer_;
  WorkBuffer gelu_buffer_;
  WorkBuffer vectors_buffer_;
  Bytes accumulators_;
  Floats wide_x_;
  Floats wide_dy_;
  Floats temporary_;
  Floats gelu_;
  Floats sums_;
};

}  // namespace jumar::ascend
