// Declares the work of Ascend C's high-level calls. CANN builds each from many instructions. Here
// it is one untimed step of the vector pipe, which computes in double and rounds once.
#pragma once

#include "sim/instructions.h"

namespace jumar::sim {

struct HighLevelCall {
  const char* name;
  Site site;
  const Local* scratch;  // It is null if the call takes its scratch from the free part of UB.
};

// An argument of a formula is a tensor, or the same number for every element.
struct Term {
  const Local* tensor = nullptr;
  double number = 0;
};

using Formula = double (*)(double, double, double);

void MapElements(const HighLevelCall&, const Local& to, Formula, const Term (&)[3], int64_t count);
void FillWithProgression(const HighLevelCall&, const Local& to, double first, double step,
                         int64_t count);

// A matrix has `rows` rows of `columns` elements, which begin `pitch` elements apart.
struct Matrix {
  int64_t rows;
  int64_t columns;
  int64_t pitch;
};

void Broadcast(const HighLevelCall&, const Local& to, const Matrix& to_shape, const Local& from,
               const Matrix& from_shape);

enum class Reduction : uint8_t { kSum, kMean, kMax, kMin, kProduct };

// Gives a result for each row, or else for each column.
void ReduceMatrix(const HighLevelCall&, Reduction, const Local& to, const Local& from,
                  const Matrix&, bool each_row);

// `sums` and `maxima` may be null. Each gets a block for each row, filled with the row's value.
void Softmax(const HighLevelCall&, const Local& to, const Local* sums, const Local* maxima,
             const Local& from, const Matrix&);

}  // namespace jumar::sim
