// `make generate` writes this file: see docs/architecture.md. Do not edit it.
#pragma once

#define JUMAR_CHIP_ROWS                                                                 \
  {48, 188160, nullptr, "Ascend910B1"}, {48, 188160, nullptr, "Ascend910B2"},           \
      {48, 188160, nullptr, "Ascend910B2C"}, {40, 188160, nullptr, "Ascend910B3"},      \
      {40, 188160, nullptr, "Ascend910B4"}, {40, 188160, nullptr, "Ascend910B4-1"},     \
      {40, 188160, nullptr, "Ascend910_9362"}, {40, 188160, nullptr, "Ascend910_9363"}, \
      {40, 188160, nullptr, "Ascend910_9372"}, {48, 188160, nullptr, "Ascend910_9381"}, \
      {48, 188160, nullptr, "Ascend910_9382"}, {48, 188160, nullptr, "Ascend910_9391"}, \
      {48, 188160, nullptr, "Ascend910_9392"},
