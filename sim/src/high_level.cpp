#include "sim/high_level.h"

#include <cstring>

#include "elements.h"
#include "vector_step.h"

namespace jumar::sim {
namespace {

class HighLevelStep : public VectorStep {
 public:
  explicit HighLevelStep(const HighLevelCall& call)
      : VectorStep(call.name, call.site), call_(call) {}

  std::vector<double> Load(const Local& tensor, int64_t first, int64_t count) {
    const int64_t size = SizeOf(tensor.type);
    const uint8_t* data = Read(tensor, first * size, count * size);
    std::vector<double> values(count);
    for (int64_t k = 0; k < count; ++k) values[k] = LoadElement(tensor.type, data + k * size);
    return values;
  }

  void Store(const Local& tensor, int64_t first, const std::vector<double>& values) {
    const int64_t size = SizeOf(tensor.type);
    uint8_t* data = Write(tensor, first * size, values.size() * size);
    for (size_t k = 0; k < values.size(); ++k)
      StoreElement(tensor.type, data + k * size, values[k]);
  }

  // Only the scratch's first block is taken to be used, because CANN does not document how much is.
  void Finish() {
    const Local* scratch = call_.scratch;
    const int64_t used = scratch ? std::min(kBlockBytes, scratch->end - scratch->address) : 0;
    if (used > 0) core.ub.MarkUndefined(scratch->address, used);
    VectorStep::Finish(std::nullopt);
    SetCounterMode(false);
    SetMask(~uint64_t{0}, ~uint64_t{0});
  }

  void RequireShape(const Matrix& shape) const {
    RequireInRange(Check::kIllegalCount, origin, "a row count of", shape.rows, 0,
                   core.ub.Capacity(), "correct the shape");
    RequireInRange(Check::kIllegalCount, origin, "a row length of", shape.columns, 1, shape.pitch,
                   "correct the shape");
  }

 private:
  const HighLevelCall& call_;
};

double Reduced(Reduction reduction, const std::vector<double>& values) {
  double result = values.front();
  for (size_t k = 1; k < values.size(); ++k) {
    switch (reduction) {
      case Reduction::kSum:
      case Reduction::kMean: result += values[k]; break;
      case Reduction::kMax: result = kLarger(result, values[k]); break;
      case Reduction::kMin: result = kSmaller(result, values[k]); break;
      case Reduction::kProduct: result *= values[k]; break;
    }
  }
  return reduction == Reduction::kMean ? result / values.size() : result;
}

}  // namespace

void MapElements(const HighLevelCall& call, const Local& to, Formula formula,
                 const Term (&terms)[3], int64_t count) {
  HighLevelStep step(call);
  RequireInRange(Check::kIllegalCount, step.origin, "count", count, 0, step.core.ub.Capacity(),
                 "correct the count");
  std::vector<double> values[3];
  for (int k = 0; k < 3; ++k) {
    values[k] = terms[k].tensor ? step.Load(*terms[k].tensor, 0, count)
                                : std::vector<double>(count, terms[k].number);
  }
  for (int64_t i = 0; i < count; ++i)
    values[0][i] = formula(values[0][i], values[1][i], values[2][i]);
  step.Store(to, 0, values[0]);
  step.Finish();
}

void FillWithProgression(const HighLevelCall& call, const Local& to, double first, double step_size,
                         int64_t count) {
  HighLevelStep step(call);
  step.RequireType(to, kNumbers);
  RequireInRange(Check::kIllegalCount, step.origin, "count", count, 0, step.core.ub.Capacity(),
                 "correct the count");
  std::vector<double> values(count);
  for (int64_t k = 0; k < count; ++k) values[k] = first + k * step_size;
  step.Store(to, 0, values);
  step.Finish();
}

void Broadcast(const HighLevelCall& call, const Local& to, const Matrix& to_shape,
               const Local& from, const Matrix& from_shape) {
  HighLevelStep step(call);
  const auto fits = [](int64_t source, int64_t result) { return source == result || source == 1; };
  if (!fits(from_shape.rows, to_shape.rows) || !fits(from_shape.columns, to_shape.columns)) {
    Fail(Check::kIllegalCount, step.origin, "has shapes that do not broadcast",
         "give the source a length of 1 on the axis that grows");
  }
  const int64_t size = SizeOf(to.type);
  const uint8_t* source = step.Read(from, 0, from_shape.rows * from_shape.columns * size);
  uint8_t* result = step.Write(to, 0, to_shape.rows * to_shape.columns * size);
  for (int64_t row = 0; row < to_shape.rows; ++row) {
    for (int64_t column = 0; column < to_shape.columns; ++column, result += size) {
      const int64_t index =
          row % from_shape.rows * from_shape.columns + column % from_shape.columns;
      std::memcpy(result, source + index * size, size);
    }
  }
  step.Finish();
}

void ReduceMatrix(const HighLevelCall& call, Reduction reduction, const Local& to,
                  const Local& from, const Matrix& shape, bool each_row) {
  HighLevelStep step(call);
  step.RequireType(to, kFloats);
  step.RequireShape(shape);
  if (shape.rows == 0) return;
  std::vector<std::vector<double>> lines(each_row ? shape.rows : shape.columns);
  for (int64_t row = 0; row < shape.rows; ++row) {
    const std::vector<double> values = step.Load(from, row * shape.pitch, shape.columns);
    for (int64_t column = 0; column < shape.columns; ++column) {
      lines[each_row ? row : column].push_back(values[column]);
    }
  }
  std::vector<double> results;
  for (const std::vector<double>& line : lines) results.push_back(Reduced(reduction, line));
  step.Store(to, 0, results);
  step.Finish();
}

void Softmax(const HighLevelCall& call, const Local& to, const Local* sums, const Local* maxima,
             const Local& from, const Matrix& shape) {
  HighLevelStep step(call);
  step.RequireType(to, kFloats);
  step.RequireShape(shape);
  for (int64_t row = 0; row < shape.rows; ++row) {
    std::vector<double> values = step.Load(from, row * shape.pitch, shape.columns);
    const double largest = Reduced(Reduction::kMax, values);
    for (double& value : values) value = std::exp(value - largest);
    const double sum = Reduced(Reduction::kSum, values);
    for (double& value : values) value /= sum;
    // The row's padding is overwritten with values that mean nothing.
    values.resize(shape.pitch, NAN);
    step.Store(to, row * shape.pitch, values);
    if (!sums) continue;
    const int64_t block = kBlockBytes / SizeOf(sums->type);
    step.Store(*sums, row * block, std::vector<double>(block, sum));
    step.Store(*maxima, row * block, std::vector<double>(block, largest));
  }
  step.Finish();
}

}  // namespace jumar::sim
