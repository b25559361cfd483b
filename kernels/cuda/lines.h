// HeldRows and Streamed share out the lines of x[outer][n][inner], which run along n, between
// threads. An operator is written once, against their common interface:
//
//   Next()                       moves to the block's next lines, if any
//   Open(fetch, widen)           the lines' values: widen(place, fetch(place)) at each place
//   ForEach(values, use)         use(place, value)
//   Reduce(values, states, add)  add(place, value), and then merges `states`, a PerLine. It returns
//                                false if a later launch is to go on with them
//   Save(array, value_of)        writes value_of(k), one number for each line
#pragma once

#include <type_traits>

#include "kernels/cuda/merge.h"

namespace jumar::cuda {

// A Sweep describes the work of one launch. plan.h makes them.
struct Sweep {
  int64_t outer;
  int64_t n;
  int64_t inner;
  int64_t tasks;  // The blocks take the tasks in turn.
  int lanes;      // This many threads work side by side along a run.
  int adjacent;   // A thread takes 1, 4 or 8 adjacent elements together.
  // Only streamed lines use the rest.
  int64_t panels;  // `inner` is cut into this many panels of columns.
  int64_t parts;   // A line is cut into this many parts.
  int64_t part_length;
  int64_t measured_parts;
  const void* measured;  // If it is set, Reduce merges these states instead of the data.
  void* measuring;       // If it is set, Reduce leaves each part's state here.
};

template <bool kAligned>
struct Place : Piece<kAligned> {
  int64_t outer;
  int64_t position;  // This is the index along the lines, if they are columns.
  int index;         // This is the index among a thread's packs, if rows are held.
};

// PerLine is indexed like a pack, whose elements are all of one row, or of one column each.
template <class T, bool kColumns>
struct PerLine {
  static constexpr int kCount = kColumns ? kPack : 1;
  T items[kCount];

  JUMAR_DEVICE T& operator[](int k) { return items[kColumns ? k : 0]; }
};

// Returns the piece of thread `lane`, when each thread takes one pack of a run from `begin` on.
template <bool kAligned, class Index>
JUMAR_DEVICE Piece<kAligned> PieceOf(const Sweep& sweep, int64_t run, int lane, Index begin,
                                     Index end) {
  const int step = sweep.adjacent == 1 ? sweep.lanes : 1;
  const int gap = sweep.adjacent == kPack ? 4 : 4 * sweep.lanes;
  const Index first = begin + lane * sweep.adjacent, most = kPack * sweep.lanes;
  return {run, first, step, gap, static_cast<int>(end - first < most ? end - first : most)};
}

// These rows fit their threads' registers, and so are read once.
template <bool kAligned, int kPacks>
class HeldRows {
 public:
  static constexpr bool kHeld = true, kColumns = false;
  using Real = float;
  using Place = cuda::Place<kAligned>;

  template <class Value>
  struct Values {
    Value packs[kPacks];
  };

  JUMAR_DEVICE explicit HeldRows(const Sweep& sweep)
      : sweep_(sweep),
        lane_(sweep.lanes > kWarp ? threadIdx.x : threadIdx.x & (sweep.lanes - 1)),
        task_(int64_t{blockIdx.x} - gridDim.x) {}

  JUMAR_DEVICE bool Next() {
    task_ += gridDim.x;
    const int lane_bits = __ffs(sweep_.lanes) - 1;
    row_ = sweep_.lanes > kWarp ? task_ : (task_ * kBlock + threadIdx.x) >> lane_bits;
    return task_ < sweep_.tasks;
  }

  JUMAR_DEVICE Place Leading() const { return At(0, 0); }

  template <class FetchAt, class WidenAt>
  JUMAR_DEVICE auto Open(FetchAt fetch, WidenAt widen) const {
    Values<decltype(fetch(Leading()))> fetched;
    Values<decltype(widen(Leading(), fetched.packs[0]))> values;
    JUMAR_EACH(k, kPacks) fetched.packs[k] = fetch(At(lane_, k));
    JUMAR_EACH(k, kPacks) values.packs[k] = widen(At(lane_, k), fetched.packs[k]);
    return values;
  }

