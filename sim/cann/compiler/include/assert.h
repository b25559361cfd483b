// Gives a device source Ascend C's assert, which takes a message and stops only the kernel. Like
// the C library's header, this one may be included again.
#include_next <assert.h>

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif
