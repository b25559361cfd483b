// Groups views a tile as channels, which run along its rows or down its columns, and moves values
// between a part's channels and its groups. So each pass of GroupNorm is written once for both
// layouts.
//
// A per-channel vector has a lane for each channel of the part, and a per-group one for each group.
// A round is the tiles that give every channel the same further positions.
#pragma once

#include "global_array.h"
#include "lines.h"

namespace jumar::ascend {

template <Along kAlong>
class Groups : public Lines<kAlong> {
 public:
  using Lines<kAlong>::kAreRows;

  __aicore__ inline Groups(Memory& memory, const GroupNormTiling& tiling, GM_ADDR weight,
                           GM_ADDR bias)
      : Lines<kAlong>(memory, tiling.grid),
        part_channels(tiling.part_groups * tiling.group_channels),
        channel_lanes(AlignUp(part_channels, 2 * kBlockFloats)),
        group_lanes(AlignUp(tiling.part_groups, kBlockFloats)),
        tiling_(tiling),
        weight_(weight, tiling.problem.weight_dtype),
        bias_(bias, tiling.problem.bias_dtype),
        vectors_(memory.row_vectors),
        spare_(memory.temporary),
        group_pitch_(AlignUp(tiling.group_channels, kBlockFloats)),
        to_channels_(PerChannel(kChannelVectors)),
        to_groups_(memory.moments) {}

  const int32_t part_channels;
  const int32_t channel_lanes;
  const int32_t group_lanes;

  __aicore__ inline Floats PerChannel(int32_t index) const {
    return vectors_[index * channel_lanes];
  }
  __aicore__ inline Floats PerGroup(int32_t index) const {
    return vectors_[(kChannelVectors + 1) * channel_lanes + index * group_lanes];
  }

  // This runs while the first tile is being loaded. It makes the offsets for Gather.
  __aicore__ inline void Prepare() const {
    vec::Fill(vectors_, 1.0f, (kChannelVectors + 1) * channel_lanes + kGroupVectors * group_lanes);
    if (tiling_.part_groups == 1) return vec::Fill(to_channels_, 0.0f, channel_lanes);
    const int32_t n = NeedsRegrouping() ? tiling_.part_groups * group_pitch_ : 0;
    const Floats indices = spare_, quotients = PerChannel(0);
    SetIndices(indices, n > channel_lanes ? n : channel_lanes);
    Quotients(quotients, indices, channel_lanes, tiling_.group_channels);
    SetOffsets(to_channels_, quotients, channel_lanes, tiling_.part_groups);
    if (n == 0) return;
    Quotients(to_groups_, indices, n, group_pitch_);
    vec::Muls(to_groups_, to_groups_, static_cast<float>(group_pitch_ - tiling_.group_channels), n);
    vec::Sub(indices, indices, to_groups_, n);
    SetOffsets(to_groups_, indices, n, part_channels);
  }

  static __aicore__ inline bool StartsPart(const Tile& tile) { return tile.top && tile.left; }
  static __aicore__ inline bool EndsPart(const Tile& tile) { return tile.bottom && tile.right; }
  static __aicore__ inline bool EndsRound(const Tile& tile) { return !kAreRows || tile.bottom; }
  static __aicore__ inline int64_t Segment(const Tile& tile) {
    return kAreRows ? tile.column_part : tile.row_part;
  }

  // The parameters come with the very first tile that a launch loads of a part.
  __aicore__ inline bool BringsParameters(const Tile& tile) const {
    return StartsPart(tile) && (tile.first_sweep || tiling_.grid.sweeps == Sweeps::kLastOnly);
  }

  // These count within the sample.
  __aicore__ inline int64_t FirstGroup(const Tile& tile) const {
    return (kAreRows ? tile.row_part : tile.column_part) * tiling_.part_groups;
  }
  __aicore__ inline int64_t FirstChannel(const Tile& tile) const {
    return FirstGroup(tile) * tiling_.group_channels;
  }

  // These return the shape of `count` vectors of the tile's part, for a copy.
  __aicore__ inline Shape OfGroups(int32_t count, const Tile& tile) const {
    const int64_t left = tiling_.problem.groups - FirstGroup(tile);
    return {count, static_cast<int32_t>(Smaller<int64_t>(left, tiling_.part_groups)), group_lanes};
  }
  __aicore__ inline Shape OfChannels(const Tile& tile) const {
    return {1, OfGroups(1, tile).columns * tiling_.group_channels, channel_lanes};
  }

  // `partials` is [sample][field][segment][group], and this is the place of the part's groups.
  __aicore__ inline int64_t PartialsOf(const Tile& tile, int32_t fields, int64_t segment) const {
    return (tile.batch * fields * tiling_.segments + segment) * tiling_.problem.groups +
           FirstGroup(tile);
  }

  // The parameters take this many bytes at the start of their slot.
  __aicore__ inline uint32_t ParameterBytes() const { return 2 * channel_lanes * sizeof(float); }

