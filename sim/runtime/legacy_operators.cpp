// The older `aclop` interface, through which MindSpore runs nn.Dense's bias and its optimisers.
#include <cmath>
#include <cstring>
#include <map>

#include "error.h"
#include "host_arithmetic.h"

namespace jumar::sim {
namespace {

using Attributes = std::map<std::string, double>;

struct Buffer {
  void* address;
};

struct Operands {
  const Actor& actor;
  const std::vector<aclTensor>& inputs;
  const aclTensor& output;
  const Attributes& attributes;

  // In the first input's shape.
  Values In(size_t index) const { return Read(actor, inputs.at(index), inputs[0].shape); }
  void Update(size_t index, const Values& values) const { Write(actor, inputs[index], values); }
  double Attribute(const char* name) const {
    return attributes.count(name) ? attributes.at(name) : 0;
  }
};

void RequireMatrix(const Operands& o) {
  if (o.inputs[0].shape.size() != 2)
    throw Error(kOperatorInvalid, "a bias is simulated only for matrices");
}

void AddN(const Operands& o) {
  Values sums = o.In(0);
  for (size_t index = 1; index < o.inputs.size(); ++index) {
    const Values term = o.In(index);
    for (size_t k = 0; k < sums.size(); ++k) sums[k] += term[k];
  }
  Write(o.actor, o.output, sums);
}

void AssignAdd(const Operands& o) { AddN({o.actor, o.inputs, o.inputs[0], o.attributes}); }

void BiasAdd(const Operands& o) {
  RequireMatrix(o);
  AddN(o);
}

void BiasAddGrad(const Operands& o) {
  RequireMatrix(o);
  Write(o.actor, o.output, SumTo(o.actor, o.inputs[0], o.output.shape));
}

// (weight, velocity, rate, gradient, momentum)
void ApplyMomentum(const Operands& o) {
  Values weight = o.In(0), velocity = o.In(1);
  const Values rate = o.In(2), gradient = o.In(3), momentum = o.In(4);
  for (size_t k = 0; k < weight.size(); ++k) {
    velocity[k] = velocity[k] * momentum[k] + gradient[k];
    weight[k] -= rate[k] * (o.Attribute("use_nesterov") ? gradient[k] + velocity[k] * momentum[k]
                                                        : velocity[k]);
  }
  o.Update(0, weight);
  o.Update(1, velocity);
}

// (weight, gradient, rate, velocity, momentum, whether this is the first step)
void Sgd(const Operands& o) {
  Values weight = o.In(0), step = o.In(1), velocity = o.In(3);
  const Values rate = o.In(2), momentum = o.In(4), first = o.In(5);
  for (size_t k = 0; k < weight.size(); ++k) {
    step[k] += o.Attribute("weight_decay") * weight[k];
    if (momentum[k] != 0) {
      velocity[k] =
          first[k] ? step[k] : velocity[k] * momentum[k] + step[k] * (1 - o.Attribute("dampening"));
      step[k] = o.Attribute("nesterov") ? step[k] + velocity[k] * momentum[k] : velocity[k];
    }
    weight[k] -= rate[k] * step[k];
  }
  o.Update(0, weight);
  o.Update(3, velocity);
  o.Update(5, Values(weight.size()));
}

const std::map<std::string, void (*)(const Operands&)> kOperators = {
    {"AddN", AddN},       {"ApplyMomentum", ApplyMomentum}, {"AssignAdd", AssignAdd},
    {"BiasAdd", BiasAdd}, {"BiasAddGrad", BiasAddGrad},     {"SGD", Sgd}};

aclTensor At(const aclTensor* description, const Buffer* buffer) {
  aclTensor tensor = *description;
  tensor.storage = buffer->address;
  return tensor;
}

}  // namespace

extern "C" {

aclTensor* aclCreateTensorDesc(aclDataType dtype, int rank, const int64_t* shape,
                               aclFormat format) {
  return aclCreateTensor(shape, rank, dtype, nullptr, 0, format, nullptr, 0, nullptr);
}

void aclDestroyTensorDesc(const aclTensor* description) { delete description; }
void* aclCreateDataBuffer(void* address, size_t) { return new Buffer{address}; }
aclError aclDestroyDataBuffer(void* buffer) {
  return Api([&] { delete static_cast<Buffer*>(buffer); });
}

Attributes* aclopCreateAttr() { return new Attributes; }
void aclopDestroyAttr(const Attributes* attributes) { delete attributes; }
aclError aclopSetAttrFloat(Attributes* to, const char* name, float value) {
  return Api([&] { (*to)[name] = value; });
}
aclError aclopSetAttrBool(Attributes* to, const char* name, uint8_t value) {
  return aclopSetAttrFloat(to, name, value);
}

aclError aclopCompileAndExecute(const char* type, int input_count, aclTensor** inputs,
                                void** input_buffers, int, aclTensor** outputs,
                                void** output_buffers, const Attributes* attributes, int, int,
                                const char*, aclrtStream stream) {
  return Api([&] {
    if (!kOperators.count(type))
      throw Error(kNotSupported, "the built-in operator ", type, " is not simulated");
    std::vector<aclTensor> tensors;
    for (int k = 0; k < input_count; ++k)
      tensors.push_back(At(inputs[k], static_cast<Buffer*>(input_buffers[k])));
    Submit(stream, type,
           [run = kOperators.at(type), tensors,
            output = At(outputs[0], static_cast<Buffer*>(output_buffers[0])),
            values = attributes ? *attributes : Attributes{}](const Actor& actor) {
             run({actor, tensors, output, values});
           });
  });
}

}  // extern "C"
}  // namespace jumar::sim
