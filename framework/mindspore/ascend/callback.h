// CallWith calls an aclnn operator's first phase with the arguments of a MindSpore callback.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

struct aclOpExecutor;

namespace jumar {

template <class... Parameters>
struct Caller {
  // MindSpore passes a pointer as it is, and a number by its address in a std::vector for its type.
  // It appends to those vectors whenever a dynamic graph's shapes change, so in 2.7 a vector may
  // move between two numbers of one call. Only the last one's address is sure to be valid, and the
  // others are found just before it.
  template <class T>
  static T Unpack(const std::vector<void*>& arguments, std::size_t index) {
    if constexpr (std::is_pointer_v<T>) {
      return static_cast<T>(arguments.at(index));
    } else {
      constexpr bool kIsSameType[] = {std::is_same_v<T, Parameters>...};
      std::size_t last = index, later = 0;
      for (std::size_t k = index + 1; k < sizeof...(Parameters); ++k) {
        if (kIsSameType[k]) last = k, ++later;
      }
      return *(static_cast<T*>(arguments.at(last)) - later);
    }
  }

  template <std::size_t... kIndex>
  static int With(int (*function)(Parameters...), const std::vector<void*>& arguments,
                  std::index_sequence<kIndex...>) {
    return function(Unpack<Parameters>(arguments, kIndex)...);
  }
};

template <class... Parameters>
int CallWith(int (*function)(Parameters...), std::vector<void*> arguments,
             const std::vector<void*>& outputs, uint64_t* bytes, aclOpExecutor** executor) {
  arguments.insert(arguments.end(), outputs.begin(), outputs.end());
  arguments.insert(arguments.end(), {bytes, executor});
  return Caller<Parameters...>::With(function, arguments, std::index_sequence_for<Parameters...>());
}

}  // namespace jumar
