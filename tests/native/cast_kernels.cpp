// These kernels try the casts to and from integers, and the integer instructions.
#include "probe.h"

namespace {

template <class To, class From>
void Try(Probe& t, std::initializer_list<double> values, RoundMode mode) {
  t.Set(As<From>(t.a), values);
  Cast(As<To>(t.b), As<From>(t.a), mode, values.size());
  t.Show(As<To>(t.b), values.size());
}

}  // namespace

KERNEL(casts_to_bytes_round_and_saturate) {
  Probe t(args);
  Try<int8_t, half>(t, {2.5, -2.5, 3.5, 200, -200, NAN}, RoundMode::CAST_NONE);
  // Gives: 2, -2, 4, 127, -128, 0
  Try<int8_t, half>(t, {2.5, -2.5}, RoundMode::CAST_ROUND);
  // Gives: 3, -3
  Try<uint8_t, half>(t, {-3, 1.75, 300}, RoundMode::CAST_FLOOR);
  // Gives: 0, 1, 255
  Try<half, int8_t>(t, {-128, 127}, RoundMode::CAST_NONE);
  Try<half, uint8_t>(t, {255}, RoundMode::CAST_NONE);
  // Gives: -128, 127, 255
}

KERNEL(casts_of_wider_integers) {
  Probe t(args);
  Try<int16_t, half>(t, {-1.5, 40000}, RoundMode::CAST_TRUNC);
  Try<int16_t, float>(t, {1.25, -1e6}, RoundMode::CAST_CEIL);
  // Gives: -1, 32767, 2, -32768
  Try<half, int16_t>(t, {4098, 4102}, RoundMode::CAST_RINT);
  Try<half, int16_t>(t, {4097}, RoundMode::CAST_CEIL);
  Try<float, int16_t>(t, {-32768}, RoundMode::CAST_NONE);
  // Gives: 4096, 4104, 4100, -32768
  Try<int32_t, half>(t, {-1.5}, RoundMode::CAST_FLOOR);
  Try<int32_t, bfloat16_t>(t, {1e30, 2.5}, RoundMode::CAST_RINT);
  // Gives: -2, 2**31, 2
  Try<int16_t, int32_t>(t, {70000, -5}, RoundMode::CAST_NONE);
  Try<int64_t, int32_t>(t, {-7}, RoundMode::CAST_NONE);
  Try<int32_t, int64_t>(t, {-0x1p40, 9}, RoundMode::CAST_NONE);
  // Gives: 32767, -5, -7, -2**31, 9
  Try<int64_t, float>(t, {0x1p40, 1e30, -0.5}, RoundMode::CAST_FLOOR);
  // Gives: 2**40, 2**63, -1
  Try<float, int64_t>(t, {0x1p35 + 1, -0x1p35 - 1}, RoundMode::CAST_CEIL);
  // Gives: 2**35 + 2**12, -2**35
}

KERNEL(int32_to_half_is_scaled) {
  Probe t(args);
  SetDeqScale(0.25f);
  Try<half, int32_t>(t, {10, -200000}, RoundMode::CAST_NONE);
  // Gives: 2.5, -49984
}

KERNEL(int4_packs_two_to_a_byte) {
  Probe t(args);
  t.Set(As<half>(t.a), {1, -2, 9, -9.5});
  Cast(As<int4b_t>(t.b), As<half>(t.a), RoundMode::CAST_RINT, 4);
  t.Show(As<uint8_t>(t.b), 2);
  // Gives: 0xe1, 0x87
  Cast(As<half>(t.a), As<int4b_t>(t.b), RoundMode::CAST_NONE, 4);
  t.Show(As<half>(t.a), 4);
  // Gives: 1, -2, 7, -8
}

KERNEL(signed_shifts_keep_the_sign) {
  Probe t(args);
  const auto from = As<int16_t>(t.a), to = As<int16_t>(t.b);
  from.SetValue(0, static_cast<int16_t>(0xaaaa));
  t.Done();
  ShiftLeft(to, from, int16_t{1}, 1);
  t.Show(As<uint16_t>(to), 1);
  ShiftRight(to, from, int16_t{3}, 1);
  t.Show(As<uint16_t>(to), 1);
  // Gives: 0b1101010101010100, 0b1111010101010101
}

