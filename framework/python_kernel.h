// An operator with its attributes, run on Python's tensors.
#pragma once

#include <array>

#include "framework/array_library.h"
#include "op_host/operators.h"

namespace jumar {

class Kernel {
 public:
  // Null where an output is absent or unwanted.
  using Outputs = std::array<pybind11::object, Call::kMaxOutputs>;

  Kernel(std::string_view name, std::vector<int64_t> integers, std::vector<double> reals)
      : op_(FindOperator(name)), attributes_{std::move(integers), std::move(reals)} {}

  // `wanted` has a bit for each output. Returns false, having done nothing, if the library cannot
  // read an input. Throws InvalidCall.
  bool Run(const ArrayLibrary&, PyObject* const* inputs, size_t count, unsigned wanted,
           bool simulate, Outputs&) const;

  // The launches that the Ascend back end would make for dense inputs, each given as its shape and
  // the index of its dtype: whether it is a norm's partial stage, and the partial sums it leaves.
  using Spec = std::pair<std::vector<int64_t>, int>;
  std::vector<std::pair<bool, int64_t>> Plan(const std::vector<Spec>& inputs, int64_t cores) const;

  int OutputCount() const { return op_.output_count; }

 private:
  const Operator& op_;
  Attributes attributes_;
};

}  // namespace jumar
