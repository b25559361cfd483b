// These kernels compute RMSNorm with a SiLU gate, and its gradients. A part is one tile high, or
// else has whole rows.
#pragma once

#include "global_array.h"
#include "lines.h"
#include "swiglu.h"

namespace jumar::ascend {

// Both passes load x, the gate and the weight, and measure each row's root mean square.
class GatedNormKernel {
 protected:
  enum : int32_t { kSquares, kProducts, kPart, kRstd };

  __aicore__ inline GatedNormKernel(Memory& memory, const GatedNormTiling& tiling, GM_ADDR x,
                                    GM_ADDR gate, GM_ADDR weight)
      : tiling_(tiling),
        p_(tiling.problem),
        x_(x, p_.dtype),
        gate_(gate, p_.gate_dtype),
        weight_(weight, p_.weight_dtype),
        memory_(memory),
        lines_(memory_, tiling.grid),
        tile_elements_(TileElements(tiling.grid)),
        tile_floats_(AlignUp(tile_elements_, kBankRowBytes / sizeof(float))),
        gate_start_(tile_elements_ * BytesOf(p_.dtype)),
        dy_start_(gate_start_ + tile_elements_ * BytesOf(p_.gate_dtype)),
        values_(memory_.values),
        silu_(memory_.operand),
        weights_(memory_.moments) {
    vec::Fill(memory_.row_vectors, 1.0f, kGatedNormVectors * lines_.Lanes());
  }

  // Neighbouring tiles are in different groups of UB's banks.
  __aicore__ inline Floats Scratch(int32_t index) const {
    return (index % 2 ? memory_.temporary : memory_.companion)[index / 2 * tile_floats_];
  }

  __aicore__ inline Floats Vector(int32_t index) const {
    return memory_.row_vectors[index * lines_.Lanes()];
  }

  __aicore__ inline static Shape RowOf(const Tile& tile) {
    return {1, tile.shape.columns, tile.shape.pitch};
  }

  __aicore__ inline void Load(const Bytes& slot, const Tile& tile) const {
    x_.LoadTile(slot, tile, p_.x_pitch);
    gate_.LoadTile(slot[gate_start_], tile, p_.gate_pitch);
    if (weight_.Exists()) weight_.Load(slot[tiling_.weight_start], tile.column, RowOf(tile));
  }

  __aicore__ inline void Widen(const Bytes& slot, const Tile& tile) const {
    x_.ReadInto(values_, slot, tile.shape);
    gate_.ReadInto(silu_, slot[gate_start_], tile.shape);
    if (!weight_.Exists()) return vec::Fill(weights_, 1.0f, tile.shape.pitch);
    vec::Adds(weights_, weight_.Read(weights_, slot[tiling_.weight_start], RowOf(tile)),
              p_.weight_offset, tile.shape.pitch);
  }

  // Adds each row's sum of a * b to one of the vectors.
  __aicore__ inline void AddProducts(int32_t index, const Floats& a, const Floats& b,
                                     const Floats& spare, const Tile& tile) const {
    vec::Mul(spare, a, b, tile.shape.Size());
    lines_.ReduceLines(Vector(tile.left ? index : kPart), spare, tile.shape);
    if (!tile.left) vec::Add(Vector(index), Vector(index), Vector(kPart), tile.shape.rows);
  }

  __aicore__ inline void FinishRstd(int32_t rows) const {
    const Floats deviation = Vector(kSquares);
    vec::Muls(deviation, deviation, tiling_.inverse_width, rows);
    vec::Adds(deviation, deviation, p_.eps, rows);
    vec::Sqrt(deviation, deviation, rows);
    vec::Fill(Vector(kRstd), 1.0f, rows);
    vec::Div(Vector(kRstd), Vector(kRstd), deviation, rows);
  }

  const GatedNormTiling& tiling_;
  const GatedNormProblem& p_;
  GlobalArray x_;
  GlobalArray gate_;
  GlobalArray weight_;
  Memory& memory_;
  Lines<Along::kRow> lines_;
  int32_t tile_elements_;
  int32_t tile_floats_;
  int32_t gate_start_;
  int32_t dy_start_;
  Floats values_;
  Floats silu_;  // It holds the gate until Silu is applied.
  Floats weights_;
};

class GatedNorm : GatedNormKernel {
 public:
  __aicore__ inline GatedNorm(Memory& memory, const GatedNormTiling& tiling, GM_ADDR x,
                              GM_ADDR gate, GM_ADDR weight, GM_ADDR y)
      : GatedNormKernel(memory, tiling, x, gate, weight), y_(y, p_.out_dtype) {}

  __aicore__ inline void Process() { RunPipeline(*this, tiling_.grid); }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    Load(slot, tile);
    memory_.input.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    const Bytes slot = memory_.input.DeQue();
    Widen(slot, tile);
    memory_.input.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const int32_t n = tile.shape.Size();
    const Floats spare = Scratch(0);
    if (p_.gate_first || tile.last_sweep) Silu(silu_, spare, spare, n);
    if (p_.gate_first) vec::Mul(values_, values_, silu_, n);
    if (tile.first_sweep) AddProducts(kSquares, values_, values_, spare, tile);
    if (!tile.last_sweep) return;
    if (tile.left) FinishRstd(tile.shape.rows);
    lines_.WithLines<Op::kMul>(values_, values_, Vector(kRstd), tile.shape);
    if (p_.round_before_weight) vec::Round(values_, AsBytes(spare), p_.dtype, n);
    WithColumns<Op::kMul>(values_, values_, weights_, tile.shape);
    if (!p_.gate_first) vec::Mul(values_, values_, silu_, n);
    const Bytes result = memory_.output.Alloc();
    vec::Narrow(result, values_, p_.out_dtype, n);
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (!tile.last_sweep) return;
    const Bytes result = memory_.output.DeQue();
    y_.StoreTile(result, tile, p_.width);
    memory_.output.Free();
  }

