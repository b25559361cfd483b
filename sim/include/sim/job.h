// A Job is one launch that jumar.sim.launch has described in a folder. The program that it builds
// around a kernel reads the job, runs it, and leaves the results in the same folder.
#pragma once

#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "sim/ascendc/types.h"

namespace jumar::sim {

template <class Kernel>
struct ParametersOf;

template <class... Parameters>
struct ParametersOf<void (*)(Parameters...)> {
  using Types = std::tuple<std::decay_t<Parameters>...>;
};

// This is the struct that a parameter takes or points to, or else `Otherwise`.
template <class Kernel, size_t kIndex, class Otherwise,
          class Given = std::remove_cv_t<std::remove_pointer_t<
              std::tuple_element_t<kIndex, typename ParametersOf<Kernel>::Types>>>>
using StructOf = std::conditional_t<std::is_class_v<Given>, Given, Otherwise>;

class Job {
 public:
  explicit Job(const char* folder);
  ~Job();

  // Sets one field of a struct, from the numbers that the job has under its name.
  template <class Field>
  void Fill(size_t argument, const std::string& name, Field& field) const {
    const std::vector<std::string>& numbers = NumbersOf(argument, name);
    using Element = std::remove_all_extents_t<Field>;
    constexpr size_t kRoom = sizeof(Field) / sizeof(Element);
    if (numbers.size() > kRoom)
      Refuse(name + " has room for " + std::to_string(kRoom) + " of its " +
             std::to_string(numbers.size()) + " values");
    for (size_t k = 0; k < numbers.size(); ++k) {
      reinterpret_cast<Element*>(&field)[k] = NumberAs<Element>(name, numbers[k]);
    }
  }

  void SetBytes(size_t argument, const void* bytes, size_t count);

  template <class... Parameters>
  int Run(void (*kernel)(Parameters...)) {
    size_t next = 0;
    // Braces make the arguments be taken in order.
    std::tuple<std::decay_t<Parameters>...> arguments{
        ArgumentAs<std::decay_t<Parameters>>(next++)...};
    return Launch([&] { std::apply(kernel, arguments); }, sizeof arguments);
  }

 private:
  struct State;

  // Ends the program with a message for the caller, whose arguments do not fit the kernel.
  [[noreturn]] void Refuse(const std::string& problem) const;
  const std::string& NameOf(size_t argument) const;
  const std::vector<std::string>& NumbersOf(size_t argument, const std::string& field) const;
  void* AddressOf(size_t argument);
  const void* BytesOf(size_t argument, size_t count) const;
  int Launch(const std::function<void()>& kernel, int64_t argument_bytes);

  template <class T>
  T NumberAs(const std::string& name, const std::string& text) const {
    if constexpr (std::is_enum_v<T>) {
      return static_cast<T>(NumberAs<std::underlying_type_t<T>>(name, text));
    } else if constexpr (std::is_integral_v<T>) {
      const bool is_negative = text[0] == '-';
      const bool fits =
          text.find_first_not_of("-0123456789") == std::string::npos &&
          (is_negative ? std::stoll(text) >= static_cast<long long>(std::numeric_limits<T>::min())
                       : std::stoull(text) <=
                             static_cast<unsigned long long>(std::numeric_limits<T>::max()));
      if (!fits) Refuse(name + " is an integer of a type that cannot hold " + text);
      return is_negative ? static_cast<T>(std::stoll(text)) : static_cast<T>(std::stoull(text));
    } else {
      static_assert(std::is_constructible_v<T, double>, "a field that is a struct takes a dict");
      return static_cast<T>(std::strtod(text.c_str(), nullptr));
    }
  }

  template <class T>
  T ArgumentAs(size_t argument) {
    if constexpr (std::is_pointer_v<T>) {
      return static_cast<T>(AddressOf(argument));
    } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, half> &&
                         !std::is_same_v<T, bfloat16_t>) {
      T value;
      std::memcpy(static_cast<void*>(&value), BytesOf(argument, sizeof value), sizeof value);
      return value;
    } else {
      return NumberAs<T>(NameOf(argument), NumbersOf(argument, "").at(0));
    }
  }

  std::unique_ptr<State> state_;
};

}  // namespace jumar::sim
