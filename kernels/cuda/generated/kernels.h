// `make generate` writes this file, so do not edit it.
#pragma once

#include "kernels/cuda/adaptive_norm.h"
#include "kernels/cuda/cross_entropy.h"
#include "kernels/cuda/gated_norm.h"
#include "kernels/cuda/geglu.h"
#include "kernels/cuda/gelu.h"
#include "kernels/cuda/group_norm.h"
#include "kernels/cuda/group_norm_backward.h"
#include "kernels/cuda/norm_backward.h"
#include "kernels/cuda/norm_forward.h"
#include "kernels/cuda/rotary.h"
#include "kernels/cuda/softmax.h"
#include "kernels/cuda/sum.h"
#include "kernels/cuda/swiglu.h"
