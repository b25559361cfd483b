"""A group moves tensors' bytes through gloo, and orders them on streams as HCCL does.

Each operation is a task of the group's own stream, which first waits for the caller's. Waiting for
its `Work` makes the current stream wait in turn, so a forgotten `wait()` is a "missing wait".
"""

import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
import torch_npu
from torch import Tensor

from .. import _compat
from ..refusals import not_simulated
from ..tasks import Accessor, Memory, submit

_HCCL = _compat.hccl_class()
# A reduction turns the ranks' contributions, stacked in rank order, into one.
Reduction = Callable[[Tensor], Tensor]
# torch holds only a group's C++ half, and would let its Python half be collected.
_groups: list["Group"] = []


class Exchange(NamedTuple):
    """Lists by rank the tensor that goes to it, and the tensor that takes what comes from it."""

    sent: Sequence[Tensor | None]
    received: Sequence[Tensor | None]


def _read(name: str, tensors: Sequence[Tensor | None]) -> list[Tensor]:
    """Returns a host copy of each tensor's bytes."""
    copies: list[Tensor] = []

    def read(accessor: Accessor) -> None:
        for tensor in tensors:
            values = _host_bytes(0) if tensor is None else Memory(tensor).on_host(accessor)
            copies.append(
                values.clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)
            )

    submit(name, read)
    return copies


def _write(name: str, tensor: Tensor, parts: Sequence[Tensor], reduce: Reduction | None) -> None:
    def write(accessor: Accessor) -> None:
        stacked = torch.stack(list(parts)).view(tensor.dtype).view(len(parts), *tensor.shape)
        Memory(tensor).on_host(accessor, write=True).copy_(
            reduce(stacked) if reduce else stacked[0]
        )

    if tensor.numel():
        submit(name, write)


def _host_bytes(count: int) -> Tensor:
    return torch.empty(count, dtype=torch.uint8, device="cpu")


def _present(tensors: Sequence[Tensor | None]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor is not None]


