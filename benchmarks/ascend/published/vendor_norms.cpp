// These replicate the norms in ops-nn, in the modes and tiles that it gives the published shapes.
#include "replica.h"

namespace {

enum Tensor { kX, kResidual, kGamma, kBeta, kY, kSum, kMean, kRstd };

// Most modes size their buffers for the longest row that they take.
template <class T>
constexpr int64_t kLongestRow = sizeof(T) == 2 ? 12288 : 10240;

template <class T>
Floats Widen(const Floats& to, const LocalTensor<T>& from, int64_t n) {
  if constexpr (sizeof(T) == 4) return from;
  Cast(to, from, RoundMode::CAST_NONE, n);
  return to;
}

template <class T>
void Narrow(const LocalTensor<T>& to, const Floats& from, int64_t n) {
  Cast(to, from, RoundMode::CAST_RINT, n);
}

float ReadBack(const Floats& value) {
  Sync<HardEvent::V_S>();
  const float result = value.GetValue(0);
  Sync<HardEvent::S_V>();
  return result;
}

// Every mode with queues has these buffers, in the order of their addresses.
template <class T>
struct Buffers {
  Buffers(int64_t tile, int64_t gamma_bytes, int64_t rows, int64_t slots = 1, int64_t inputs = 1) {
    pipe.InitBuffer(x, slots, inputs * tile * sizeof(T));
    pipe.InitBuffer(gamma, 1, gamma_bytes);
    pipe.InitBuffer(y, slots, tile * sizeof(T));
    pipe.InitBuffer(rstd, 1, 4 * rows);
    if (sizeof(T) == 2) wide = Scratch(pipe, tile);
    squares = Scratch(pipe, tile);
  }

