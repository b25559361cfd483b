// These replicate the vendor's optimisation samples and guide in asc-devkit, and an empty kernel.
#include "replica.h"

FAMILY(empty) {
  return {c.blocks, [] {}};
}

FAMILY(add_hp) {
  // Variant 0 is scaled down, because its 200 million accesses take too long.
  const int64_t scale = c.variant == 0 ? 256 : 1;
  const auto kernel = [=] {
    const int64_t length = c.variant < 3 ? 4096 : c.variant < 6 ? 16384 : 16256;
    const Range rows = EvenShare(c.rows / scale);
    const int64_t first = rows.begin * c.columns, total = (rows.end - rows.begin) * c.columns;
    const auto count = [&](int64_t tile) { return std::min(length, total - tile * length); };
    const auto local = [&](int operand, int32_t id) {
      if (c.variant < 6) return At<half>((3 * id + operand) << 15, length);
      return At<half>(operand < 2 ? (id << 16) + 2 * length * operand : (2 << 16) + 2 * length * id,
                      length);
    };
    Pipeline(
        CeilDiv(total, length), c.variant < 4 ? 1 : 2,
        [&](int64_t tile, int32_t id) {
          for (const int operand : {0, 1}) {
            GlobalTensor<half> input = Argument<half>(operand);
            if (c.variant >= 5) input.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
            DataCopy(local(operand, id), input[first + tile * length], count(tile));
          }
        },
        [&](int64_t tile, int32_t id) {
          const LocalTensor<half> x = local(0, id), y = local(1, id), z = local(2, id);
          if (c.variant > 0) return Add(z, x, y, count(tile));
          Sync<HardEvent::V_S>();
          for (int64_t k = 0; k < length; ++k) {
            z.SetValue(k, static_cast<float>(x.GetValue(k)) + static_cast<float>(y.GetValue(k)));
          }
        },
        [&](int64_t tile, int32_t id) {
          Store(2, first + tile * length, local(2, id), count(tile));
        });
  };
  return {c.blocks, kernel, static_cast<double>(scale)};
}

FAMILY(copy) {
  const auto kernel = [=] {
    const bool everything = c.variant >= 7;
    const int64_t height = c.variant == 1 ? 1 : everything ? 128 : 64;
    const int64_t width = c.variant <= 2 || everything ? 64 : 1024;
    const int64_t band = c.rows / c.blocks;
    GlobalTensor<half> x = Argument<half>(0);
    if (everything) x.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    const LocalTensor<half> local = At<half>(0, height * width);
    const auto read = [&](int64_t index, Range columns) {
      for (int64_t row = index * band; row < (index + 1) * band; row += height) {
        for (int64_t column = columns.begin; column < columns.end; column += width) {
          const int64_t length = std::min(width, columns.end - column);
          DataCopyPad(local, x[row * c.columns + column],
                      DataCopyExtParams(height, 2 * length, 2 * (c.columns - length), 0, 0), {});
        }
      }
    };
    const int64_t parts = c.variant == 6 ? 4 : 1;
    const int64_t times = everything ? c.blocks : c.variant >= 5 ? 4 : 1;
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t time = 0; time < times; ++time) {
        const int64_t index = c.variant == 7   ? time
                              : c.variant == 8 ? (time + GetBlockIdx()) % c.blocks
                                               : GetBlockIdx();
        read(index, EvenShare(c.columns, parts, part));
      }
    }
  };
  return {c.blocks, kernel};
}

FAMILY(bank) {
  const auto kernel = [=] {
    // These are for the second source and the destination.
    constexpr int64_t kAddresses[][2] = {{0x10100, 0x20000}, {0x4000, 0x10000}, {0x10000, 0x14100},
                                         {0x10100, 0x4000},  {0x10100, 0x4020}, {0x10100, 0x10100}};
    const auto [second, destination] = kAddresses[std::min<int64_t>(c.variant, 6) - 1];
    const BinaryRepeatParams strides(1, c.variant < 7, 1, 8, c.variant == 7 ? 1 : 8, 8);
    for (int time = 0; time < 1000; ++time) {
      Add(At<float>(destination, c.columns), At<float>(0, c.columns), At<float>(second, c.columns),
          64, c.columns / 64, strides);
    }
  };
  return {1, kernel, 1, true};
}

