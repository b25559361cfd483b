// This kernel computes GroupNorm's gradients. With d = x - mean, and g the gradient before the
// activation, the first sweep sums g and g d over each channel. Those give dbias and dweight, and
// the two means in
//
//   dx = g rstd w - rstd mean(g w) - d rstd^3 mean(g w d)
//
// SiLU's slope takes fewer instructions from the negated argument, and comes out negated. So with
// SiLU the kernel holds -w, -b and -g, whose signs cancel in dx.
#pragma once

#include "groups.h"

namespace jumar::ascend {

template <Along kAlong>
class GroupNormBackward {
 public:
  // `dweights` and `dbiases` are [sample][segment][channel]. If cores share the groups, a first
  // launch leaves those, and in `partials` each segment's part of the two means.
  __aicore__ inline GroupNormBackward(Memory& memory, const GroupNormTiling& tiling, GM_ADDR dy,
                                      GM_ADDR x, GM_ADDR weight, GM_ADDR bias, GM_ADDR stats,
                                      GM_ADDR dx, GM_ADDR dweights, GM_ADDR dbiases,
                                      GM_ADDR partials)
      : tiling_(tiling),
        p_(tiling.problem),
        dy_(dy, p_.out_dtype),
        x_(x, p_.dtype),
        dx_(dx, p_.dtype),
        stats_(stats, DType::kFloat32),
        dweights_(dweights, DType::kFloat32),
        dbiases_(dbiases, DType::kFloat32),
        partials_(partials, DType::kFloat32),
        memory_(memory),
        groups_(memory, tiling, weight, bias),
        lanes_(groups_.channel_lanes),
        dy_start_(TileElements(tiling.grid) * BytesOf(p_.dtype)),
        partials_start_(groups_.ParameterBytes() + 2 * groups_.group_lanes * sizeof(float)),
        sign_(p_.silu ? -1.0f : 1.0f),
        d_(memory.values),
        g_(memory.operand),
        scratch_(memory.companion),
        temporary_(memory.temporary),
        mean_(groups_.PerChannel(0)),
        gain_(groups_.PerChannel(1)),
        bias_(groups_.PerChannel(2)),
        sums_(groups_.PerChannel(3)),
        products_(groups_.PerChannel(4)),
        spare_(groups_.PerChannel(5)),
        other_spare_(groups_.PerChannel(6)),
        rstd_(groups_.PerChannel(7)),
        group_sums_(groups_.PerGroup(0)),
        ones_(groups_.PerGroup(2)) {}

  __aicore__ inline void Process() { RunPipeline(*this, tiling_.grid); }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes tiles = memory_.input.Alloc();
    x_.LoadTile(tiles, tile, tiling_.grid.columns);
    dy_.LoadTile(tiles[dy_start_], tile, tiling_.grid.columns);
    memory_.input.EnQue();
    if (!groups_.BringsParameters(tile)) return;
    const Bytes slot = memory_.parameters.Alloc();
    groups_.LoadParameters(slot, tile);
    stats_.Load(slot[groups_.ParameterBytes()], tile.batch * p_.groups + groups_.FirstGroup(tile),
                groups_.OfGroups(2, tile), p_.samples * p_.groups);
    if (!tile.first_sweep) {
      partials_.Load(slot[partials_start_], groups_.PartialsOf(tile, kGradientSumFields, 0),
                     Partials(tile), p_.groups);
    }
    memory_.parameters.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    if (!is_prepared_) groups_.Prepare();
    is_prepared_ = true;
    const Bytes tiles = memory_.input.DeQue();
    groups_.template WithChannels<Op::kSub>(d_, PrepareAndRead(tiles, tile), mean_, tile);
    dy_.ReadInto(g_, tiles[dy_start_], tile.shape);
    memory_.input.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    if (p_.silu) ApplySlope(tile);
    if (tile.first_sweep) Sum(tile);
    if (!tile.last_sweep) return;
    const int32_t n = tile.shape.Size();
    if (groups_.StartsPart(tile)) SpreadMeans();
    groups_.template WithChannels<Op::kMul>(g_, g_, gain_, tile);
    groups_.template WithChannels<Op::kSub>(g_, g_, sums_, tile);
    groups_.template WithChannels<Op::kMul>(d_, d_, products_, tile);
    vec::Sub(d_, g_, d_, n);
    vec::Narrow(memory_.output.Alloc(), d_, p_.dtype, n);
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (!tile.last_sweep) return;
    dx_.StoreTile(memory_.output.DeQue(), tile, tiling_.grid.columns);
    memory_.output.Free();
  }

 private:
  __aicore__ inline Shape Partials(const Tile& tile) const {
    return groups_.OfGroups(kGradientSumFields * tiling_.segments, tile);
  }

  // Returns the tile of x, after taking in any parameters that came with it.
  __aicore__ inline Floats PrepareAndRead(const Bytes& tiles, const Tile& tile) {
    if (groups_.BringsParameters(tile)) {
      const int32_t n = groups_.group_lanes;
      const Bytes slot = memory_.parameters.DeQue();
      groups_.ReadParameters(gain_, bias_, sign_, slot, tile);
      const Floats stats =
          stats_.Read(temporary_, slot[groups_.ParameterBytes()], groups_.OfGroups(2, tile));
      groups_.Spread(mean_, stats);
      groups_.Spread(rstd_, stats[n]);
      vec::Mul(gain_, gain_, rstd_, lanes_);
      if (!tile.first_sweep) {
        const Floats partials = partials_.Read(temporary_, slot[partials_start_], Partials(tile));
        const Shape segments = {tiling_.segments, n, n};
        for (int32_t field = 0; field < kGradientSumFields; ++field) {
          const Floats parts = partials[field * segments.Size()];
          vec::Copy(group_sums_[field * n], FoldRows(parts, parts, segments), n);
        }
      }
      memory_.parameters.Free();
    }
    return x_.Read(d_, tiles, tile.shape);
  }

