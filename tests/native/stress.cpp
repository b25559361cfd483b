// Seeded random calls on the CPU kernels and the simulator, from several threads at once, for the
// sanitizers to watch. Every tensor is an allocation of just its size.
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
    switch (Below(8)) {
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
        const Tensor other =
            New({Below(2) ? outer : 1, Below(2) ? n : 1, Below(2) ? inner : 1}, Mixed());
        return void(
            RunBoth("divide", {{choice, absent}, {3.0}}, {x, Below(4) ? other : kNoTensor}));
      }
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

  // Random bits: in every type, mostly of sizes near 1, and now and then anything.
  Tensor New(const Sizes& shape, DType dtype) {
    Tensor tensor{dtype, nullptr, Dims(shape.data(), shape.data() + shape.size()), {}};
    Allocate(tensor);
    const uint16_t free_bits = Below(8) ? 0x81ff : 0xffff;
    for (int64_t k = 0; k < tensor.DenseBytes() / 2; ++k) {
      static_cast<uint16_t*>(tensor.data)[k] = (0x3e00 & ~free_bits) | (generator_() & free_bits);
    }
    return tensor;
  }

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
    const auto parameter = [&] { return Below(4) ? New({n}, Mixed()) : kNoTensor; };
    const Tensor residual = adds ? New({x.shape[0], n, x.shape[2]}, Mixed()) : kNoTensor;
    const Tensor weight = parameter(), bias = centred ? parameter() : kNoTensor;
    const Call call = RunBoth(kNames[kind], attributes, {x, residual, weight, bias});
    const Tensor &y = call.outputs[0], &sum = call.outputs[1], &stats = call.outputs[2];
    RunBoth(kNames[kind] + std::string("_backward"), attributes,
            {y, sum, adds ? sum : x, weight, centred ? bias : stats, centred ? stats : kNoTensor});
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
