// In a backward norm, n is the normalised input and g the gradient before the activation:
//
//   dbias = sum of g over the lines,  dweight = sum of g n over the lines,
//   dx = rstd (g w - mean(g w) - n mean(g w n)) + dsum
//
// Only a centred norm has the first mean. n and the activation's input are recomputed in UB. Each
// part sums its own dweight and dbias in UB, and a ReduceSum launch adds those up: no atomics, so
// results repeat bit for bit. An adaptive norm first takes the gradient back through its scale.
#pragma once

#include "gelu.h"
#include "global_array.h"
#include "modulation.h"
#include "parameters.h"

namespace jumar::ascend {

template <Stage kStage, bool kIsAdaptive = false>
class NormBackward {
 public:
  // `dweights` and `dbiases` are [part][width]. `partials` holds the sums of g w and g w n
  // as [row tile][kGradientSumFields][segment][kLongTileRows]: the partial stage's only output, and
  // an input of the final one. `dscales` and `dshifts` are [row part][sample][width], or
  // [row][width] if each token has its own.
  __aicore__ inline NormBackward(Memory& memory, const NormTiling& tiling, GM_ADDR dy, GM_ADDR dsum,
                                 GM_ADDR x, GM_ADDR weight, GM_ADDR bias, GM_ADDR stats, GM_ADDR dx,
                                 GM_ADDR dweights, GM_ADDR dbiases, GM_ADDR partials,
                                 GM_ADDR scale = nullptr, GM_ADDR dscales = nullptr,
                                 GM_ADDR dshifts = nullptr)
      : tiling_(tiling),
        problem_(tiling.problem),
        dy_(dy, problem_.out_dtype),
        dsum_(dsum, problem_.residual_dtype),
        x_(x, problem_.dtype),
        stats_(stats, DType::kFloat32),
        dx_(dx, problem_.dtype),
        dweights_(dweights, tiling.dweights_dtype),
        dbiases_(dbiases, tiling.dbiases_dtype),
        partials_(partials, DType::kFloat32),
        dscales_(dscales, tiling.dscales_dtype),
        dshifts_(dshifts, tiling.dshifts_dtype),
        memory_(memory),
        lines_(memory_, tiling.grid),
        parameters_(memory_.parameters, tiling, lines_, weight, bias,
                    HasActivation() || SumsScale() ? problem_.bias_dtype : DType::kAbsent),
        modulation_(memory_.late_input, tiling, scale, nullptr, DType::kAbsent),
        lanes_(lines_.Lanes()),
        g_(memory_.values),
        n_(memory_.operand),
        sums_(memory_.row_vectors),
        mean_(sums_[6 * lanes_]) {
    const int32_t elements = TileElements(tiling.grid);
    dy_start_ = elements * BytesOf(problem_.dtype);
    stats_start_ = dy_start_ + elements * BytesOf(problem_.out_dtype);
    partials_start_ = stats_start_ + 2 * lanes_ * BytesOf(DType::kFloat32);
  }

  __aicore__ inline void Process() {
    vec::Fill(sums_, 0.0f, kRowVectors * lanes_);
    RunPipeline(*this, tiling_.grid);
  }

  // A slot holds x, dy, mean, rstd and, in the final stage, the partial sums.
  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    x_.LoadTile(slot, tile, problem_.x_pitch);
    dy_.LoadTile(slot[dy_start_], tile, problem_.dy_pitch);
    if (HasNewLines(tile)) {
      stats_.Load(slot[stats_start_], lines_.First(tile), lines_.Vectors(2, tile.shape),
                  problem_.rows * problem_.inner);
    }
    if (kStage == Stage::kFinal && problem_.want_dx) {
      partials_.Load(slot[partials_start_], PartialsOf(tile), FloatRows(1, PartialFloats()));
    }
    memory_.input.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    parameters_.CopyIn(tile);
    if constexpr (kIsAdaptive) modulation_.CopyIn(tile);
    if (AddsDsum(tile)) {
      const Bytes dsum = memory_.late_input.Alloc();
      dsum_.LoadTile(dsum, tile, problem_.residual_pitch);
      memory_.late_input.EnQue();
    }
    const Bytes slot = memory_.input.DeQue();
    x_.ReadInto(n_, slot, tile.shape);
    dy_.ReadInto(g_, slot[dy_start_], tile.shape);
    if (HasNewLines(tile))
      stats_.ReadInto(mean_, slot[stats_start_], lines_.Vectors(2, tile.shape));
    if (kStage == Stage::kFinal && problem_.want_dx) MergeSums(AsFloats(slot[partials_start_]));
    memory_.input.Free();
  }

