// Embeddings, gathers and scatters read or write the elements that other tensors name.
//
// Each works out the row-major offsets of those elements, and then takes from them or puts to them.
#include <algorithm>
#include <cmath>

#include "aclnn.h"
#include "aclop.h"

namespace jumar::sim {
namespace {

Array Take(const Array& x, Array offsets) {
  for (double& offset : offsets.values) offset = x.values.at(offset);
  return offsets;
}

Array Put(Array x, const Array& offsets, const Array& values, bool accumulate) {
  const Array given =
      values.Elements() == offsets.Elements() ? values : Expand(values, offsets.shape);
  for (int64_t k = 0; k < offsets.Elements(); ++k) {
    double& element = x.values.at(offsets.values[k]);
    element = accumulate ? element + given.values[k] : given.values[k];
  }
  return x;
}

Array Checked(Array indices, int64_t size) {
  for (double& index : indices.values) index = CheckedIndex(index, size);
  return indices;
}

Array FromEnd(const Array& indices, int64_t size) {
  return Where(indices < 0, indices + size, indices);
}

// Returns the offsets of the whole slices along `dim` that `indices` name.
Array SliceOffsets(const Sizes& shape, int64_t dim, const Array& indices) {
  const size_t axis = Axis(dim, shape);
  const Sizes folded = {Product(shape, 0, axis), indices.Elements(), Product(shape, axis + 1)};
  const Array slices = Reshape(Checked(indices, shape[axis]), {folded[1], 1});
  return (Positions(folded, 0) * shape[axis] + slices) * folded[2] + Positions(folded, 2);
}

// Returns the offset of one element for each index, which replaces its own position along `dim`.
Array ElementOffsets(const Sizes& shape, int64_t dim, const Array& indices) {
  Array offsets = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_named = axis == Axis(dim, shape);
    const Array along = is_named ? FromEnd(indices, shape[axis]) : Positions(indices.shape, axis);
    offsets = offsets * shape[axis] + Checked(along, shape[axis]);
  }
  return offsets;
}

// Returns the part of a scatter's source that its indices cover.
Array Covered(DeviceTensor source, const Array& indices) {
  for (size_t axis = 0; axis < source.shape.size(); ++axis) {
    source = source.Slice(axis, 0, indices.shape.at(axis));
  }
  return source.Read();
}

// The reductions are 0 for none, 1 for a sum and 2 for a product.
bool Accumulates(int64_t reduction) {
  if (reduction > 1) throw Error(kNotSupported, "a scatter that multiplies is not simulated");
  return reduction == 1;
}

// Returns every sum of an element of `outer` and one of `inner`, with the axes of both.
Array OuterSum(const Array& outer, const Array& inner) {
  Sizes shape = outer.shape;
  shape.resize(shape.size() + inner.shape.size(), 1);
  return Reshape(outer, shape) + inner;
}

// Returns the offsets that NumPy's indexing by arrays gives. An empty index leaves its axis whole.
Array IndexedOffsets(const Sizes& shape, TensorList indices) {
  const Sizes strides = DenseStrides(shape);
  Array named = 0;
  Sizes indexed, whole;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis >= indices.size() || indices[axis].Elements() == 0) {
      whole.push_back(axis);
      continue;
    }
    if (indices[axis].dtype == ACL_BOOL) throw Error(kNotSupported, "a mask is not simulated");
    named =
        named + Checked(FromEnd(indices[axis].Read(), shape[axis]), shape[axis]) * strides[axis];
    indexed.push_back(axis);
  }
  // The indices' own axes stand where the indexed ones did if those are neighbours, or else first.
  const auto count = static_cast<int64_t>(indexed.size());
  const size_t before = count && indexed.back() - indexed[0] + 1 == count ? indexed[0] : 0;
  Array offsets = 0;
  for (size_t k = 0; k <= whole.size(); ++k) {
    if (k == before) offsets = OuterSum(offsets, named);
    if (k < whole.size())
      offsets = OuterSum(offsets, Positions({shape[whole[k]]}, 0) * strides[whole[k]]);
  }
  return offsets;
}

// Returns the offsets of the slices whose leading coordinates are the rows of `indices`.
Array CoordinateOffsets(const Sizes& shape, Array indices) {
  const int64_t count = indices.shape.at(Axis(-1, indices.shape));
  const Sizes strides = DenseStrides(shape);
  for (int64_t k = 0; k < indices.Elements(); ++k) {
    const int64_t size = shape.at(k % count);
    double& index = indices.values[k];
    index = CheckedIndex(index < 0 ? index + size : index, size) * strides[k % count];
  }
  return OuterSum(Sum(indices, {-1}), Positions({Product(shape, count)}, 0));
}