  __aicore__ inline void LoadParameters(const Bytes& slot, const Tile& tile) const {
    if (weight_.Exists()) weight_.Load(slot, FirstChannel(tile), OfChannels(tile));
    if (bias_.Exists())
      bias_.Load(slot[ParameterBytes() / 2], FirstChannel(tile), OfChannels(tile));
  }

  // Widens the parameters, and multiplies them by `sign`.
  __aicore__ inline void ReadParameters(const Floats& weight, const Floats& bias, float sign,
                                        const Bytes& slot, const Tile& tile) const {
    ReadParameter(weight, weight_, slot, tile, sign, sign);
    ReadParameter(bias, bias_, slot[ParameterBytes() / 2], tile, sign, 0.0f);
  }

  // Sets the lanes of the tile's channels to their sums in it.
  __aicore__ inline void SumChannels(const Floats& per_channel, const Floats& terms,
                                     const Tile& tile) const {
    this->ReduceLines(per_channel[FirstLane(tile)], terms, tile.shape);
  }

  // Sets each element of dst to that of a, op the value for its channel.
  template <Op kOp>
  __aicore__ inline void WithChannels(const Floats& dst, const Floats& a, const Floats& per_channel,
                                      const Tile& tile) const {
    if constexpr (kAreRows) {
      const int32_t skipped = FirstLane(tile) % kBlockFloats;
      this->template WithRows<kOp>(dst, a, per_channel[FirstLane(tile) - skipped], tile.shape,
                                   skipped);
    } else {
      WithColumns<kOp>(dst, a, per_channel, tile.shape);
    }
  }

  // Adds up each group's channels. It may overwrite the temporary.
  __aicore__ inline void SumGroups(const Floats& per_group, const Floats& per_channel) const {
    const Shape rows = {tiling_.part_groups, tiling_.group_channels, group_pitch_};
    if (NeedsRegrouping()) Gather(spare_, per_channel, to_groups_, rows.Size());
    this->Reduce(per_group, NeedsRegrouping() ? spare_ : per_channel, rows);
  }

  // Gives each channel its group's value.
  __aicore__ inline void Spread(const Floats& per_channel, const Floats& per_group) const {
    Gather(per_channel, per_group, to_channels_, channel_lanes);
  }

 private:
  __aicore__ inline int32_t FirstLane(const Tile& tile) const {
    return kAreRows ? static_cast<int32_t>(tile.row - FirstChannel(tile)) : 0;
  }

  // A reduction needs each group's channels to start on a block.
  __aicore__ inline bool NeedsRegrouping() const {
    return tiling_.part_groups > 1 && group_pitch_ != tiling_.group_channels;
  }

  static __aicore__ inline void Gather(const Floats& dst, const Floats& src, const Floats& offsets,
                                       int32_t n) {
    AscendC::Gather(dst, src, offsets.ReinterpretCast<uint32_t>(), 0u, static_cast<uint32_t>(n));
    VectorBarrier();
  }

  // Sets dst[i] = i. CreateVecIndex would take its event ids from a TPipe.
  static __aicore__ inline void SetIndices(const Floats& dst, int32_t n) {
    for (int32_t lane = 0; lane < kBlockFloats; ++lane)
      dst.SetValue(lane, static_cast<float>(lane));
    Synchronise<AscendC::HardEvent::S_V>();
    for (int32_t done = kBlockFloats; done < n; done *= 2) {
      vec::Adds(dst[done], dst, static_cast<float>(done), Smaller(done, n - done));
    }
  }

  // Divides whole numbers, and rounds down. The added half keeps a rounding error from deciding.
  static __aicore__ inline void Quotients(const Floats& dst, const Floats& src, int32_t n,
                                          int32_t divisor) {
    vec::Adds(dst, src, 0.5f, n);
    vec::Muls(dst, dst, 1.0f / static_cast<float>(divisor), n);
    vec::Floor(dst, n);
  }

  // Turns indices, which it overwrites, into byte offsets that stay within `count` floats.
  static __aicore__ inline void SetOffsets(const Floats& offsets, const Floats& indices, int32_t n,
                                           int32_t count) {
    vec::Mins(indices, indices, static_cast<float>(count - 1), n);
    vec::Muls(indices, indices, 4.0f, n);
    AscendC::Cast(offsets.ReinterpretCast<int32_t>(), indices, AscendC::RoundMode::CAST_RINT, n);
    VectorBarrier();
  }

  __aicore__ inline void ReadParameter(const Floats& dst, const GlobalArray& array,
                                       const Bytes& raw, const Tile& tile, float sign,
                                       float absent) const {
    if (!array.Exists()) return vec::Fill(dst, absent, channel_lanes);
    vec::Muls(dst, array.Read(dst, raw, OfChannels(tile)), sign, channel_lanes);
  }

  const GroupNormTiling& tiling_;
  GlobalArray weight_;
  GlobalArray bias_;
  Floats vectors_;
  Floats spare_;
  int32_t group_pitch_;
  Floats to_channels_;
  Floats to_groups_;
};

}  // namespace jumar::ascend
