#include "memory_system.h"

#include <algorithm>
#include <utility>

namespace jumar::sim {

MemorySystem::MemorySystem(const Hardware& hardware, bool write_back)
    : hardware_(hardware),
      write_back_(write_back),
      capacity_(std::max<size_t>(1, hardware.l2_mib * (1 << 20) / kLineBytes)) {}

MemorySystem::Line& MemorySystem::LineAt(uint64_t line) {
  if (line / kPageLines != recent_page_) {
    recent_page_ = line / kPageLines;
    std::unique_ptr<Page>& page = pages_[recent_page_];
    if (!page) page = std::make_unique<Page>();
    recent_ = page.get();
  }
  return (*recent_)[line % kPageLines];
}

int64_t MemorySystem::Admit(Line& line) {
  line.cached = true;
  if (cached_.size() < capacity_) {
    cached_.push_back(&line);
    return 0;
  }
  Line& evicted = *std::exchange(cached_[oldest_], &line);
  oldest_ = (oldest_ + 1) % capacity_;
  evicted.cached = false;
  return std::exchange(evicted.dirty, false) && !write_back_ ? kLineBytes : 0;
}

MemorySystem::Reply MemorySystem::Serve(const Request& request, double now_ns) {
  Line& line = LineAt(request.line);
  const bool hit = line.cached;
  int64_t hbm_bytes = 0;
  if (!hit && request.bypasses_l2) {
    hbm_bytes = request.bytes;
  } else {
    if (!hit) hbm_bytes = Admit(line) + (request.write ? 0 : kLineBytes);
    if (request.write && !std::exchange(line.dirty, true) && write_back_) hbm_bytes += kLineBytes;
  }
  // The extra line of a misaligned burst costs as much as a miss, even if a neighbour fetched it.
  if (request.straddles) hbm_bytes += kLineBytes;

  l2_free_ns_ = std::max(l2_free_ns_, now_ns) + kLineBytes / hardware_.l2_gb_per_s;
  double done_ns = l2_free_ns_;
  if (hbm_bytes != 0) {
    const double duration_ns = hbm_bytes / hardware_.hbm_gb_per_s;
    hbm_busy_ns_ += duration_ns;
    hbm_free_ns_ = std::max(hbm_free_ns_, now_ns) + duration_ns;
    done_ns = std::max(done_ns, hbm_free_ns_);
  }

  // Different cores take turns at a line.
  const double turn_ns = hardware_.line_turn_ns;
  if (std::exchange(line.last_block, request.block) != request.block) {
    const double start_ns = std::max(now_ns, line.busy_until_ns);
    done_ns = std::max(done_ns, start_ns);
    line.busy_until_ns = start_ns + turn_ns;
  } else {
    line.busy_until_ns = std::max(line.busy_until_ns, now_ns + turn_ns);
  }
  return {done_ns, hit};
}

}  // namespace jumar::sim