// Returns the positions that Python's slice gives. An absent bound is the end of the axis.
Array SlicePositions(int64_t size, std::optional<int64_t> begin, std::optional<int64_t> end,
                     int64_t step) {
  if (step == 0) throw Error(kOperatorInvalid, "a slice's step is 0");
  const int64_t low = step > 0 ? 0 : -1, high = size + low;
  const auto clamped = [&](int64_t at) { return std::clamp(at < 0 ? at + size : at, low, high); };
  const int64_t first = begin ? clamped(*begin) : step > 0 ? low : high;
  const int64_t last = end ? clamped(*end) : step > 0 ? high : low;
  const auto count = static_cast<int64_t>(std::ceil(static_cast<double>(last - first) / step));
  return first + step * Positions({std::max<int64_t>(count, 0)}, 0);
}

// Returns the offsets of TensorFlow's strided slice. Inputs 1 to 3 have a begin, an end and a step
// for each entry, and each mask has a bit for each entry.
Array StridedOffsets(const Sizes& shape, const Operands& op) {
  const Sizes begins = op.In(1).Integers(), ends = op.In(2).Integers(), steps = op.In(3).Integers();
  const auto has = [&](const char* mask, size_t entry) {
    return static_cast<int64_t>(op.Number(mask)) >> entry & 1;
  };
  const Sizes strides = DenseStrides(shape);
  Array offsets = 0;
  size_t axis = 0;
  const auto take = [&](const Array& along) {
    offsets = OuterSum(offsets, along * strides.at(axis++));
  };
  for (size_t entry = 0; entry < begins.size(); ++entry) {
    if (has("ellipsis_mask", entry)) {
      size_t later = 0;
      for (size_t k = entry + 1; k < begins.size(); ++k) later += !has("new_axis_mask", k);
      while (axis + later < shape.size()) take(Positions({shape[axis]}, 0));
    } else if (has("new_axis_mask", entry)) {
      continue;
    } else if (has("shrink_axis_mask", entry)) {
      take(Checked(FromEnd(begins[entry], shape.at(axis)), shape.at(axis)));
    } else {
      take(SlicePositions(
          shape.at(axis), has("begin_mask", entry) ? std::nullopt : std::optional(begins[entry]),
          has("end_mask", entry) ? std::nullopt : std::optional(ends.at(entry)), steps.at(entry)));
    }
  }
  while (axis < shape.size()) take(Positions({shape[axis]}, 0));
  return offsets;
}

Array OneHot(const Array& indices, const Sizes& shape, int64_t dim) {
  Sizes spread = shape;
  spread[Axis(dim, shape)] = 1;
  return Reshape(indices, spread) == Positions(shape, dim);
}

}  // namespace

JUMAR_ACLNN(Embedding, In table, In indices, Out out) {
  out.Write(Take(table, SliceOffsets(table.shape, 0, indices)));
}

JUMAR_ACLNN(EmbeddingDenseBackward, In dy, In indices, uint64_t, uint64_t padding_index,
            bool scale_by_frequency, Out out) {
  const Array offsets = SliceOffsets(out.shape, 0, indices), zeros(out.shape, 0);
  Array sums = Put(zeros, offsets, dy, true);
  if (scale_by_frequency) sums = sums / Maximum(Put(zeros, offsets, 1, true), 1);
  out.Write(Where(Positions(out.shape, 0) == padding_index, 0, sums));
}

JUMAR_ACLNN(IndexSelect, In x, int64_t dim, In indices, Out out) {
  out.Write(Take(x, SliceOffsets(x.shape, dim, indices)));
}

JUMAR_ACLNN(IndexAdd, In x, int64_t dim, In indices, In source, Scalar alpha, Out out) {
  out.Write(Put(x, SliceOffsets(x.shape, dim, indices), alpha * source, true));
}

JUMAR_ACLNN(Gather, In x, int64_t dim, In indices, Out out) {
  out.Write(Take(x, ElementOffsets(x.shape, dim, indices)));
}

JUMAR_ACLNN(ScatterAdd, In x, int64_t dim, In indices, Ref source, Out out) {
  out.Write(Put(x, ElementOffsets(x.shape, dim, indices), Covered(source, indices), true));
}

