// Executes ReduceSum, ReduceMax and ReduceMin, which involve the scalar unit and a work tensor.
#include "core.h"
#include "vector_layout.h"

namespace jumar::sim {

// As in CANN, the scalar unit waits for the result and stores it.
void ReduceAll(const VectorInstruction& in, const Local& work, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("a reduction's work tensor", site);
  const bool is_counted = in.extent.kind == Extent::kCount || in.extent.kind == Extent::kPreset;
  if ((in.extent.kind == Extent::kCount ? in.extent.value : in.extent.repeats) == 0) return;
  const auto synchronise = [&](Pipe from, Pipe to) {
    const int8_t id = FetchEventId({from, to}, site);
    SetFlag({from, to}, id, site);
    WaitFlag({from, to}, id, site);
  };
  Execute(in, site);
  synchronise(Pipe::kVector, Pipe::kScalar);
  const Local& result = in.destination.tensor;
  const int elements = in.order == ReduceOrder::ORDER_ONLY_VALUE ? 1 : 2;
  int64_t values[2] = {};
  for (int k = 0; k < elements; ++k) GetValue(result, k, &values[k], site);
  if (core.options.mode == Mode::kStrict && !CurrentPipe()) {
    Fail(Check::kQueueMisuse, origin, "needs a TPipe",
         "create one, or use WholeReduceSum or WholeReduceMax");
  }

  // The work tensor takes each repeat's result, and with it an index for the extremes.
  const int64_t lanes = LanesOfRepeat(in);
  const int64_t repeats =
      in.extent.kind == Extent::kCount ? (in.extent.value + lanes - 1) / lanes : in.extent.repeats;
  const int64_t spoilt = in.opcode != Opcode::kReduceSum ? 2 * repeats : is_counted ? 0 : repeats;
  if (spoilt == 0) {
    core.last_sum = values[0];
  } else if (!core.Dry()) {
    const int64_t bytes = BytesOf(work.type, spoilt);
    const UnifiedBuffer::Use use{
        &work, {work.address, core.AsCompiled() ? bytes : BlocksOf(bytes) * kBlockBytes}};
    core.ub.CheckAddress(work, use.footprint, UnifiedBuffer::kWrite, kBlockBytes, origin);
    core.Issue(Pipe::kScalar, origin, {}, {&use, 1});
    core.ub.Spoil(work.address, use.footprint.bytes);
  }
  for (int k = 0; k < elements; ++k) SetValue(result, k, &values[k], site);
  synchronise(Pipe::kScalar, Pipe::kVector);
  synchronise(Pipe::kScalar, Pipe::kStore);
}

int64_t LastSum(Site site) {
  Core& core = Core::Current();
  if (!core.last_sum) {
    Fail(Check::kUninitialised, core.At("GetAccVal", site), "follows no ReduceSum of a count",
         "call it after one");
  }
  return *core.last_sum;
}

}  // namespace jumar::sim
