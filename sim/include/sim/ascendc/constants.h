// Defines the constants that CANN's headers give a kernel for the 910B.
#pragma once

#include "sim/ascendc/types.h"

// Every simulated core is a vector core.
#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_NOT_AIV constexpr(false)
#define ASCEND_IS_NOT_AIC constexpr(true)

// A kernel compares ORIG_DTYPE_X with these in the preprocessor. They are the numbers of
// aclDataType.
#ifdef JUMAR_SIM_DTYPE_NUMBERS
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_BF16 27
#define DT_INT4 29
#endif

namespace AscendC {

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, DEFAULT_C0_SIZE = 32;
constexpr int32_t DEFAULT_BLOCK_SIZE = 256, ONE_REPEAT_BYTE_SIZE = 256, BLOCK_CUBE = 16;
constexpr int32_t MAX_REPEAT_TIMES = 255, MAX_BLOCK_COUNT = 4095, ONE_BYTE_BIT_SIZE = 8;
constexpr int32_t FULL_MASK_LEN = 128, HALF_MASK_LEN = 64, HALF_FACTOR = 2;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16, TOTAL_VEC_LOCAL_SIZE = 184 << 10;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4,
                  ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8, MRG_SORT_ELEMENT_LEN = 4;
constexpr uint16_t ONE_BLK_SIZE = 32, SYNC_AIV_ONLY_ALL = 14;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, BRCB_BROADCAST_NUMBER = 8;
constexpr uint32_t ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint32_t HALF_REPEAT_SIZE = 128, FLOAT_REPEAT_SIZE = 64;
constexpr uint32_t TOTAL_UB_SIZE = 192 << 10, TMP_UB_SIZE = 8 << 10, TMP_UB_OFFSET = 184 << 10;
constexpr uint32_t F32_INF = 0x7f800000, F32_NEG_INF = 0xff800000, F32_NAN = 0x7fc00000;
constexpr uint64_t FULL_MASK = ~uint64_t{0}, MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {};
constexpr size_t RESERVED_WORKSPACE = 16 << 20;

constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

}  // namespace AscendC

constexpr int32_t g_coreType = AscendC::AIV;
