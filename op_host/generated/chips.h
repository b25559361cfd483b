// `make generate` writes this file, so do not edit it.
#pragma once

#define JUMAR_CHIP_ROWS                                                                     \
  {48, 188160, nullptr, "Ascend910B1"}, {48, 188160, nullptr, "Ascend910B2"},               \
      {48, 188160, nullptr, "Ascend910B2C"}, {40, 188160, nullptr, "Ascend910B3"},          \
      {40, 188160, nullptr, "Ascend910B4"}, {40, 188160, nullptr, "Ascend910B4-1"},         \
      {40, 188160, nullptr, "Ascend910_9362"}, {40, 188160, nullptr, "Ascend910_9363"},     \
      {40, 188160, nullptr, "Ascend910_9372"}, {48, 188160, nullptr, "Ascend910_9381"},     \
      {48, 188160, nullptr, "Ascend910_9382"}, {48, 188160, nullptr, "Ascend910_9391"},     \
      {48, 188160, nullptr, "Ascend910_9392"}, {10, 188160, nullptr, "Ascend310P1"},        \
      {8, 188160, nullptr, "Ascend310P3"}, {8, 188160, nullptr, "Ascend310P5"},             \
      {8, 188160, nullptr, "Ascend310P7"}, {56, 188160, nullptr, "Ascend950PR_9579"},       \
      {64, 188160, nullptr, "Ascend950PR_9589"}, {72, 188160, nullptr, "Ascend950PR_9599"}, \
      {64, 188160, nullptr, "Ascend950DT_9582"},
