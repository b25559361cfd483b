// These kernels compute each row's cross-entropy, and its gradient. Each reads the logits once.
//
// The scalar unit handles the labels, since no vector instruction takes int64. It never uses one
// that is out of range, whose row becomes NaN.
#pragma once

#include "softmax.h"

namespace jumar::ascend {

// Both passes load the same logits and labels.
class LossKernel {
 protected:
  static constexpr int64_t kIgnored = -1, kOutOfRange = -2;
  static constexpr uint32_t kNanBits = 0x7fc00000;

  __aicore__ inline LossKernel(Memory& memory, const LossTiling& tiling, GM_ADDR logits,
                               GM_ADDR labels, GM_ADDR stats)
      : tiling_(tiling),
        p_(tiling.problem),
        logits_(logits, p_.dtype),
        label_words_(labels, DType::kFloat32),
        stats_(stats, DType::kFloat32),
        memory_(memory),
        lines_(memory_, tiling.grid),
        z_(memory_.values),
        words_(p_.label_dtype == DType::kInt64 ? 2 : 1) {}

  __aicore__ inline void LoadLogits(const Bytes& slot, const Tile& tile) const {
    if (tile.left) {
      label_words_.Load(slot[tiling_.labels_start], tile.row * words_,
                        FloatRows(1, tile.shape.rows * words_));
    }
    logits_.LoadTile(slot, tile, p_.pitch);
  }

  __aicore__ inline void UnpackLogits(const Bytes& slot, const Tile& tile) {
    logits_.ReadInto(z_, slot, tile.shape);
    if (!tile.left) return;
    Synchronise<AscendC::HardEvent::MTE2_S>();
    const Bytes raw = slot[tiling_.labels_start];
    for (int32_t row = 0; row < tile.shape.rows; ++row) {
      const int64_t label = words_ == 2 ? raw.ReinterpretCast<int64_t>().GetValue(row)
                                        : raw.ReinterpretCast<int32_t>().GetValue(row);
      const bool is_valid = label >= 0 && label < p_.classes;
      labels_[row] = label == p_.ignore_index ? kIgnored : is_valid ? label : kOutOfRange;
    }
    Synchronise<AscendC::HardEvent::S_MTE2>();
  }

  // Replaces the logits with tanh(logit / softcap).
  __aicore__ inline void TanhOverCap(int32_t n) const {
    constexpr float kLimit = 40.0f;  // The result is exactly 1 here, and the power is still finite.
    vec::Muls(z_, z_, 2.0f / p_.softcap, n);
    vec::Mins(z_, z_, kLimit, n);
    vec::Exp(z_, z_, n);
    vec::Adds(memory_.operand, z_, 1.0f, n);
    vec::Adds(z_, z_, -1.0f, n);
    vec::Div(z_, z_, memory_.operand, n);
  }

  // Calls use.AtLabel(row, index) for each label in the tile, while the scalar unit may reach z_.
  template <class Use>
  __aicore__ inline void ForEachLabel(const Tile& tile, Use& use) const {
    bool has_waited = false;
    for (int32_t row = 0; row < tile.shape.rows; ++row) {
      const int64_t column = labels_[row] - tile.column;
      if (column < 0 || column >= tile.shape.columns) continue;
      if (!has_waited) Synchronise<AscendC::HardEvent::V_S>();
      has_waited = true;
      use.AtLabel(row, row * tile.shape.pitch + static_cast<int32_t>(column));
    }
    if (has_waited) Synchronise<AscendC::HardEvent::S_V>();
  }

  __aicore__ inline Floats Vector(int32_t index) const {
    return memory_.row_vectors[index * lines_.Lanes()];
  }

