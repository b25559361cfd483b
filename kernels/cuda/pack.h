// A Pack is a thread's eight elements. Storage types are run-time values, so one kernel serves
// every mix. Fetching is separate from widening, so that several loads are in flight at once.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstring>

#include "kernels/constants.h"
#include "kernels/problem.h"

#define JUMAR_DEVICE __device__ __forceinline__
// Only constant indices keep an array in registers.
#define JUMAR_EACH(k, count) _Pragma("unroll") for (int k = 0; k < (count); ++k)

namespace jumar::cuda {

constexpr int kPack = 8;
constexpr int kVectorBytes = 16;

// An Array is a tensor that consists of contiguous runs. An absent one is null.
struct Array {
  const void* data;
  int64_t pitch;  // The runs are this many elements apart.
  DType dtype;
};

struct Pack {
  float values[kPack];

  JUMAR_DEVICE float& operator[](int k) { return values[k]; }
  JUMAR_DEVICE float operator[](int k) const { return values[k]; }
};

// A Piece locates a pack in a run, as two groups of four, `gap` apart, with elements `step` apart.
// An aligned one moves in vectors, so its step is 1, and it has each group whole or not at all.
template <bool kAligned>
struct Piece {
  int64_t run;
  int64_t first;
  int step;
  int gap;
  int left;  // The run has this many elements from `first` on.