  TPipe pipe;
  Input x, gamma;
  Output y, rstd;
  Floats wide, squares;
};

// Takes several short rows at a time, sums them in strips of 64, and spreads rstd over a tile.
template <class T>
void RmsNormOfShortRows(const Configuration& c) {
  const int64_t pitch = CeilDiv(c.columns * sizeof(T), 32) * 32 / sizeof(T);
  const int64_t height = (191 << 10) / (16 * pitch + 260);
  const bool aligned = pitch == c.columns;
  Buffers<T> b(height * pitch, 4 * height * pitch, height);
  const Floats lanes = Scratch(b.pipe, 64 * std::max<int64_t>(height, 2));
  LocalTensor<T> raw_gamma = Fetch<T>(b.gamma, kGamma, 0, c.columns);
  const Floats gamma = raw_gamma.template ReinterpretCast<float>();
  Widen(b.squares, raw_gamma, c.columns);
  // BroadCast repeats gamma by writing one block to each of eight rows at a time.
  for (int64_t row = 0; row < height; row += 8) {
    Copy(gamma[row * pitch], b.squares, 8 * std::min<int64_t>(8, height - row), pitch / 8,
         {pitch / 8, 0, 1, 1});
  }
  const Range share = RoundedShare(c.rows, c.blocks);
  for (int64_t row = share.begin; row < share.end; row += height) {
    const int64_t rows = std::min(height, share.end - row), n = rows * pitch;
    const int64_t length = aligned ? n : c.columns, bursts = aligned ? 1 : rows;
    LocalTensor<T> raw = Fetch<T>(b.x, kX, row * c.columns, length, bursts);
    const Floats x = Widen(b.wide, raw, n);
    if (sizeof(T) == 2) b.x.FreeTensor(raw);
    Mul(b.squares, x, x, n);
    const Floats rstd = b.rstd.template AllocTensor<float>();
    Duplicate(lanes, 0.0f, 64 * rows);
    for (int64_t column = 0; column < c.columns; column += 64) {
      Add(lanes, b.squares[column], lanes, std::min<int64_t>(64, c.columns - column), rows,
          {1, 1, 1, 8, pitch / 8, 8});
    }
    WholeReduceSum(rstd, lanes, 64, rows, 1, 1, 8);
    Muls(rstd, rstd, 1.0f, rows);
    Adds(rstd, rstd, 1.0f, rows);
    Sqrt(rstd, rstd, rows);
    Duplicate(lanes, 1.0f, rows);
    Div(rstd, lanes, rstd, rows);
    Brcb(lanes, rstd, CeilDiv(rows, 8), {1, 8});
    Deliver(b.rstd, rstd, kRstd, row, rows);
    Duplicate(b.squares, 0.0f, n);  // This stands for the long Copy that ends BroadCast.
    Mul(b.squares, x, b.squares, n);
    if (sizeof(T) == 4) b.x.FreeTensor(raw);
    const LocalTensor<T> y = b.y.template AllocTensor<T>();
    Mul(sizeof(T) == 4 ? y.template ReinterpretCast<float>() : b.squares, b.squares, gamma, n);
    if (sizeof(T) == 2) Narrow(y, b.squares, n);
    Deliver(b.y, y, kY, row * c.columns, length, bursts);
  }
  b.gamma.FreeTensor(raw_gamma);
}

// Calls each(row, the tensor that gathers rstd), and stores that after every 64 rows.
template <class T, class Each>
void ForEachRow(const Configuration& c, Buffers<T>& b, Each each) {
  const Range share = RoundedShare(c.rows, c.blocks);
  for (int64_t first = share.begin; first < share.end; first += 64) {
    const Floats rstd = b.rstd.template AllocTensor<float>();
    const int64_t rows = std::min<int64_t>(64, share.end - first);
    for (int64_t row = first; row < first + rows; ++row) each(row, rstd);
    Deliver(b.rstd, rstd, kRstd, first, rows);
  }
}

// Takes one row at a time, sums it by halving, and works out rstd on the scalar unit.
template <class T>
void RmsNormOfRows(const Configuration& c) {
  const int64_t n = c.columns;
  Buffers<T> b(kLongestRow<T>, kLongestRow<T> * sizeof(T), 64);
  LocalTensor<T> gamma = Fetch<T>(b.gamma, kGamma, 0, n);
  ForEachRow(c, b, [&](int64_t row, const Floats& rstd) {
    LocalTensor<T> raw = Fetch<T>(b.x, kX, row * n, n);
    const Floats x = Widen(b.wide, raw, n);
    if (sizeof(T) == 2) b.x.FreeTensor(raw);
    Mul(b.squares, x, x, n);
    int64_t body = 64;
    while (2 * body <= n) body *= 2;
    Add(b.squares, b.squares, b.squares[body % n], n - body);
    for (; body > 64; body /= 2) Add(b.squares, b.squares, b.squares[body / 2], body / 2);
    WholeReduceSum(b.squares, b.squares, 64, 1, 1, 1, 8);
    rstd.SetValue(0, ReadBack(b.squares));
    Muls(b.squares, x, 1.0f, n);
    if (sizeof(T) == 4) b.x.FreeTensor(raw);
    const LocalTensor<T> y = b.y.template AllocTensor<T>();
    Mul(sizeof(T) == 4 ? y.template ReinterpretCast<float>() : b.squares, b.squares,
        Widen(b.wide, gamma, n), n);
    if (sizeof(T) == 2) Narrow(y, b.squares, n);
    Deliver(b.y, y, kY, row * n, n);
  });
  b.gamma.FreeTensor(gamma);
}

template <class T>
void RmsNorm(const Configuration& c) {
  c.columns <= 2000 ? RmsNormOfShortRows<T>(c) : RmsNormOfRows<T>(c);
}

// The modes of add + RMSNorm share these steps, for a 16-bit T.
template <class T>
struct AddRmsNorm : Buffers<T> {
  using Buffers<T>::Buffers;
  static constexpr bool kIsHalf = std::is_same_v<T, half>;

  // Leaves the sum in `wide` too.
  void AddInto(const LocalTensor<T>& sum, const LocalTensor<T>& a, const LocalTensor<T>& b,
               int64_t n) {
    if constexpr (kIsHalf) {
      Add(sum, a, b, n);
      Widen(this->wide, sum, n);
    } else {
      Widen(this->wide, a, n);
      Add(this->wide, this->wide, Widen(this->squares, b, n), n);
      Narrow(sum, this->wide, n);
    }
  }