  // The output buffer is the scratch until it takes the result, which leaves room for larger tiles.
  __aicore__ inline void Compute(const Tile& tile) {
    const Shape& shape = tile.shape;
    const Floats rstd = mean_[lines_.Vectors(2, shape).pitch];
    if (problem_.centred) lines_.template WithLines<Op::kSub>(n_, n_, mean_, shape);
    lines_.template WithLines<Op::kMul>(n_, n_, rstd, shape);
    scratch_ = AsFloats(memory_.output.Alloc());
    parameters_.Acquire(tile, scratch_);
    if (HasActivation()) ApplySlope(shape);
    if constexpr (kIsAdaptive) {
      if (tiling_.buffers.early_output != 0) SumModulation(tile);
      modulation_.Apply(g_, scratch_, tile);
    }
    if (SumsParameters(tile)) SumParameters(tile);
    if (problem_.want_dx && parameters_.HasWeight()) parameters_.Scale(g_, g_, shape);
    parameters_.Release(tile);
    if (problem_.want_dx && kStage != Stage::kFinal && tile.first_sweep) SumLines(tile);
    if (WritesDx(tile)) {
      ComputeDx(rstd, tile);
    } else if (PassesSumsOn(tile)) {
      vec::Copy(scratch_, sums_, 2 * lanes_);
    } else {
      return memory_.output.Free();
    }
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (WritesDx(tile) || PassesSumsOn(tile)) {
      const Bytes slot = memory_.output.DeQue();
      if constexpr (kStage == Stage::kPartial) {
        partials_.Store(PartialsOf(tile) + tile.column_part * kBlockFloats, slot,
                        FloatRows(kGradientSumFields, kBlockFloats),
                        tiling_.segments * kBlockFloats);
      } else {
        dx_.StoreTile(slot, tile, tiling_.grid.columns);
      }
      memory_.output.Free();
    }
    if (SumsParameters(tile) && (!kAlongRow || tile.bottom)) {
      const Bytes slot = memory_.accumulators.DeQue();
      const int64_t panel = tile.batch * tiling_.grid.column_parts + tile.column_part;
      const int64_t offset = kAlongRow ? PartOf(tile) * problem_.width + tile.column
                                       : panel * problem_.width + tile.row;
      const int32_t length = lines_.Length(tile.shape);
      const Shape positions = {1, length, AlignUp(length, 2 * kBlockFloats)};
      if (problem_.want_dweight) dweights_.Store(offset, slot, positions);
      if (problem_.want_dbias) dbiases_.Store(offset, slot[DbiasStart()], positions);
      memory_.accumulators.Free();
    }
  }

 private:
  static constexpr bool kAlongRow = kStage != Stage::kColumns;
  static constexpr Along kAlong = kAlongRow ? Along::kRow : Along::kColumn;

  __aicore__ inline bool HasActivation() const {
    return !kIsAdaptive && problem_.activation != Activation::kNone;
  }
  __aicore__ inline bool SumsScale() const {
    return kIsAdaptive && kStage != Stage::kPartial && problem_.want_dscale;
  }

  // Only an adaptive norm has several batches of rows.
  __aicore__ inline int64_t PartOf(const Tile& tile) const {
    return kIsAdaptive ? tile.row_part * tiling_.grid.batches + tile.batch : tile.row_part;
  }

  __aicore__ inline bool HasNewLines(const Tile& tile) const {
    return kStage == Stage::kFinal || (lines_.Starts(tile) && tile.first_sweep);
  }

  __aicore__ inline bool SumsParameters(const Tile& tile) const {
    return tiling_.buffers.accumulators != 0 && tile.first_sweep;
  }

