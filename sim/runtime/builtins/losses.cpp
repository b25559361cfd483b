// Computes losses and their gradients.
#include "aclnn.h"
#include "aclop.h"

namespace jumar::sim {
namespace {

enum Reduction : int64_t { kNone = 0, kMean = 1, kSum = 2 };

// A mean is the sum over `count`.
Array Reduce(const Array& losses, Reduction reduction, const Array& count) {
  return reduction == kNone ? losses : Sum(losses) / (reduction == kMean ? count : 1);
}

// This holds the weight of each class's log-probability in a loss. The classes are on axis 1, or on
// axis 0 if there is no batch.
struct Targets {
  Targets(const Sizes& shape, const Array& labels, const Array& class_weights, int64_t ignored)
      : axis(shape.size() > 1) {
    const Array classes = Positions(shape, axis);
    for (const double label : labels.values) {
      if (label != ignored) CheckedIndex(label, shape[axis]);
    }
    sample_shape = shape;
    sample_shape[axis] = 1;
    const Array label = Reshape(labels, sample_shape);
    weights = (label != ignored) * (label == classes) * Reshape(class_weights, classes.shape);
    total = Sum(weights).Item();
  }

  Array Loss(const Array& log_probabilities, Reduction reduction) const {
    return Reduce(Sum(Where(weights, -weights * log_probabilities, 0), {axis}), reduction, total);
  }

  // Returns the gradient with respect to the log-probabilities.
  Array Gradient(const Array& dy, Reduction reduction) const {
    const Array each = reduction == kNone ? Reshape(dy, sample_shape) : dy.Item();
    return Where(weights, -weights * each / (reduction == kMean ? total : 1), 0);
  }

  int64_t axis;
  Sizes sample_shape;
  Array weights = 0;
  double total;
};

}  // namespace

JUMAR_ACLNN(MseLoss, In x, In target, Reduction reduction, Out out) {
  const Array error = x - target;
  out.Write(Reduce(error * error, reduction, error.Elements()));
}

JUMAR_ACLNN(MseLossBackward, In dy, In x, In target, Reduction reduction, Out dx) {
  const Array error = x - target;
  dx.Write(2 * dy * error / (reduction == kMean ? error.Elements() : 1));
}

#define JUMAR_NLL_LOSS(name)                                                                    \
  JUMAR_ACLNN(name, In x, In labels, In weights, Reduction reduction, int64_t ignored, Out out, \
              Out total_weight) {                                                               \
    const Targets targets(x.shape, labels, weights, ignored);                                   \
    out.Write(targets.Loss(x, reduction));                                                      \
    total_weight.Write(targets.total);                                                          \
  }                                                                                             \
  JUMAR_ACLNN(name##Backward, In dy, Ref x, In labels, In weights, Reduction reduction,         \
              int64_t ignored, Ref, Out dx) {                                                   \
    dx.Write(Targets(x.shape, labels, weights, ignored).Gradient(dy, reduction));               \
  }

JUMAR_NLL_LOSS(NLLLoss)
JUMAR_NLL_LOSS(NLLLoss2d)

// The inputs are (logits, probabilities), and the outputs are each row's loss and its gradient.
JUMAR_ACLOP(SoftmaxCrossEntropyWithLogits) {
  const Array log_probabilities = LogSoftmax(op.In(0), {-1}), wanted = op.In(1);
  op.Output(0).Write(-Sum(wanted * log_probabilities, {-1}));
  op.Output(1).Write(Exp(log_probabilities) - wanted);
}

}  // namespace jumar::sim