  void Square(int64_t n) {
    Mul(this->squares, this->wide, this->wide, n);
    Muls(this->squares, this->squares, 1.0f, n);
  }

  void Accumulate(const Floats& squares, int64_t n) {
    Duplicate(lanes, 0.0f, 64);
    Add(lanes, squares, lanes, 64, n / 64, {1, 1, 1, 0, 8, 0});
    WholeReduceSum(lanes, lanes, 64, 1, 1, 1, 8);
  }

  void InvertRoot() {
    Adds(lanes, lanes, 1.0f, 1);
    Sqrt(lanes, lanes, 1);
    Duplicate(lanes, 1.0f, 1);
    Div(lanes, lanes, lanes, 1);
  }

  // It rounds before it applies gamma.
  void Weigh(const LocalTensor<T>& y, const LocalTensor<T>& gamma, int64_t n, int64_t rows = 1) {
    Narrow(y, this->wide, rows * n);
    if constexpr (kIsHalf) {
      for (int64_t row = 0; row < rows; ++row) Mul(y[row * n], gamma, y[row * n], n);
    } else {
      Widen(this->wide, y, n);
      Mul(this->wide, this->wide, Widen(this->squares, gamma, n), n);
      Narrow(y, this->wide, n);
    }
  }

  void Finish(const LocalTensor<T>& gamma, int64_t offset, int64_t n) {
    Muls(this->wide, this->wide, ReadBack(lanes), n);
    const LocalTensor<T> y = this->y.template AllocTensor<T>();
    Weigh(y, gamma, n);
    Deliver(this->y, y, kY, offset, n);
  }

  // Loads both inputs under one queue entry, and stores their sum.
  void LoadAndAdd(int64_t offset, int64_t n, bool residual_in_slot) {
    LocalTensor<T> x = this->x.template AllocTensor<T>();
    const LocalTensor<T> residual =
        residual_in_slot ? x[n] : this->squares.template ReinterpretCast<T>()[kLongestRow<T>];
    Load(x, kX, offset, n);
    Load(residual, kResidual, offset, n);
    this->x.EnQue(x);
    const LocalTensor<T> sum = this->y.template AllocTensor<T>();
    AddInto(sum, this->x.template DeQue<T>(), residual, n);
    this->x.FreeTensor(x);
    Deliver(this->y, sum, kSum, offset, n);
  }

