"""Pools one device's memory. All work is on one stream, so a freed block can be reused at once."""

import threading
from collections import defaultdict
from collections.abc import Callable

# Idle blocks go back to CANN once they hold more than this, and more than those in use.
_MOST_IDLE_BYTES = 1 << 30


def rounded(size: int) -> int:
    """Rounds up to one of eight sizes for each power of two, so that near sizes share blocks."""
    step = max(512, 1 << max(size.bit_length() - 4, 0))
    return max(-(-size // step), 1) * step


class Block:
    __slots__ = ("_home", "address")

    def __init__(self, address: int, home: list[int]) -> None:
        self.address, self._home = address, home

    def __del__(self) -> None:
        # This takes no lock, because the collector may run while the pool holds its lock.
        self._home.append(self.address)


class Pool:
    def __init__(
        self,
        allocate: Callable[[int], int | None],
        free: Callable[[int], None],
        wait: Callable[[], None],
    ) -> None:
        """`allocate` gives None if the device is full. `wait` ends all work on it."""
        self._allocate, self._free, self._wait = allocate, free, wait
        self._idle: defaultdict[int, list[int]] = defaultdict(list)
        self._lock = threading.Lock()
        self.reserved_bytes = 0

    def take(self, size: int) -> Block:
        size = rounded(size)
        with self._lock:
            home = self._idle[size]
            return Block(home.pop() if home else self._grow(size), home)

    def _grow(self, size: int) -> int:
        idle = sum(each * len(addresses) for each, addresses in self._idle.items())
        if idle > max(_MOST_IDLE_BYTES, self.reserved_bytes - idle):
            self._release_idle()
        if (address := self._allocate(size)) is None:
            self._release_idle()
            if (address := self._allocate(size)) is None:
                raise MemoryError(
                    f"the NPU has no room for {size:,} bytes, beside the "
                    f"{self.reserved_bytes:,} that jumar.numpy's arrays hold"
                )
        self.reserved_bytes += size
        return address

    def _release_idle(self) -> None:
        # They are counted before the wait, since a block that is freed later may still be at work.
        counts = {size: len(addresses) for size, addresses in self._idle.items()}
        self._wait()
        for size, count in counts.items():
            for _ in range(count):
                self._free(self._idle[size].pop(0))
                self.reserved_bytes -= size
