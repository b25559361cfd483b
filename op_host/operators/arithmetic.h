// These are add, subtract, multiply and divide, with broadcasting: (x, other) -> (y). If `other` is
// absent, the attribute `number` takes its place.
#pragma once

#include <cstring>
#include <numeric>

#include "op_host/operator.h"

namespace jumar {

// Returns the size of an axis, counted from the last, or 1 if the tensor lacks it.
inline int64_t SizeFromEnd(const Tensor& tensor, int axis) {
  const int rank = tensor.Present() ? tensor.shape.size() : 0;
  return axis < rank ? tensor.shape[rank - 1 - axis] : 1;
}

// A Span merges neighbouring axes along which the same terms vary.
struct Span {
  int64_t size;
  bool varies[2];
};

inline void FoldSpans(const Tensor* const tensors[2], const Tensor& y, ArithmeticProblem& p) {
  Span spans[kMaxBatchAxes + 2];
  int count = 0;
  for (int axis = 0; axis < y.shape.size(); ++axis) {
    const Span next{SizeFromEnd(y, axis),
                    {SizeFromEnd(*tensors[0], axis) > 1, SizeFromEnd(*tensors[1], axis) > 1}};
    if (next.size == 1) continue;
    if (count > 0 && std::equal(next.varies, next.varies + 2, spans[count - 1].varies)) {
      spans[count - 1].size *= next.size;
    } else {
      Require(count < kMaxBatchAxes + 2,
              "broadcasting may start or stop at most 7 times along the axes");
      spans[count++] = next;
    }
  }
  while (count < 2) spans[count++] = {1, {true, true}};

  p.columns = spans[0].size;
  p.rows = spans[1].size;
  p.batches = y.Elements() / (p.rows * p.columns);
  p.batch_axes = count - 2;
  for (int side = 0; side < 2; ++side) {
    Term& term = p.terms[side];
    term = {tensors[side]->dtype, spans[1].varies[side], spans[0].varies[side], {}};
    int64_t stride = (term.varies_down ? p.rows : 1) * (term.varies_across ? p.columns : 1);
    for (int axis = 0; axis < p.batch_axes; ++axis) {
      p.batch_sizes[axis] = spans[2 + axis].size;
      if (!spans[2 + axis].varies[side]) continue;
      term.batch_strides[axis] = stride;
      stride *= p.batch_sizes[axis];
    }
  }
}

inline int32_t BitsOf(double number, DType dtype) {
  if (dtype == DType::kInt32) {
    Require(number >= INT32_MIN && number <= INT32_MAX, "the number is not an int32");
    return static_cast<int32_t>(number);
  }
  const auto real = static_cast<float>(number);
  int32_t bits;
  std::memcpy(&bits, &real, sizeof bits);
  return bits;
}

// Short rows would leave vectors and DMA bursts nearly empty. So a row that is broadcast down many
// is first written out a few times, and then as many rows are treated as one. Returns the
// strategy's name, or null if that is no gain.
inline const char* JoinRows(const ArithmeticProblem& p, const ArithmeticArgs& args,
                            Backend& backend) {
  constexpr int64_t kShort = 512, kUnit = 64, kLeastJoined = 1024, kLeastElements = 1 << 18;
  const int side = p.terms[0].varies_down;
  const Term &row = p.terms[side], &matrix = p.terms[!side];
  if (p.batches > 1 || row.varies_down || !matrix.varies_across || p.columns >= kShort ||
      p.columns % kUnit == 0 || p.rows * p.columns < kLeastElements) {
    return nullptr;
  }
  const int64_t count =
      RoundUp(CeilDiv(kLeastJoined, p.columns), kUnit / std::gcd(p.columns, kUnit));
  ArithmeticProblem copies = p;
  copies.rows = count;
  copies.terms[!side] = {DType::kAbsent, false, false, {}};
  copies.out_dtype = p.out_dtype == DType::kInt32 ? DType::kInt32 : DType::kFloat32;
  copies.number = BitsOf(1, copies.out_dtype);
  copies.operation = Operation::kMultiply;
  void* joined_row = backend.Workspace(count * p.columns);
  backend.Run(kernel::Arithmetic{}, copies, {{args.terms[0], args.terms[1]}, joined_row});

  ArithmeticProblem joined = p;
  ArithmeticArgs rest = args;
  joined.terms[side].dtype = copies.out_dtype;
  joined.rows = p.rows / count;
  joined.columns = count * p.columns;
  rest.terms[side] = joined_row;
  backend.Run(kernel::Arithmetic{}, joined, rest);
  if (const int64_t done = joined.rows * joined.columns; done < p.rows * p.columns) {
    joined.terms[side].varies_down = true;
    joined.rows = 1;
    joined.columns = p.rows * p.columns - done;
    rest.terms[!side] =
        static_cast<const char*>(args.terms[!side]) + done * ElementBytes(matrix.dtype);
    rest.out = static_cast<char*>(args.out) + done * ElementBytes(p.out_dtype);
    backend.Run(kernel::Arithmetic{}, joined, rest);
  }
  return "joined_rows";
}

template <class Declared, class Kernel>
struct ArithmeticOperator {
  static void Infer(Call& call) {
    const Tensor &x = call.inputs[0], &other = call.inputs[1];
    const bool same = !other.Present() || other.dtype == x.dtype;
    Tensor& y = call.outputs[0];
    y.dtype = DTypeOr(Declared{call.attributes}.dtype, same ? x.dtype : DType::kFloat32);
    Require((x.dtype != DType::kInt32 && other.dtype != DType::kInt32) ||
                (y.dtype == DType::kInt32 && Declared::kOperation != Operation::kDivide),
            "int32 is neither divided nor converted");
    y.shape = {};
    for (int axis = std::max(x.shape.size(), other.shape.size()) - 1; axis >= 0; --axis) {
      const int64_t a = SizeFromEnd(x, axis), b = SizeFromEnd(other, axis);
      Require(a == b || a == 1 || b == 1, "the shapes cannot be broadcast together");
      y.shape.push_back(a == 1 ? b : a);
    }
  }

  static bool ReadsInPlace(const Call&, int) { return false; }

  static const char* Run(const Call& call, Backend& backend) {
    const Declared attributes{call.attributes};
    const Tensor* const tensors[] = {&call.inputs[attributes.swapped],
                                     &call.inputs[!attributes.swapped]};
    const Tensor& y = call.outputs[0];
    ArithmeticProblem problem{};
    FoldSpans(tensors, y, problem);
    problem.number = BitsOf(attributes.number, y.dtype);
    problem.operation = Declared::kOperation;
    problem.out_dtype = y.dtype;
    const ArithmeticArgs args{{tensors[0]->data, tensors[1]->data}, y.data};
    const char* joined = JoinRows(problem, args, backend);
    return joined ? joined : backend.Run(Kernel{}, problem, args);
  }
};

}  // namespace jumar
