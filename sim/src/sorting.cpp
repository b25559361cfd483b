// Executes the sorts and merges. The vendor's table gives 2 records a cycle for the instructions.
#include <cstring>
#include <numeric>

#include "elements.h"
#include "vector_step.h"

namespace jumar::sim {
namespace {

constexpr int64_t kRecordBytes = 8, kIndexBytes = 4;

// Larger scores come first. The documents do not place NaN, and here it counts as the largest.
bool ComesBefore(double a, double b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

}  // namespace

void SortGroups(const char* name, const Local& to, const Local& scores, const Local& indices,
                int64_t groups, int64_t group_size, Site site) {
  VectorStep step(name, site);
  step.RequireType(to, kFloats);
  const int64_t size = SizeOf(scores.type), count = groups * group_size;
  step.RequireRepeats(count / 32);
  const uint8_t* score = step.Read(scores, 0, count * size);
  const uint8_t* index = step.Read(indices, 0, count * kIndexBytes);
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (auto first = order.begin(); first != order.end(); first += group_size) {
    std::stable_sort(first, first + group_size, [&](int64_t a, int64_t b) {
      return ComesBefore(LoadElement(scores.type, score + a * size),
                         LoadElement(scores.type, score + b * size));
    });
  }
  uint8_t* record = step.Write(to, 0, count * kRecordBytes);
  for (const int64_t k : order) {
    std::memset(record, 0, kRecordBytes);
    std::memcpy(record, score + k * size, size);
    std::memcpy(record + kIndexBytes, index + k * kIndexBytes, kIndexBytes);
    record += kRecordBytes;
  }
  step.Finish(group_size == 32 ? std::optional(count / 2) : std::nullopt);
}

void SplitRecords(const Local& scores, const Local& indices, const Local& from, int64_t records,
                  Site site) {
  VectorStep step("Extract", site);
  step.RequireType(scores, kFloats);
  const int64_t size = SizeOf(scores.type);
  const uint8_t* record = step.Read(from, 0, records * kRecordBytes);
  uint8_t* score = step.Write(scores, 0, records * size);
  uint8_t* index = step.Write(indices, 0, records * kIndexBytes);
  for (int64_t k = 0; k < records; ++k, record += kRecordBytes) {
    std::memcpy(score + k * size, record, size);
    std::memcpy(index + k * kIndexBytes, record + kIndexBytes, kIndexBytes);
  }
  step.Finish(std::nullopt);
}

void MergeLists(const Local& to, const Merge& merge, Site site) {
  VectorStep step("MrgSort", site);
  step.RequireType(to, kFloats);
  step.RequireRepeats(merge.repeats);
  if (merge.valid_bits != 3 && merge.valid_bits != 7 && merge.valid_bits != 15) {
    Fail(Check::kIllegalMask, step.origin, Text("has validBit ", merge.valid_bits),
         "give 3, 7 or 15, for the first two, three or four lists");
  }
  const int lists = __builtin_popcountll(merge.valid_bits);
  for (int list = 0; list < lists; ++list) {
    RequireInRange(Check::kIllegalCount, step.origin, "a list of length", merge.lengths[list], 0,
                   4095, "merge shorter lists");
  }
  const int64_t total = std::accumulate(merge.lengths, merge.lengths + lists, int64_t{0});
  int64_t merged = 0;
  for (int64_t repeat = 0; repeat < merge.repeats; ++repeat) {
    const int64_t offset = repeat * total * kRecordBytes;
    const uint8_t* first[4] = {};
    uint16_t (&taken)[4] = step.core.merged_from;
    std::fill_n(taken, 4, 0);
    for (int list = 0; list < lists; ++list) {
      first[list] =
          step.Read(merge.lists[list], offset, merge.lengths[list] * kRecordBytes, kRecordBytes);
    }
    const auto head = [&](int list) { return first[list] + taken[list] * kRecordBytes; };
    std::vector<uint8_t> records;
    for (int64_t k = 0; k < total; ++k) {
      int best = -1;
      for (int list = 0; list < lists; ++list) {
        if (taken[list] == merge.lengths[list]) continue;
        if (best < 0 ||
            ComesBefore(LoadElement(to.type, head(list)), LoadElement(to.type, head(best))))
          best = list;
      }
      records.insert(records.end(), head(best), head(best) + kRecordBytes);
      ++merged;
      if (++taken[best] == merge.lengths[best] && merge.stops_when_one_ends) break;
    }
    std::copy(records.begin(), records.end(), step.Write(to, offset, records.size()));
  }
  step.RequireApart();
  step.Finish(merged / 2);
}

uint16_t MergedFrom(int list) { return Core::Current().merged_from[list]; }

}  // namespace jumar::sim
