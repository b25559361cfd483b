#include "recorder.h"

#include <stdexcept>

namespace jumar::sim {

void Recorder::BeginLaunch(int64_t argument_bytes) {
  if (trace_) trace_->emplace_back().argument_bytes = argument_bytes;
}

void Recorder::BeginBlock() {
  if (!trace_) return;
  const size_t previous = steps_ && !trace_->back().blocks.empty() ? steps_->size() : 0;
  steps_ = &trace_->back().blocks.emplace_back();
  steps_->reserve(previous);
  recent_lines_ = 0;
  paths_run_.clear();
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

// CANN inlines every function, so one line of a helper becomes new code wherever that is used. The
// simulator cannot see those places, and tells them apart by the two calls that came before.
bool Recorder::IsFirstRun(const Origin& origin) {
  constexpr int kLineBits = 21;
  recent_lines_ = (recent_lines_ << kLineBits | origin.site.line) & ~(~0ull << 3 * kLineBits);
  return paths_run_.insert(recent_lines_).second;
}

Step& Recorder::AddCall(Step::Kind kind, Pipe pipe, const Origin& origin) {
  Step& step = Add(kind, pipe);
  step.first_runs = IsFirstRun(origin);
  step.name = origin.name;
  step.site = origin.site;
  return step;
}

void Recorder::Scalar(Step::Kind kind, const Origin& origin) {
  if (!trace_) return;
  if (steps_->empty() || steps_->back().kind != kind) {
    AddCall(kind, Pipe::kScalar, origin);
    return;
  }
  ++steps_->back().count;
  steps_->back().first_runs += IsFirstRun(origin);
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
  Step& step = AddCall(Step::kVector, Pipe::kVector, origin);
  step.opcode = in.opcode;
  step.cycles = cost.cycles;
  step.conflict_cycles = cost.conflict_cycles;
}

void Recorder::Copy(Pipe pipe, const Global& tensor, const Bursts& bursts, const Origin& origin) {
  if (!trace_) return;
  Step& step = AddCall(Step::kCopy, pipe, origin);
  step.bypasses_l2 = tensor.bypasses_l2;
  step.count = static_cast<int32_t>(bursts.count);
  step.length = static_cast<int32_t>(bursts.length);
  step.address = reinterpret_cast<uintptr_t>(tensor.base) + tensor.offset;
  step.pitch = bursts.length + (pipe == Pipe::kLoad ? bursts.source_gap : bursts.destination_gap);
}

}  // namespace jumar::sim
