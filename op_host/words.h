#pragma once

#include <string_view>
#include <vector>

namespace jumar {

using Words = std::vector<std::string_view>;

// Returns the words that lie between runs of the separators.
inline Words Split(std::string_view text, const char* separators) {
  Words words;
  for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
    words.push_back(text.substr(at, text.find_first_of(separators, at) - at));
    at += words.back().size();
  }
  return words;
}

}  // namespace jumar