  // It recurses, because nvcc would leave a loop around a long `use` rolled, and spill the row.
  template <int kIndex = 0, class Value, class Use>
  JUMAR_DEVICE void ForEach(Values<Value>& values, Use use) const {
    if (const Place place = At(lane_, kIndex); place.Has(0)) use(place, values.packs[kIndex]);
    if constexpr (kIndex + 1 < kPacks) ForEach<kIndex + 1>(values, use);
  }

  template <class Value, class State, class Add>
  JUMAR_DEVICE bool Reduce(Values<Value>& values, PerLine<State, false>& states, Add add) const {
    ForEach(values, add);
    MergeRow(states[0], sweep_.lanes);
    return true;
  }

  template <class ValueOf>
  JUMAR_DEVICE void Save(const Array& array, ValueOf value_of) const {
    if (lane_ == 0) Store(array, OneElement(row_, row_ < sweep_.outer), Splat(value_of(0)));
  }

  // Returns whether any row of this warp meets the condition, since they must branch together.
  JUMAR_DEVICE bool Any(bool condition) const {
    return __any_sync(kWholeWarp, condition && row_ < sweep_.outer);
  }

  // Adds up what the block's threads have summed down their columns, as a run of `array`.
  JUMAR_DEVICE void SaveColumnSums(const Array& array, Sums<float, kPack> (&sums)[kPacks]) const {
    JUMAR_EACH(index, kPacks) {
      if (sweep_.lanes <= kWarp) MergeColumn(sums[index], sweep_.lanes);
      const Piece<kAligned> piece = PieceIn(blockIdx.x, lane_, index, static_cast<int>(sweep_.n));
      if (lane_ == static_cast<int>(threadIdx.x)) Store(array, piece, BitCast<Pack>(sums[index]));
    }
  }

 private:
  JUMAR_DEVICE Piece<kAligned> PieceIn(int64_t run, int lane, int index, int end) const {
    return PieceOf<kAligned>(sweep_, run, lane, index * kPack * sweep_.lanes, end);
  }

  JUMAR_DEVICE Place At(int lane, int index) const {
    const int end = row_ < sweep_.outer ? static_cast<int>(sweep_.n) : 0;
    return {PieceIn(row_, lane, index, end), row_, 0, index};
  }

  const Sweep& sweep_;
  int lane_;
  int64_t task_;
  int64_t row_ = 0;
};

// These lines have any length, and are read again for each pass, kPacks at a time. A task is a part
// of a row, or of a panel of columns. A thread's sum may be long, so it is float64.
template <bool kAligned, int kPacks, bool kAreColumns>
class Streamed {
 public:
  static constexpr bool kHeld = false, kColumns = kAreColumns;
  using Real = double;
  using Place = cuda::Place<kAligned>;

  template <class FetchAt, class WidenAt>
  struct Values {
    FetchAt fetch;
    WidenAt widen;
  };

  JUMAR_DEVICE explicit Streamed(const Sweep& sweep)
      : sweep_(sweep),
        lane_(threadIdx.x & (sweep.lanes - 1)),
        tier_(kColumns ? threadIdx.x / sweep.lanes : 0),
        task_(int64_t{blockIdx.x} - gridDim.x) {}

  JUMAR_DEVICE bool Next() {
    task_ += gridDim.x;
    // Neighbouring blocks take neighbouring panels.
    const int64_t stripe = kColumns ? task_ / sweep_.panels : task_;
    panel_ = kColumns ? task_ - stripe * sweep_.panels : 0;
    outer_ = stripe / sweep_.parts;
    part_ = stripe - outer_ * sweep_.parts;
    return task_ < sweep_.tasks;
  }

  JUMAR_DEVICE Place Leading() const { return At(kColumns ? lane_ : 0, 0, sweep_.n); }

  template <class FetchAt, class WidenAt>
  JUMAR_DEVICE Values<FetchAt, WidenAt> Open(FetchAt fetch, WidenAt widen) const {
    return {fetch, widen};
  }

