// Lists the high-level calls that apply a formula to each element:
//
//   JUMAR_SIM_FORMULA(name, signature, formula)
//
// The signature selects its functions in sim/ascendc/math.h. The formula is that of the vendor's
// documents, in the doubles x, y and z. Those are the call's tensors and then its number.
//
// A file defines the macro before it includes this list, which undefines it at the end.
// clang-format off

JUMAR_SIM_FORMULA(Sin, OneTensor, std::sin(x))
JUMAR_SIM_FORMULA(Cos, OneTensor, std::cos(x))
JUMAR_SIM_FORMULA(Tan, OneTensor, std::tan(x))
JUMAR_SIM_FORMULA(Asin, OneTensor, std::asin(x))
JUMAR_SIM_FORMULA(Acos, OneTensor, std::acos(x))
JUMAR_SIM_FORMULA(Atan, OneTensor, std::atan(x))
JUMAR_SIM_FORMULA(Sinh, OneTensor, std::sinh(x))
JUMAR_SIM_FORMULA(Cosh, OneTensor, std::cosh(x))
JUMAR_SIM_FORMULA(Tanh, OneTensor, std::tanh(x))
JUMAR_SIM_FORMULA(Asinh, OneTensor, std::asinh(x))
JUMAR_SIM_FORMULA(Acosh, OneTensor, std::acosh(x))
JUMAR_SIM_FORMULA(Atanh, OneTensor, std::atanh(x))
JUMAR_SIM_FORMULA(Log, OneTensor, std::log(x))
JUMAR_SIM_FORMULA(Log2, OneTensor, std::log2(x))
JUMAR_SIM_FORMULA(Log10, OneTensor, std::log10(x))
JUMAR_SIM_FORMULA(Erf, OneTensor, std::erf(x))
JUMAR_SIM_FORMULA(Erfc, OneTensor, std::erfc(x))
JUMAR_SIM_FORMULA(Lgamma, OneTensor, std::lgamma(x))
JUMAR_SIM_FORMULA(Floor, OneTensor, std::floor(x))
JUMAR_SIM_FORMULA(Ceil, OneTensor, std::ceil(x))
JUMAR_SIM_FORMULA(Trunc, OneTensor, std::trunc(x))
JUMAR_SIM_FORMULA(Round, OneTensor, std::nearbyint(x))
JUMAR_SIM_FORMULA(Frac, OneTensor, x - std::trunc(x))
JUMAR_SIM_FORMULA(Sign, OneTensor, (x > 0) - (x < 0))
JUMAR_SIM_FORMULA(Sigmoid, OneTensor, 1 / (1 + std::exp(-x)))
JUMAR_SIM_FORMULA(Silu, OneTensor, x / (1 + std::exp(-x)))
// CANN's Gelu is the approximation with tanh.
JUMAR_SIM_FORMULA(Gelu, OneTensor, jumar::sim::GeluByTanh(x))
JUMAR_SIM_FORMULA(FasterGelu, OneTensor, x / (1 + std::exp(-1.702 * x)))

JUMAR_SIM_FORMULA(Fmod, TwoTensors, std::fmod(x, y))
JUMAR_SIM_FORMULA(Xor, TwoTensors, static_cast<int>(x) ^ static_cast<int>(y))
JUMAR_SIM_FORMULA(GeGLU, TwoTensors, x * jumar::sim::GeluByTanh(y))
JUMAR_SIM_FORMULA(ReGlu, TwoTensors, y > 0 ? x * y : 0)
JUMAR_SIM_FORMULA(Power, TensorsOrNumbers, std::pow(x, y))

JUMAR_SIM_FORMULA(ClampMax, TensorAndBound, x > y ? y : x)
JUMAR_SIM_FORMULA(ClampMin, TensorAndBound, x < y ? y : x)
JUMAR_SIM_FORMULA(Swish, TensorAndFactor, x / (1 + std::exp(-y * x)))
JUMAR_SIM_FORMULA(SwiGLU, TwoTensorsAndFactor, x * y / (1 + std::exp(-z * y)))

// clang-format on
#undef JUMAR_SIM_FORMULA
