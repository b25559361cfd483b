// Runs the CPU kernels without Python, for processors that exist here only in an emulator.
//
// Reads calls from stdin, each a line "LEVEL OP COUNT INTEGER... COUNT REAL..." and then a tensor
// for each input. Answers with a line that names the variant, and a tensor for each output. A
// tensor is a line "DTYPE RANK SIZE..." and then its bytes, if it is present.
#include <iostream>
#include <string>
#include <vector>

#include "framework/backends/host.h"
#include "framework/backends/launch_log.h"
#include "kernels/cpu/cpu.h"

namespace {

using namespace jumar;

template <class T>
std::vector<T> ReadList() {
  size_t count = 0;
  std::cin >> count;
  std::vector<T> values(count);
  for (T& value : values) std::cin >> value;
  return values;
}

char* Allocate(Tensor& tensor, std::vector<std::vector<char>>& storage) {
  char* data = storage.emplace_back(tensor.DenseBytes()).data();
  tensor.data = data;
  return data;
}

}  // namespace

int main() {
  const int recorder = launch_log::Open();
  for (std::string level, name; std::cin >> level >> name;) {
    cpu::SetActiveLevel(level.c_str());
    const Operator& op = FindOperator(name);
    const Attributes attributes{ReadList<int64_t>(), ReadList<double>()};
    Call call(attributes);
    std::vector<std::vector<char>> storage;
    for (int index = 0; index < op.InputCount(); ++index) {
      Tensor& input = call.inputs[index];
      int dtype = 0;
      std::cin >> dtype;
      input.dtype = static_cast<DType>(dtype);
      for (const int64_t size : ReadList<int64_t>()) input.shape.push_back(size);
      input.SetDenseStrides();
      if (input.Present()) std::cin.ignore().read(Allocate(input, storage), input.DenseBytes());
    }
    op.infer(call);
    for (Tensor& output : call.outputs) {
      if (output.Present()) Allocate(output, storage);
    }
    RunOnCpu(op, call, 2);
    std::cout << launch_log::Take(recorder).at(0).variant << ' ' << op.output_count << '\n';
    for (int index = 0; index < op.output_count; ++index) {
      const Tensor& output = call.outputs[index];
      std::cout << static_cast<int>(output.dtype) << ' ' << output.shape.size();
      for (const int64_t size : output.shape) std::cout << ' ' << size;
      std::cout << '\n';
      if (output.Present()) std::cout.write(static_cast<char*>(output.data), output.DenseBytes());
    }
    std::cout.flush();
  }
}