  // With m = -z and s = 1 / (1 + exp(m)), minus the slope is s (m exp(m) s - 1).
  __aicore__ inline void ApplySlope(const Tile& tile) const {
    const int32_t n = tile.shape.Size();
    const Floats &m = scratch_, &s = temporary_;
    groups_.template WithChannels<Op::kMul>(m, d_, gain_, tile);
    groups_.template WithChannels<Op::kAdd>(m, m, bias_, tile);
    vec::Exp(s, m, n);
    vec::Mul(m, m, s, n);
    vec::Mins(m, m, 0x1.fffffep127f, n);  // This keeps inf * 0 out.
    vec::Adds(s, s, 1.0f, n);
    ConstantWith<Op::kDiv>(s, ones_, s, n);
    vec::Mul(m, m, s, n);
    vec::Adds(m, m, -1.0f, n);
    vec::Mul(m, m, s, n);
    vec::Mul(g_, g_, m, n);
  }

  __aicore__ inline void Sum(const Tile& tile) {
    const bool is_first = groups_.Starts(tile);
    groups_.SumChannels(is_first ? sums_ : spare_, g_, tile);
    vec::Mul(temporary_, d_, g_, tile.shape.Size());
    groups_.SumChannels(is_first ? products_ : other_spare_, temporary_, tile);
    if (!groups_.EndsRound(tile)) return;
    if (!is_first) vec::Add(sums_, sums_, spare_, 2 * lanes_);
    if (groups_.EndsPart(tile)) SumGroups(tile);
  }

  // The groups' sums are those of g rstd w, and of that times d rstd.
  __aicore__ inline void SumGroups(const Tile& tile) {
    const int32_t n = groups_.group_lanes;
    const Floats totals = AsFloats(memory_.accumulators.Alloc());
    vec::Mul(products_, products_, rstd_, lanes_);
    vec::Muls(totals, sums_, sign_, 2 * lanes_);
    for (int32_t field = 0; field < kGradientSumFields; ++field) {
      vec::Mul(spare_, sums_[field * lanes_], gain_, lanes_);
      groups_.SumGroups(group_sums_[field * n], spare_);
    }
    const bool passes_on = tiling_.grid.sweeps == Sweeps::kFirstOnly && tiling_.want_dx;
    if (passes_on) vec::Copy(totals[2 * lanes_], group_sums_, 2 * n);
    memory_.accumulators.EnQue();
    const Bytes slot = memory_.accumulators.DeQue();
    const int64_t segment = groups_.Segment(tile);
    const int64_t offset =
        (tile.batch * tiling_.segments + segment) * p_.channels + groups_.FirstChannel(tile);
    const uint32_t bytes = lanes_ * sizeof(float);
    if (tiling_.want_dbias) dbiases_.Store(offset, slot, groups_.OfChannels(tile));
    if (tiling_.want_dweight) dweights_.Store(offset, slot[bytes], groups_.OfChannels(tile));
    if (passes_on) {
      partials_.Store(groups_.PartialsOf(tile, kGradientSumFields, segment), slot[2 * bytes],
                      groups_.OfGroups(kGradientSumFields, tile), tiling_.segments * p_.groups);
    }
    memory_.accumulators.Free();
  }

  // The channels' sums give way to the second term of dx, and to the factor of d in the third.
  __aicore__ inline void SpreadMeans() const {
    const int32_t n = groups_.group_lanes;
    vec::Muls(group_sums_, group_sums_, tiling_.inverse_size, 2 * n);
    groups_.Spread(sums_, group_sums_);
    groups_.Spread(products_, group_sums_[n]);
    vec::Mul(products_, products_, rstd_, lanes_);
  }

  const GroupNormTiling& tiling_;
  const GroupNormProblem& p_;
  GlobalArray dy_;
  GlobalArray x_;
  GlobalArray dx_;
  GlobalArrayOf<DType::kFloat32> stats_;
  GlobalArrayOf<DType::kFloat32> dweights_;
  GlobalArrayOf<DType::kFloat32> dbiases_;
  GlobalArrayOf<DType::kFloat32> partials_;
  Memory& memory_;
  Groups<kAlong> groups_;
  int32_t lanes_;
  int32_t dy_start_;
  uint32_t partials_start_;
  float sign_;
  Floats d_;
  Floats g_;
  Floats scratch_;
  Floats temporary_;
  // These are per channel. The products follow the sums, and the second spare follows the first.
  Floats mean_;
  Floats gain_;
  Floats bias_;
  Floats sums_;
  Floats products_;
  Floats spare_;
  Floats other_spare_;
  Floats rstd_;
  // These are per group, and the first is two vectors.
  Floats group_sums_;
  Floats ones_;
  bool is_prepared_ = false;
};

}  // namespace jumar::ascend
