// Models L2 and HBM, which all cores share. Each serves its requests in the order of their arrival.
#pragma once

#include <memory>
#include <unordered_map>

#include "sim/timing.h"

namespace jumar::sim {

class MemorySystem {
 public:
  static constexpr int64_t kLineBytes = 512;

  MemorySystem(const Hardware& hardware, bool write_back);

  // A request is part of a copy: the bytes of one burst that lie in one line.
  struct Request {
    uint64_t line;
    int64_t bytes;
    int32_t block;
    bool write;
    bool bypasses_l2;
    bool straddles;  // The burst needs this line only because it is misaligned.
  };

  struct Reply {
    double done_ns;
    bool hit;
  };

  // Calls must come in the order of `now_ns`.
  Reply Serve(const Request&, double now_ns);

  double HbmBusyNs() const { return hbm_busy_ns_; }

 private:
  struct Line {
    double busy_until_ns = 0;
    int32_t last_block = -1;
    bool cached = false;
    bool dirty = false;
  };

  static constexpr uint64_t kPageLines = 1024;
  using Page = std::array<Line, kPageLines>;

  Line& LineAt(uint64_t line);
  // Returns the bytes that are written back to make room.
  int64_t Admit(Line&);

  const Hardware& hardware_;
  bool write_back_;
  std::unordered_map<uint64_t, std::unique_ptr<Page>> pages_;
  uint64_t recent_page_ = UINT64_MAX;
  Page* recent_ = nullptr;
  std::vector<Line*> cached_;  // This is a ring, whose oldest line leaves first.
  size_t capacity_;
  size_t oldest_ = 0;
  double l2_free_ns_ = 0;
  double hbm_free_ns_ = 0;
  double hbm_busy_ns_ = 0;
};

}  // namespace jumar::sim
