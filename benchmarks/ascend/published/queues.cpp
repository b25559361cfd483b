// These replicate four float16 kernels with TQue, from cannbot-ascendc-vs-pypto.
#include "replica.h"

namespace {

constexpr int64_t kTile = 8192;

template <int kInputs, class Formula>
Replica Elementwise(const Configuration& c, Formula formula) {
  const auto kernel = [=] {
    TPipe pipe;
    Input inputs[kInputs];
    Output output;
    for (Input& input : inputs) pipe.InitBuffer(input, 2, 2 * kTile);
    const auto partial = kInputs > 1 ? Scratch<half>(pipe, kTile) : LocalTensor<half>();
    pipe.InitBuffer(output, 2, 2 * kTile);
    const Range tiles = RoundedShare(c.rows * c.columns / kTile, c.blocks);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      LocalTensor<half> x[kInputs];
      for (int k = 0; k < kInputs; ++k) {
        x[k] = inputs[k].template AllocTensor<half>();
        Load(x[k], k, tile * kTile, kTile);
        inputs[k].EnQue(x[k]);
      }
      for (Input& input : inputs) input.DeQue<half>();
      const LocalTensor<half> y = output.AllocTensor<half>();
      formula(y, x, partial);
      for (int k = 0; k < kInputs; ++k) inputs[k].FreeTensor(x[k]);
      Deliver(output, y, kInputs, tile * kTile, kTile);
    }
  };
  return WithArguments(c.blocks, 3, 16, kernel);
}

}  // namespace

FAMILY(tq_add) {
  return Elementwise<4>(c, [](const auto& y, const auto* x, const auto& partial) {
    Add(partial, x[0], x[1], kTile);
    Add(partial, partial, x[2], kTile);
    Add(y, partial, x[3], kTile);
  });
}

FAMILY(tq_relu) {
  return Elementwise<1>(c, [](const auto& y, const auto* x, const auto&) { Relu(y, x[0], kTile); });
}

FAMILY(rowsum) {
  const auto kernel = [=] {
    TPipe pipe;
    Input input;
    Output output;
    pipe.InitBuffer(input, 2, 2 * c.columns);
    pipe.InitBuffer(output, 2, 2);
    const LocalTensor<half> work = Scratch<half>(pipe, c.columns);
    const Range rows = EvenShare(c.rows);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      LocalTensor<half> x = Fetch<half>(input, 0, row * c.columns, c.columns);
      const LocalTensor<half> y = output.AllocTensor<half>();
      ReduceSum(y, x, work, c.columns);
      input.FreeTensor(x);
      Deliver(output, y, 1, row, 1);
    }
  };
  return WithArguments(c.blocks, 3, 16, kernel);
}

FAMILY(softmax) {
  const auto kernel = [=] {
    const int64_t n = c.columns;
    TPipe pipe;
    Input input;
    Output output;
    pipe.InitBuffer(input, 2, 2 * n);
    pipe.InitBuffer(output, 2, 2 * n);
    const Floats wide = Scratch(pipe, n), result = Scratch(pipe, n), value = Scratch(pipe, 1);
    const Range rows = RoundedShare(c.rows, c.blocks);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      LocalTensor<half> x = Fetch<half>(input, 0, row * n, n);
      Cast(wide, x, RoundMode::CAST_NONE, n);
      input.FreeTensor(x);
      ReduceMax(value, wide, wide, n);
      Adds(result, wide, value.GetValue(0), n);
      Exp(result, result, n);
      ReduceSum(value, result, wide, n);
      Muls(result, result, value.GetValue(0), n);
      LocalTensor<half> y = output.AllocTensor<half>();
      Cast(y, result, RoundMode::CAST_RINT, n);
      Store(1, row * n, y, n);  // The original does not wait for the Cast either.
      output.FreeTensor(y);
    }
  };
  return WithArguments(c.blocks, 3, 16, kernel);
}
