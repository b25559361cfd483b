// These operators convert, rearrange, join and cut tensors.
#include <algorithm>

#include "aclnn.h"
#include "aclop.h"

namespace jumar::sim {
namespace {

// Returns the part of `whole` that each of `parts` takes, when they lie one after another along
// `dim`.
std::vector<DeviceTensor> SlicesFor(TensorList parts, const DeviceTensor& whole, int64_t dim) {
  std::vector<DeviceTensor> slices;
  int64_t start = 0;
  for (const DeviceTensor& part : parts) {
    const int64_t count = part.Elements() ? part.shape[Axis(dim, part.shape)] : 0;
    slices.push_back(whole.Slice(dim, start, count));
    start += count;
  }
  return slices;
}

void Split(const DeviceTensor& x, int64_t dim, TensorList parts) {
  const std::vector<DeviceTensor> slices = SlicesFor(parts, x, dim);
  for (size_t k = 0; k < parts.size(); ++k) parts[k].CopyFrom(slices[k]);
}

DeviceTensor Box(DeviceTensor x, const Array& starts, const Sizes& sizes) {
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    x = x.Slice(axis, starts.values.at(axis), sizes[axis]);
  return x;
}

}  // namespace

JUMAR_ACLNN(InplaceCopy, Out to, Ref from) { to.CopyFrom(from); }
JUMAR_ACLNN(Cast, Ref x, aclDataType, Out out) { out.CopyFrom(x); }
JUMAR_ACLNN(Expand, Ref x, IntArray, Out out) { out.CopyFrom(x); }
JUMAR_ACLNN(Permute, Ref x, IntArray dims, Out out) { out.CopyFrom(x.Permute(dims)); }
JUMAR_ACLOP(Cast) { op.Output(0).CopyFrom(op.Input(0)); }
JUMAR_ACLOP(Identity) { op.Output(0).CopyFrom(op.Input(0)); }

JUMAR_ACLNN(Slice, Ref x, int64_t dim, int64_t start, int64_t, int64_t step, Out out) {
  const size_t axis = Axis(dim, x.shape);
  const int64_t first = start < 0 ? std::max<int64_t>(start + x.shape[axis], 0) : start;
  out.CopyFrom(x.Slice(dim, first, out.shape.at(axis), step));
}

JUMAR_ACLNN(Flip, In x, IntArray dims, Out out) {
  const Sizes strides = DenseStrides(x.shape);
  Array offsets = 0, flipped = x;
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    const auto is_named = [&](int64_t dim) { return Axis(dim, x.shape) == axis; };
    const Array along = Positions(x.shape, axis);
    const bool is_flipped = std::any_of(dims.begin(), dims.end(), is_named);
    offsets = offsets + (is_flipped ? x.shape[axis] - 1 - along : along) * strides[axis];
  }
  for (int64_t k = 0; k < x.Elements(); ++k) flipped.values[k] = x.values[offsets.values[k]];
  out.Write(flipped);
}

JUMAR_ACLNN(SplitTensor, Ref x, uint64_t, int64_t dim, TensorList parts) { Split(x, dim, parts); }
JUMAR_ACLNN(SplitWithSize, Ref x, IntArray, int64_t dim, TensorList parts) { Split(x, dim, parts); }

JUMAR_ACLNN(Cat, TensorList parts, int64_t dim, Out out) {
  const std::vector<DeviceTensor> slices = SlicesFor(parts, out, dim);
  for (size_t k = 0; k < parts.size(); ++k) {
    if (parts[k].Elements()) slices[k].CopyFrom(parts[k]);
  }
}

JUMAR_ACLNN(Stack, TensorList parts, int64_t dim, Out out) {
  for (size_t k = 0; k < parts.size(); ++k) out.Slice(dim, k, 1).CopyFrom(parts[k].Unsqueeze(dim));
}

JUMAR_ACLOP(Pack) {
  const int64_t dim = op.Number("axis");
  for (size_t k = 0; k < op.inputs.size(); ++k) {
    op.Output(0).Slice(dim, k, 1).CopyFrom(op.Input(k).Unsqueeze(dim));
  }
}

JUMAR_ACLOP(Unpack) {
  const int64_t dim = op.Number("axis");
  for (size_t k = 0; k < op.outputs.size(); ++k) {
    op.Output(k).Unsqueeze(dim).CopyFrom(op.Input(0).Slice(dim, k, 1));
  }
}

// The inputs are (axis, x).
JUMAR_ACLOP(Split) {
  std::vector<DeviceTensor> parts;
  for (size_t k = 0; k < op.outputs.size(); ++k) parts.push_back(op.Output(k));
  Split(op.Input(1), op.In(0).Item(), parts);
}

// The inputs are (x, starts, sizes).
JUMAR_ACLOP(Slice) { op.Output(0).CopyFrom(Box(op.Input(0), op.In(1), op.Output(0).shape)); }

// This is MindSpore's own gradient of a slice. The inputs are (dy, x, starts, sizes).
JUMAR_ACLOP(CustSliceGrad) {
  op.Output(0).Write(0);
  Box(op.Output(0), op.In(2), op.Input(0).shape).CopyFrom(op.Input(0));
}

// Each axis of the output is seen as two: the repeats, and then the input's axis.
JUMAR_ACLNN(Repeat, Ref x, IntArray repeats, Out out) {
  Sizes shape = x.shape, once, repeated;
  while (shape.size() < repeats.size()) shape.insert(shape.begin(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    once.insert(once.end(), {1, shape[axis]});
    repeated.insert(repeated.end(), {repeats.at(axis), shape[axis]});
  }
  out.Write(Expand(Reshape(x.Read(), once), repeated));
}

// `pads` has a pair for each axis, from the last. A negative pad cuts.
JUMAR_ACLNN(ConstantPadNd, Ref x, IntArray pads, Scalar value, Out out) {
  DeviceTensor from = x, to = out;
  for (size_t pair = 0; pair < pads.size() / 2; ++pair) {
    const size_t axis = Axis(-1 - static_cast<int64_t>(pair), x.shape);
    const int64_t before = pads[2 * pair], cut = std::max<int64_t>(-before, 0);
    const int64_t count = x.shape[axis] - cut + std::min<int64_t>(pads[2 * pair + 1], 0);
    from = from.Slice(axis, cut, count);
    to = to.Slice(axis, before + cut, count);
  }
  out.Write(value);
  to.CopyFrom(from);
}

}  // namespace jumar::sim