JUMAR_ACLNN(Scatter, In x, int64_t dim, In indices, Ref source, int64_t reduction, Out out) {
  const Array offsets = ElementOffsets(x.shape, dim, indices);
  out.Write(Put(x, offsets, Covered(source, indices), Accumulates(reduction)));
}

JUMAR_ACLNN(ScatterValue, In x, int64_t dim, In indices, Scalar value, int64_t reduction, Out out) {
  out.Write(Put(x, ElementOffsets(x.shape, dim, indices), value, Accumulates(reduction)));
}

JUMAR_ACLNN(InplaceScatter, Ref x, int64_t dim, In indices, Ref source, int64_t reduction) {
  const Array offsets = ElementOffsets(x.shape, dim, indices);
  x.Write(Put(x.Read(), offsets, Covered(source, indices), Accumulates(reduction)));
}

JUMAR_ACLNN(MaskedSelect, In x, In mask, ResizedOut out) {
  const Sizes shape = BroadcastShape(x.shape, mask.shape);
  const Array values = Expand(x, shape), is_chosen = Expand(mask, shape);
  Array chosen({0}, 0);
  for (int64_t k = 0; k < values.Elements(); ++k) {
    if (is_chosen.values[k] != 0) chosen.values.push_back(values.values[k]);
  }
  chosen.shape = {chosen.Elements()};
  out.Write(chosen);
}

JUMAR_ACLNN(Index, In x, TensorList indices, Out out) {
  if (out.Elements()) out.Write(Take(x, IndexedOffsets(x.shape, indices)));
}

JUMAR_ACLNN(IndexPutImpl, Ref x, TensorList indices, In values, bool accumulate, bool) {
  if (values.Elements())
    x.Write(Put(x.Read(), IndexedOffsets(x.shape, indices), values, accumulate));
}

JUMAR_ACLNN(OneHot, In indices, int, In on, In off, int64_t dim, Out out) {
  out.Write(Where(OneHot(indices, out.shape, dim), on, off));
}

// The inputs are (x, indices, axis).
JUMAR_ACLOP(GatherV2) {
  if (op.Number("batch_dims") != 0) throw Error(kNotSupported, "batch_dims is not simulated");
  const Array x = op.In(0);
  const size_t axis = Axis(op.In(2).Item(), x.shape);
  const bool wraps = op.Number("negative_index_support");
  const Array indices = wraps ? FromEnd(op.In(1), x.shape[axis]) : op.In(1);
  op.Output(0).Write(Take(x, SliceOffsets(x.shape, axis, indices)));
}

JUMAR_ACLOP(GatherNd) {
  const Array x = op.In(0);
  op.Output(0).Write(Take(x, CoordinateOffsets(x.shape, op.In(1))));
}

// The inputs are (indices, values, shape).
JUMAR_ACLOP(ScatterNd) {
  const DeviceTensor out = op.Output(0);
  out.Write(Put(Array(out.shape, 0), CoordinateOffsets(out.shape, op.In(0)), op.In(1), true));
}

// The inputs are (x, segments, number of segments). A negative segment is dropped.
JUMAR_ACLOP(UnsortedSegmentSum) {
  const DeviceTensor out = op.Output(0);
  const Array segments = op.In(1), offsets = SliceOffsets(out.shape, 0, Maximum(segments, 0));
  const Array is_kept = Reshape(segments >= 0, {segments.Elements(), 1});
  const Array terms = Where(is_kept, Reshape(op.In(0), offsets.shape), 0);
  out.Write(Put(Array(out.shape, 0), offsets, terms, true));
}

// The inputs are (indices, depth, on, off).
JUMAR_ACLOP(OneHot) {
  const DeviceTensor out = op.Output(0);
  out.Write(Where(OneHot(op.In(0), out.shape, op.Number("axis", -1)), op.In(2), op.In(3)));
}

JUMAR_ACLOP(StridedSlice) {
  const Array x = op.In(0);
  op.Output(0).Write(Take(x, StridedOffsets(x.shape, op)));
}

// The inputs are (shape, begins, ends, steps, dy).
JUMAR_ACLOP(StridedSliceGrad) {
  const DeviceTensor dx = op.Output(0);
  dx.Write(Put(Array(dx.shape, 0), StridedOffsets(dx.shape, op), op.In(4), false));
}

}  // namespace jumar::sim
