// What the Python module and the CUDA library share. Different compilers build them, so it is only
// plain data and a table of virtual functions.
#pragma once

#include "op_host/backend.h"

namespace jumar {

struct CudaContext {
  int device;  // negative for the current one
  void* stream;
  // The framework's allocator, or null for CUDA's own.
  float* (*allocate)(void* owner, int64_t floats);
  void* owner;
};

// JumarCudaBackend. The caller deletes the result.
using MakeCudaBackend = Backend* (*)(const CudaContext*);

}  // namespace jumar
