#include "recorder.h"

#include <stdexcept>

namespace jumar::sim {

void Recorder::BeginLaunch() {
  if (trace_) trace_->emplace_back();
}

void Recorder::BeginBlock() {
  if (!trace_) return;
  const size_t previous = steps_ && !trace_->back().blocks.empty() ? steps_->size() : 0;
  steps_ = &trace_->back().blocks.emplace_back();
  steps_->reserve(previous);
}

void Recorder::EndBlock(int64_t ub_bytes) {
  if (trace_) trace_->back().ub_bytes = std::max(trace_->back().ub_bytes, ub_bytes);
}

Step& Recorder::Add(Step::Kind kind, Pipe pipe) {
  constexpr int64_t kMaxSteps = 12'000'000;  // This many take under a gigabyte.
  if (++step_count_ > kMaxSteps) {
    throw std::length_error(Text("the kernels issue over ", kMaxSteps,
                                 " instructions, which is more than the timing model holds"));
  }
  return steps_->emplace_back(Step{kind, pipe});
}

void Recorder::Scalar(Step::Kind kind, const Origin& origin) {
  if (!trace_) return;
  if (!steps_->empty() && steps_->back().kind == kind) {
    ++steps_->back().count;
    return;
  }
  Step& step = Add(kind, Pipe::kScalar);
  step.name = origin.name;
  step.site = origin.site;
}

void Recorder::Flag(Step::Kind kind, Event event, int64_t id) {
  if (!trace_) return;
  const bool sets = kind == Step::kSetFlag;
  Step& step = Add(kind, sets ? event.from : event.to);
  step.other_pipe = sets ? event.to : event.from;
  step.flag_id = static_cast<uint8_t>(id);
}

void Recorder::Barrier(Step::Kind kind, Pipe pipe) {
  // Vector instructions are timed with their barrier, whether or not the source has one.
  if (trace_ && pipe != Pipe::kVector) Add(kind, pipe);
}

void Recorder::Vector(const VectorInstruction& in, const VectorLayout& layout,
                      const Origin& origin) {
  if (!trace_) return;
  const RepeatCosts::Cost cost = costs_.Of(in, layout);
  Step& step = Add(Step::kVector, Pipe::kVector);
  step.opcode = in.opcode;
  step.cycles = cost.cycles;
  step.conflict_cycles = cost.conflict_cycles;
  step.name = origin.name;
  step.site = origin.site;
}

void Recorder::Copy(Pipe pipe, const Global& tensor, const Bursts& bursts, const Origin& origin) {
  if (!trace_) return;
  Step& step = Add(Step::kCopy, pipe);
  step.bypasses_l2 = tensor.bypasses_l2;
  step.count = static_cast<int32_t>(bursts.count);
  step.length = static_cast<int32_t>(bursts.length);
  step.address = reinterpret_cast<uintptr_t>(tensor.base) + tensor.offset;
  step.pitch = bursts.length + (pipe == Pipe::kLoad ? bursts.source_gap : bursts.destination_gap);
  step.name = origin.name;
  step.site = origin.site;
}

}  // namespace jumar::sim