  JUMAR_DEVICE int Offset(int k) const { return k / 4 * gap + k % 4 * (kAligned ? 1 : step); }
  JUMAR_DEVICE bool Has(int k) const { return Offset(kAligned ? k / 4 * 4 : k) < left; }
  JUMAR_DEVICE Piece In(int64_t other_run) const { return {other_run, first, step, gap, left}; }
};

// Bits is a pack as it was stored, with zeros past the end of its run.
struct Bits {
  uint32_t words[kPack];
};

template <class To, class From>
JUMAR_DEVICE To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

// Returns min(|v|, limit). Unlike fminf, it keeps a NaN.
JUMAR_DEVICE float SizeUpTo(float v, float limit) { return fabsf(v) > limit ? limit : fabsf(v); }

// Takes numbers that are not negative. A 64-bit division is slow, and few calls need one.
JUMAR_DEVICE int64_t Quotient(int64_t a, int64_t b) {
  return (a | b) >> 32 ? a / b : static_cast<uint32_t>(a) / static_cast<uint32_t>(b);
}

JUMAR_DEVICE Pack Splat(float value) {
  Pack pack;
  JUMAR_EACH(k, kPack) pack[k] = value;
  return pack;
}

// Two 16-bit elements share a word, with the first in the low half.
template <DType kDType>
JUMAR_DEVICE float2 WidenPair(uint32_t word) {
  if (kDType == DType::kFloat16) return __half22float2(BitCast<__half2>(word));
  return {BitCast<float>(word << 16), BitCast<float>(word & 0xffff0000u)};
}

template <DType kDType>
JUMAR_DEVICE uint32_t NarrowPair(float low, float high) {
  if (kDType == DType::kFloat16) return BitCast<uint32_t>(__floats2half2_rn(low, high));
  return BitCast<uint32_t>(__floats2bfloat162_rn(low, high));
}

// Eight 16-bit elements fill the first four words.
JUMAR_DEVICE Pack Widen(const Bits& bits, DType dtype) {
  float2 pairs[kPack / 2];
  if (dtype == DType::kFloat32) return BitCast<Pack>(bits);
  if (dtype == DType::kFloat16) {
    JUMAR_EACH(k, kPack / 2) pairs[k] = WidenPair<DType::kFloat16>(bits.words[k]);
  } else {
    JUMAR_EACH(k, kPack / 2) pairs[k] = WidenPair<DType::kBFloat16>(bits.words[k]);
  }
  return BitCast<Pack>(pairs);
}

JUMAR_DEVICE Bits Narrow(const Pack& pack, DType dtype) {
  Bits bits = BitCast<Bits>(pack);
  if (dtype == DType::kFloat16) {
    JUMAR_EACH(k, 4) bits.words[k] = NarrowPair<DType::kFloat16>(pack[2 * k], pack[2 * k + 1]);
  } else if (dtype == DType::kBFloat16) {
    JUMAR_EACH(k, 4) bits.words[k] = NarrowPair<DType::kBFloat16>(pack[2 * k], pack[2 * k + 1]);
  }
  return bits;
}

JUMAR_DEVICE Pack Rounded(const Pack& pack, DType dtype) {
  return Widen(Narrow(pack, dtype), dtype);
}

template <bool kAligned>
JUMAR_DEVICE char* AddressOf(const Array& array, const Piece<kAligned>& piece) {
  const int64_t index = piece.run * array.pitch + piece.first;
  return static_cast<char*>(const_cast<void*>(array.data)) +
         index * (array.dtype == DType::kFloat32 ? 4 : 2);
}

JUMAR_DEVICE Bits Fetch(const Array& array, const Piece<true>& piece) {
  const char* address = AddressOf(array, piece);
  uint4 vectors[2] = {};
  if (piece.Has(0)) vectors[0] = __ldg(reinterpret_cast<const uint4*>(address));
  if (piece.Has(4) && array.dtype == DType::kFloat32) {
    vectors[1] = __ldg(reinterpret_cast<const uint4*>(address + 4 * piece.gap));
  }
  return BitCast<Bits>(vectors);
}

JUMAR_DEVICE Bits Fetch(const Array& array, const Piece<false>& piece) {
  const char* address = AddressOf(array, piece);
  Bits bits = {};
  if (array.dtype == DType::kFloat32) {
    const auto* words = reinterpret_cast<const uint32_t*>(address);
    JUMAR_EACH(k, kPack) bits.words[k] = piece.Has(k) ? __ldg(words + piece.Offset(k)) : 0;
  } else {
    const auto* halves = reinterpret_cast<const uint16_t*>(address);
    JUMAR_EACH(k, kPack) {
      const uint32_t half = piece.Has(k) ? __ldg(halves + piece.Offset(k)) : 0;
      bits.words[k / 2] |= half << k % 2 * 16;
    }
  }
  return bits;
}

template <bool kAligned>
JUMAR_DEVICE Pack Load(const Array& array, const Piece<kAligned>& piece) {
  return Widen(Fetch(array, piece), array.dtype);
}

JUMAR_DEVICE void Store(const Array& array, const Piece<true>& piece, const Pack& pack) {
  char* address = AddressOf(array, piece);
  const Bits bits = Narrow(pack, array.dtype);
  const uint32_t* words = bits.words;
  if (piece.Has(0)) *reinterpret_cast<uint4*>(address) = {words[0], words[1], words[2], words[3]};
  if (piece.Has(4) && array.dtype == DType::kFloat32) {
    *reinterpret_cast<uint4*>(address + 4 * piece.gap) = {words[4], words[5], words[6], words[7]};
  }
}

JUMAR_DEVICE void Store(const Array& array, const Piece<false>& piece, const Pack& pack) {
  char* address = AddressOf(array, piece);
  const Bits bits = Narrow(pack, array.dtype);
  if (array.dtype == DType::kFloat32) {
    JUMAR_EACH(k, kPack) {
      if (piece.Has(k)) reinterpret_cast<uint32_t*>(address)[piece.Offset(k)] = bits.words[k];
    }
  } else {
    JUMAR_EACH(k, kPack) {
      const auto half = static_cast<uint16_t>(bits.words[k / 2] >> k % 2 * 16);
      if (piece.Has(k)) reinterpret_cast<uint16_t*>(address)[piece.Offset(k)] = half;
    }
  }
}

JUMAR_DEVICE Piece<false> OneElement(int64_t index, bool exists) {
  return {0, index, 1, 4, exists};
}

}  // namespace jumar::cuda