KERNEL(bitwise_instructions) {
  Probe t(args);
  const auto first = As<uint16_t>(t.a), second = As<uint16_t>(t.b), to = As<uint16_t>(t.c);
  t.Set(first, {0b1100, 0b1100});
  t.Set(second, {0b1010, 0b1010});
  And(to, first, second, 1);
  t.Show(to, 1);
  Or(to, first, second, 1, 1, {});
  t.Show(to, 1);
  Not(to, first, 1);
  t.Show(to, 1);
  // Gives: 0b1000, 0b1110, 0xfff3
  t.Clear();
  // A count of 32-bit elements covers only half as many.
  And(As<int32_t>(to), As<int32_t>(first), As<int32_t>(second), 1);
  t.Show(to, 2);
  // Gives: 0b1000, 0xbf80
}

KERNEL(rectifiers) {
  Probe t(args);
  t.Set(t.a, {-3, 4});
  AddRelu(t.c, t.a, t.b, 2);
  t.Emit(2);
  SubRelu(t.c, t.a, t.b, 2);
  t.Emit(2);
  FusedMulAddRelu(t.c, t.a, t.b, 2);
  t.Emit(2);
  LeakyRelu(t.c, t.a, 0.5f, 2);
  t.Emit(2);
  // Gives: 0, 5, 0, 3, 1, 13, -1.5, 4
  t.Set(As<int32_t>(t.a), {-3, 4});
  Relu(As<int32_t>(t.b), As<int32_t>(t.a), 2);
  t.Show(As<int32_t>(t.b), 2);
  // Gives: 0, 4
}

KERNEL(halves_accumulate_in_float) {
  Probe t(args);
  const auto halves = As<half>(t.a);
  t.Set(halves, {300, 2});
  Axpy(t.c, halves, half(300), 2);
  t.Emit(2);
  MulAddDst(t.c, halves, halves, 2);
  t.Emit(2);
  // Gives: 89999, 599, 179999, 603
}

KERNEL(operators_on_whole_tensors) {
  Probe t(args);
  t.c = t.a - t.b;
  t.Done();
  t.c = t.c * t.a;
  t.Show(t.c[254], 2);
  // Gives: 254 * 255, 255 * 256
  auto bits = As<uint8_t>(t.c);
  bits = t.a > t.b;
  t.Show(bits, 2);
  // Gives: 0xfe, 0xff
}

KERNEL(scalar_conversions) {
  Probe t(args);
  t.Set(
      t.c,
      {ToFloat(ToBfloat16(259)), double(ScalarCast<float, int32_t, RoundMode::CAST_FLOOR>(-1.5f)),
       double(GetBitCount<1>(0b1011)), double(GetSFFValue<0>(0b1011)), double(CountLeadingZero(1)),
       double(AlignUp(33, 32)), double(min(3, 2u)), double(CeilDivision(7, 0))});
  t.Emit(8);
  // Gives: 260, -2, 3, 2, 63, 64, 2, 0
}

KERNEL(constants_round_as_the_vector_unit_does) {
  Probe t(args);
  static_assert(half(1).bits == 0x3c00 && bfloat16_t(-2.0).bits == 0xc000);
  const std::initializer_list<double> values = {
      -0.0,  0x1p-25, 0x1.8p-24,   0x1.ffep-15, 2049,      2051, 65519,
      65520, -1e30,   0x1.01p-130, 0x1.ffp127,  -INFINITY, NAN};
  t.Set(t.a, values);
  Cast(As<half>(t.b), t.a, RoundMode::CAST_RINT, values.size());
  Cast(As<bfloat16_t>(t.b)[16], t.a, RoundMode::CAST_RINT, values.size());
  t.Done();
  int index = 0, equal = 0;
  for (const double value : values) {
    equal += As<uint16_t>(t.b).GetValue(index) == half(value).bits;
    equal += As<uint16_t>(t.b).GetValue(16 + index++) == bfloat16_t(value).bits;
  }
  t.Set(t.c, {double(equal)});
  t.Emit(1);
  // Gives: 2 * 13
}

KERNEL(instruction_through_a_pointer) {
  using Floats = const LocalTensor<float>&;
  void (*const instruction)(Floats, Floats, Floats, uint64_t, uint8_t, const BinaryRepeatParams&) =
      Sub;
  Probe t(args);
  instruction(t.c, t.a, t.b, 2, 1, {});
  t.Emit(3);
  // Gives: 0, 1, -1
}
