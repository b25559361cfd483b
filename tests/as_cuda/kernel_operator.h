// Lets clang's CUDA front end tell device code from host code, as CANN's compiler does. The
// simulator's Ascend C may be called from both, and __aicore__ marks a device function.
#pragma once

// clang's wrappers of the standard headers expect these.
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))

// The standard library stays host code, so it is read before the pragma.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#pragma clang force_cuda_host_device begin
#include_next "kernel_operator.h"
#pragma clang force_cuda_host_device end

#undef __aicore__
#undef __vector__
#define __aicore__ __attribute__((device))
// An operator project's entries are __aicore__, and those for direct launch are __vector__.
#define __vector__ __attribute__((global))

// clang turns <<<...>>> into a call of this.
int cudaConfigureCall(unsigned blocks, unsigned threads, void* stream);
