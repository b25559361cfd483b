#include "op_host/operators/custom.h"

#include <cctype>
#include <utility>

#include "op_host/tiling/common.h"
#include "op_host/words.h"

namespace jumar {
namespace {

using Names = CustomOperator::Names;

static_assert(Call::kMaxInputs + Call::kMaxOutputs < ascend::kMaxAddresses);

// A wrong name is a mistake in the tiling, whatever the call, so the message lists the right ones.
template <class List>
InvalidCall UnknownName(const std::string& complaint, std::string_view name, const List& known) {
  std::string cure = known.empty() ? "declare it" : "use one of";
  for (const auto& each : known) cure += " '" + std::string(each) + "'";
  return InvalidCall(complaint + " '" + std::string(name) + "'. Cure: " + cure + ".");
}

// Axes binds each axis of a shape rule to its sizes, in the order of first appearance.
class Axes {
 public:
  Axes(const std::vector<Names>& patterns, const Call& call) {
    for (size_t index = 0; index < patterns.size(); ++index) {
      const Names& pattern = patterns[index];
      const Dims& shape = call.inputs[index].shape;
      const int64_t many = std::count(pattern.begin(), pattern.end(), "...");
      const int64_t left_over = shape.size() - (static_cast<int64_t>(pattern.size()) - many);
      Require(left_over == 0 || (many && left_over > 0), "an input has the wrong number of axes");
      const int64_t* next = shape.begin();
      for (const std::string& axis : pattern) {
        const int64_t* first = std::exchange(next, next + (axis == "..." ? left_over : 1));
        Bind(axis, Dims(first, next));
      }
    }
  }

  Dims operator[](std::string_view axis) const {
    if (IsFixed(axis)) return {std::stoll(std::string(axis))};
    for (const auto& [name, sizes] : bound_) {
      if (name == axis) return sizes;
    }
    Words known;
    for (const auto& each : bound_) known.push_back(each.first);
    throw UnknownName("the shape rule has no axis", axis, known);
  }

  std::vector<int64_t> Sizes() const {
    std::vector<int64_t> sizes;
    for (const auto& axis : bound_) sizes.push_back(axis.second.Product());
    return sizes.empty() ? std::vector<int64_t>{1} : sizes;
  }

 private:
  static bool IsFixed(std::string_view axis) { return !axis.empty() && std::isdigit(axis[0]); }

  void Bind(std::string_view axis, const Dims& sizes) {
    if (IsFixed(axis))
      return Require(Compatible((*this)[axis], sizes), "an input has a wrong size");
    for (const auto& [name, earlier] : bound_) {
      if (name == axis)
        return Require(Compatible(earlier, sizes), "the inputs' sizes do not agree");
    }
    bound_.emplace_back(axis, sizes);
  }

  std::vector<std::pair<std::string_view, Dims>> bound_;
};

class CallRequest final : public Request {
 public:
  CallRequest(const CustomOperator& op, const Call& call, DType dtype, const ascend::Chip& chip)
      : op_(op), attributes_(call.attributes), axes_(op.inputs, call), tuning_(chip.tuning) {
    element_bytes = ElementBytes(dtype);
    cores = chip.cores;
    ub_bytes = chip.ub_bytes;
    knobs_ = ascend::KnobsFor(chip, "own_" + op.name, axes_.Sizes(), dtype);
  }

  int64_t Size(const char* axis) const override { return axes_[axis].Product(); }

  int64_t Integer(const char* name) const override {
    return attributes_.integers[IndexOf(op_.integers, name, "int or bool")];
  }

  float Real(const char* name) const override {
    return static_cast<float>(attributes_.reals[IndexOf(op_.reals, name, "float")]);
  }

  int64_t Knob(const char* name, int64_t usual, int64_t most) const override {
    for (const auto& [known, field] : ascend::kKnobs) {
      if (known != name) continue;
      const int64_t value = std::max<int64_t>(1, ascend::Chosen(knobs_.*field, usual, most));
      if (tuning_) tuning_->NoteCustomKnob(known, value);
      return value;
    }
    Words known;
    for (const auto& [each, field] : ascend::kKnobs) known.push_back(each);
    throw UnknownName("there is no knob", name, known);
  }

 private:
  static size_t IndexOf(const Names& names, const char* name, const std::string& kind) {
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) {
      throw UnknownName("the declaration has no " + kind + " argument", name, names);
    }
    return found - names.begin();
  }

  const CustomOperator& op_;
  const Attributes& attributes_;
  Axes axes_;
  ascend::Knobs knobs_;
  const ascend::Tuning* tuning_;
};

Names NamesIn(std::string_view text) {
  const Words words = Split(text, " ");
  return {words.begin(), words.end()};
}

}  // namespace

