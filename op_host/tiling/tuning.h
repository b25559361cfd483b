// Choices that replace the default tiling of particular problems, and the file that holds them.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "op_host/dtypes.h"

namespace jumar::ascend {

// Zero leaves a choice to the tiling. The others are wishes, which it meets as far as the problem
// and UB allow, so no value can make a launch wrong.
struct Knobs {
  int64_t cores = 0;
  int64_t tile_rows = 0;
  int64_t tile_columns = 0;  // fewer than a row has make it a long row
  int64_t segments = 0;      // the parts of a long row or column that go to different cores
  int64_t buffers = 0;       // for input and for output, beside the widened tile
};

constexpr std::pair<std::string_view, int64_t Knobs::*> kKnobs[] = {
    {"cores", &Knobs::cores},
    {"tile_rows", &Knobs::tile_rows},
    {"tile_columns", &Knobs::tile_columns},
    {"segments", &Knobs::segments},
    {"buffers", &Knobs::buffers}};

// This is how the file names a problem on a chip of so many cores.
std::string KeyOf(const std::string& kernel, const std::vector<int64_t>& sizes, DType,
                  int64_t cores);

class Tuning {
 public:
  virtual ~Tuning() = default;
  virtual Knobs For(const std::string& key) const = 0;
  // A custom operator's tiling has asked for this knob, and got this value. The tuner listens.
  virtual void NoteCustomKnob(std::string_view, int64_t) const {}
};

struct BadTuningFile : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

class TuningTable : public Tuning {
 public:
  // From the text of a file. Throws BadTuningFile.
  explicit TuningTable(std::string_view text);

  Knobs For(const std::string& key) const override;

  std::map<std::string, Knobs> entries;
};

// JUMAR_TUNING_FILE, or else jumar/tuning.txt in the user's folder for configuration.
std::string TuningFilePath();

// What this process's launches use, or null. The file is read at the first call. One that cannot be
// used is named on stderr, and ignored.
const Tuning* ActiveTuning();

// Uses this text instead, from now on. Throws BadTuningFile.
void ActivateTuning(std::string_view text);

}  // namespace jumar::ascend