  const LossTiling& tiling_;
  const LossProblem& p_;
  GlobalArray logits_;
  GlobalArray label_words_;
  GlobalArray stats_;
  Memory& memory_;
  Lines<Along::kRow> lines_;
  Floats z_;
  int32_t words_;
  int64_t labels_[kMaxLossRows];
};

// A part is one tile high, so a core meets the tiles of its rows from left to right.
class CrossEntropy : LossKernel {
 public:
  __aicore__ inline CrossEntropy(Memory& memory, const LossTiling& tiling, GM_ADDR logits,
                                 GM_ADDR labels, GM_ADDR losses, GM_ADDR stats)
      : LossKernel(memory, tiling, logits, labels, stats), losses_(losses, DType::kFloat32) {}

  __aicore__ inline void Process() {
    vec::Fill(memory_.row_vectors, 0.0f, kLossVectors * lines_.Lanes());
    RunPipeline(*this, tiling_.grid);
  }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    LoadLogits(slot, tile);
    memory_.input.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    const Bytes slot = memory_.input.DeQue();
    UnpackLogits(slot, tile);
    memory_.input.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const int32_t n = tile.shape.Size();
    if (p_.softcap != 0.0f) {
      TanhOverCap(n);
      vec::Muls(z_, z_, p_.softcap, n);
    }
    ForEachLabel(tile, *this);
    const Operands<Along::kRow> operands{lines_, tile, z_, z_, z_, memory_.row_vectors};
    SoftmaxFormula::RaiseMaximum(operands);
    lines_.WithLines<Op::kSub>(z_, z_, Vector(kLevel), tile.shape);
    if (p_.smoothing != 0.0f) AddToMeans(tile);
    vec::Exp(z_, z_, n);
    SoftmaxFormula::AddToTotal(operands);
    if (tile.right) Finish(tile.shape.rows);
  }

  __aicore__ inline void AtLabel(int32_t row, int32_t index) { picked_[row] = z_.GetValue(index); }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (!tile.right) return;
    const Bytes result = memory_.output.DeQue();
    const int32_t rows = tile.shape.rows, lanes = lines_.Lanes();
    stats_.StoreStatistics(tile.row, result, {2, rows, lanes}, p_.rows);
    losses_.Store(tile.row, result[2 * lanes * sizeof(float)], FloatRows(1, rows));
    memory_.output.Free();
  }

 private:
  // The first vectors are those of SoftmaxFormula, whose maximum is the level. At the end, its
  // total gives way to that total's logarithm, and its excess to the losses.
  enum : int32_t { kLevel, kLogSum, kLoss, kPart, kMean = kAxisVectors, kMeanLevel };

  // The mean is that of z less the level, so it follows each rise of the level.
  __aicore__ inline void AddToMeans(const Tile& tile) const {
    const int32_t rows = tile.shape.rows;
    const Floats mean = Vector(kMean), old = Vector(kMeanLevel), part = Vector(kPart);
    lines_.ReduceLines(part, z_, tile.shape);
    if (tile.left) {
      vec::Muls(mean, part, tiling_.inverse_classes, rows);
    } else {
      vec::Sub(old, old, Vector(kLevel), rows);
      vec::Muls(old, old, static_cast<float>(tile.column), rows);
      vec::Add(part, part, old, rows);
      vec::Muls(part, part, tiling_.inverse_classes, rows);
      vec::Add(mean, mean, part, rows);
    }
    vec::Copy(old, Vector(kLevel), rows);
  }

  __aicore__ inline void Finish(int32_t rows) {
    AscendC::Ln(Vector(kLogSum), Vector(kLogSum), rows);
    Synchronise<AscendC::HardEvent::V_S>();
    for (int32_t row = 0; row < rows; ++row) {
      if (labels_[row] < 0) {
        const uint32_t bits = labels_[row] == kIgnored ? 0u : kNanBits;
        Vector(kLoss).ReinterpretCast<uint32_t>().SetValue(row, bits);
        continue;
      }
      const float picked = picked_[row] - Vector(kLevel).GetValue(row);
      float loss = Vector(kLogSum).GetValue(row) - (1.0f - p_.smoothing) * picked;
      if (p_.smoothing != 0.0f) loss -= p_.smoothing * Vector(kMean).GetValue(row);
      Vector(kLoss).SetValue(row, loss);
    }
    Synchronise<AscendC::HardEvent::S_V>();
    const Bytes result = memory_.output.Alloc();
    vec::Copy(AsFloats(result), memory_.row_vectors, 3 * lines_.Lanes());
    memory_.output.EnQue();
  }

  GlobalArray losses_;
  float picked_[kMaxLossRows];
};

