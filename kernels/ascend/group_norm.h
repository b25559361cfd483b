// GroupNorm sweeps a part once for its groups' moments, and once for the result.
//
// Each channel sums its deviations from a pivot, and their squares. The pivot starts as the mean of
// the first round, and moves to the mean so far whenever the count has doubled. So the variance
// loses at most a bit to cancellation, whatever the mean.
#pragma once

#include "groups.h"
#include "moments.h"

namespace jumar::ascend {

template <Along kAlong>
class GroupNorm {
 public:
  // If cores share the groups, a first launch leaves each segment's moments in `partials`.
  __aicore__ inline GroupNorm(Memory& memory, const GroupNormTiling& tiling, GM_ADDR x,
                              GM_ADDR weight, GM_ADDR bias, GM_ADDR y, GM_ADDR stats,
                              GM_ADDR partials)
      : tiling_(tiling),
        p_(tiling.problem),
        x_(x, p_.dtype),
        y_(y, p_.out_dtype),
        stats_(stats, DType::kFloat32),
        partials_(partials, DType::kFloat32),
        memory_(memory),
        groups_(memory, tiling, weight, bias),
        lanes_(groups_.channel_lanes),
        values_(memory.values),
        temporary_(memory.temporary),
        pivot_(groups_.PerChannel(0)),
        sums_(groups_.PerChannel(1)),
        squares_(groups_.PerChannel(2)),
        spare_(groups_.PerChannel(3)),
        other_spare_(groups_.PerChannel(4)),
        gain_(groups_.PerChannel(5)),
        bias_(groups_.PerChannel(6)),
        minus_one_(groups_.PerChannel(7)),
        moments_{groups_.PerGroup(0), groups_.PerGroup(1), groups_.PerGroup(2),
                 groups_.PerGroup(3)},
        counts_(groups_.PerGroup(4)),
        mean_(groups_.PerGroup(5)),
        rstd_(groups_.PerGroup(6)),
        ones_(groups_.PerGroup(7)) {}

  __aicore__ inline void Process() { RunPipeline(*this, tiling_.grid); }

  __aicore__ inline void CopyIn(const Tile& tile) {
    x_.LoadTile(memory_.input.Alloc(), tile, tiling_.grid.columns);
    memory_.input.EnQue();
    if (!BringsParameters(tile)) return;
    const Bytes slot = memory_.parameters.Alloc();
    groups_.LoadParameters(slot, tile);
    if (!tile.first_sweep) {
      partials_.Load(slot[groups_.ParameterBytes()], groups_.PartialsOf(tile, kMomentFields, 0),
                     Partials(tile), p_.groups);
    }
    memory_.parameters.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    if (!is_prepared_) {
      groups_.Prepare();
      vec::Fill(minus_one_, -1.0f, kBlockFloats);
      is_prepared_ = true;
    }
    x_.ReadInto(values_, memory_.input.DeQue(), tile.shape);
    memory_.input.Free();
    if (!BringsParameters(tile)) return;
    const Bytes slot = memory_.parameters.DeQue();
    // SiLU takes its argument negated.
    groups_.ReadParameters(gain_, bias_, p_.silu ? -1.0f : 1.0f, slot, tile);
    if (!tile.first_sweep) {
      const Floats pieces =
          partials_.Read(temporary_, slot[groups_.ParameterBytes()], Partials(tile));
      PieceMoments(pieces, tiling_.segments, groups_.group_lanes)
          .Merge(tiling_.segments, moments_, counts_, temporary_);
    }
    memory_.parameters.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    if (tile.first_sweep) Measure(tile);
    if (!tile.last_sweep) return;
    if (groups_.StartsPart(tile)) PrepareChannels(tile);
    const int32_t n = tile.shape.Size();
    groups_.template WithChannels<Op::kSub>(values_, values_, pivot_, tile);
    groups_.template WithChannels<Op::kMul>(values_, values_, gain_, tile);
    groups_.template WithChannels<Op::kAdd>(values_, values_, bias_, tile);
    if (p_.silu) {
      // With m = -z, silu(z) is m / (-1 - exp(m)), which takes three instructions.
      vec::Exp(temporary_, values_, n);
      ConstantWith<Op::kSub>(temporary_, minus_one_, temporary_, n);
      vec::Div(values_, values_, temporary_, n);
    }
    vec::Narrow(memory_.output.Alloc(), values_, p_.out_dtype, n);
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (!tile.last_sweep) return;
    y_.StoreTile(memory_.output.DeQue(), tile, tiling_.grid.columns);
    memory_.output.Free();
  }

 private:
  // A launch that only measures needs none.
  __aicore__ inline bool BringsParameters(const Tile& tile) const {
    return tiling_.grid.sweeps != Sweeps::kFirstOnly && groups_.BringsParameters(tile);
  }

  __aicore__ inline Shape Partials(const Tile& tile) const {
    return groups_.OfGroups(kMomentFields * tiling_.segments, tile);
  }

  __aicore__ inline void Measure(const Tile& tile) {
    const int32_t length = groups_.Length(tile.shape);
    const bool is_first = groups_.Starts(tile);
    if (is_first) {
      groups_.SumChannels(spare_, values_, tile);
      vec::Muls(pivot_, spare_, 1.0f / static_cast<float>(length), lanes_);
      count_ = rounds_ = 0;
    }
    groups_.template WithChannels<Op::kSub>(temporary_, values_, pivot_, tile);
    groups_.SumChannels(is_first ? sums_ : spare_, temporary_, tile);
    vec::Mul(temporary_, temporary_, temporary_, tile.shape.Size());
    groups_.SumChannels(is_first ? squares_ : other_spare_, temporary_, tile);
    if (!groups_.EndsRound(tile)) return;
    if (!is_first) vec::Add(sums_, sums_, spare_, 2 * lanes_);
    count_ += length;
    ++rounds_;
    if (groups_.EndsPart(tile)) return MeasureGroups(tile);
    if (is_first || (rounds_ & (rounds_ - 1)) != 0) return;
    ChannelMeans();
    MovePivot();
  }

