// Calls the first phase of an aclnn operator with the arguments that MindSpore gives a callback.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

struct aclOpExecutor;

namespace jumar {

// MindSpore passes a pointer as it is, and a number by its address.
template <class T>
T Unpack(void* argument) {
  if constexpr (std::is_pointer_v<T>) {
    return static_cast<T>(argument);
  } else {
    return *static_cast<T*>(argument);
  }
}

template <class... Parameters>
struct Caller {
  template <std::size_t... kIndex>
  static int With(int (*function)(Parameters...), const std::vector<void*>& arguments,
                  std::index_sequence<kIndex...>) {
    return function(Unpack<Parameters>(arguments.at(kIndex))...);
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
