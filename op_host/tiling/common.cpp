#include "op_host/tiling/common.h"

namespace jumar::ascend {
namespace {

constexpr int64_t kBankBytes = 64 << 10;
// One core moves this much when it waits for nothing else.
constexpr double kBytesPerCycle = 40;

int64_t UbBytes(const Chip& chip) { return std::min(chip.ub_bytes, kMaxUbBytes); }

int64_t SmallBytes(const Buffers& b) {
  return int64_t{b.moments} + b.row_sums + b.row_blocks + b.row_vectors;
}

}  // namespace

int64_t TotalBytes(const Buffers& b) {
  return int64_t{b.values} + b.companion + b.first_gap + b.operand + b.temporary + b.parameters +
         b.accumulators + int64_t{b.input_count} * b.input + b.late_input +
         b.output_count * (int64_t{b.output} + b.early_output) + b.second_gap + SmallBytes(b);
}

bool Fits(const Buffers& b, const Chip& chip) {
  return TotalBytes(b) + kBankRowBytes / 2 <= UbBytes(chip);
}

Buffers WithGaps(Buffers b, const Chip& chip) {
  const auto spare = [&] { return UbBytes(chip) - TotalBytes(b); };
  const auto gap = [&](int64_t wanted) {
    return static_cast<uint32_t>(std::clamp<int64_t>(RoundUp(wanted, kBankRowBytes), 0, spare()) /
                                 kBankRowBytes * kBankRowBytes);
  };
  const int64_t first_group =
      b.values + b.companion + (b.output_follows_values ? b.output_count * b.output : 0);
  b.first_gap = kBankRowBytes / 2;
  b.first_gap += gap(kBankBytes - first_group);
  b.second_gap = gap(2 * kBankBytes - (TotalBytes(b) - SmallBytes(b)));
  return b;
}

void SizeLines(Buffers& b, Along along, Extents tile, int32_t pitch_unit) {
  const int64_t pitch = RoundUp(tile.columns, pitch_unit);
  const int64_t folded = along == Along::kColumn ? CeilDiv(tile.rows, 2) * pitch : 0;
  // A row's last tile is narrower, and may need a second reduction level where this one does not.
  const int64_t levels = RowSumFloats(tile.rows, pitch) + tile.rows * (pitch / 512 * kBlockFloats);
  b.row_sums = FloatBytes(std::max({pitch % 512 == 0 ? RowSumFloats(tile.rows, pitch) : levels,
                                    RowSumFloats(1, LanesFor(along, tile, pitch_unit)), folded}));
  b.row_blocks = static_cast<uint32_t>(RoundUp(tile.rows, kBlockFloats) * kBlockBytes);
}

Grid MakeGrid(int64_t batches, Extents matrix, Extents part, Extents tile, int32_t pitch_unit,
              Sweeps sweeps) {
  return {batches,
          matrix.rows,
          matrix.columns,
          part.rows,
          part.columns,
          CeilDiv(matrix.rows, part.rows),
          CeilDiv(matrix.columns, part.columns),
          static_cast<int32_t>(tile.rows),
          static_cast<int32_t>(tile.columns),
          pitch_unit,
          sweeps};
}

int64_t CoresFor(double elements, const Work& work, const Chip& chip, const Knobs& knobs) {
  const double cycles = elements * (work.per_repeat / kRepeatFloats + work.bytes / kBytesPerCycle);
  const auto worthwhile =
      static_cast<int64_t>(std::round(std::sqrt(cycles / CoreStartCycles(work))));
  return Chosen(knobs.cores, std::max<int64_t>(worthwhile, 1), chip.cores);
}

bool GainsFromTwoBuffers(Extents matrix, int64_t tile_rows, const Work& work, const Chip& chip,
                         const Knobs& knobs) {
  if (tile_rows == 0 || knobs.buffers != 0) return tile_rows != 0 && knobs.buffers > 1;
  constexpr int64_t kFewTiles = 6;
  const int64_t cores = CoresFor(1.0 * matrix.rows * matrix.columns, work, chip, knobs);
  const double per_element =
      work.per_repeat / kRepeatFloats + work.per_tile / (tile_rows * matrix.columns);
  return CeilDiv(matrix.rows, cores) > kFewTiles * tile_rows &&
         per_element < 0.9 * work.bytes / kSharedBytesPerCycle;
}

int64_t TileElementsFor(double part_elements, const Work& work) {
  constexpr double kFetchCycles = 500;  // A further tile runs code that a single one never does.
  const double exposed = std::min(work.per_repeat / kRepeatFloats, 2 * work.bytes / kBytesPerCycle);
  const double tiles = std::max(
      1.0, std::round(std::sqrt(part_elements * exposed / (work.per_tile + kFetchCycles))));
  return static_cast<int64_t>(std::ceil(part_elements / tiles));
}

Extents ShareMatrices(int64_t batches, Extents matrix, int64_t cores) {
  constexpr int64_t kElementsPerPart = 512, kMostRounds = 3;
  Extents best{};
  int64_t least = INT64_MAX;
  for (int64_t across = 1; across <= std::min(cores, CeilDiv(matrix.columns, kColumnUnit));
       ++across) {
    const int64_t columns =
        std::min(matrix.columns, RoundUp(CeilDiv(matrix.columns, across), kColumnUnit));
    const int64_t strips = batches * CeilDiv(matrix.columns, columns);
    for (int64_t rounds = 1; rounds <= kMostRounds; ++rounds) {
      const int64_t rows = CeilDiv(matrix.rows, std::max<int64_t>(1, rounds * cores / strips));
      // Each row of a part is a separate burst.
      const int64_t part = rows * (columns + (across > 1 ? kRepeatFloats : 0)) + kElementsPerPart;
      const int64_t elements = CeilDiv(strips * CeilDiv(matrix.rows, rows), cores) * part;
      if (elements >= least) continue;
      least = elements;
      best = {rows, columns};
    }
  }
  return best;
}

Grid WholeRowGrid(Extents matrix, int32_t pitch_unit, int64_t most_tile_rows, const Work& work,
                  const Chip& chip, const Knobs& knobs, int64_t part_rows) {
  const int64_t pitch = RoundUp(matrix.columns, pitch_unit);
  if (part_rows == 0) {
    part_rows = CeilDiv(matrix.rows, CoresFor(1.0 * matrix.rows * pitch, work, chip, knobs));
  }
  const int64_t usual = CeilDiv(TileElementsFor(1.0 * part_rows * pitch, work), pitch);
  return MakeGrid(1, matrix, {part_rows, matrix.columns},
                  {Even(part_rows, Chosen(knobs.tile_rows, usual, most_tile_rows)), matrix.columns},
                  pitch_unit);
}

// Parts go to the cores in turn, so the core with the most sets the time.
Sharing ShareLongRows(Extents matrix, const SharingRules& rules, const Chip& chip,
                      const Knobs& knobs) {
  // The segments of a row take turns to store their results, and to load them all.
  constexpr double kCyclesPerPart = 1500, kCyclesPerSegment = 90, kCyclesPerCore = 500;
  Sharing best{};
  double least_cycles = INFINITY;
  const int64_t most_rows = std::min<int64_t>(kLongTileRows, matrix.rows);
  for (int64_t rows = Chosen(knobs.tile_rows, rules.most_rows, most_rows); rows >= 1; --rows) {
    if (rules.part_rows < matrix.rows && rules.part_rows % rows != 0) continue;
    const int64_t row_tiles = CeilDiv(matrix.rows, rows);
    // An aclnn operator has room for this many partial results.
    const int64_t most = std::min(rules.most_segments, (matrix.rows + kMaxSegments) / row_tiles);
    for (int64_t wanted = Chosen(knobs.segments, 1, most);
         wanted <= Chosen(knobs.segments, most, most); ++wanted) {
      const int64_t columns = RoundUp(CeilDiv(matrix.columns, wanted), kColumnUnit);
      const int64_t segments = CeilDiv(matrix.columns, columns), parts = row_tiles * segments;
      const double part = (rows * rules.per_repeat + rules.per_column) * columns / kRepeatFloats;
      const double starts = std::min(parts, chip.cores) * kCyclesPerCore;
      double cycles = CeilDiv(parts, chip.cores) * (part + kCyclesPerPart) + starts;
      if (segments > 1) cycles += segments * kCyclesPerSegment;
      // The first of two launches only loads, and the second mostly stores, so less overlaps.
      if (segments > 1 && rules.for_splitting > 0)
        cycles = 1.1 * cycles + starts + rules.for_splitting;
      if (cycles >= least_cycles) continue;
      least_cycles = cycles;
      best = {rows, columns, segments};
    }
    if (knobs.tile_rows > 0) break;
  }
  return best;
}

}  // namespace jumar::ascend
