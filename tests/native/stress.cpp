// Makes seeded random calls of every operator on the CPU kernels and the simulator, from several
// threads at once, for the sanitizers to watch. Every tensor is an allocation of just its size.
//
//   stress CALLS THREADS
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <thread>

#include "framework/backends/host.h"
#include "framework/backends/launch_log.h"
#include "kernels/cpu/cpu.h"

namespace {

using namespace jumar;
using Sizes = std::vector<int64_t>;

class Caller {
 public:
  explicit Caller(int seed) : generator_(seed) {}

  void CallOne() {
    storage_.clear();
    const int64_t n = SizeUpTo(Below(4) ? 3000 : 50000);
    const int64_t inner = Below(3) ? 1 : SizeUpTo(kMostElements / n);
    const int64_t outer = SizeUpTo(kMostElements / (n * inner));
    dtype_ = static_cast<DType>(Below(3));
    const Tensor x = New({outer, n, inner}, dtype_);
    const int64_t absent = static_cast<int64_t>(DType::kAbsent), choice = Below(2);
    switch (Below(14)) {
      case 0: return void(RunBoth("reduce_sum", {{0, absent, Below(3)}, {}}, {x}));
      case 1: {
        const Attributes attributes{{1, absent}, {}};
        const Call call = RunBoth("softmax", attributes, {x});
        return void(RunBoth("softmax_backward", attributes, {x, call.outputs[0]}));
      }
      case 2:
        RunBoth("gelu", {{choice}, {}}, {x});
        return void(RunBoth("gelu_backward", {{choice}, {}}, {x, x}));
      case 3: {
        static const char* const kNames[] = {"add", "subtract", "multiply", "divide"};
        const Tensor other =
            New({Below(2) ? outer : 1, Below(2) ? n : 1, Below(2) ? inner : 1}, Mixed());
        const char* const name = kNames[Below(4)];
        return void(RunBoth(name, {{choice, absent}, {3.0}}, {x, Below(4) ? other : kNoTensor}));
      }
      case 4: return GatedProduct(x, choice);
      case 5: return Rotary(outer, inner, std::clamp<int64_t>(n, 2, kMaxRotaryWidth), choice);
      case 6: return CrossEntropy(outer * inner, n);
      case 7: return GatedNorm(outer * inner, std::min(n, kMaxGatedNormWidth), choice);
      case 8: return AdaptiveNorm(outer, inner, n, choice);
      case 9: return GroupNorm(outer, inner, n, choice);
      default: return Norm(x, n, choice);
    }
  }

 private:
  static constexpr int64_t kMostElements = 100000;

  int64_t Below(int64_t limit) { return static_cast<int64_t>(generator_() % limit); }
  int64_t SizeUpTo(int64_t most) { return std::pow(most, Below(1025) / 1024.0); }
  DType Mixed() { return Below(3) ? dtype_ : static_cast<DType>(Below(3)); }

  void Allocate(Tensor& tensor) {
    tensor.SetDenseStrides();
    tensor.data = storage_.emplace_back(new char[tensor.DenseBytes()]).get();
  }

  // The bits are random. In every type they mostly make sizes near 1, and now and then anything.
  Tensor New(const Sizes& shape, DType dtype) {
    Tensor tensor{dtype, nullptr, Dims(shape.data(), shape.data() + shape.size()), {}};
    Allocate(tensor);
    const uint16_t free_bits = Below(8) ? 0x81ff : 0xffff;
    for (int64_t k = 0; k < tensor.DenseBytes() / 2; ++k) {
      const uint16_t bits = (0x3e00 & ~free_bits) | (generator_() & free_bits);
      std::memcpy(static_cast<char*>(tensor.data) + 2 * k, &bits, sizeof bits);
    }
    return tensor;
  }

  Tensor Parameter(int64_t n) { return Below(4) ? New({n}, Mixed()) : kNoTensor; }

  Call RunBoth(const std::string& name, const Attributes& attributes,
               const std::vector<Tensor>& inputs) {
    const Operator& op = FindOperator(name);
    Call call(attributes);
    std::copy(inputs.begin(), inputs.end(), call.inputs);
    op.infer(call);
    for (Tensor& output : call.outputs) {
      if (output.Present()) Allocate(output);
    }
    RunOnSimulator(op, call);
    RunOnCpu(op, call, 1 + Below(3));
    return call;
  }

  void Norm(const Tensor& x, int64_t n, int64_t choice) {
    const int kind = Below(5);
    static const char* const kNames[] = {"layer_norm", "layer_norm_gelu", "rms_norm",
                                         "add_layer_norm", "add_rms_norm"};
    const bool centred = kind != 2 && kind != 4, adds = kind >= 3;
    Attributes attributes{{1, 1, Below(2), static_cast<int64_t>(Mixed())}, {1e-5, 1.0 * Below(2)}};
    if (kind == 1) attributes.integers.insert(attributes.integers.begin(), choice);
    if (adds) attributes.integers.push_back(static_cast<int64_t>(DType::kAbsent));
    attributes.integers.push_back(n);
    const Tensor residual = adds ? New({x.shape[0], n, x.shape[2]}, Mixed()) : kNoTensor;
    const Tensor weight = Parameter(n), bias = centred ? Parameter(n) : kNoTensor;
    const Call call = RunBoth(kNames[kind], attributes, {x, residual, weight, bias});
    const Tensor &y = call.outputs[0], &sum = call.outputs[1], &stats = call.outputs[2];
    RunBoth(kNames[kind] + std::string("_backward"), attributes,
            {y, sum, adds ? sum : x, weight, centred ? bias : stats, centred ? stats : kNoTensor});
  }