class CrossEntropyBackward : LossKernel {
 public:
  __aicore__ inline CrossEntropyBackward(Memory& memory, const LossTiling& tiling, GM_ADDR dy,
                                         GM_ADDR logits, GM_ADDR labels, GM_ADDR stats, GM_ADDR dx)
      : LossKernel(memory, tiling, logits, labels, stats),
        dy_(dy, DType::kFloat32),
        dx_(dx, p_.dtype) {}

  __aicore__ inline void Process() { RunPipeline(*this, tiling_.grid); }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    if (tile.left) {
      const Shape both = FloatRows(2, tile.shape.rows);
      const Bytes vectors = slot[tiling_.vectors_start];
      stats_.Load(vectors, tile.row, both, p_.rows);
      dy_.Load(vectors[both.Size() * sizeof(float)], tile.row, FloatRows(1, tile.shape.rows));
    }
    LoadLogits(slot, tile);
    memory_.input.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    const Bytes slot = memory_.input.DeQue();
    if (tile.left) {
      const Floats vectors = AsFloats(slot[tiling_.vectors_start]);
      vec::Copy(memory_.row_vectors, vectors, FloatRows(3, tile.shape.rows).Size());
    }
    UnpackLogits(slot, tile);
    memory_.input.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const Shape& shape = tile.shape;
    const int32_t n = shape.Size(), lanes = AlignUp(shape.rows, kBlockFloats);
    const Floats level = memory_.row_vectors, slope = memory_.operand;
    if (p_.softcap != 0.0f) {
      TanhOverCap(n);
      vec::Mul(slope, z_, z_, n);
      vec::Muls(slope, slope, -1.0f, n);
      vec::Adds(slope, slope, 1.0f, n);
      vec::Muls(z_, z_, p_.softcap, n);
    }
    lines_.WithLines<Op::kSub>(z_, z_, level, shape);
    lines_.WithLines<Op::kSub>(z_, z_, level[lanes], shape);
    vec::Exp(z_, z_, n);
    if (p_.smoothing != 0.0f) vec::Adds(z_, z_, -p_.smoothing * tiling_.inverse_classes, n);
    ForEachLabel(tile, *this);
    lines_.WithLines<Op::kMul>(z_, z_, level[2 * lanes], shape);
    if (p_.softcap != 0.0f) vec::Mul(z_, z_, slope, n);
    for (int32_t row = 0; row < shape.rows; ++row) {
      if (labels_[row] >= 0) continue;
      const uint32_t bits = labels_[row] == kIgnored ? 0u : kNanBits;
      AscendC::Duplicate(z_[row * shape.pitch].ReinterpretCast<uint32_t>(), bits, shape.pitch);
      VectorBarrier();
    }
    const Bytes result = memory_.output.Alloc();
    vec::Narrow(result, z_, p_.dtype, n);
    memory_.output.EnQue();
  }

  __aicore__ inline void AtLabel(int32_t, int32_t index) const {
    z_.SetValue(index, z_.GetValue(index) - (1.0f - p_.smoothing));
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    const Bytes result = memory_.output.DeQue();
    dx_.StoreTile(result, tile, p_.classes);
    memory_.output.Free();
  }

 private:
  GlobalArray dy_;
  GlobalArray dx_;
};

}  // namespace jumar::ascend