 private:
  GlobalArray y_;
};

// Each core adds up its rows' share of the weight's gradient. `dweights` has kGatedNormParts rows,
// and those that no core has are zero.
class GatedNormBackward : GatedNormKernel {
 public:
  __aicore__ inline GatedNormBackward(Memory& memory, const GatedNormTiling& tiling, GM_ADDR dy,
                                      GM_ADDR x, GM_ADDR gate, GM_ADDR weight, GM_ADDR dx,
                                      GM_ADDR dgate, GM_ADDR dweights)
      : GatedNormKernel(memory, tiling, x, gate, weight),
        dy_(dy, p_.out_dtype),
        dx_(dx, p_.dtype),
        dgate_(dgate, p_.gate_dtype),
        dweights_(dweights, DType::kFloat32) {}

  __aicore__ inline void Process() {
    const int32_t width = static_cast<int32_t>(p_.width);
    for (int64_t part = AscendC::GetBlockIdx(); part < kGatedNormParts;
         part += AscendC::GetBlockNum()) {
      totals_ = AsFloats(memory_.accumulators.Alloc());
      vec::Fill(totals_, 0.0f, AlignUp(width, tiling_.grid.pitch_unit));
      if (part == AscendC::GetBlockIdx()) RunPipeline(*this, tiling_.grid);
      memory_.accumulators.EnQue();
      const Bytes totals = memory_.accumulators.DeQue();
      dweights_.Store(part * width, totals, FloatRows(1, width));
      memory_.accumulators.Free();
    }
  }

  __aicore__ inline void CopyIn(const Tile& tile) {
    const Bytes slot = memory_.input.Alloc();
    Load(slot, tile);
    dy_.LoadTile(slot[dy_start_], tile, p_.width);
    memory_.input.EnQue();
  }

  __aicore__ inline void Unpack(const Tile& tile) {
    const Bytes slot = memory_.input.DeQue();
    Widen(slot, tile);
    dy_.ReadInto(Scratch(3), slot[dy_start_], tile.shape);
    memory_.input.Free();
  }

  __aicore__ inline void Compute(const Tile& tile) {
    const Shape& shape = tile.shape;
    const int32_t n = shape.Size();
    const Floats spare = Scratch(0), slope = Scratch(1), u = Scratch(2), dy = Scratch(3);
    const Floats dn = Scratch(4), mean = Vector(kProducts);
    Silu(silu_, slope, u, n);
    if (tile.last_sweep) SiluSlope(silu_, slope, u, spare, n);
    p_.gate_first ? vec::Mul(u, values_, silu_, n) : vec::Copy(u, values_, n);
    WithColumns<Op::kMul>(dn, dy, weights_, shape);
    if (!p_.gate_first) {
      if (tile.last_sweep) vec::Mul(slope, slope, dn, n);
      vec::Mul(dn, dn, silu_, n);
      vec::Mul(dy, dy, silu_, n);
    }
    if (tile.first_sweep) {
      AddProducts(kSquares, u, u, spare, tile);
      AddProducts(kProducts, dn, u, spare, tile);
    }
    if (!tile.last_sweep) return;
    if (tile.left) {
      FinishRstd(shape.rows);
      vec::Mul(mean, mean, Vector(kRstd), shape.rows);
      vec::Muls(mean, mean, tiling_.inverse_width, shape.rows);
    }
    lines_.WithLines<Op::kMul>(u, u, Vector(kRstd), shape);
    vec::Mul(dy, dy, u, n);
    const Floats totals = totals_[static_cast<int32_t>(tile.column)];
    vec::Add(totals, totals, FoldRows(dy, dy, shape), shape.pitch);
    lines_.WithLines<Op::kMul>(spare, u, mean, shape);
    vec::Sub(dn, dn, spare, n);
    lines_.WithLines<Op::kMul>(dn, dn, Vector(kRstd), shape);
    if (p_.gate_first) {
      vec::Mul(u, dn, values_, n);
      vec::Mul(dn, dn, silu_, n);
    }
    vec::Mul(slope, slope, u, n);
    const Bytes result = memory_.output.Alloc();
    vec::Narrow(result, dn, p_.dtype, n);
    vec::Narrow(result[gate_start_], slope, p_.gate_dtype, n);
    memory_.output.EnQue();
  }

  __aicore__ inline void CopyOut(const Tile& tile) {
    if (!tile.last_sweep) return;
    const Bytes result = memory_.output.DeQue();
    dx_.StoreTile(result, tile, p_.width);
    dgate_.StoreTile(result[gate_start_], tile, p_.width);
    memory_.output.Free();
  }

 private:
  GlobalArray dy_;
  GlobalArray dx_;
  GlobalArray dgate_;
  GlobalArray dweights_;
  Floats totals_;
};

}  // namespace jumar::ascend
