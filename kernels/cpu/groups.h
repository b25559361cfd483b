// This driver cuts a GroupNorm into tasks, sums over each channel, and writes a result from values
// for each channel. It hides the layout, so that each pass's arithmetic is written once.
#pragma once

#include "kernels/cpu/columns.h"
#include "kernels/cpu/moments.h"

namespace jumar::cpu {
namespace {

// The second-level cache holds a task of this many elements, and the next one too.
constexpr int64_t kCachedTask = 1 << 16;

// A task is what stays in the cache, or else streams, between a pass for sums and one for a result.
// It is one group of a sample if the channels come first, and otherwise a whole sample.
struct GroupTask {
  int64_t sample;
  int64_t first_group;
  int64_t groups;
  Workers sharing;  // These threads work on this task.
  float* partials;
  float* arrays;  // These have a float for each of its channels, and are `room` apart.
  int64_t room;

  float* Array(int index) const { return arrays + index * room; }
};

class GroupTasks {
 public:
  // The sums are taken over runs and bands that depend on the shape alone.
  static constexpr int64_t kRun = 4 * kBlock;

  GroupTasks(const GroupNormProblem& problem, const GroupNormArgs& args, int cost, int threads)
      : p(problem),
        group_channels(p.channels / p.groups),
        channels(p.channels_last ? p.channels : group_channels),
        band_rows(p.positions <= 4096 ? 128 : 512),
        parts(PartsOf(p.positions, p.channels_last ? band_rows : kRun)),
        workers(WorkersFor(p.samples * p.channels * p.positions * cost, threads)),
        parameters_(2 * p.channels) {
    Widen(args.weight, p.weight_dtype, 1.0f, parameters_.data);
    Widen(args.bias, p.bias_dtype, 0.0f, parameters_.data + p.channels);
  }

  const float* Weights() const { return parameters_.data; }
  const float* Biases() const { return parameters_.data + p.channels; }
  int64_t GroupSize() const { return group_channels * p.positions; }

  int64_t FirstElement(const GroupTask& task) const {
    return (task.sample * p.groups + task.first_group) * GroupSize();
  }

  // Calls body(task) for each task, with so many arrays. Returns the strategy's name.
  template <class Body>
  const char* ForEach(int arrays, Body body) const {
    const int64_t groups = p.channels_last ? p.groups : 1, count = p.samples * p.groups / groups;
    // With few tasks, the threads share each one.
    const bool split = count < 4 * workers.count && count % workers.count != 0 &&
                       WorkersFor(channels * p.positions, workers.count).count > 1;
    const Workers outside{split ? 1 : static_cast<int>(Smaller(workers.count, count)),
                          workers.allowed};
    // A streamed row's tail starts anywhere, and is read whole.
    const int64_t room = PartsOf(channels, kLanes) * kLanes + kLanes;
    const int64_t partial_floats = 2 * parts * (p.channels_last ? room : channels);
    const int64_t floats = PartsOf(arrays * room + partial_floats, kBlock) * kBlock;
    const Scratch scratch(outside.count * floats);
    ParallelFor(outside, count, [&](int64_t begin, int64_t end, int worker) {
      float* const own = scratch.data + worker * floats;
      __builtin_memset(own, 0, arrays * room * sizeof(float));
      for (int64_t group = begin * groups; group < end * groups; group += groups) {
        body(GroupTask{group / p.groups, group % p.groups, groups, split ? workers : Workers{1, 1},
                       own + arrays * room, own, room});
      }
    });
    if (p.channels_last) return split ? "split_channels_last" : "channels_last";
    return split ? "split_groups" : "groups";
  }

  // Sums a and a b over each channel, into two of the task's arrays. terms(at) gives the function
  // (index, piece, add) that calls add(a, b), where at(array) is the array's value for the channel.
  template <bool kChannelsLast, class Terms>
  void SumChannels(const GroupTask& task, int first, int second, Terms terms) const {
    const int64_t start = FirstElement(task);
    if constexpr (kChannelsLast) {
      ParallelFor(task.sharing, parts, [&](int64_t begin, int64_t end, int) {
        for (int64_t band = begin; band < end; ++band) SumBand(task, start, band, terms);
      });
      for (int64_t i = 0; i < channels; i += kLanes) {
        StoreNative(task.Array(first) + i, AddDown(task.partials + i, parts, 2 * task.room));
        StoreNative(task.Array(second) + i,
                    AddDown(task.partials + task.room + i, parts, 2 * task.room));
      }
    } else {
      Sums* const partials = reinterpret_cast<Sums*>(task.partials);
      ForEachRun(task, [&](int64_t begin, int64_t end) {
        for (RunWalk run(*this, begin); run.index < end; run.Advance()) {
          const auto terms_at = terms(OfChannel{task, run.channel});
          const int64_t origin = start + run.channel * p.positions;
          Accumulator sum, products;
          ForEachPiece(origin + run.from, origin + run.To(),
                       [&](int64_t i, auto piece) JUMAR_LAMBDA {
                         terms_at(i, piece, [&](const auto& a, const auto& b) JUMAR_LAMBDA {
                           const auto inside = FillPastEnd(a, piece);
                           sum.Add(inside);
                           products.AddProduct(inside, FillPastEnd(b, piece));
                         });
                       });
          partials[run.index] = {sum.Total(), products.Total()};
        }
      });
      for (int64_t channel = 0; channel < channels; ++channel) {
        const Sums sums = AddBlocks(partials + channel * parts, parts);
        task.Array(first)[channel] = sums.first;
        task.Array(second)[channel] = sums.second;
      }
    }
  }