  __aicore__ inline bool WritesDx(const Tile& tile) const {
    return kStage != Stage::kPartial && problem_.want_dx && tile.last_sweep;
  }

  __aicore__ inline bool AddsDsum(const Tile& tile) const {
    return !kIsAdaptive && problem_.residual_dtype != DType::kAbsent && WritesDx(tile);
  }

  __aicore__ inline bool PassesSumsOn(const Tile& tile) const {
    return kStage == Stage::kPartial && tile.right;
  }

  __aicore__ inline int32_t PartialFloats() const {
    return kGradientSumFields * tiling_.segments * kBlockFloats;
  }

  __aicore__ inline int64_t PartialsOf(const Tile& tile) const {
    const int64_t index = tile.row / tiling_.grid.tile_rows;
    return (kIsAdaptive ? index * tiling_.grid.batches + tile.batch : index) * PartialFloats();
  }

  __aicore__ inline uint32_t DbiasStart() const {
    return problem_.want_dweight ? tiling_.buffers.accumulators / 2 : 0;
  }

  // Leaves n w + b in the scratch.
  __aicore__ inline void Affine(const Shape& shape) {
    if (parameters_.HasWeight()) {
      parameters_.Scale(scratch_, n_, shape);
    } else {
      vec::Copy(scratch_, n_, shape.Size());
    }
    if (parameters_.HasBias()) parameters_.Shift(scratch_, shape);
  }

  __aicore__ inline void ApplySlope(const Shape& shape) {
    Affine(shape);
    Gelu(problem_.activation, DType::kFloat32, memory_.companion, memory_.temporary,
         tiling_.gelu_piece)
        .Slope(scratch_, shape.Size());
    vec::Mul(g_, g_, scratch_, shape.Size());
  }

  // The terms of dscale are g (n w + b), and those of dshift are g.
  __aicore__ inline void SumModulation(const Tile& tile) {
    const Shape& shape = tile.shape;
    const bool per_token = problem_.sample_rows == 1;
    const uint32_t bytes = tiling_.buffers.early_output;
    const uint32_t dshift_start = problem_.want_dscale ? bytes / 2 : 0;
    if (per_token || tile.top) modulation_sums_ = memory_.early_output.Alloc();
    if (!per_token && tile.top) vec::Fill(AsFloats(modulation_sums_), 0.0f, bytes / sizeof(float));
    const auto& sums = modulation_sums_;
    if (problem_.want_dscale) {
      const bool is_affine = parameters_.HasWeight() || parameters_.HasBias();
      if (is_affine) Affine(shape);
      vec::Mul(scratch_, is_affine ? scratch_ : g_, is_affine ? g_ : n_, shape.Size());
      per_token ? vec::Narrow(sums, scratch_, dscales_.Type(), shape.Size())
                : SumPositions(AsFloats(sums), dscales_.Type(), scratch_, tile);
    }
    if (problem_.want_dshift) {
      per_token ? vec::Narrow(sums[dshift_start], g_, dshifts_.Type(), shape.Size())
                : SumPositions(AsFloats(sums[dshift_start]), dshifts_.Type(), g_, tile);
    }
    if (!per_token && !tile.bottom) return;
    memory_.early_output.EnQue();
    const Bytes slot = memory_.early_output.DeQue();
    const int64_t offset = (per_token ? tile.row : PartOf(tile)) * problem_.width + tile.column;
    const Shape rows = {per_token ? shape.rows : 1, shape.columns, shape.pitch};
    if (problem_.want_dscale) dscales_.Store(offset, slot, rows, problem_.width);
    if (problem_.want_dshift) dshifts_.Store(offset, slot[dshift_start], rows, problem_.width);
    memory_.early_output.Free();
  }

