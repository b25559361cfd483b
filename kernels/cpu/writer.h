// A Writer stores a result through the caches or, if it is too large for them, past them.
//
// An ordinary store first reads the line that it is about to replace. Streaming saves that read,
// which is a third of a norm's traffic, but leaves the next operator to fetch the result from
// memory.
#pragma once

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

JUMAR_INLINE void Stream(MixedPointer to, const Pack<kUnroll>& pack) {
  to.Typed([&](auto* data) JUMAR_LAMBDA { Stream(data, pack); });
}

// Each thread has one Writer for a dense result, and must destroy it before its work ends.
template <class T>
class Writer {
 public:
  // `run` is how much of a row is written at a time, if not all.
  Writer(void* data, DType dtype, int64_t rows, int64_t width, Workers workers, int64_t run = 0)
      : data_(PointerTo<T>(data, dtype)), width_(width) {
    // This much output, together with its input, is more than the caches hold for one core.
    constexpr int64_t kLeastBytesPerThread = 4 << 20;
    // The ends of an unaligned row go through the caches, so streaming pays only if it is long.
    constexpr int64_t kLongRowBytes = 2 << 10;
    const int64_t bytes = BytesOf(dtype);
    const bool whole_packs = width % kPackElements == 0 && ToNextLine(data_) == 0;
    streams_ = kCanStream && rows * width * bytes >= workers.count * kLeastBytesPerThread &&
               (whole_packs || (run ? run : width) * bytes >= kLongRowBytes);
  }

  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  ~Writer() {
    if (streams_) FinishStreaming();
  }

  bool Streams() const { return streams_; }

  // Writes value(offset, piece) to the pieces of columns [begin, end) of a row.
  template <class Value>
  JUMAR_INLINE void Write(int64_t row, int64_t begin, int64_t end, Value value) const {
    WriteAt(data_ + row * width_, begin, end, value);
  }

  // Does the same for a row of a panel, with offsets from its first column.
  template <class Panel, class Value>
  JUMAR_INLINE void Write(const Panel& panel, int64_t row, Value value) const {
    WriteAt(data_ + ((panel.first_row + row) * width_ + panel.column), 0, panel.width, value);
  }

  // Writes one piece, for a kernel that has several results and loops in another one's Write.
  template <class Values, class Piece>
  JUMAR_INLINE void WritePiece(int64_t row, int64_t i, const Values& pack, Piece piece) const {
    const Pointer<T> to = data_ + (row * width_ + i);
    if constexpr (kCanStream && std::is_same_v<Piece, Whole<kUnroll>>) {
      if (streams_ && ToNextLine(to) == 0) return Stream(to, pack);
    }
    Store(to, pack, piece);
  }

 private:
  template <class Value>
  JUMAR_INLINE void WriteAt(Pointer<T> to, int64_t begin, int64_t end, Value value) const {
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

  template <class Element>
  static JUMAR_INLINE int64_t ToNextLine(const Element* at) {
    return (0 - reinterpret_cast<uintptr_t>(at)) % 64 / sizeof(Element);
  }

  static JUMAR_INLINE int64_t ToNextLine(MixedPointer at) {
    return at.Typed([](auto* data) { return ToNextLine(data); });
  }

  Pointer<T> data_;
  int64_t width_;
  bool streams_;
};

}  // namespace
}  // namespace jumar::cpu