CustomOperator::CustomOperator(std::string_view declaration) {
  const Words fields = Split(declaration, ":");
  Require(fields.size() == 5 || fields.size() == 8,
          "this operator was declared by a newer version of Jumar");
  name = NamesIn(fields[0]).at(0);
  for (const std::string_view pattern : Split(fields[1], ",")) inputs.push_back(NamesIn(pattern));
  for (const std::string_view pattern : Split(fields[2], ",")) outputs.push_back(NamesIn(pattern));
  integers = NamesIn(fields[3]);
  reals = NamesIn(fields[4]);
  Require(inputs.size() <= Call::kMaxInputs && outputs.size() <= Call::kMaxOutputs,
          "too many tensors");
  dtypes.assign(inputs.size() + outputs.size(), DType::kAbsent);
  if (fields.size() == 5) return;
  const Names names = NamesIn(fields[5]);
  for (size_t k = 0; k < dtypes.size(); ++k) {
    dtypes[k] = FindDType([&](const DTypeRow& row) { return row.name == names.at(k); });
  }
  launches = std::stoi(std::string(fields[6]));
  has_workspace = std::stoi(std::string(fields[7]));
}

size_t CustomOperator::FirstOfT() const {
  return std::find(dtypes.begin(), dtypes.begin() + inputs.size(), DType::kAbsent) - dtypes.begin();
}

void CustomOperator::Attach(bool simulated, uintptr_t tile, uintptr_t launch) {
  kernels_[simulated] = new CustomKernel{reinterpret_cast<decltype(CustomKernel::tile)>(tile),
                                         reinterpret_cast<ascend::LaunchFunction>(launch)};
}

const CustomKernel& CustomOperator::Kernel(bool simulated) const {
  const CustomKernel* kernel = kernels_[simulated];
  if (!kernel) throw KernelNotLoaded();
  return *kernel;
}

void CustomOperator::Infer(Call& call) const {
  bool has_empty_input = false;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& input = call.inputs[index];
    Require(input.Present(), "an input is missing");
    Require(dtypes[index] != DType::kAbsent || input.dtype == call.inputs[FirstOfT()].dtype,
            "the inputs of dtype T must have one dtype");
    has_empty_input |= input.Elements() == 0;
  }
  const Axes axes(inputs, call);
  for (size_t index = 0; index < outputs.size(); ++index) {
    Tensor& output = call.outputs[index];
    output.dtype = dtypes[inputs.size() + index];
    if (!output.Present()) output.dtype = call.inputs[FirstOfT()].dtype;
    output.shape = {};
    for (const std::string& axis : outputs[index]) {
      for (const int64_t size : axes[axis]) output.shape.push_back(size);
    }
    Require(!has_empty_input || output.Elements() == 0, "the kernel takes no empty input");
  }
}

ascend::Launch CustomOperator::Tile(const Call& call, const ascend::Chip& chip,
                                    const CustomKernel& kernel) const {
  Require(call.attributes.integers.size() == integers.size() &&
              call.attributes.reals.size() == reals.size(),
          "wrong number of attributes");
  // Without a T, the kernel has one variant, and is given the first input's dtype.
  const bool has_t = FirstOfT() < inputs.size();
  const DType dtype = call.inputs[has_t ? FirstOfT() : 0].dtype;
  ascend::Launch launch{
      KernelId::kCustom, has_t ? static_cast<int32_t>(dtype) : 0, 0, kernel.launch, {}, {}};
  const void** address = launch.addresses;
  for (size_t k = 0; k < inputs.size(); ++k) *address++ = call.inputs[k].data;
  for (size_t k = 0; k < outputs.size(); ++k) {
    Require(call.outputs[k].Present() && call.outputs[k].Elements() > 0,
            "the kernel takes no empty tensor");
    *address++ = call.outputs[k].data;
  }
  int64_t blocks;
  try {
    blocks =
        kernel.tile(CallRequest(*this, call, dtype, chip), launch.tiling, &launch.workspace_bytes);
  } catch (const std::invalid_argument& refusal) {
    throw InvalidCall("the tiling of " + name + " refuses the call: " + refusal.what());
  }
  if (blocks < 1 || blocks > 65535) {
    throw InvalidCall("Tile must return from 1 to 65535 cores, got " + std::to_string(blocks));
  }
  // In an operator project the cores wait for each other between launches, so all must be running.
  if (launches > 1 && blocks > chip.cores) {
    throw InvalidCall("with several launches, Tile must return at most the chip's " +
                      std::to_string(chip.cores) + " cores, got " + std::to_string(blocks));
  }
  if (launch.workspace_bytes < 0 || launch.workspace_bytes > int64_t{1} << 40) {
    throw InvalidCall("WorkspaceBytes must return from 0 to 2^40, got " +
                      std::to_string(launch.workspace_bytes));
  }
  launch.blocks = static_cast<uint32_t>(blocks);
  return launch;
}

}  // namespace jumar