  // Along rows, the sums accumulate down a part. Down columns, each tile has different positions.
  __aicore__ inline void SumParameters(const Tile& tile) {
    if (!kAlongRow || tile.top) accumulators_ = memory_.accumulators.Alloc();
    if (kAlongRow && tile.top) {
      vec::Fill(AsFloats(accumulators_), 0.0f, tiling_.buffers.accumulators / sizeof(float));
    }
    if (problem_.want_dweight) {
      vec::Mul(scratch_, g_, n_, tile.shape.Size());
      SumPositions(AsFloats(accumulators_), tiling_.dweights_dtype, scratch_, tile);
    }
    if (problem_.want_dbias) {
      SumPositions(AsFloats(accumulators_[DbiasStart()]), tiling_.dbiases_dtype, g_, tile);
    }
    if (!kAlongRow || tile.bottom) memory_.accumulators.EnQue();
  }

  __aicore__ inline void SumPositions(const Floats& totals, DType dtype, const Floats& terms,
                                      const Tile& tile) {
    const Shape& shape = tile.shape;
    if constexpr (kAlongRow) {
      const Shape copies = {tiling_.copies, shape.columns, shape.pitch};
      for (int32_t at = 0; at < shape.Size(); at += copies.Size()) {
        vec::Add(totals, totals, terms[at], Smaller(copies.Size(), shape.Size() - at));
      }
      if (!tile.bottom) return;
      FoldRows(totals, totals, copies);
      if (dtype == DType::kFloat32) return;
      // A Cast may not overlap its source, so it goes by the scratch. Adding an integer 0 copies.
      vec::Narrow(AsBytes(scratch_), totals, dtype, shape.pitch);
      AscendC::Adds(totals.ReinterpretCast<int32_t>(), scratch_.ReinterpretCast<int32_t>(), 0,
                    shape.pitch / 2);
      VectorBarrier();
    } else {
      lines_.Reduce(totals, terms, shape);
    }
  }

  // sums_ holds each line's sum of g w, and from lanes_ on its sum of g w n.
  __aicore__ inline void SumLines(const Tile& tile) {
    const Floats sums = lines_.Starts(tile) ? sums_ : sums_[2 * lanes_];
    if (problem_.centred) lines_.ReduceLines(sums, g_, tile.shape);
    vec::Mul(scratch_, g_, n_, tile.shape.Size());
    lines_.ReduceLines(sums[lanes_], scratch_, tile.shape);
    if (!lines_.Starts(tile)) vec::Add(sums_, sums_, sums, 2 * lanes_);
  }

  __aicore__ inline void MergeSums(const Floats& partials) {
    const Shape segments = FloatRows(tiling_.segments, kBlockFloats);
    for (int32_t field = 0; field < kGradientSumFields; ++field) {
      const Floats parts = partials[field * segments.Size()];
      vec::Copy(sums_[field * lanes_], FoldRows(parts, parts, segments), kBlockFloats);
    }
  }

  __aicore__ inline void ComputeDx(const Floats& rstd, const Tile& tile) {
    const Shape& shape = tile.shape;
    const Floats means = sums_[4 * lanes_];
    vec::Muls(means, sums_, tiling_.inverse_width, 2 * lanes_);
    if (problem_.centred) lines_.template WithLines<Op::kSub>(g_, g_, means, shape);
    lines_.template WithLines<Op::kMul>(n_, n_, means[lanes_], shape);
    vec::Sub(g_, g_, n_, shape.Size());
    lines_.template WithLines<Op::kMul>(g_, g_, rstd, shape);
    if (AddsDsum(tile)) {
      const Bytes dsum = memory_.late_input.DeQue();
      vec::Add(g_, g_, dsum_.Read(n_, dsum, shape), shape.Size());
      memory_.late_input.Free();
    }
    vec::Narrow(AsBytes(scratch_), g_, problem_.dtype, shape.Size());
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
  GlobalArray dscales_;
  GlobalArray dshifts_;
  Memory& memory_;
  Lines<kAlong> lines_;
  Parameters<kAlong> parameters_;
  Modulation<kIsAdaptive> modulation_;
  int32_t lanes_;
  int32_t dy_start_;
  int32_t stats_start_;
  int32_t partials_start_;
  Floats g_;
  Floats n_;
  Floats sums_;
  Floats mean_;  // The rstd follows the mean.
  Floats scratch_;
  Bytes accumulators_;
  Bytes modulation_sums_;
};

}  // namespace jumar::ascend
