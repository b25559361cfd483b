// An ArrayLibrary reads and allocates one Python library's tensors, on one kind of device.
#pragma once

#include <pybind11/pybind11.h>

#include "framework/python/dlpack_abi.h"
#include "framework/python/gil.h"
#include "op_host/call.h"

namespace jumar {

// Takes ownership of a result of Python's C API, and throws the pending error if it is null.
inline pybind11::object Checked(PyObject* result) {
  if (!result) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(result);
}

// Calls by vectorcall, because pybind11's call would build a tuple of the arguments.
inline pybind11::object Invoke(pybind11::handle function, PyObject* const* arguments = nullptr,
                               size_t count = 0, PyObject* keywords = nullptr) {
  return Checked(ParkingAtExit(
      [&] { return PyObject_Vectorcall(function.ptr(), arguments, count, keywords); }));
}

inline pybind11::object CallWith(pybind11::handle function, pybind11::handle argument) {
  return Invoke(function, &argument.ptr(), 1);
}

class ArrayLibrary {
 public:
  // `adapter` is a jumar._runtime.native.Adapter.
  explicit ArrayLibrary(const pybind11::object& adapter);

  bool Owns(pybind11::handle object) const;

  // Returns false unless `object` is this library's tensor, on this kind of device, of a supported
  // dtype, and not lazy. Raises ValueError if it reaches beyond its storage.
  bool Read(pybind11::handle object, Tensor& tensor) const;

  // Replaces `tensor` with a dense copy, which is returned.
  pybind11::object Pack(pybind11::handle object, Tensor& tensor) const;

  // Each allocates `output` on the device of `object`. AllocateLike copies its shape and dtype.
  pybind11::object Allocate(Tensor& output, pybind11::handle object, DType object_dtype) const;
  pybind11::object AllocateLike(Tensor& output, pybind11::handle object) const;

  int Threads() const;

 private:
  bool ReadLayout(pybind11::handle object, Tensor& tensor) const;
  bool HasMemory(pybind11::handle object, const Tensor& tensor) const;
  pybind11::object Adopt(pybind11::object allocated, Tensor& output) const;
  static bool ReadBuffer(pybind11::handle object, Tensor& tensor);
  bool ReadThroughPython(pybind11::handle object, Tensor& tensor) const;

  pybind11::tuple types_, dtypes_;
  pybind11::object keywords_[2][2];  // `new_empty_` takes [names size][names dtype].
  pybind11::object describe_, is_lazy_, contiguous_, empty_like_, new_empty_, threads_;
  pybind11::object storage_, storage_offset_;
  int32_t device_type_;
  const dlpack::ExchangeApi* exchange_ = nullptr;
};

}  // namespace jumar
