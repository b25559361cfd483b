// Executes the scalar unit's reads and writes of UB and of global memory.
#include <cstring>
#include <utility>

#include "core.h"

namespace jumar::sim {
namespace {

uint8_t* ScalarAccess(const char* name, const Local& tensor, int64_t index, bool write, Site site) {
  Core& core = Core::Current();
  const int64_t size = SizeOf(tensor.type);
  const UnifiedBuffer::Use use{&tensor, {tensor.address + index * size, size}};
  const Origin origin = core.At(name, site);
  core.ub.CheckAddress(tensor, use.footprint, write ? UnifiedBuffer::kWrite : UnifiedBuffer::kRead,
                       size, origin);
  core.Issue(Pipe::kScalar, origin, {&use, !write}, {&use, write});
  core.recorder.Scalar(Step::kScalarAccess, origin);
  uint8_t* element = core.ub.At(use.footprint.start);
  if (core.Dry()) std::memset(element, 0, size);
  return element;
}

// The model charges an access to global memory as one to UB, since it has no figure for a miss.
Core& IssueGlobalAccess(const char* name, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At(name, site);
  core.Issue(Pipe::kScalar, origin, {}, {});
  core.recorder.Scalar(Step::kScalarAccess, origin);
  core.recorder.NoteUntimed("GlobalTensor::GetValue and SetValue");
  return core;
}

}  // namespace

void GetValue(const Local& tensor, int64_t index, void* value, Site site) {
  std::memcpy(value, ScalarAccess("GetValue", tensor, index, false, site), SizeOf(tensor.type));
}

void SetValue(const Local& tensor, int64_t index, const void* value, Site site) {
  std::memcpy(ScalarAccess("SetValue", tensor, index, true, site), value, SizeOf(tensor.type));
}

void GetValue(const Global& tensor, int64_t index, void* value, bool is_cached, Site site) {
  Core& core = IssueGlobalAccess("GetValue", site);
  const int64_t size = SizeOf(tensor.type);
  std::memset(value, 0, size);
  if (core.Dry()) return;
  core.LetOthersRunIfPolling(tensor, index * size, core.At("GetValue", site));
  Route route{Pipe::kScalar, is_cached};
  route.reads_a_flag = std::exchange(core.has_just_cleaned_cache, false) || !is_cached;
  core.memory.Read(tensor, index * size, size, value, route, core.ordering);
}

void SetValue(const Global& tensor, int64_t index, const void* value, bool is_cached, Site site) {
  Core& core = IssueGlobalAccess("SetValue", site);
  const int64_t size = SizeOf(tensor.type);
  if (core.Dry()) return;
  core.memory.Write(tensor, index * size, size, value, {Pipe::kScalar, is_cached}, core.ordering);
}

void CleanCache(const Global* tensor, Site) {
  Core& core = Core::Current();
  core.recorder.NoteUntimed("DataCacheCleanAndInvalid");
  core.has_just_cleaned_cache = true;
  core.memory.CleanCache(tensor, core.index);
}

}  // namespace jumar::sim
