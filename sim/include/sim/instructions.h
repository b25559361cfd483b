// Declares the instructions of a simulated vector core, without template types. kernel_operator.h
// translates Ascend C into these; each acts on the core that the calling thread is running.
#pragma once

#include <cstdint>

namespace jumar::sim {

// This is where a kernel makes a call. As a default argument, Here() takes the caller's position.
struct Site {
  const char* file = "";
  int line = 0;

  static Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

enum class Type : uint8_t {
  kFloat,
  kHalf,
  kBFloat16,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
};

enum class Pipe : uint8_t { kScalar, kVector, kLoad, kStore };
constexpr int kPipeCount = 4;

struct Event {
  Pipe from;
  Pipe to;
};

enum class Position : uint8_t { VECIN, VECOUT, VECCALC };

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
};

// This describes a LocalTensor. `lease` tells which AllocTensor of its buffer it came from.
struct Local {
  int32_t buffer = -1;
  uint32_t lease = 0;
  int64_t address = 0;
  int64_t end = 0;
  Type type = Type::kUint8;
};

// This describes a GlobalTensor. `limit` is the size given to SetGlobalBuffer, in bytes, or -1.
struct Global {
  const uint8_t* base = nullptr;
  int64_t offset = 0;
  int64_t limit = -1;
  Type type = Type::kUint8;
  bool bypasses_l2 = false;
};

int64_t BlockIndex();
int64_t BlockCount();
void InitState();

// These manage buffers and queues. A TBuf is a queue of depth 0.
void OpenPipe(void* pipe, Site);
void ClosePipe() noexcept;
void* CurrentPipe();
int32_t InitQueue(int32_t queue, Position, int32_t depth, int64_t buffers, int64_t bytes, Site);
Local BufferOf(int32_t queue, Type, int64_t offset, int64_t elements, Site);
Local FixedTensor(Type, int64_t address, int64_t elements, Site);
void Discard(const Local&);
Local AllocTensor(int32_t queue, Type, Site);
void EnQue(int32_t queue, const Local&, Site);
Local DeQue(int32_t queue, Type, Site);
void FreeTensor(int32_t queue, const Local&, Site);

// These synchronise the pipes.
void SetFlag(Event, int64_t id, Site);
void WaitFlag(Event, int64_t id, Site);
int8_t FetchEventId(Event, Site);
int8_t AllocEventId(Event, Site);
void ReleaseEventId(Event, int64_t id, Site);
void Barrier(Pipe, Site);
void BarrierAll();

// These run on the scalar unit.
int64_t ElementCount(const Local&);
void GetValue(const Local&, int64_t index, void* value, Site);
void SetValue(const Local&, int64_t index, const void* value, Site);

// Checks the work tensor of ReduceSum or ReduceMax, and leaves garbage in its first elements.
void UseWorkTensor(const Local&, int64_t clobbered_elements, Site);

// A copy's lengths and its gaps in global memory are in bytes. Its gaps in UB are in blocks.
struct Bursts {
  int64_t count;
  int64_t length;
  int64_t source_gap;
  int64_t destination_gap;
};

struct Padding {
  bool defined;
  int64_t left;
  int64_t right;
  const void* value;
};

void CopyIn(const Local&, const Global&, int64_t elements, Site);
void CopyOut(const Global&, const Local&, int64_t elements, Site);
// Converts the strided DataCopy's lengths and gaps, which are all 16-bit counts of blocks.
Bursts BurstsOfBlocks(const Bursts&, bool inbound, Site);
void CopyWithin(const Local& to, const Local& from, int64_t elements, Site);
void CopyPadIn(const Local&, const Global&, const Bursts&, const Padding&, Site);
void CopyPadOut(const Global&, const Local&, const Bursts&, Site);

enum class Opcode : uint8_t {
#define JUMAR_SIM_INSTRUCTION(Name, ...) k##Name,
#include "sim/vector_instructions.h"
};

// Strides are in blocks, except for a reduction's destination.
struct Operand {
  Local tensor;
  int64_t block_stride = 1;
  int64_t repeat_stride = 8;
};

// An instruction covers either the first `count` elements, or the first `mask` lanes of each
// repeat.
struct Extent {
  bool counted;
  int64_t count;
  int64_t mask;
  int64_t repeats;

  static Extent Count(int64_t count) { return {true, count, 0, 1}; }
  static Extent Masked(int64_t mask, int64_t repeats) { return {false, 0, mask, repeats}; }
};

struct VectorInstruction {
  Opcode opcode;
  Extent extent;
  Operand destination;
  Operand sources[2] = {};
  const void* scalar = nullptr;
  RoundMode round = RoundMode::CAST_NONE;
};

void Execute(const VectorInstruction&, Site);

uint16_t FloatToHalfBits(float);
float HalfBitsToFloat(uint16_t);

}  // namespace jumar::sim
