#include "timed_core.h"

#include <algorithm>
#include <stdexcept>

#include "../src/vector_unit.h"

namespace jumar::sim {

TimedCore::TimedCore(const Context& context, const LaunchTrace& launch, int32_t block,
                     double start_ns, std::vector<Span>* timeline)
    : context_(context),
      steps_(launch.blocks[block]),
      block_(block),
      timeline_(timeline),
      pipes_(kPipeCount, PipeState{start_ns, start_ns}) {
  const Hardware& hardware = context.hardware;
  fetch_ns_ = hardware.fetch_ns +
              hardware.fetch_turn_ns * std::min<double>(launch.blocks.size(), hardware.cores);
  double calls = 0;
  for (const Step& step : steps_) calls += step.first_runs;
  evicted_share_ = calls > hardware.cached_calls ? 1 - hardware.cached_calls / calls : 0;

  constexpr int64_t kScalarLineBytes = 64;
  const int64_t lines = (launch.argument_bytes + kScalarLineBytes - 1) / kScalarLineBytes;
  const double reading_ns = lines * hardware.argument_line_ns;
  StateOf(Pipe::kScalar).free_ns += reading_ns;
  context.totals.busy_ns[static_cast<int>(Pipe::kScalar)] += reading_ns;
  context.totals.setup_ns += reading_ns;
}

double TimedCore::EndNs() const {
  double end_ns = 0;
  for (const PipeState& pipe : pipes_) end_ns = std::max({end_ns, pipe.free_ns, pipe.done_ns});
  return end_ns;
}

std::optional<double> TimedCore::Advance() {
  for (bool moved = true; moved;) {
    moved = false;
    while (IssueNext()) moved = true;
    for (PipeState& pipe : pipes_) {
      while (BeginNext(pipe)) moved = true;
    }
  }
  if (const PipeState* pipe = FirstToCopy()) return pipe->free_ns;
  if (next_ < steps_.size() && !WaitsForOtherCores())
    throw std::logic_error("the trace waits for a flag that is never set");
  return std::nullopt;
}

bool TimedCore::WaitsForOtherCores() const {
  return next_ < steps_.size() && steps_[next_].kind == Step::kSyncAll;
}

void TimedCore::Resume(double now_ns) {
  StateOf(Pipe::kScalar).free_ns = now_ns;
  ++next_;
}

TimedCore::PipeState* TimedCore::FirstToCopy() {
  PipeState* first = nullptr;
  for (PipeState& pipe : pipes_) {
    if (pipe.copy && (!first || pipe.free_ns < first->free_ns)) first = &pipe;
  }
  return first;
}

std::deque<double>& TimedCore::FlagOf(const Step& step) {
  auto from = static_cast<int>(step.pipe), to = static_cast<int>(step.other_pipe);
  if (step.kind == Step::kWaitFlag) std::swap(from, to);
  return flags_[(step.flag_id * kPipeCount + from) * kPipeCount + to];
}

bool TimedCore::WaitForFlag(const Step& step, double& now_ns) {
  std::deque<double>& sets = FlagOf(step);
  if (sets.empty()) return false;
  now_ns = std::max(now_ns, sets.front());
  sets.pop_front();
  return true;
}

bool TimedCore::WaitForAllPipes() {
  for (const PipeState& pipe : pipes_) {
    if (pipe.copy || !pipe.waiting.empty()) return false;
  }
  StateOf(Pipe::kScalar).free_ns = EndNs();
  return true;
}

double TimedCore::ScalarNs(const Step& step) const {
  const Hardware& hardware = context_.hardware;
  switch (step.kind) {
    case Step::kOpenPipe: return hardware.open_pipe_ns;
    case Step::kQueueCall: return Ns(step.count * hardware.queue_call_cycles);
    case Step::kScalarAccess: return Ns(step.count * hardware.scalar_access_cycles);
    case Step::kVector:
    case Step::kCopy: return Ns(hardware.call_cycles);
    default: return Ns(hardware.issue_cycles);
  }
}

// A flag or a barrier is one instruction, which shares its line of code with a call.
double TimedCore::FetchNs(const Step& step) const {
  const int32_t calls = step.kind <= Step::kScalarAccess ? step.count : step.kind <= Step::kCopy;
  const int32_t cold = context_.conditions.code_is_cached ? 0 : step.first_runs;
  return cold * fetch_ns_ + (calls - cold) * evicted_share_ * context_.hardware.fetch_ns;
}

void TimedCore::Occupy(const Step& step, double start_ns, double end_ns) {
  PipeState& pipe = StateOf(step.pipe);
  start_ns = std::max(start_ns, pipe.done_ns);
  if (end_ns <= start_ns) return;
  pipe.done_ns = end_ns;
  context_.totals.busy_ns[static_cast<int>(step.pipe)] += end_ns - start_ns;
  if (timeline_) {
    timeline_->push_back(
        {context_.launch, block_, step.pipe, start_ns, end_ns, step.name, step.site});
  }
}

bool TimedCore::IssueNext() {
  if (next_ == steps_.size() || WaitsForOtherCores()) return false;
  const Step& step = steps_[next_];
  double& now_ns = StateOf(Pipe::kScalar).free_ns;
  const bool works = step.kind == Step::kVector || step.kind == Step::kCopy;
  if (step.kind == Step::kBarrierAll || (works && !context_.conditions.overlap)) {
    if (!WaitForAllPipes()) return false;
  }
  PipeState& pipe = StateOf(step.pipe);
  if (step.pipe == Pipe::kScalar) {
    if (step.kind == Step::kWaitFlag && !WaitForFlag(step, now_ns)) return false;
    if (step.kind == Step::kSetFlag) FlagOf(step).push_back(now_ns);
  } else if (pipe.waiting.size() + pipe.begun_ns.size() >= context_.hardware.queue_depth) {
    if (pipe.begun_ns.empty()) return false;
    now_ns = std::max(now_ns, pipe.begun_ns.front());
    pipe.begun_ns.pop_front();
  }
  const double start_ns = now_ns;
  now_ns += FetchNs(step) + ScalarNs(step);
  context_.totals.setup_ns += step.kind == Step::kOpenPipe ? now_ns - start_ns : FetchNs(step);
  if (step.kind <= Step::kScalarAccess) {
    Occupy(step, start_ns, now_ns);
  } else {
    context_.totals.busy_ns[static_cast<int>(Pipe::kScalar)] += now_ns - start_ns;
    if (step.pipe != Pipe::kScalar) pipe.waiting.push_back({&step, now_ns});
  }
  ++next_;
  return true;
}

bool TimedCore::BeginNext(PipeState& pipe) {
  if (pipe.copy || pipe.waiting.empty()) return false;
  const Step& step = *pipe.waiting.front().step;
  double now_ns = std::max(pipe.free_ns, pipe.waiting.front().at_ns);
  if (step.kind == Step::kWaitFlag && !WaitForFlag(step, now_ns)) return false;
  if (step.kind == Step::kBarrier) now_ns = std::max(now_ns, pipe.done_ns);
  pipe.waiting.pop_front();
  pipe.begun_ns.push_back(now_ns);
  pipe.free_ns = now_ns;

  LaunchTiming& totals = context_.totals;
  if (step.kind == Step::kSetFlag) {
    FlagOf(step).push_back(std::max(now_ns, pipe.done_ns));
  } else if (step.kind == Step::kVector) {
    const double startup_ns = Ns(DefinitionOf(step.opcode).cycles.Startup(context_.hardware));
    pipe.free_ns += startup_ns + Ns(step.cycles + step.conflict_cycles);
    Occupy(step, now_ns, pipe.free_ns);
    totals.vector_startup_ns += startup_ns;
    totals.vector_conflict_ns += Ns(step.conflict_cycles);
    ++totals.vector_instructions;
  } else if (step.kind == Step::kCopy) {
    pipe.copy = &step;
    pipe.copy_start_ns = now_ns;
    pipe.burst = pipe.offset = 0;
    (step.pipe == Pipe::kLoad ? totals.loaded_bytes : totals.stored_bytes) +=
        int64_t{step.count} * step.length;
    ++totals.copies;
  }
  return true;
}

// A copy goes a few lines at a time, so that the cores share the bandwidth evenly.
void TimedCore::UseMemory() {
  constexpr int kLinesAtATime = 8;
  constexpr int64_t kLineBytes = MemorySystem::kLineBytes;
  const Hardware& hardware = context_.hardware;
  PipeState& pipe = *FirstToCopy();
  const Step& copy = *pipe.copy;
  const bool write = copy.pipe == Pipe::kStore;
  const int64_t aligned_lines = (copy.length + kLineBytes - 1) / kLineBytes;

  double cycles = 0, served_ns = 0;
  for (int k = 0; k < kLinesAtATime && pipe.burst < copy.count; ++k) {
    const uint64_t first = copy.address + pipe.burst * copy.pitch, address = first + pipe.offset;
    const uint64_t line = address / kLineBytes;
    const int64_t bytes =
        std::min<int64_t>(copy.length - pipe.offset, (line + 1) * kLineBytes - address);
    const bool straddles = line == first / kLineBytes + aligned_lines;
    const MemorySystem::Reply reply = context_.memory.Serve(
        {line, bytes, block_, write, copy.bypasses_l2, straddles}, pipe.free_ns);
    served_ns = std::max(served_ns, reply.done_ns);
    cycles += std::max(1.0, bytes / (write       ? hardware.store_bytes_per_cycle
                                     : reply.hit ? hardware.hit_bytes_per_cycle
                                                 : hardware.miss_bytes_per_cycle));
    pipe.offset += bytes;
    if (pipe.offset == copy.length) {
      pipe.offset = 0;
      ++pipe.burst;
    }
  }
  pipe.free_ns = std::max(pipe.free_ns + Ns(cycles), served_ns);
  if (pipe.burst < copy.count) return;
  Occupy(copy, pipe.copy_start_ns,
         pipe.free_ns + (write ? hardware.store_latency_ns : hardware.load_latency_ns));
  pipe.free_ns = std::max(pipe.free_ns, pipe.copy_start_ns + Ns(hardware.copy_cycles));
  pipe.copy = nullptr;
}

}  // namespace jumar::sim
