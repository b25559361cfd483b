// `make generate` writes this file, so do not edit it.
#pragma once

#include "kernels/cpu/adaptive_norm.h"
#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/cross_entropy.h"
#include "kernels/cpu/gated_norm.h"
#include "kernels/cpu/geglu.h"
#include "kernels/cpu/gelu.h"
#include "kernels/cpu/group_norm.h"
#include "kernels/cpu/group_norm_backward.h"
#include "kernels/cpu/norm_backward.h"
#include "kernels/cpu/norm_forward.h"
#include "kernels/cpu/rotary.h"
#include "kernels/cpu/softmax.h"
#include "kernels/cpu/sum.h"
#include "kernels/cpu/swiglu.h"
