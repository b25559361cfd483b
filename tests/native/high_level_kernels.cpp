// These kernels try the high-level calls.
#include "probe.h"

KERNEL(high_level_functions) {
  Probe t(args);
  t.Set(t.a, {0.5});
  Sin(t.c, t.a, 1), t.Emit(1);
  Cos(t.c, t.a, 1), t.Emit(1);
  Tan(t.c, t.a, 1), t.Emit(1);
  // Gives: sin(0.5), cos(0.5), tan(0.5)
  Asin(t.c, t.a, 1), t.Emit(1);
  Acos(t.c, t.a, 1), t.Emit(1);
  Atan(t.c, t.a, 1), t.Emit(1);
  // Gives: pi / 6, pi / 3, atan(0.5)
  Sinh(t.c, t.a, 1), t.Emit(1);
  Cosh(t.c, t.a, 1), t.Emit(1);
  Tanh(t.c, t.a, 1), t.Emit(1);
  // Gives: sinh(0.5), cosh(0.5), tanh(0.5)
  Asinh(t.c, t.a, 1), t.Emit(1);
  Atanh(t.c, t.a, 1), t.Emit(1);
  Log(t.c, t.a, 1), t.Emit(1);
  // Gives: asinh(0.5), log(3) / 2, -log(2)
  Log2(t.c, t.a, 1), t.Emit(1);
  Log10(t.c, t.a, 1), t.Emit(1);
  Erf(t.c, t.a, 1), t.Emit(1);
  // Gives: -1, log10(0.5), erf(0.5)
  Erfc(t.c, t.a, 1), t.Emit(1);
  Lgamma(t.c, t.a, 1), t.Emit(1);
  Sigmoid(t.c, t.a, 1), t.Emit(1);
  // Gives: erfc(0.5), log(pi) / 2, 0.62245933
  Silu(t.c, t.a, 1), t.Emit(1);
  Gelu(t.c, t.a, 1), t.Emit(1);
  FasterGelu(t.c, t.a, 1), t.Emit(1);
  // Gives: 0.31122967, 0.25 * (1 + tanh(sqrt(2 / pi) * (0.5 + 0.044715 / 8)))
  // Gives: 0.5 / (1 + exp(-0.851))
  Acosh(t.c, t.a[8], 1), t.Emit(1);
  // Gives: acosh(9)
  t.Set(t.a, {-2.5});
  Floor(t.c, t.a, 1), t.Emit(1);
  Ceil(t.c, t.a, 1), t.Emit(1);
  Trunc(t.c, t.a, 1), t.Emit(1);
  // Gives: -3, -2, -2
  Round(t.c, t.a, 1), t.Emit(1);
  Frac(t.c, t.a, 1), t.Emit(1);
  Sign(t.c, t.a, 1), t.Emit(1);
  // Gives: -2, -0.5, -1
}

KERNEL(high_level_functions_of_several_arguments) {
  Probe t(args);
  t.Set(t.a, {-7});
  t.Set(t.b, {2});
  Fmod(t.c, t.a, t.b, 1), t.Emit(1);
  ReGlu(t.c, t.a, t.b, 1), t.Emit(1);
  GeGLU(t.c, t.a, t.b, 1), t.Emit(1);
  // Gives: -1, -14, -7 * (1 + tanh(sqrt(2 / pi) * (2 + 0.044715 * 8)))
  SwiGLU(t.c, t.a, t.b, 0.5f, 1), t.Emit(1);
  Swish(t.c, t.b, 1, 1.5f), t.Emit(1);
  // Gives: -14 / (1 + exp(-1)), 2 / (1 + exp(-3))
  Power(t.c, t.a, t.b, 1), t.Emit(1);
  Power(t.c, t.b, 3.0f, 1), t.Emit(1);
  Power(t.c, 3.0f, t.b, 1), t.Emit(1);
  // Gives: 49, 8, 9
  ClampMax(t.c, t.b, 1.5f, 1), t.Emit(1);
  ClampMin(t.c, t.a, -3.0f, 1), t.Emit(1);
  // Gives: 1.5, -3
  const auto scratch = As<uint8_t>(t.b[128]);
  Axpy(t.c, t.a, 2.0f, scratch, 1), t.Emit(1);
  Exp<float, 10>(t.c, t.b, scratch, 1), t.Emit(1);
  // Gives: -17, exp(2)
  t.Set(As<int16_t>(t.a), {-4});
  t.Set(As<int16_t>(t.b), {6});
  Xor(As<int16_t>(t.c), As<int16_t>(t.a), As<int16_t>(t.b), 1);
  t.Show(As<int16_t>(t.c), 1);
  // Gives: -4 ^ 6
}

KERNEL(high_level_call_without_a_count_covers_its_source) {
  Probe t(args);
  LocalTensor<float> source = t.a;
  source.SetSize(2);
  Log2(t.c, source);
  t.Emit(3);
  ArithProgression(t.c, 5.0f, -1.5f, 2);
  t.Emit(3);
  // Gives: 0, 1, -1, 5, 3.5, -1
}

KERNEL(high_level_broadcasts) {
  Probe t(args);
  const uint32_t whole[] = {2, 8}, column[] = {2, 1}, row[] = {1, 8};
  Broadcast<float, 2, 1>(t.c, t.a, whole, column);
  t.Show(t.c[7], 2);
  BroadCast<float, 2, 0>(t.c, t.a, whole, row, As<uint8_t>(t.b));
  t.Show(t.c[7], 2);
  // Gives: 1, 2, 8, 1
}

KERNEL(high_level_reductions) {
  Probe t(args);
  Sum(t.c, t.a, {2, 8, 3}), t.Emit(2);
  Mean(t.c, t.a, {2, 8, 3}), t.Emit(2);
  // Gives: 6, 30, 2, 10
  const uint32_t shape[] = {2, 3};
  ReduceSum<float, Pattern::Reduce::RA>(t.c, t.a, shape, true), t.Emit(3);
  ReduceMean<float, Pattern::Reduce::RA>(t.c, t.a, shape, true), t.Emit(1);
  // Gives: 10, 12, 14, 5
  ReduceMax<float, Pattern::Reduce::AR>(t.c, t.a, As<uint8_t>(t.b), shape, true), t.Emit(2);
  ReduceMin<float, Pattern::Reduce::AR>(t.c, t.a, shape, true), t.Emit(2);
  ReduceProd<float, Pattern::Reduce::AR>(t.c, t.a, shape, true), t.Emit(2);
  // Gives: 3, 11, 1, 9, 6, 990
}

KERNEL(high_level_softmax) {
  Probe t(args);
  SoftMax(t.c, t.b, t.b[16], t.a, SoftMaxTiling(), {2, 8, 2, 2});
  t.Show(t.c[8], 2);
  t.Show(t.b[15], 2);
  // Gives: 1 / (1 + e), e / (1 + e), 1 + 1 / e, 2
}
