// The Python module and the CUDA library share these types. Different compilers build the two, so
// only plain data and a table of virtual functions pass between them.
#pragma once

#include "op_host/backend.h"

namespace jumar {

struct CudaContext {
  int device;  // A negative index means the current device.
  void* stream;
  // This is the framework's allocator. If it is null, CUDA's allocator is used.
  float* (*allocate)(void* owner, int64_t floats);
  void* owner;
};

// This is the type of JumarCudaBackend. The caller deletes the result.
using MakeCudaBackend = Backend* (*)(const CudaContext*);

}  // namespace jumar
