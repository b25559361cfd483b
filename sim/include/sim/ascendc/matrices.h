// Declares the high-level calls that work on the rows or columns of a matrix.
#pragma once

#include "sim/ascendc/tensor.h"
#include "sim/high_level.h"
#include "sim/softmax_tiling.h"

namespace jumar::sim {

// Each high-level call has an overload with a scratch tensor, and one without.
struct Scratch {
  Scratch() = default;
  Scratch(const AscendC::LocalTensor<uint8_t>& tensor) : handle(&tensor.handle) {}

  const Local* handle = nullptr;
};

template <int32_t kAxes>
Matrix MatrixOf(const uint32_t shape[]) {
  static_assert(kAxes == 1 || kAxes == 2, "Broadcast takes one or two axes");
  return {kAxes == 2 ? shape[0] : 1, shape[kAxes - 1], shape[kAxes - 1]};
}

}  // namespace jumar::sim

namespace AscendC {

// BroadCast is its name before CANN 8.1.
#define JUMAR_SIM_BROADCAST(Name)                                                             \
  template <class T, int32_t kAxes, int32_t kAxis, bool kMayOverwriteSource = false>          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dst_shape[], \
            const uint32_t src_shape[], jumar::sim::Scratch scratch = {}, JUMAR_SIM_SITE) {   \
    jumar::sim::Broadcast({"Broadcast", site, scratch.handle}, dst.handle,                    \
                          jumar::sim::MatrixOf<kAxes>(dst_shape), src.handle,                 \
                          jumar::sim::MatrixOf<kAxes>(src_shape));                            \
  }
JUMAR_SIM_BROADCAST(Broadcast)
JUMAR_SIM_BROADCAST(BroadCast)

struct SumParams {
  uint32_t outter = 1, inner, n;
};
using MeanParams = SumParams;

// The last argument has the template's parameters.
#define JUMAR_SIM_OF_ROWS(Name, ...)                                                           \
  template <__VA_ARGS__>                                                                       \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, jumar::sim::Scratch scratch, \
            const SumParams& p, JUMAR_SIM_SITE) {                                              \
    jumar::sim::ReduceMatrix({#Name, site, scratch.handle}, jumar::sim::Reduction::k##Name,    \
                             dst.handle, src.handle, {p.outter, p.n, p.inner}, true);          \
  }                                                                                            \
  template <__VA_ARGS__>                                                                       \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& p,          \
            JUMAR_SIM_SITE) {                                                                  \
    Name<T>(dst, src, jumar::sim::Scratch(), p, site);                                         \
  }
JUMAR_SIM_OF_ROWS(Sum, class T, auto... kOptions)
JUMAR_SIM_OF_ROWS(Mean, class T, class Accumulator = T, auto... kOptions)

// A names an axis that stays, and R one that is reduced.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

// On a 910B the rows are always padded to whole blocks.
#define JUMAR_SIM_BY_PATTERN(Name, reduction)                                                  \
  template <class T, class Axes, bool kMayOverwriteSource = false>                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, jumar::sim::Scratch scratch, \
            const uint32_t shape[], bool, JUMAR_SIM_SITE) {                                    \
    constexpr uint32_t kBlock = 32 / sizeof(T);                                                \
    jumar::sim::ReduceMatrix({#Name, site, scratch.handle}, jumar::sim::Reduction::reduction,  \
                             dst.handle, src.handle,                                           \
                             {shape[0], shape[1], (shape[1] + kBlock - 1) / kBlock * kBlock},  \
                             std::is_same_v<Axes, Pattern::Reduce::AR>);                       \
  }                                                                                            \
  template <class T, class Axes, bool kMayOverwriteSource = false>                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t shape[],      \
            bool is_padded, JUMAR_SIM_SITE) {                                                  \
    Name<T, Axes>(dst, src, jumar::sim::Scratch(), shape, is_padded, site);                    \
  }
JUMAR_SIM_BY_PATTERN(ReduceSum, kSum)
JUMAR_SIM_BY_PATTERN(ReduceMean, kMean)
JUMAR_SIM_BY_PATTERN(ReduceMax, kMax)
JUMAR_SIM_BY_PATTERN(ReduceMin, kMin)
JUMAR_SIM_BY_PATTERN(ReduceProd, kProduct)

struct SoftMaxShapeInfo {
  uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

}  // namespace AscendC

namespace jumar::sim {

inline Matrix MatrixOf(const SoftMaxTiling& tiling, const AscendC::SoftMaxShapeInfo& shape) {
  if (shape.srcK == 0) return {tiling.srcM, tiling.srcK, tiling.srcK};
  return {shape.srcM, shape.oriSrcK, shape.srcK};
}

}  // namespace jumar::sim

namespace AscendC {

template <class T, bool kMayOverwriteSource = false, bool kIsBasicBlock = false, class Statistic>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<Statistic>& sums,
             const LocalTensor<Statistic>& maxima, const LocalTensor<T>& src,
             jumar::sim::Scratch scratch, const SoftMaxTiling& tiling,
             const SoftMaxShapeInfo& shape = {}, JUMAR_SIM_SITE) {
  jumar::sim::Softmax({"SoftMax", site, scratch.handle}, dst.handle, &sums.handle, &maxima.handle,
                      src.handle, jumar::sim::MatrixOf(tiling, shape));
}

template <class T, bool kMayOverwriteSource = false, bool kIsBasicBlock = false, class Statistic>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<Statistic>& sums,
             const LocalTensor<Statistic>& maxima, const LocalTensor<T>& src,
             const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}, JUMAR_SIM_SITE) {
  SoftMax(dst, sums, maxima, src, jumar::sim::Scratch(), tiling, shape, site);
}

template <class T, bool kMayOverwriteSource = false, bool kIsBasicBlock = false>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, jumar::sim::Scratch scratch,
             const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}, JUMAR_SIM_SITE) {
  jumar::sim::Softmax({"SoftMax", site, scratch.handle}, dst.handle, nullptr, nullptr, src.handle,
                      jumar::sim::MatrixOf(tiling, shape));
}

template <class T, bool kMayOverwriteSource = false, bool kIsBasicBlock = false>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SoftMaxTiling& tiling,
             const SoftMaxShapeInfo& shape = {}, JUMAR_SIM_SITE) {
  SoftMax(dst, src, jumar::sim::Scratch(), tiling, shape, site);
}

}  // namespace AscendC
