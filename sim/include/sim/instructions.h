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
  kInt4,
};

enum class Pipe : uint8_t { kScalar, kVector, kLoad, kStore };
constexpr int kPipeCount = 4;

struct Event {
  Pipe from;
  Pipe to;
};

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

// These tell a kernel about its launch.
int64_t BlockIndex();
int64_t BlockCount();
int64_t IssuedInstructions();
uint64_t TilingKey();
void CopyTiling(const uint8_t* address, void* to, int64_t bytes, Site);
uint8_t*& SystemWorkspace();
void DeclareVectorOnly(bool);
void InitState();

// A pool is a stretch of UB that InitBuffer cuts buffers from. Each TPipe has all of UB as its
// pool.
int32_t OpenPipe(void* pipe, Site);
void ClosePipe(int32_t pool) noexcept;
void* CurrentPipe();
// The new pool is cut from `parent`, unless it shares the memory of the pool `shared`.
int32_t InitPool(int32_t parent, int64_t bytes, int32_t shared, Site);
void ResetPool(int32_t pool, Site);

// EnQue sets the flag `filled`, and FreeTensor its reverse. A TBuf has no flags.
struct QueueKind {
  bool has_flags;
  Event filled;
  int32_t depth;
};

int32_t InitQueue(int32_t pool, int32_t queue, QueueKind, int64_t buffers, int64_t bytes, Site);
Local BufferOf(int32_t queue, Type, int64_t offset, int64_t elements, Site);
// If `is_fresh`, the tensor holds garbage whatever was at its address before.
Local FixedTensor(Type, int64_t address, int64_t elements, bool is_fresh, Site);
// Returns the part of UB that the TPipe has not given out.
Local FreeSpace(Type, Site);
Local AllocTensor(int32_t queue, Type, Site);
void EnQue(int32_t queue, const Local&, Event filled, Site);
// Takes the oldest tensor from the queue, or else the one that `wanted` points to.
Local DeQue(int32_t queue, Type, const Local* wanted, Site);
void FreeTensor(int32_t queue, const Local&, Site);
void AwaitFreedTensors(int32_t queue, Site);
int32_t QueuedTensors(int32_t queue, Site);
int32_t FreeBuffers(int32_t queue, Site);

// These convert between a tensor and the host's pointer to it. Nothing checks the pointer's use.
uint64_t PointerTo(const Local&);
Local TensorAt(uint64_t pointer, Type, Site);

// These synchronise the pipes.
void SetFlag(Event, int64_t id, Site);
void WaitFlag(Event, int64_t id, Site);
int8_t FetchEventId(Event, Site);
int8_t AllocEventId(Event, Site);
void ReleaseEventId(Event, int64_t id, Site);
void Barrier(Pipe, Site);
void BarrierAll();

// These synchronise the cores. A flag is raised for a core once every core has set it.
void SyncAll(bool vector_cores_only, Site);
void SetCoreFlag(Pipe after, int64_t id, Site);
void WaitCoreFlag(int64_t id, Site);
// These two do it through global memory, which any type of kernel can.
void SyncThroughMemory(const Global& flags, int64_t cores, Site);
void SignalThroughMemory(const Global& flags, int64_t block, int64_t id, bool waits, Site);

// These run on the scalar unit.
void GetValue(const Local&, int64_t index, void* value, Site);
void SetValue(const Local&, int64_t index, const void* value, Site);
void GetValue(const Global&, int64_t index, void* value, bool is_cached, Site);
void SetValue(const Global&, int64_t index, const void* value, bool is_cached, Site);
// Writes back and drops the cache's line at the tensor's start, or all lines if it is null.
void CleanCache(const Global*, Site);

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
void CopyWithin(const Local& to, const Local& from, int64_t elements, Site);
// These take the strided DataCopy's lengths and gaps, which are all 16-bit counts of blocks.
void CopyBlocksIn(const Local&, const Global&, const Bursts&, Site);
void CopyBlocksOut(const Global&, const Local&, const Bursts&, Site);
void CopyBlocksWithin(const Local& to, const Local& from, const Bursts&, Site);
// The overloads of DataCopyPad differ in the largest value that a length or a gap can hold.
void CopyPadIn(const Local&, const Global&, const Bursts&, int64_t field_limit, const Padding&,
               Site);
void CopyPadOut(const Global&, const Local&, const Bursts&, int64_t field_limit, Site);
void SetPadValue(const void* value, Type);

// This says how later copies to global memory combine with what is there.
enum class Atomic : uint8_t { kNone, kAdd, kMax, kMin };
void SetAtomic(Atomic, Type, Site);
void SetAtomicType(Type, Site);

// These serve DumpTensor, assert and Trap.
void Dump(const Local&, uint32_t label, int64_t elements, int64_t columns, Site);
void Dump(const Global&, uint32_t label, int64_t elements, int64_t columns, Site);
[[noreturn]] void FailAssertion(const char* condition, const char* message, Site);

uint16_t FloatToHalfBits(float);
float HalfBitsToFloat(uint16_t);

}  // namespace jumar::sim