class Group(dist.ProcessGroupGloo):
    """Replaces ProcessGroupHCCL. torch accepts only a back end that is written in C++."""

    Options = _HCCL.Options
    supports_splitting = False

    def __init__(self, store: dist.Store, rank: int, size: int, options: Any) -> None:
        super().__init__(store, rank, size, _compat.loopback_gloo_options(options))
        self._streams: dict[tuple[torch.device, str], Any] = {}
        # While operations are coalesced, this collects their work.
        self.batch: list[dist.Work] | None = None
        _groups.append(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(_HCCL, name):
            raise AttributeError(name)
        raise not_simulated(f"ProcessGroupHCCL.{name}")

    @contextmanager
    def _on_group_stream(self, name: str, kind: str, tensors: list[Tensor]) -> Iterator[Any]:
        device = tensors[0].device
        if any(tensor.device != device for tensor in tensors):
            raise RuntimeError(f"jumar sim: the tensors of {name} must be on one device")
        with torch_npu.npu.device(device):
            if torch_npu.npu.is_current_stream_capturing():
                raise not_simulated(f"{name} in a captured graph")
            if (device, kind) not in self._streams:
                self._streams[device, kind] = torch_npu.npu.Stream(device)
            stream = self._streams[device, kind]
            stream.wait_stream(torch_npu.npu.current_stream())
            for tensor in tensors:
                tensor.record_stream(stream)
            with torch_npu.npu.stream(stream):
                yield stream

    def _work(self, future: torch.futures.Future[Any]) -> dist.Work:
        work = _compat.work_from_future(future)
        if self.batch is not None:
            self.batch.append(work)
        return work

    def _all_to_all(self, name: str, parts: list[Tensor]) -> list[Tensor]:
        """Sends each rank its part, and returns the parts that the ranks sent to this one."""
        code = zlib.crc32(name.encode())
        headers = torch.tensor([[code, len(part)] for part in parts], device="cpu")
        theirs = torch.empty_like(headers)
        _compat.gloo_all_to_all(self, theirs, headers, [], [])
        codes, counts = theirs.T.tolist()
        for rank, their_code in enumerate(codes):
            if their_code != code:
                raise RuntimeError(
                    f"jumar sim: rank {self.rank()} is in {name} while rank {rank} is in another "
                    "collective. Cure: call a group's collectives in one order on all its ranks."
                )
        received = _host_bytes(sum(counts))
        _compat.gloo_all_to_all(self, received, torch.cat(parts), counts, list(map(len, parts)))
        return list(received.split(counts))

    def collective(
        self,
        name: str,
        exchanges: Sequence[Exchange],
        results: list[Tensor],
        reduce: Reduction | None = None,
    ) -> dist.Work:
        """Runs the exchanges. With `reduce`, all that each receives goes into one tensor."""
        tensors = _present([t for each in exchanges for t in (*each.sent, *each.received)])
        for tensors_by_rank in (side for each in exchanges for side in each):
            if len(tensors_by_rank) != self.size():
                raise ValueError(f"jumar sim: {name} needs a tensor for each of the group's ranks")
        with self._on_group_stream(name, "collectives", [*tensors, *results]):
            for sent, received in exchanges:
                parts = self._all_to_all(name, _read(name, sent))
                for rank, (tensor, part) in enumerate(zip(received, parts, strict=True)):
                    if len(part) != (expected := 0 if tensor is None else tensor.nbytes):
                        raise RuntimeError(
                            f"jumar sim: in {name}, rank {rank} sent {len(part)} bytes where rank "
                            f"{self.rank()} expected {expected}"
                        )
                    if tensor is not None and not reduce:
                        _write(name, tensor, [part], None)
                if reduce and received[0] is not None:
                    _write(name, received[0], parts, reduce)
            # A future with a device records the current stream, for whoever waits for it.
            future: Any = torch.futures.Future(devices=[results[0].device])
            future.set_result(results)
        return self._work(future)

    def _in_background(
        self, tensors: list[Tensor], wait: Callable[[], Any], finish: Callable[[], None]
    ) -> dist.Work:
        """Lets the caller go on, because the peer may answer only after the caller's next step."""
        failures: list[Exception] = []
        arrival: Any = torch.futures.Future(devices=[tensors[0].device])

        def await_peer() -> None:
            try:
                wait()
            except Exception as failure:
                failures.append(failure)
            torch_npu.npu.set_device(tensors[0].device)
            arrival.set_result(None)

        def conclude(_: Any) -> list[Tensor]:
            if failures:
                raise failures[0]
            finish()
            return tensors

        work = self._work(arrival.then(conclude))
        threading.Thread(target=await_peer).start()
        return work

    def point_to_point(self, tensor: Tensor, peer: int, sending: bool) -> dist.Work:
        name = "torch.distributed.send" if sending else "torch.distributed.recv"
        with self._on_group_stream(name, "point to point", [tensor]) as stream:
            buffer = _read(name, [tensor])[0] if sending else _host_bytes(tensor.nbytes)
        # HCCL has no tags, and matches the messages between two ranks by their order.
        carried = (self.send if sending else self.recv)([buffer], peer, 0)

        def finish() -> None:
            if not sending:
                with torch_npu.npu.stream(stream):
                    _write(name, tensor, [buffer], None)
            torch_npu.npu.current_stream().wait_stream(stream)

        return self._in_background([tensor], carried.wait, finish)

    def end_batch(self, device: torch.device) -> dist.Work:
        futures, self.batch = [work.get_future() for work in self.batch or ()], None

        def finish() -> None:
            for future in futures:
                future.wait()

        # A future records the streams of only those devices that its value has a tensor on.
        marker = [torch.empty(1, device=device)]
        return self._in_background(marker, torch.futures.collect_all(futures).wait, finish)

    # torch_npu's Python calls the next three directly, and not through torch's operators.

    def batch_isend_irecv(
        self, kinds: list[str], tensors: list[Tensor], peers: list[int]
    ) -> dist.Work:
        self.batch = []
        for kind, tensor, peer in zip(kinds, tensors, peers, strict=True):
            self.point_to_point(tensor, peer, sending=kind == "isend")
        return self.end_batch(tensors[0].device)

    def allgather(self, outputs: list[list[Tensor]], inputs: list[Tensor]) -> dist.Work:
        exchanges = [Exchange([x] * self.size(), y) for x, y in zip(inputs, outputs, strict=True)]
        results = [tensor for by_rank in outputs for tensor in by_rank]
        return self.collective("torch.distributed.all_gather", exchanges, results)

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], options: Any) -> dist.Work:
        received = outputs[0] if self.rank() == options.rootRank else self.nothing()
        exchange = Exchange(self.only(options.rootRank, inputs[0]), received)
        return self.collective("torch.distributed.gather", [exchange], _present(received) or inputs)

    def nothing(self) -> list[Tensor | None]:
        return [None] * self.size()

    def only(self, rank: int, tensor: Tensor) -> list[Tensor | None]:
        if not 0 <= rank < self.size():
            raise ValueError(f"jumar sim: there is no rank {rank} among {self.size()}")
        return [tensor if other == rank else None for other in range(self.size())]
