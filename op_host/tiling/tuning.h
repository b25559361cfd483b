// Knobs replace the default tiling of particular problems, and a tuning file holds them.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "op_host/chip.h"
#include "op_host/dtypes.h"

namespace jumar::ascend {

// Zero leaves a choice to the tiling. It follows any other value as far as the problem
// and UB allow, so no value can make a launch wrong.
struct Knobs {
  int64_t cores = 0;
  int64_t tile_rows = 0;
  int64_t tile_columns = 0;  // A row with more columns than this is a long row.
  int64_t segments = 0;      // This many cores share a long row or column.
  int64_t buffers = 0;       // The input queue and the output queue each have this many.
};

constexpr std::pair<std::string_view, int64_t Knobs::*> kKnobs[] = {
    {"cores", &Knobs::cores},
    {"tile_rows", &Knobs::tile_rows},
    {"tile_columns", &Knobs::tile_columns},
    {"segments", &Knobs::segments},
    {"buffers", &Knobs::buffers}};

// A key of the file is a chip, a space, and this name of a problem.
std::string ProblemName(const std::string& kernel, const std::vector<int64_t>& sizes, DType);

// A key's chip is its name, or else "N-cores", which stands for any chip with N vector cores.
std::string KeyOf(const Chip&, const std::string& problem);

class Tuning {
 public:
  virtual ~Tuning() = default;
  virtual Knobs For(const Chip&, const std::string& problem) const = 0;
  // Tells the tuner that a custom operator's tiling asked for this knob, and got this value.
  virtual void NoteCustomKnob(std::string_view, int64_t) const {}
};

struct BadTuningFile : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

class TuningTable : public Tuning {
 public:
  // It parses the text of a file, and throws BadTuningFile.
  explicit TuningTable(std::string_view text);

  Knobs For(const Chip&, const std::string& problem) const override;

  std::map<std::string, Knobs> entries;
};

// Returns JUMAR_TUNING_FILE, or else jumar/tuning.txt in the user's folder for configuration.
std::string TuningFilePath();

// Returns what this process's launches use, or null. The file is read at the first call. One that
// cannot be used is named on stderr, and ignored.
const Tuning* ActiveTuning();

// Uses this text instead, from now on. Throws BadTuningFile.
void ActivateTuning(std::string_view text);

}  // namespace jumar::ascend
