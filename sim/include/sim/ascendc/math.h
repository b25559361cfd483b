// Declares the high-level calls that work element by element.
#pragma once

#include <cmath>

#include "sim/ascendc/tensor.h"
#include "sim/high_level.h"

namespace jumar::sim {

inline double GeluByTanh(double x) {
  return x / (1 + std::exp(-1.5957691216057308 * (x + 0.044715 * x * x * x)));
}

template <class T>
Term TermOf(const AscendC::LocalTensor<T>& tensor) {
  return {&tensor.handle};
}

template <class T>
Term TermOf(const T& number) {
  return {nullptr, NumberOf(number)};
}

}  // namespace jumar::sim

// The last arguments are the formula's terms.
#define JUMAR_SIM_MAP(Name, formula, scratch, count, ...)          \
  jumar::sim::MapElements(                                         \
      {#Name, site, scratch}, dst.handle,                          \
      []([[maybe_unused]] double x, [[maybe_unused]] double y,     \
         [[maybe_unused]] double z) -> double { return formula; }, \
      {__VA_ARGS__}, count)

#define JUMAR_SIM_LIST(...) __VA_ARGS__

// Declares the four overloads, with and without a scratch tensor and a count. Without a count, a
// call covers the tensor `whole`. `parameters` and `terms` are lists in brackets.
#define JUMAR_SIM_OVERLOADS(Name, formula, whole, parameters, terms)                      \
  template <class T, auto... kOptions>                                                    \
  void Name(const LocalTensor<T>& dst, JUMAR_SIM_LIST parameters,                         \
            const LocalTensor<uint8_t>& scratch, uint32_t count, JUMAR_SIM_SITE) {        \
    JUMAR_SIM_MAP(Name, formula, &scratch.handle, count, JUMAR_SIM_LIST terms);           \
  }                                                                                       \
  template <class T, auto... kOptions>                                                    \
  void Name(const LocalTensor<T>& dst, JUMAR_SIM_LIST parameters,                         \
            const LocalTensor<uint8_t>& scratch, JUMAR_SIM_SITE) {                        \
    JUMAR_SIM_MAP(Name, formula, &scratch.handle, whole.GetSize(), JUMAR_SIM_LIST terms); \
  }                                                                                       \
  template <class T, auto... kOptions>                                                    \
  void Name(const LocalTensor<T>& dst, JUMAR_SIM_LIST parameters, uint32_t count,         \
            JUMAR_SIM_SITE) {                                                             \
    JUMAR_SIM_MAP(Name, formula, nullptr, count, JUMAR_SIM_LIST terms);                   \
  }                                                                                       \
  template <class T, auto... kOptions>                                                    \
  void Name(const LocalTensor<T>& dst, JUMAR_SIM_LIST parameters, JUMAR_SIM_SITE) {       \
    JUMAR_SIM_MAP(Name, formula, nullptr, whole.GetSize(), JUMAR_SIM_LIST terms);         \
  }

#define JUMAR_SIM_OF_TWO(Name, formula, whole, A, B)                  \
  JUMAR_SIM_OVERLOADS(Name, formula, whole, (const A& a, const B& b), \
                      (jumar::sim::TermOf(a), jumar::sim::TermOf(b)))

#define JUMAR_SIM_DECLARE_OneTensor(Name, formula) \
  JUMAR_SIM_OVERLOADS(Name, formula, src, (const LocalTensor<T>& src), (jumar::sim::TermOf(src)))

#define JUMAR_SIM_DECLARE_TwoTensors(Name, formula) \
  JUMAR_SIM_OF_TWO(Name, formula, a, LocalTensor<T>, LocalTensor<T>)

#define JUMAR_SIM_DECLARE_TensorsOrNumbers(Name, formula)       \
  JUMAR_SIM_DECLARE_TwoTensors(Name, formula) JUMAR_SIM_OF_TWO( \
      Name, formula, a, LocalTensor<T>, T) JUMAR_SIM_OF_TWO(Name, formula, b, T, LocalTensor<T>)

#define JUMAR_SIM_DECLARE_TwoTensorsAndFactor(Name, formula)                            \
  JUMAR_SIM_OVERLOADS(Name, formula, a,                                                 \
                      (const LocalTensor<T>& a, const LocalTensor<T>& b, float factor), \
                      (jumar::sim::TermOf(a), jumar::sim::TermOf(b), jumar::sim::TermOf(factor)))

#define JUMAR_SIM_DECLARE_TensorAndBound(Name, formula)                                     \
  template <class T, auto... kOptions>                                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                           \
            const LocalTensor<uint8_t>& scratch, T bound, uint32_t count, JUMAR_SIM_SITE) { \
    JUMAR_SIM_MAP(Name, formula, &scratch.handle, count, jumar::sim::TermOf(src),           \
                  jumar::sim::TermOf(bound));                                               \
  }                                                                                         \
  template <class T, auto... kOptions>                                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, T bound, uint32_t count,  \
            JUMAR_SIM_SITE) {                                                               \
    JUMAR_SIM_MAP(Name, formula, nullptr, count, jumar::sim::TermOf(src),                   \
                  jumar::sim::TermOf(bound));                                               \
  }

#define JUMAR_SIM_DECLARE_TensorAndFactor(Name, formula)                                    \
  template <class T, auto... kOptions>                                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, T factor, \
            JUMAR_SIM_SITE) {                                                               \
    JUMAR_SIM_MAP(Name, formula, nullptr, count, jumar::sim::TermOf(src),                   \
                  jumar::sim::TermOf(factor));                                              \
  }

namespace AscendC {

#define JUMAR_SIM_FORMULA(Name, Signature, formula) JUMAR_SIM_DECLARE_##Signature(Name, (formula))
#include "sim/elementwise_calls.h"

// These two share their names with instructions.
template <class T, uint8_t kTaylorTerms, bool kMayOverwriteSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
         uint32_t count, JUMAR_SIM_SITE) {
  JUMAR_SIM_MAP(Exp, std::exp(x), &scratch.handle, count, jumar::sim::TermOf(src));
}

template <class T, class U, bool kMayOverwriteSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, U factor,
          const LocalTensor<uint8_t>& scratch, uint32_t count, JUMAR_SIM_SITE) {
  JUMAR_SIM_MAP(Axpy, x + y * z, &scratch.handle, count, jumar::sim::TermOf(dst),
                jumar::sim::TermOf(src), jumar::sim::TermOf(factor));
}

template <class T>
void Arange(const LocalTensor<T>& dst, T first, T step, int32_t count, JUMAR_SIM_SITE) {
  jumar::sim::FillWithProgression({"Arange", site, nullptr}, dst.handle,
                                  jumar::sim::NumberOf(first), jumar::sim::NumberOf(step), count);
}

// This is its name before CANN 9.
template <class T>
void ArithProgression(const LocalTensor<T>& dst, T first, T step, int32_t count, JUMAR_SIM_SITE) {
  Arange(dst, first, step, count, site);
}

}  // namespace AscendC
