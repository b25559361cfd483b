#include "recorder.h"

#include <stdexcept>

namespace jumar::sim {

void Recorder::BeginLaunch(int64_t blocks, int64_t argument_bytes) {
  if (!trace_) return;
  LaunchTrace& launch = trace_->emplace_back();
  launch.blocks.resize(blocks);
  launch.argument_bytes = argument_bytes;
}

BlockRecorder::BlockRecorder(Recorder& shared, int64_t block) : shared_(shared) {
  if (!shared.trace_) return;
  launch_ = &shared.trace_->back();
  steps_ = &launch_->blocks[block];
  if (block > 0) steps_->reserve(launch_->blocks[block - 1].size());
}

void BlockRecorder::Finish(int64_t ub_bytes) {
  if (launch_) launch_->ub_bytes = std::max(launch_->ub_bytes, ub_bytes);
}

void BlockRecorder::NoteUntimed(const char* name) {
  if (launch_ && !launch_->untimed.count(name)) launch_->untimed.emplace(name);
}

Step& BlockRecorder::Add(Step::Kind kind, Pipe pipe) {
  constexpr int64_t kMaxSteps = 12'000'000;  // This many take under a gigabyte.
  if (++shared_.step_count_ > kMaxSteps) {
    throw std::length_error(Text("the kernels issue over ", kMaxSteps,
                                 " instructions, which is more than the timing model holds"));
  }
  return steps_->emplace_back(Step{kind, pipe});
}

// CANN inlines every function, so one line of a helper becomes new code wherever that is used. The
// simulator cannot see those places, and tells them apart by the two calls that came before.
bool BlockRecorder::IsFirstRun(const Origin& origin) {
  constexpr int kLineBits = 21;
  recent_lines_ = (recent_lines_ << kLineBits | origin.site.line) & ~(~0ull << 3 * kLineBits);
  return paths_run_.insert(recent_lines_).second;
}

Step& BlockRecorder::AddCall(Step::Kind kind, Pipe pipe, const Origin& origin) {
  Step& step = Add(kind, pipe);
  step.first_runs = IsFirstRun(origin);
  step.name = origin.name;
  step.site = origin.site;
  return step;
}

void BlockRecorder::Scalar(Step::Kind kind, const Origin& origin) {
  if (!launch_) return;
  if (steps_->empty() || steps_->back().kind != kind) {
    AddCall(kind, Pipe::kScalar, origin);
    return;
  }
  ++steps_->back().count;
  steps_->back().first_runs += IsFirstRun(origin);
}

void BlockRecorder::Flag(Step::Kind kind, Event event, int64_t id) {
  if (!launch_) return;
  const bool sets = kind == Step::kSetFlag;
  Step& step = Add(kind, sets ? event.from : event.to);
  step.other_pipe = sets ? event.to : event.from;
  step.flag_id = static_cast<uint8_t>(id);
}

void BlockRecorder::Barrier(Step::Kind kind, Pipe pipe) {
  // Vector instructions are timed with their barrier, whether or not the source has one.
  if (launch_ && pipe != Pipe::kVector) Add(kind, pipe);
}

void BlockRecorder::Vector(const VectorInstruction& in, const VectorLayout& layout,
                           const Origin& origin) {
  if (!launch_) return;
  const RepeatCosts::Cost cost = shared_.costs_.Of(in, layout);
  Step& step = AddCall(Step::kVector, Pipe::kVector, origin);
  step.opcode = in.opcode;
  step.cycles = cost.cycles;
  step.conflict_cycles = cost.conflict_cycles;
}

void BlockRecorder::Vector(int64_t cycles, const Origin& origin) {
  if (!launch_) return;
  Step& step = AddCall(Step::kVector, Pipe::kVector, origin);
  step.opcode = Opcode::kMuls;
  step.cycles = static_cast<int32_t>(cycles);
}

void BlockRecorder::Copy(Pipe pipe, const Global& tensor, const Bursts& bursts,
                         const Origin& origin) {
  if (!launch_) return;
  Step& step = AddCall(Step::kCopy, pipe, origin);
  step.bypasses_l2 = tensor.bypasses_l2;
  step.count = static_cast<int32_t>(bursts.count);
  step.length = static_cast<int32_t>(bursts.length);
  step.address = reinterpret_cast<uintptr_t>(tensor.base) + tensor.offset;
  step.pitch = bursts.length + (pipe == Pipe::kLoad ? bursts.source_gap : bursts.destination_gap);
}

}  // namespace jumar::sim