  void AdaptiveNorm(int64_t samples, int64_t tokens, int64_t n, bool centred) {
    const std::string name = centred ? "adaptive_layer_norm" : "adaptive_rms_norm";
    const int64_t rounds = centred ? 0 : Below(2);  // No kernel rounds beside a bias.
    const Attributes attributes{{0, 0, rounds, static_cast<int64_t>(Mixed()), n},
                                {1e-5, 1.0 * Below(2)}};
    const Sizes sizes{samples, Below(3) ? 1 : tokens, n};
    const Tensor scale = Below(4) ? New(sizes, Mixed()) : kNoTensor;
    const Tensor shift = !scale.Present() || Below(4) ? New(sizes, Mixed()) : kNoTensor;
    std::vector<Tensor> inputs{New({samples, tokens, n}, dtype_), Parameter(n), scale, shift};
    if (centred) inputs.insert(inputs.begin() + 2, Parameter(n));
    const Call call = RunBoth(name, attributes, inputs);
    inputs.insert(inputs.begin(), call.outputs[0]);
    inputs.push_back(call.outputs[1]);
    RunBoth(name + "_backward", attributes, inputs);
  }

  void GatedNorm(int64_t rows, int64_t n, int64_t gate_first) {
    const Attributes attributes{{0, 0, Below(2), static_cast<int64_t>(Mixed()), gate_first, n},
                                {1e-5, 1.0 * Below(2)}};
    const Tensor x = New({rows, n}, dtype_), gate = New({rows, n}, Mixed()), weight = Parameter(n);
    const Call call = RunBoth("gated_rms_norm", attributes, {x, gate, weight});
    RunBoth("gated_rms_norm_backward", attributes, {call.outputs[0], x, gate, weight});
  }

  void GroupNorm(int64_t samples, int64_t most_channels, int64_t positions, int64_t channels_last) {
    // The smallest UB holds groups of no more than this.
    const int64_t group_channels = SizeUpTo(std::min<int64_t>(most_channels, 512));
    const int64_t groups = most_channels / group_channels, channels = groups * group_channels;
    const Attributes attributes{{groups, Below(2), static_cast<int64_t>(Mixed()), channels_last},
                                {1e-5}};
    const Tensor x = New(
        channels_last ? Sizes{samples, positions, channels} : Sizes{samples, channels, positions},
        dtype_);
    const Tensor weight = Parameter(channels), bias = Parameter(channels);
    const Call call = RunBoth("group_norm", attributes, {x, weight, bias});
    RunBoth("group_norm_backward", attributes, {call.outputs[0], x, weight, bias, call.outputs[1]});
  }

  void GatedProduct(const Tensor& gate, int64_t choice) {
    const bool is_gelu = Below(2);
    const std::string name = is_gelu ? "geglu" : "swiglu";
    const Attributes attributes{Sizes(is_gelu, choice), {}};
    const Tensor up = New({gate.shape.begin(), gate.shape.end()}, dtype_);
    const Call call = RunBoth(name, attributes, {gate, up});
    RunBoth(name + "_backward", attributes, {call.outputs[0], gate, up});
  }

  void Rotary(int64_t rows, int64_t columns, int64_t width, int64_t interleaved) {
    const Sizes table{Below(2) ? rows : 1, Below(2) ? columns : 1,
                      2 * (Below(2) ? width / 2 : SizeUpTo(width / 2))};
    const Tensor x = New({rows, columns, width}, dtype_), cos = New(table, Mixed()),
                 sin = New(table, cos.dtype);
    for (const char* name : {"rotary", "rotary_backward"})
      RunBoth(name, {{interleaved}, {}}, {x, cos, sin});
  }

  void CrossEntropy(int64_t rows, int64_t classes) {
    constexpr int64_t kIgnored = -100;
    const Attributes attributes{{kIgnored}, {0.1 * Below(2), 30.0 * Below(2)}};
    const Tensor logits = New({rows, classes}, dtype_);
    const Tensor labels = New({rows}, Below(2) ? DType::kInt64 : DType::kInt32);
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t label = Below(8) ? Below(classes) : kIgnored;
      if (labels.dtype == DType::kInt64) {
        static_cast<int64_t*>(labels.data)[row] = label;
      } else {
        static_cast<int32_t*>(labels.data)[row] = static_cast<int32_t>(label);
      }
    }
    const Call call = RunBoth("cross_entropy", attributes, {logits, labels});
    RunBoth("cross_entropy_backward", attributes,
            {call.outputs[0], logits, labels, call.outputs[1]});
  }

  std::mt19937_64 generator_;
  std::vector<std::unique_ptr<char[]>> storage_;
  DType dtype_;
};

}  // namespace

int main(int, char** argv) {
  const int calls = std::atoi(argv[1]), recorder = launch_log::Open();
  std::vector<std::thread> threads;
  for (int seed = 0; seed < std::atoi(argv[2]); ++seed) {
    threads.emplace_back([=] {
      Caller caller(seed);
      const cpu::SimdLevel* const* level = cpu::SupportedLevels();
      for (int k = 0; k < calls; ++k) {
        cpu::SetActiveLevel((*level)->name);
        if (!*++level) level = cpu::SupportedLevels();
        SetSimulatedChip({k % 2 ? 4 : 48, k % 3 ? ascend::kMinUbBytes : ascend::kMaxUbBytes});
        caller.CallOne();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::set<std::string> reached;
  for (const auto& launch : launch_log::Take(recorder))
    reached.insert(launch.backend + (":" + launch.variant));
  launch_log::Close(recorder);
  for (const std::string& variant : reached) std::puts(variant.c_str());
}