  template <class FetchAt, class WidenAt, class Use>
  JUMAR_DEVICE void ForEach(Values<FetchAt, WidenAt>& values, Use use) const {
    const int step = kColumns ? kBlock / sweep_.lanes : kBlock * kPack;
    const int64_t begin = part_ * sweep_.part_length;
    const int64_t end = min(begin + sweep_.part_length, sweep_.n);
#pragma unroll 1
    for (int64_t position = begin + tier_; position < end; position += kPacks * step) {
      decltype(values.fetch(Leading())) fetched[kPacks];
      JUMAR_EACH(k, kPacks) fetched[k] = values.fetch(At(lane_, position + k * step, end));
      JUMAR_EACH(k, kPacks) {
        if (const Place place = At(lane_, position + k * step, end); place.Has(0)) {
          auto value = values.widen(place, fetched[k]);
          use(place, value);
        }
      }
    }
  }

  template <class Source, class State, class Add>
  JUMAR_DEVICE bool Reduce(Source& values, PerLine<State, kColumns>& states, Add add) const {
    constexpr int kLines = PerLine<State, kColumns>::kCount;
    if (sweep_.measured) {
      const State* measured = static_cast<const State*>(sweep_.measured);
#pragma unroll 1
      for (int64_t part = kColumns ? tier_ : lane_; part < sweep_.measured_parts;
           part += kColumns ? kBlock / sweep_.lanes : kBlock) {
        JUMAR_EACH(k, kLines) states[k].Merge(measured[StateIndex(part, sweep_.measured_parts, k)]);
      }
    } else {
      ForEach(values, add);
    }
    JUMAR_EACH(k, kLines) {
      if constexpr (kColumns) {
        MergeColumn(states[k], sweep_.lanes);
      } else {
        MergeRow(states[k], kBlock);
      }
    }
    State* measuring = static_cast<State*>(sweep_.measuring);
    if (measuring && Leads()) {
      JUMAR_EACH(k, kLines) measuring[StateIndex(part_, sweep_.parts, k)] = states[k];
    }
    return !measuring;
  }

  template <class ValueOf>
  JUMAR_DEVICE void Save(const Array& array, ValueOf value_of) const {
    if (!Leads() || part_ != 0) return;
    if constexpr (kColumns) {
      Pack pack;
      JUMAR_EACH(k, kPack) pack[k] = value_of(k);
      Store(array, Leading().In(outer_), pack);
    } else {
      Store(array, OneElement(outer_, true), Splat(value_of(0)));
    }
  }

 private:
  JUMAR_DEVICE bool Leads() const { return (kColumns ? tier_ : lane_) == 0; }

  JUMAR_DEVICE int64_t StateIndex(int64_t part, int64_t parts, int k) const {
    if (!kColumns) return outer_ * parts + part;
    return (((outer_ * sweep_.panels + panel_) * parts + part) * kPack + k) * sweep_.lanes + lane_;
  }

  JUMAR_DEVICE Place At(int lane, int64_t position, int64_t end) const {
    if (!kColumns) return {PieceOf<kAligned>(sweep_, outer_, lane, position, end), outer_, 0, 0};
    const int64_t run = outer_ * sweep_.n + position, begin = panel_ * kPack * sweep_.lanes;
    const int64_t run_end = position < end ? sweep_.inner : begin;
    return {PieceOf<kAligned>(sweep_, run, lane, begin, run_end), outer_, position, 0};
  }

  const Sweep& sweep_;
  int lane_;
  int tier_;  // The block reads several runs at once, and this thread takes this one.
  int64_t task_;
  int64_t outer_ = 0, panel_ = 0, part_ = 0;
};

// Opens the lines of one tensor.
template <class Lines>
JUMAR_DEVICE auto OpenOne(const Lines& lines, const Array& x) {
  using Place = typename Lines::Place;
  return lines.Open([&x](const Place& place) { return Fetch(x, place); },
                    [&x](const Place&, const Bits& bits) { return Widen(bits, x.dtype); });
}

template <class T>
struct Two {
  T first, second;
};

template <class Lines>
JUMAR_DEVICE auto OpenTwo(const Lines& lines, const Array& a, const Array& b) {
  using Place = typename Lines::Place;
  return lines.Open(
      [&a, &b](const Place& place) { return Two<Bits>{Fetch(a, place), Fetch(b, place)}; },
      [&a, &b](const Place&, const Two<Bits>& bits) {
        return Two<Pack>{Widen(bits.first, a.dtype), Widen(bits.second, b.dtype)};
      });
}

}  // namespace jumar::cuda
