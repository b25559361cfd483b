// Writes an operator's result, through the caches or, if it is too large for them, past them.
//
// An ordinary store first reads the line that it is about to replace. Streaming saves that read,
// which is a third of a norm's traffic, but leaves the next operator to fetch the result from
// memory.
#pragma once

#include <type_traits>

#include "kernels/cpu/row.h"

namespace jumar::cpu {
namespace {

#if defined(JUMAR_SIMD_avx512) || defined(JUMAR_SIMD_avx2)
constexpr bool kCanStream = true;

template <class T>
JUMAR_INLINE void Stream(T* to, const Pack<kUnroll>& pack) {
  if constexpr (sizeof(T) == sizeof(float)) {
    JUMAR_EACH(k, kUnroll) StreamBits(to + k * kLanes, (NativeBits)pack.v[k]);
  } else {
    JUMAR_EACH(k, kUnroll / 2) {
      StreamBits(to + 2 * k * kLanes, NarrowPair(T{}, pack.v[2 * k], pack.v[2 * k + 1]));
    }
  }
}

JUMAR_INLINE void FinishStreaming() { _mm_sfence(); }
#else
// Arm cores notice a run of whole lines, and stream by themselves.
constexpr bool kCanStream = false;

template <class T>
JUMAR_INLINE void Stream(T*, const Pack<kUnroll>&) {}
JUMAR_INLINE void FinishStreaming() {}
#endif

// One thread's writer of a dense result. It must end before that thread's work does.
template <class T>
class Writer {
 public:
  Writer(void* data, int64_t rows, int64_t width, Workers workers)
      : data_(static_cast<T*>(data)), width_(width) {
    // With its input, that is more than the caches hold for one core.
    constexpr int64_t kLeastBytesPerThread = 4 << 20;
    // The ends of other rows go through the caches, which only long rows can afford.
    constexpr int64_t kLongRowBytes = 2 << 10;
    const int64_t row_bytes = width * sizeof(T);
    const bool whole_packs = width % kPackElements == 0 && ToNextLine(data_) == 0;
    streams_ = kCanStream && rows * row_bytes >= workers.count * kLeastBytesPerThread &&
               (whole_packs || row_bytes >= kLongRowBytes);
  }

  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  ~Writer() {
    if (streams_) FinishStreaming();
  }

  // Writes value(offset, piece) to the pieces of columns [begin, end) of a row.
  template <class Value>
  JUMAR_INLINE void Write(int64_t row, int64_t begin, int64_t end, Value value) const {
    T* to = data_ + row * width_;
    const bool streams = kCanStream && streams_;
    // What comes before the first whole line is less than a pack, and so is not streamed.
    const int64_t head = streams ? ToNextLine(to + begin) : 0;
    for (int64_t stop = head ? Smaller(begin + head, end) : end;; begin = stop, stop = end) {
      ForEachPiece(begin, stop, [&](int64_t i, auto piece) JUMAR_LAMBDA {
        const auto pack = value(i, piece);
        if constexpr (std::is_same_v<decltype(piece), Whole<kUnroll>>) {
          if (streams) return Stream(to + i, pack);
        }
        Store(to + i, pack, piece);
      });
      if (stop == end) return;
    }
  }

 private:
  static JUMAR_INLINE int64_t ToNextLine(const T* at) {
    return (0 - reinterpret_cast<uintptr_t>(at)) % 64 / sizeof(T);
  }

  T* data_;
  int64_t width_;
  bool streams_;
};

}  // namespace
}  // namespace jumar::cpu