  // Leaves each channel's mean so far in spare_.
  __aicore__ inline void ChannelMeans() const {
    vec::Muls(spare_, sums_, 1.0f / static_cast<float>(count_), lanes_);
    vec::Add(spare_, spare_, pivot_, lanes_);
  }

  // Moves the pivot to the values in spare_. A step of e takes n e from the sum, and e times the
  // two sums from the squares.
  __aicore__ inline void MovePivot() const {
    const Floats& step = other_spare_;
    vec::Sub(step, spare_, pivot_, lanes_);
    vec::Copy(pivot_, spare_, lanes_);
    vec::Muls(spare_, step, static_cast<float>(count_), lanes_);
    vec::Sub(spare_, sums_, spare_, lanes_);
    vec::Add(sums_, sums_, spare_, lanes_);
    vec::Mul(step, step, sums_, lanes_);
    vec::Sub(squares_, squares_, step, lanes_);
    vec::Copy(sums_, spare_, lanes_);
  }

  // A group's channels take one pivot, and then their sums can be added.
  __aicore__ inline void MeasureGroups(const Tile& tile) {
    const int32_t n = groups_.group_lanes;
    const float channels = static_cast<float>(tiling_.group_channels);
    ChannelMeans();
    groups_.SumGroups(moments_.mean, spare_);
    vec::Muls(moments_.mean, moments_.mean, 1.0f / channels, n);
    groups_.Spread(spare_, moments_.mean);
    MovePivot();
    groups_.SumGroups(moments_.mean_low, sums_);
    groups_.SumGroups(moments_.variance, squares_);
    // Dividing, rather than multiplying by 1 / n, gives a constant group its exact mean.
    vec::Fill(counts_, static_cast<float>(count_) * channels, n);
    vec::Div(moments_.mean_low, moments_.mean_low, counts_, n);
    vec::Div(moments_.variance, moments_.variance, counts_, n);
    vec::Mul(mean_, moments_.mean_low, moments_.mean_low, n);
    vec::Sub(moments_.variance, moments_.variance, mean_, n);
    vec::Maxs(moments_.variance, moments_.variance, 0.0f, n);
    if (tiling_.grid.sweeps != Sweeps::kFirstOnly) return;
    PieceMoments(AsFloats(memory_.accumulators.Alloc()), 1, n).Set(0, moments_, counts_);
    memory_.accumulators.EnQue();
    partials_.Store(groups_.PartialsOf(tile, kMomentFields, groups_.Segment(tile)),
                    memory_.accumulators.DeQue(), groups_.OfGroups(kMomentFields, tile),
                    tiling_.segments * p_.groups);
    memory_.accumulators.Free();
  }

  // The pivot becomes the float nearest to the mean, and the bias makes up for the rest.
  __aicore__ inline void PrepareChannels(const Tile& tile) {
    const int32_t n = groups_.group_lanes;
    vec::Add(mean_, moments_.mean, moments_.mean_low, n);
    vec::Sub(moments_.mean, moments_.mean, mean_, n);
    vec::Add(moments_.mean_low, moments_.mean, moments_.mean_low, n);
    vec::Adds(rstd_, moments_.variance, p_.eps, n);
    vec::Sqrt(rstd_, rstd_, n);
    if (tiling_.grid.sweeps == Sweeps::kLastOnly) vec::Mul(rstd_, rstd_, moments_.scale, n);
    vec::Div(rstd_, ones_, rstd_, n);
    groups_.Spread(pivot_, mean_);
    groups_.Spread(spare_, rstd_);
    vec::Mul(gain_, gain_, spare_, lanes_);
    groups_.Spread(spare_, moments_.mean_low);
    vec::Mul(spare_, spare_, gain_, lanes_);
    vec::Sub(bias_, bias_, spare_, lanes_);
    if (!tiling_.want_stats || groups_.Segment(tile) != 0) return;
    vec::Copy(AsFloats(memory_.accumulators.Alloc()), mean_, 2 * n);
    memory_.accumulators.EnQue();
    stats_.StoreStatistics(tile.batch * p_.groups + groups_.FirstGroup(tile),
                           memory_.accumulators.DeQue(), groups_.OfGroups(2, tile),
                           p_.samples * p_.groups);
    memory_.accumulators.Free();
  }

  const GroupNormTiling& tiling_;
  const GroupNormProblem& p_;
  GlobalArray x_;
  GlobalArray y_;
  GlobalArrayOf<DType::kFloat32> stats_;
  GlobalArrayOf<DType::kFloat32> partials_;
  Memory& memory_;
  Groups<kAlong> groups_;
  int32_t lanes_;
  Floats values_;
  Floats temporary_;
  // These are per channel. The squares follow the sums, and the second spare follows the first.
  Floats pivot_;
  Floats sums_;
  Floats squares_;
  Floats spare_;
  Floats other_spare_;
  Floats gain_;
  Floats bias_;
  Floats minus_one_;
  // These are per group. The rstd follows the mean.
  Moments moments_;
  Floats counts_;
  Floats mean_;
  Floats rstd_;
  Floats ones_;
  int64_t count_ = 0;  // Each channel has summed this many positions.
  int64_t rounds_ = 0;
  bool is_prepared_ = false;
};

}  // namespace jumar::ascend
