// A tuning file of format 1 (see docs/reference/tuning.md) has the line "jumar-tuning 1", a line
// "KEY : NAME=VALUE ..." for each problem, and the line "end". A comment runs from # to the line's
// end.
#include "op_host/tiling/tuning.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "op_host/words.h"

namespace jumar::ascend {
namespace {

// Returns false if the word is not a knob with a count.
bool SetKnob(Knobs& knobs, std::string_view word) {
  for (const auto& [name, field] : kKnobs) {
    if (word.substr(0, name.size() + 1) != std::string(name) + '=') continue;
    int32_t value = -1;
    const char* end = word.data() + word.size();
    const auto parsed = std::from_chars(word.data() + name.size() + 1, end, value);
    knobs.*field = value;
    return parsed.ptr == end && value >= 0;
  }
  return false;
}

void CheckHeader(const Words& words) {
  if (words.size() != 2 || words[0] != "jumar-tuning" ||
      words[1].find_first_not_of("0123456789") != words[1].npos) {
    throw BadTuningFile("it does not begin with 'jumar-tuning 1'");
  }
  if (words[1] != "1") {
    throw BadTuningFile("it has format " + std::string(words[1].substr(0, 8)) +
                        ", and this Jumar reads format 1");
  }
}

const Tuning* ReadFile() {
  const std::string path = TuningFilePath();
  try {
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
    if (!file && (errno == ENOENT || errno == ENOTDIR)) return nullptr;
    constexpr size_t kMaxBytes = 64 << 20;
    std::string text;
    char block[4096];
    while (const size_t bytes = file ? std::fread(block, 1, sizeof block, file.get()) : 0) {
      if (text.append(block, bytes).size() > kMaxBytes) throw BadTuningFile("it is too large");
    }
    if (!file || std::ferror(file.get())) throw BadTuningFile(std::strerror(errno));
    return new TuningTable(text);
  } catch (const BadTuningFile& error) {
    std::fprintf(stderr, "jumar: warning: the tuning file %s is ignored: %s.\n", path.c_str(),
                 error.what());
    return nullptr;
  }
}

// A table is never freed, because another thread may be tiling with it.
std::atomic<const Tuning*>& Active() {
  static std::atomic<const Tuning*> active{ReadFile()};
  return active;
}

}  // namespace

std::string KeyOf(const Chip& chip, const std::string& problem) {
  const std::string any = std::to_string(chip.cores) + "-cores";
  return (chip.name.empty() ? any : std::string(chip.name)) + ' ' + problem;
}

std::string ProblemName(const std::string& kernel, const std::vector<int64_t>& sizes, DType dtype) {
  std::string key = kernel;
  char separator = ' ';
  for (const int64_t size : sizes) {
    key += separator + std::to_string(size);
    separator = 'x';
  }
  return key + ' ' + RowOf(dtype).name;
}

TuningTable::TuningTable(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr size_t kKeyWords = 4;
  if (text.substr(0, 3) == kByteOrderMark) text.remove_prefix(3);
  bool begun = false, ended = false;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const Words words = Split(line.substr(0, line.find('#')), " \t\r");
    if (words.empty()) continue;
    if (!begun) {
      CheckHeader(words);
      begun = true;
      continue;
    }
    const BadTuningFile damaged("line " + std::to_string(number) + " is damaged");
    if (ended) throw damaged;
    ended = words.size() == 1 && words[0] == "end";
    if (ended) continue;
    if (words.size() <= kKeyWords || words[kKeyWords] != ":") throw damaged;
    std::string key(words[0]);
    for (size_t k = 1; k < kKeyWords; ++k) key.append(" ").append(words[k]);
    if (std::any_of(key.begin(), key.end(), [](char c) { return c < ' ' || c > '~'; }))
      throw damaged;
    Knobs& knobs = entries[key] = {};
    for (size_t k = kKeyWords + 1; k < words.size(); ++k) {
      if (!SetKnob(knobs, words[k])) throw damaged;
    }
  }
  if (!begun) CheckHeader({});
  if (!ended) throw BadTuningFile("it is cut short: its last line is not 'end'");
}

Knobs TuningTable::For(const Chip& chip, const std::string& problem) const {
  auto found = entries.find(KeyOf(chip, problem));
  if (found == entries.end()) found = entries.find(KeyOf({chip.cores, chip.ub_bytes}, problem));
  return found == entries.end() ? Knobs() : found->second;
}

std::string TuningFilePath() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value ? value : "");
  };
  if (std::string chosen = variable("JUMAR_TUNING_FILE"); !chosen.empty()) return chosen;
  const std::string folder = variable("XDG_CONFIG_HOME");
  return (folder.empty() ? variable("HOME") + "/.config" : folder) + "/jumar/tuning.txt";
}

const Tuning* ActiveTuning() { return Active(); }

void ActivateTuning(std::string_view text) { Active() = new TuningTable(text); }

}  // namespace jumar::ascend
