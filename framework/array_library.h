// How the module reads and allocates the host tensors of one Python library.
#pragma once

#include <pybind11/pybind11.h>

#include "framework/dlpack_abi.h"
#include "op_host/call.h"

namespace jumar {

class ArrayLibrary {
 public:
  // `adapter` is a jumar._native.Adapter.
  explicit ArrayLibrary(const pybind11::object& adapter);

  // False unless it is one of the library's own host tensors, of a dtype that the kernels have.
  bool Read(pybind11::handle object, Tensor& tensor) const;

  // Replaces `tensor` with a dense copy, which is returned.
  pybind11::object Pack(pybind11::handle object, Tensor& tensor) const;

  // Allocates `output`. `object` is any input, and `input` describes it.
  pybind11::object Allocate(Tensor& output, pybind11::handle object, const Tensor& input) const;

  int Threads() const;

 private:
  bool ReadLayout(pybind11::handle object, Tensor& tensor) const;
  bool ReadThroughPython(pybind11::handle object, Tensor& tensor) const;

  pybind11::tuple types_, dtypes_, dtype_keyword_;
  pybind11::object describe_, is_lazy_, contiguous_, empty_like_, new_empty_, threads_;
  const dlpack::ExchangeApi* exchange_ = nullptr;
};

}  // namespace jumar
