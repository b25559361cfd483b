#include "framework/python/array_library.h"

#include <pybind11/stl.h>

namespace py = pybind11;

namespace jumar {
namespace {

template <class... Text>
py::object Names(Text... names) {
  return py::make_tuple(Checked(PyUnicode_InternFromString(names))...);
}

DTypeKind KindOf(const dlpack::TensorView& view) {
  if (view.type_lanes != 1) return DTypeKind::kNone;
  if (view.type_code == dlpack::kFloat) return DTypeKind::kFloat;
  if (view.type_code == dlpack::kBFloat) return DTypeKind::kBFloat;
  return view.type_code == dlpack::kInt ? DTypeKind::kInt : DTypeKind::kNone;
}

// The format is that of Python's struct module.
DTypeKind KindOf(std::string_view format) {
  if (format == "f" || format == "e") return DTypeKind::kFloat;
  return format == "b" || format == "i" || format == "l" || format == "q" ? DTypeKind::kInt
                                                                          : DTypeKind::kNone;
}

}  // namespace

ArrayLibrary::ArrayLibrary(const py::object& adapter)
    : types_(adapter.attr("types")),
      dtypes_(adapter.attr("dtypes")),
      keywords_{{{}, Names("dtype")}, {Names("size"), Names("size", "dtype")}},
      describe_(adapter.attr("describe")),
      is_lazy_(adapter.attr("is_lazy")),
      contiguous_(adapter.attr("contiguous")),
      empty_like_(adapter.attr("empty_like")),
      new_empty_(adapter.attr("new_empty")),
      threads_(adapter.attr("threads")),
      storage_(adapter.attr("storage")),
      storage_offset_(adapter.attr("storage_offset")),
      device_type_(adapter.attr("device_type").cast<int32_t>()) {
  const py::object capsule = adapter.attr("exchange_api");
  if (!PyCapsule_IsValid(capsule.ptr(), dlpack::kCapsuleName)) return;
  const auto* api = static_cast<const dlpack::ExchangeApi*>(
      PyCapsule_GetPointer(capsule.ptr(), dlpack::kCapsuleName));
  if (api->major_version == dlpack::kMajorVersion && api->view_of) exchange_ = api;
}

bool ArrayLibrary::Owns(py::handle object) const {
  return std::any_of(types_.begin(), types_.end(),
                     [&](py::handle type) { return type.is(py::type::handle_of(object)); });
}

bool ArrayLibrary::Read(py::handle object, Tensor& tensor) const {
  return Owns(object) && ReadLayout(object, tensor) && HasMemory(object, tensor) &&
         (is_lazy_.is_none() || CallWith(is_lazy_, object).ptr() != Py_True);
}

// A storage can be resized under its tensors, as sharding libraries do to free their parameters.
bool ArrayLibrary::HasMemory(py::handle object, const Tensor& tensor) const {
  if (storage_.is_none() || tensor.Elements() == 0) return true;
  const int64_t first = PyLong_AsLongLong(CallWith(storage_offset_, object).ptr());
  int64_t last = first;
  for (int axis = 0; axis < tensor.shape.size(); ++axis) {
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  const int64_t element_bytes = ElementBytes(tensor.dtype);
  if ((last + 1) * element_bytes > static_cast<int64_t>(py::len(CallWith(storage_, object)))) {
    throw py::value_error("an input's storage has been freed, or is too small for its shape");
  }
  // The storage of a lazy tensor of zeros has a size, and no address.
  return reinterpret_cast<intptr_t>(tensor.data) != first * element_bytes;
}

bool ArrayLibrary::ReadLayout(py::handle object, Tensor& tensor) const {
  if (!exchange_) return ReadBuffer(object, tensor) || ReadThroughPython(object, tensor);
  dlpack::TensorView view;
  if (exchange_->view_of(object.ptr(), &view) != 0) {
    PyErr_Clear();
    return false;
  }
  tensor.dtype = DTypeOf(KindOf(view), view.type_bits / 8);
  if (view.device_type != device_type_ || !tensor.Present()) return false;
  tensor.data = view.data ? static_cast<char*>(view.data) + view.byte_offset : nullptr;
  tensor.shape.Assign(view.shape, view.shape + view.rank);
  tensor.strides.Assign(view.strides, view.strides + view.rank);
  return true;
}

// The buffer protocol reads a NumPy array several times faster than its attributes do.
bool ArrayLibrary::ReadBuffer(py::handle object, Tensor& tensor) {
  Py_buffer view;
  if (!PyObject_CheckBuffer(object.ptr())) return false;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  tensor.dtype = DTypeOf(KindOf(view.format), view.itemsize);
  tensor.data = view.buf;
  tensor.shape = tensor.strides = {};
  for (int axis = 0; axis < view.ndim; ++axis) {
    tensor.shape.push_back(view.shape[axis]);
    tensor.strides.push_back(view.strides[axis] / view.itemsize);
  }
  PyBuffer_Release(&view);
  return tensor.Present();
}

bool ArrayLibrary::ReadThroughPython(py::handle object, Tensor& tensor) const {
  const py::object description = CallWith(describe_, object);
  if (description.is_none()) return false;
  const auto [address, dtype, shape, strides] =
      description.cast<std::tuple<uintptr_t, int, std::vector<int64_t>, std::vector<int64_t>>>();
  tensor.data = reinterpret_cast<void*>(address);
  tensor.dtype = static_cast<DType>(dtype);
  tensor.shape.Assign(shape.data(), shape.data() + shape.size());
  tensor.strides.Assign(strides.data(), strides.data() + strides.size());
  return true;
}

py::object ArrayLibrary::Pack(py::handle object, Tensor& tensor) const {
  py::object packed = CallWith(contiguous_, object);
  Require(ReadLayout(packed, tensor) && tensor.DenseFrom(0), "an input cannot be made contiguous");
  return packed;
}

py::object ArrayLibrary::Allocate(Tensor& output, py::handle object, DType object_dtype) const {
  // torch parses this form fastest: the sizes are separate arguments, an empty size goes by its
  // keyword, and the dtype is passed only if it differs.
  const int rank = output.shape.size(), count = std::max(rank, 1);
  py::tuple sizes(count);
  if (rank == 0) sizes[0] = py::tuple();
  for (int axis = 0; axis < rank; ++axis) sizes[axis] = output.shape[axis];
  PyObject* arguments[Dims::kMaxRank + 2];
  arguments[0] = object.ptr();
  for (int k = 0; k < count; ++k) arguments[1 + k] = PyTuple_GET_ITEM(sizes.ptr(), k);
  arguments[1 + count] = PyTuple_GetItem(dtypes_.ptr(), static_cast<int>(output.dtype));
  if (!arguments[1 + count]) throw py::error_already_set();
  PyObject* keywords = keywords_[rank == 0][output.dtype != object_dtype].ptr();
  return Adopt(Invoke(new_empty_, arguments, 1 + rank, keywords), output);
}

py::object ArrayLibrary::AllocateLike(Tensor& output, py::handle object) const {
  return Adopt(CallWith(empty_like_, object), output);
}

py::object ArrayLibrary::Adopt(py::object allocated, Tensor& output) const {
  Require(ReadLayout(allocated, output) && (output.data || output.Elements() == 0),
          "an output was not allocated beside the inputs");
  return allocated;
}

int ArrayLibrary::Threads() const { return Invoke(threads_).cast<int>(); }

}  // namespace jumar
