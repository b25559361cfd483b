// What operators need from a device. One Backend object serves one call.
#pragma once

#include <cstdint>

#include "kernels/arguments.h"
#include "kernels/problem.h"
#include "op_host/call.h"

namespace jumar {

class CustomOperator;

class Backend {
 public:
  virtual ~Backend() = default;

  // Each takes a non-empty problem and returns the name of the strategy that it used.
  virtual const char* NormForward(const NormProblem&, const NormForwardArgs&) = 0;
  virtual const char* NormBackward(const NormProblem&, const NormBackwardArgs&) = 0;
  virtual const char* Map(const MapProblem&, const MapArgs&) = 0;
  virtual const char* Sum(const SumProblem&, const void* x, void* y) = 0;
  virtual const char* Arithmetic(const ArithmeticProblem&, const ArithmeticArgs&) {
    throw InvalidCall("this device has no kernel for arithmetic");
  }
  virtual const char* Own(const CustomOperator&, const Call&) {
    throw InvalidCall("this operator has only an Ascend C kernel");
  }

  // Uninitialised device memory that lasts until the call's kernels have run.
  virtual float* Workspace(int64_t floats) = 0;
  virtual void FillWithZeros(void* data, int64_t elements, DType) = 0;
};

}  // namespace jumar