  // Writes the task's result. value(at) gives the function (index, piece) of it.
  template <class T, bool kChannelsLast, class Value>
  void Write(const GroupTask& task, void* out, DType dtype, Value value) const {
    const int64_t start = FirstElement(task), width = p.channels_last ? channels : p.positions;
    const int64_t rows = p.samples * p.channels * p.positions / width, first_row = start / width;
    if constexpr (kChannelsLast) {
      ParallelFor(task.sharing, p.positions, [&](int64_t begin, int64_t end, int) {
        const Writer<T> result(out, dtype, rows, width, workers);
        const GroupTask own = task;
        for (int64_t row = first_row + begin; row < first_row + end; ++row) {
          result.Write(row, 0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
            return value(OfColumns<decltype(piece)>{own, i, piece})(row * width + i, piece);
          });
        }
      });
    } else {
      ForEachRun(task, [&](int64_t begin, int64_t end) {
        const Writer<T> result(out, dtype, rows, width, workers);
        for (RunWalk run(*this, begin); run.index < end; run.Advance()) {
          const auto value_at = value(OfChannel{task, run.channel});
          const int64_t row = first_row + run.channel;
          result.Write(row, run.from, run.To(), [&](int64_t i, auto piece) JUMAR_LAMBDA {
            return value_at(row * width + i, piece);
          });
        }
      });
    }
  }

  const GroupNormProblem p;
  const int64_t group_channels;
  const int64_t channels;  // A task has this many.
  const int64_t band_rows;
  const int64_t parts;  // A channel is summed in this many runs, or bands.
  const Workers workers;

 private:
  struct OfChannel {
    const GroupTask& task;
    int64_t channel;

    JUMAR_INLINE float operator()(int array) const { return task.Array(array)[channel]; }
  };

  template <class Piece>
  struct OfColumns {
    const GroupTask& task;
    int64_t column;
    Piece piece;

    JUMAR_INLINE auto operator()(int array) const {
      return Load(task.Array(array) + column, Padded(piece));
    }
  };

  // This goes through the runs of a task's channels, in the order of memory.
  struct RunWalk {
    RunWalk(const GroupTasks& tasks, int64_t first)
        : positions(tasks.p.positions),
          index(first),
          channel(first / tasks.parts),
          from(first % tasks.parts * kRun) {}

    int64_t To() const { return Smaller(from + kRun, positions); }

    void Advance() {
      ++index;
      from = To() == positions ? 0 : To();
      channel += from == 0;
    }

    int64_t positions, index, channel, from;
  };

  template <class Body>
  void ForEachRun(const GroupTask& task, Body body) const {
    ParallelFor(task.sharing, channels * parts,
                [&](int64_t begin, int64_t end, int) { body(begin, end); });
  }

  // A strip of rows is read side by side, with its columns' sums in registers.
  template <class Terms>
  void SumBand(const GroupTask task, int64_t start, int64_t band, Terms terms) const {
    float *const sums = task.partials + 2 * band * task.room, *const products = sums + task.room;
    __builtin_memset(sums, 0, 2 * task.room * sizeof(float));
    const int64_t last = Smaller((band + 1) * band_rows, p.positions), width = channels;
    for (int64_t top = band * band_rows; top < last; top += kStripRows) {
      const int64_t bottom = Smaller(top + kStripRows, last);
      ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
        const auto terms_at = terms(OfColumns<decltype(piece)>{task, i, piece});
        auto sum = Zeros(piece), product = Zeros(piece);
#pragma GCC unroll 1
        for (int64_t row = top; row < bottom; ++row) {
          terms_at(start + row * width + i, piece, [&](const auto& a, const auto& b) JUMAR_LAMBDA {
            sum += a;
            product = Fma(a, b, product);
          });
        }
        AddTo(sums + i, sum, piece);
        AddTo(products + i, product, piece);
      });
    }
  }

  void Widen(const void* data, DType dtype, float absent, float* to) const {
    ForEachPiece(0, p.channels, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      auto values = Zeros(piece) + absent;
      if (data) values = Load(PointerTo<Mixed>(data, dtype) + i, piece);
      Store(to + i, values, piece);
    });
  }

  Scratch parameters_;
};

// Calls body(T{}, whether the channels come last). If they come first, a pack has one channel, and
// the order within it is free.
template <class Body>
const char* WithGroupTypes(const GroupNormProblem& p, Body body) {
  const auto with_storage = [&](auto type) {
    return p.channels_last ? body(type, std::true_type{})
                           : body(InAnyOrder<decltype(type)>{}, std::false_type{});
  };
  return WithCommonStorage(with_storage, p.dtype, p.out_dtype);
}

}  // namespace
}  // namespace jumar::cpu