// The originals handle a tail within the instruction. Here a last repeat is simply whole.
FAMILY(reduce) {
  const auto kernel = [=] {
    const Floats x = At<float>(0, 30016), work = At<float>(120064, 15040);
    const auto whole = [&](const Floats& from, int64_t count) {
      for (int64_t done = 0; done < count; done += 255 * 64) {
        WholeReduceSum(work, from[done], 64, std::min<int64_t>(255, CeilDiv(count - done, 64)), 1,
                       1, 8);
      }
    };
    const auto block = [&](const Floats& from, int64_t count) {
      BlockReduceSum(work, from, CeilDiv(count, 64), 64, 1, 1, 8);
    };
    if (c.variant <= 2) {  // Their clock starts before the load is over.
      Load(x, 0, 0, c.columns);
      Sync<HardEvent::MTE2_V>();
    }
    if (c.variant == 1) {
      Floats from = x;
      for (int64_t count = c.columns; count > 64; from = work) {
        const int64_t half = CeilDiv(count, 16) * 8;
        Add(work, from, from[half], count - half);
        count = half;
      }
      whole(work, 64);
    } else if (c.variant == 2) {
      whole(x, c.columns);
      whole(work, CeilDiv(c.columns, 64));
      whole(work, 8);
    } else {
      c.variant == 3 ? whole(x, 256) : block(x, 256);
      if (c.variant == 4) block(work, 32);
      c.variant == 4 ? block(work, 4) : whole(work, 32);
    }
  };
  return {1, kernel, c.variant <= 2 ? 1.0 : 100.0, true};
}

FAMILY(nd2nz) {
  const auto kernel = [=] {
    constexpr int64_t kHeight = 144, kWidth = 128, kAcross = 8;
    const int64_t stride = kHeight + (c.variant == 2);
    const Range bands = EvenShare(CeilDiv(c.rows, kHeight), 6, GetBlockIdx() / 8);
    const auto row = [&](int64_t tile) { return (bands.begin + tile / kAcross) * kHeight; };
    const auto column = [&](int64_t tile) {
      return (GetBlockIdx() % 8 * kAcross + tile % kAcross) * kWidth;
    };
    const auto height = [&](int64_t tile) { return std::min(kHeight, c.rows - row(tile)); };
    const auto nd = [&](int32_t id) { return At<half>(id * kHeight * 256, kHeight * kWidth); };
    const auto nz = [&](int32_t id) {
      return At<half>((2 * kHeight + id * stride) * 256, stride * kWidth);
    };
    Pipeline((bands.end - bands.begin) * kAcross, 2,
             [&](int64_t tile, int32_t id) {
               Load(nd(id), 0, row(tile) * c.columns + column(tile), kWidth, height(tile),
                    c.columns - kWidth);
             },
             [&](int64_t tile, int32_t id) {
               Copy(nz(id), nd(id), kWidth, height(tile), {stride, 1, 1, 8});
             },
             [&](int64_t tile, int32_t id) {
               DataCopy(
                   Argument<half>(1)[row(tile) * 16 + column(tile) * c.rows], nz(id),
                   DataCopyParams(8, height(tile), stride - height(tile), c.rows - height(tile)));
             });
  };
  return {c.blocks, kernel};
}

// The tile is not published for this build: it is that of the nearest sample.
FAMILY(gelu_alone) {
  const auto kernel = [=] {
    constexpr int64_t kTile = 8192;
    const Range tiles = EvenShare(c.rows * c.columns / kTile);
    const auto local = [](int index) { return At<float>(index * kTile * 4, kTile); };
    Pipeline(
        tiles.end - tiles.begin, 2,
        [&](int64_t tile, int32_t id) { Load(local(id), 0, (tiles.begin + tile) * kTile, kTile); },
        [&](int64_t, int32_t id) {
          const Floats x = local(id), y = local(2 + id);
          Mul(y, x, x, kTile);
          Mul(y, y, x, kTile);
          Muls(y, y, 1.0f, kTile);
          Add(y, x, y, kTile);
          Muls(y, y, 1.0f, kTile);
          Exp(y, y, kTile);
          Adds(y, y, 1.0f, kTile);
          Div(y, x, y, kTile);
        },
        [&](int64_t tile, int32_t id) {
          Store(1, (tiles.begin + tile) * kTile, local(2 + id), kTile);
        });
  };
  return {c.blocks, kernel};
}
