// How the module reads and allocates one Python library's tensors, on one kind of device.
#pragma once

#include <pybind11/pybind11.h>

#include "framework/dlpack_abi.h"
#include "op_host/call.h"

namespace jumar {

// Takes the result of a call of Python's C API.
inline pybind11::object Checked(PyObject* result) {
  if (!result) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(result);
}

class ArrayLibrary {
 public:
  // `adapter` is a jumar._native.Adapter.
  explicit ArrayLibrary(const pybind11::object& adapter);

  bool Owns(pybind11::handle object) const;

  // False unless it is one of the library's own tensors, there, of a dtype that the kernels have.
  bool Read(pybind11::handle object, Tensor& tensor) const;

  // Replaces `tensor` with a dense copy, which is returned.
  pybind11::object Pack(pybind11::handle object, Tensor& tensor) const;

  // Each allocates `output`, beside or exactly like the tensor `object`.
  pybind11::object Allocate(Tensor& output, pybind11::handle object, DType its_dtype) const;
  pybind11::object AllocateLike(Tensor& output, pybind11::handle object) const;

  int Threads() const;

 private:
  bool ReadLayout(pybind11::handle object, Tensor& tensor) const;
  pybind11::object Adopt(pybind11::object allocated, Tensor& output) const;
  static bool ReadBuffer(pybind11::handle object, Tensor& tensor);
  bool ReadThroughPython(pybind11::handle object, Tensor& tensor) const;

  pybind11::tuple types_, dtypes_;
  pybind11::object keywords_[2][2];  // of `new_empty_`, by whether a size and a dtype are named
  pybind11::object describe_, is_lazy_, contiguous_, empty_like_, new_empty_, threads_;
  int32_t device_type_;
  const dlpack::ExchangeApi* exchange_ = nullptr;
};

}  // namespace jumar