  Floats lanes = Scratch(this->pipe, 64);
};

template <class T>
void AddRmsNormOfRows(const Configuration& c) {
  const int64_t n = c.columns;
  AddRmsNorm<T> k(kLongestRow<T>, 2 * kLongestRow<T>, 64);
  LocalTensor<T> gamma = Fetch<T>(k.gamma, kGamma, 0, n);
  ForEachRow(c, k, [&](int64_t row, const Floats&) {
    k.LoadAndAdd(row * n, n, false);
    k.Square(n);
    k.Accumulate(k.squares, n);
    k.InvertRoot();
    k.Finish(gamma, row * n, n);
    Sync<HardEvent::V_MTE2>();
  });
  k.gamma.FreeTensor(gamma);
}

// Takes the one row of a core in one buffer, with flags in place of queues.
void AddRmsNormOfOneRow(const Configuration& c) {
  using T = bfloat16_t;
  constexpr int64_t kRoom = kLongestRow<T>;
  const int64_t n = c.columns, offset = GetBlockIdx() * n;
  TPipe pipe;
  const Floats all = Scratch(pipe, 4 * kRoom - 256);
  const Floats wide = all[kRoom], squares = all[2 * kRoom], lanes = all[3 * kRoom];
  const LocalTensor<T> a = all.ReinterpretCast<T>(), b = a[kRoom];
  Load(a, kX, offset, n);
  Sync<HardEvent::MTE2_V>();
  Load(b, kResidual, offset, n);
  Cast(wide, a, RoundMode::CAST_NONE, n);
  Sync<HardEvent::MTE2_V>();
  Cast(squares, b, RoundMode::CAST_NONE, n);
  Add(wide, wide, squares, n);
  Narrow(a, wide, n);
  Sync<HardEvent::V_MTE2>();
  Load(b, kGamma, 0, n);
  Sync<HardEvent::V_MTE3>();
  Store(kSum, offset, a, n);
  Widen(wide, a, n);
  Mul(squares, wide, wide, n);
  Muls(squares, squares, 1.0f, n);
  Duplicate(lanes, 0.0f, 64);
  Add(lanes, squares, lanes, 64, n / 64, {1, 1, 1, 0, 8, 0});
  WholeReduceSum(squares, lanes, 64, 1, 1, 1, 8);
  Adds(squares, squares, 1.0f, 1);
  Sqrt(squares, squares, 1);
  Duplicate(lanes, 1.0f, 1);
  Div(squares, lanes, squares, 1);
  const float rstd = ReadBack(squares);
  Sync<HardEvent::V_MTE3>();
  Store(kRstd, GetBlockIdx(), squares, 1);
  Muls(wide, wide, rstd, n);
  Narrow(a, wide, n);
  Widen(wide, a, n);
  Sync<HardEvent::MTE2_V>();
  Sync<HardEvent::MTE3_V>();
  Mul(wide, wide, Widen(squares, b, n), n);
  Narrow(a, wide, n);
  Sync<HardEvent::V_MTE3>();
  Store(kY, offset, a, n);
}

// Takes several float16 rows at a time, with two buffers.
void AddRmsNormOfHalves(const Configuration& c) {
  const int64_t n = c.columns, height = ((191 << 10) - 256 - 2 * n) / (16 * n + 64);
  AddRmsNorm<half> k(height * n, 2 * n, 8 * height, 2);
  LocalTensor<half> gamma = Fetch<half>(k.gamma, kGamma, 0, n);
  const Range share = RoundedShare(c.rows, c.blocks);
  for (int64_t row = share.begin; row < share.end; row += height) {
    const int64_t rows = std::min(height, share.end - row);
    LocalTensor<half> x = Fetch<half>(k.x, kX, row * n, rows * n);
    LocalTensor<half> residual = Fetch<half>(k.x, kResidual, row * n, rows * n);
    const LocalTensor<half> sum = k.y.AllocTensor<half>();
    Add(sum, x, residual, rows * n);
    k.x.FreeTensor(x);
    k.x.FreeTensor(residual);
    Deliver(k.y, sum, kSum, row * n, rows * n);
    const Floats rstd = k.rstd.AllocTensor<float>();
    Widen(k.wide, sum, rows * n);
    k.Square(rows * n);
    for (int64_t r = 0; r < rows; ++r) k.Accumulate(k.squares[r * n], n);
    k.InvertRoot();
    Deliver(k.rstd, rstd, kRstd, row, 1, rows);
    for (int64_t r = 0; r < rows; ++r) {
      Mul(k.wide[r * n], k.wide[r * n], rstd, 64, n / 64, {1, 1, 0, 8, 8, 0});
    }
    const LocalTensor<half> y = k.y.AllocTensor<half>();
    k.Weigh(y, gamma, n, rows);
    Deliver(k.y, y, kY, row * n, rows * n);
  }
  k.gamma.FreeTensor(gamma);
}

// Takes long rows in pieces. It adds and measures all of a core's, and then reads their sums back.
template <class T>
void AddRmsNormOfPieces(const Configuration& c) {
  const int64_t n = c.columns / CeilDiv(c.columns, 12096);
  AddRmsNorm<T> k(n, 2 * n, 64, 1, 2);
  const Range share = RoundedShare(c.rows, c.blocks);
  for (int64_t column = 0; column < c.columns; column += n) {
    for (int64_t row = share.begin; row < share.end; ++row) {
      k.LoadAndAdd(row * c.columns + column, n, true);
      k.Square(n);
      k.Accumulate(k.squares, n);
    }
  }
  k.InvertRoot();
  for (int64_t column = 0; column < c.columns; column += n) {
    LocalTensor<T> gamma = Fetch<T>(k.gamma, kGamma, column, n);
    for (int64_t row = share.begin; row < share.end; ++row) {
      LocalTensor<T> sum = Fetch<T>(k.x, kSum, row * c.columns + column, n);
      Widen(k.wide, sum, n);
      k.x.FreeTensor(sum);
      k.Finish(gamma, row * c.columns + column, n);
    }
    k.gamma.FreeTensor(gamma);
  }
  Deliver(k.rstd, k.rstd.template AllocTensor<float>(), kRstd, share.begin,
          share.end - share.begin);
}

// Takes as many bfloat16 rows as half of UB holds. The scalar unit reads back each statistic.
void LayerNorm(const Configuration& c, int64_t height) {
  using T = bfloat16_t;
  const int64_t n = c.columns, tile = height * n;
  TPipe pipe;
  Input input;
  Output output;
  pipe.InitBuffer(input, 1, 4 * tile);
  pipe.InitBuffer(output, 1, 4 * tile);
  const Floats statistic = Scratch(pipe, 32);
  const Range tiles = EvenShare(c.rows / height);
  const bool takes_rest = GetBlockIdx() == GetBlockNum() - 1 && c.rows % height != 0;
  for (int64_t index = tiles.begin; index < tiles.end + takes_rest; ++index) {
    const int64_t row = index * height, rows = std::min(height, c.rows - row);
    const Floats y = output.AllocTensor<float>();
    LocalTensor<T> raw = Fetch<T>(input, kX, row * n, n, rows);
    const Floats x = raw.ReinterpretCast<float>();
    const auto load = [&](Tensor parameter) {
      Sync<HardEvent::V_MTE2>();
      Load(raw[n], parameter, 0, n);
    };
    const auto widen_loaded = [&] {
      Sync<HardEvent::MTE2_V>();
      Widen(x, raw[n], n);
    };
    Widen(x, raw[tile], tile);
    Muls(y, x, 1.0f, tile);
    for (int64_t r = 0; r < rows; ++r) {
      ReduceSum(y[r * n], y[r * n], y, n);
      statistic.SetValue(r, 0);
      Adds(y[r * n], x[r * n], 1.0f, n);
    }
    Store(kMean, row, statistic, rows);
    Mul(x, y, y, tile);
    Muls(x, x, 1.0f, tile);
    for (int64_t r = 0; r < rows; ++r) {
      ReduceSum(x[r * n], x[r * n], x, n);
      statistic.SetValue(r, 0);
      if (r < 2) load(r == 0 ? kGamma : kBeta);
      Muls(y[r * n], y[r * n], 1.0f, n);
      if (r < 2) widen_loaded();
    }
    Store(kRstd, row, statistic, rows);
    for (int64_t r = 0; r < rows; ++r) Mul(y[r * n], y[r * n], x, n);
    if (rows == 1) load(kBeta);
    if (rows == 1) widen_loaded();
    for (int64_t r = 0; r < rows; ++r) Add(y[r * n], y[r * n], x, n);
    input.FreeTensor(raw);
    Narrow(y.ReinterpretCast<T>(), y, tile);
    Deliver(output, y.ReinterpretCast<T>(), kY, row * n, n, rows);
  }
}

}  // namespace

FAMILY(vendor_rms_norm) {
  const auto kernel = c.dtype == "float32" ? RmsNorm<float> : RmsNorm<half>;
  return WithArguments(BlocksUsed(c.rows, c.blocks), 4, 144, [=] { kernel(c); });
}

FAMILY(vendor_add_rms_norm) {
  const bool halves = c.dtype == "float16", pieces = c.columns > kLongestRow<half>;
  const auto kernel = pieces   ? halves ? AddRmsNormOfPieces<half> : AddRmsNormOfPieces<bfloat16_t>
                      : halves ? AddRmsNormOfHalves
                      : c.rows <= c.blocks ? AddRmsNormOfOneRow
                                           : AddRmsNormOfRows<bfloat16_t>;
  return WithArguments(BlocksUsed(c.rows, c.blocks), 6, 80, [=] { kernel(c); });
}

FAMILY(vendor_layer_norm) {
  const int64_t height = c.rows <= c.blocks ? 1 : ((192 << 10) - 256) / (8 * c.columns);
  return WithArguments(std::min(c.rows, c.blocks), 6, 64, [=] { LayerNorm(c, height); });
}
