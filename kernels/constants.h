// Every back end shares these.
#pragma once

namespace jumar {

constexpr float kLog2E = 1.44269504f;
constexpr float kLn2 = 0.693147181f;

}  // namespace jumar
