"""Views of a buffer, with NumPy's rules for basic indexing, transposing and reshaping."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from jumar._toolchains.buffers import Buffer

Sizes = tuple[int, ...]


class _Part(NamedTuple):
    address: int
    whole: Any  # This keeps the memory alive.


@dataclass(eq=False, slots=True)
class View(Buffer):
    """The offset and the strides count elements, and a stride may be negative."""

    offset: int
    strides: Sizes

    @property
    def is_dense(self) -> bool:
        axes = zip(self.shape, self.strides, self.steps, strict=True)
        return 0 in self.shape or all(size == 1 or stride == step for size, stride, step in axes)

    @property
    def reversed_axes(self) -> Sizes:
        return tuple(axis for axis, stride in enumerate(self.strides) if stride < 0)

    def as_buffer(self) -> Buffer:
        """Gives the same memory, if the view is dense."""
        part = _Part(self.block.address + self.offset * self.dtype.itemsize, self.block)
        return Buffer(self.memory, part, self.shape, self.dtype)

    def forwards(self) -> "View":
        """Gives the same elements in the order of their addresses."""
        steps = [-1 if stride < 0 else 1 for stride in self.strides]
        return self.indexed(tuple(slice(None, None, step) for step in steps))

    def indexed(self, key: tuple[int | slice | None, ...]) -> "View":
        """The key has been checked, and has an int or a slice for each axis."""
        axes, offset, kept = zip(self.shape, self.strides, strict=True), self.offset, []
        for item in key:
            size, stride = (1, 0) if item is None else next(axes)
            taken = range(size)[slice(None) if item is None else item]
            if isinstance(taken, int):
                offset += taken * stride
                continue
            offset += taken.start * stride if taken else 0
            kept.append((len(taken), stride * taken.step if len(taken) > 1 else 1))
        shape, strides = tuple(size for size, _ in kept), tuple(stride for _, stride in kept)
        return replace(self, shape=shape, strides=strides, offset=offset)

    def transposed(self, axes: Sizes) -> "View":
        shape, strides = (tuple(each[axis] for axis in axes) for each in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def reshaped(self, shape: Sizes) -> "View | None":
        """Returns None where no strides describe the result. The shape has been checked."""
        if 0 in shape:
            return replace(self, shape=shape, strides=(1,) * len(shape))
        runs: list[tuple[int, int]] = []  # Each is a size and a stride, of neighbouring axes.
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size > 1:
                joins = runs and runs[-1][1] == size * stride
                runs.append((runs.pop()[0] * size if joins else size, stride))
        strides, left, stride = [], 1, 1
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, stride = runs.pop()
            if left % size:
                return None
            strides.append(stride if size > 1 else 1)
            left, stride = left // size, stride * size
        return replace(self, shape=shape, strides=tuple(reversed(strides)))

    @property
    def extent(self) -> int:
        """A view that runs forwards ends within this many elements of its block's start."""
        axes = zip(self.shape, self.strides, strict=True)
        return self.offset + 1 + sum((size - 1) * stride for size, stride in axes)


def view_of(buffer: Buffer) -> View:
    if isinstance(buffer, View):
        return buffer
    return View(buffer.memory, buffer.block, buffer.shape, buffer.dtype, 0, tuple(buffer.steps))


def may_overlap(first: Buffer, second: Buffer) -> bool:
    return first.block is second.block
