// Computes the steps of optimisers, which update their parameters and state in place.
#include <cmath>

#include "aclnn.h"
#include "aclop.h"

namespace jumar::sim {
namespace {

// Moves a running average towards `value`, and returns the new average.
Array Track(const DeviceTensor& average, const Array& value, const Array& beta) {
  const Array updated = beta * average.Read() + (1 - beta) * value;
  average.Write(updated);
  return updated;
}

}  // namespace

JUMAR_ACLOP(Assign) { op.Input(0).CopyFrom(op.Input(1)); }
JUMAR_ACLOP(AssignAdd) { op.Input(0).Write(op.In(0) + op.In(1)); }

// The inputs are (weight, velocity, rate, gradient, momentum).
JUMAR_ACLOP(ApplyMomentum) {
  const Array gradient = op.In(3), momentum = op.In(4), velocity = op.In(1) * momentum + gradient;
  const Array step = op.Number("use_nesterov") ? gradient + velocity * momentum : velocity;
  op.Input(0).Write(op.In(0) - op.In(2) * step);
  op.Input(1).Write(velocity);
}

// The inputs are (weight, gradient, rate, velocity, momentum, whether this is the first step).
JUMAR_ACLOP(SGD) {
  const Array weight = op.In(0), momentum = op.In(4);
  Array step = op.In(1) + op.Number("weight_decay") * weight;
  if (momentum.Item() != 0) {
    const Array velocity =
        Where(op.In(5), step, op.In(3) * momentum + step * (1 - op.Number("dampening")));
    step = op.Number("nesterov") ? step + velocity * momentum : velocity;
    op.Input(3).Write(velocity);
  }
  op.Input(0).Write(weight - op.In(2) * step);
  op.Input(5).Write(0);
}

// The inputs are (weight, m, v, beta1^t, beta2^t, rate, beta1, beta2, eps, gradient).
JUMAR_ACLOP(ApplyAdamD) {
  const Array gradient = op.In(9), beta1 = op.In(6);
  const Array m = Track(op.Input(1), gradient, beta1);
  const Array v = Track(op.Input(2), gradient * gradient, op.In(7));
  const Array rate = op.In(5) * Sqrt(1 - op.In(4)) / (1 - op.In(3));
  const Array step = op.Number("use_nesterov") ? beta1 * m + (1 - beta1) * gradient : m;
  op.Input(0).Write(op.In(0) - rate * step / (Sqrt(v) + op.In(8)));
}

// This is MindSpore's AdamWeightDecay, which does not correct the averages' bias. The inputs are
// (gradient, v, m, weight, rate, beta1, 1 - beta1, beta2, 1 - beta2, decay, eps).
JUMAR_ACLOP(AdamApplyOneWithDecayAssign) {
  const Array gradient = op.In(0), weight = op.In(3);
  const Array m = op.In(5) * op.In(2) + op.In(6) * gradient;
  const Array v = op.In(7) * op.In(1) + op.In(8) * gradient * gradient;
  op.Input(1).Write(v);
  op.Input(2).Write(m);
  op.Input(3).Write(weight - op.In(4) * (m / (Sqrt(v) + op.In(10)) + op.In(9) * weight));
}

// `steps` counts the steps before this one.
JUMAR_ACLNN(ApplyAdamWV2, Ref weight, Ref m_state, Ref v_state, OptionalOut largest_v, In gradient,
            In steps, float rate, float beta1, float beta2, float decay, float eps, bool amsgrad,
            bool maximize) {
  const Array m = Track(m_state, maximize ? -gradient : gradient, beta1);
  Array v = Track(v_state, gradient * gradient, beta2);
  if (amsgrad) {
    v = Maximum(v, largest_v.value().Read());
    largest_v->Write(v);
  }
  const Array t = steps.Item() + 1;
  const Array step = m / (1 - Pow(beta1, t)) / (Sqrt(v / (1 - Pow(beta2, t))) + eps);
  weight.Write(weight.Read() * (1 - double{rate} * decay) - rate * step);
}

}  // namespace jumar::sim
