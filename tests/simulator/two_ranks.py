"""torchrun starts this on two simulated NPUs. Its argument says how the group is made."""

import os
import sys

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

import jumar

RANK = int(os.environ["RANK"])
PEER = 1 - RANK
STEPS = 5


def start(way):
    torch.npu.set_device(RANK)
    if way == "transfer_to_npu":
        from torch_npu.contrib import transfer_to_npu  # noqa: F401

        # torch's broadcast now takes the tensors for CUDA's, and asks for the GPU's capability.
        os.environ["TORCH_NPU_DEVICE_CAPABILITY"] = "8.0"
        dist.init_process_group("nccl")
    elif way == "default":
        dist.init_process_group()
    elif way == "both_devices":
        dist.init_process_group("cpu:gloo,npu:hccl", device_id=torch.device("npu", RANK))
    elif way == "hccl":
        dist.init_process_group("hccl")
    return init_device_mesh("npu", (2,))


def network():
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.Linear(8, 16), nn.LayerNorm(16), nn.Tanh()),
        *(nn.Linear(16, 15), nn.RMSNorm(15, eps=1e-6), nn.Linear(15, 2)),
    )


def train(model, x, target):
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.5), []
    for _ in range(STEPS):
        loss = nn.functional.mse_loss(model(x), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def training_follows_one_process(mesh):
    def sharded(model):
        for layer in (model[0], model[1], model[3], model):
            fully_shard(layer, mesh=mesh)
        return model

    def replicated(model):
        with torch.no_grad():
            model[0].bias += RANK  # DDP must replace this with the first rank's.
        return nn.parallel.DistributedDataParallel(model, device_ids=[RANK])

    plain, x, target = network(), torch.randn(12, 8), torch.randn(12, 2)
    expected = train(plain, x, target)
    assert expected[-1] < 0.8 * expected[0]
    for wrap in (replicated, sharded):
        model = network().npu()
        assert len(jumar.swap(model).swapped) == 2
        with jumar.record() as launches:
            losses = train(wrap(model), x.chunk(2)[RANK].npu(), target.chunk(2)[RANK].npu())
        dist.all_reduce(losses, dist.ReduceOp.AVG)
        torch.testing.assert_close(losses.cpu(), expected)
        ops = ["layer_norm", "rms_norm", "rms_norm_backward", "layer_norm_backward"] * STEPS
        assert [(each.op, each.backend) for each in launches] == [(op, "ascend") for op in ops]


def own(*by_rank, dtype=torch.float32):
    return torch.tensor(by_rank[RANK], dtype=dtype).npu()


def zeros(*sizes):
    return [torch.zeros(size).npu() for size in sizes]


def collectives(async_op):
    def call(function, *arguments):
        work = function(*arguments, async_op=async_op)
        if async_op:
            work.wait()

    reductions = {"SUM": [5, 12], "AVG": [2.5, 6], "PRODUCT": [6, 35], "MIN": [2, 5], "MAX": [3, 7]}
    for name, expected in reductions.items():
        x = own([2, 7], [3, 5], dtype=torch.bfloat16)
        call(dist.all_reduce, x, getattr(dist.ReduceOp, name))
        assert x.tolist() == expected
    call(dist.reduce, x := own(2, 3, dtype=torch.int64), 1)
    assert x.item() == [2, 5][RANK]
    call(dist.broadcast, x := own([True], [False], dtype=torch.bool), 1)
    assert x.tolist() == [False]
    call(dist.all_gather, parts := zeros(1, 2), own([1], [2, 3]))
    assert [part.tolist() for part in parts] == [[1], [2, 3]]
    call(dist.all_gather_into_tensor, x := zeros(4)[0], own([1, 2], [3, 4]))
    assert x.tolist() == [1, 2, 3, 4]
    call(dist.reduce_scatter_tensor, x := zeros(1)[0], own([1, 2], [30, 40]))
    assert x.item() == [31, 42][RANK]
    call(dist.reduce_scatter, x, list(own([5, 6], [70, 80]).split(1)))
    assert x.item() == [75, 86][RANK]
    call(dist.scatter, x, list(own([8, 9], []).split(1)) if RANK == 0 else None, 0)
    assert x.item() == [8, 9][RANK]
    parts = zeros(1, 1)
    call(dist.gather, own([4], [5]), parts if RANK == 1 else None, 1)
    assert [part.item() for part in parts] == [[0, 0], [4, 5]][RANK]
    call(dist.all_to_all, parts, list(own([1, 2], [3, 4]).split(1)))
    assert [part.item() for part in parts] == [[1, 3], [2, 4]][RANK]
    rows_in, rows_out = [[1, 2], [0, 1]][RANK], [[1, 0], [2, 1]][RANK]
    call(
        dist.all_to_all_single, x := zeros(sum(rows_out))[0], own([1, 2, 3], [4]), rows_out, rows_in
    )
    assert x.tolist() == [[1], [2, 3, 4]][RANK]
    call(dist.barrier)


def messages():
    first, second = zeros(2, 2)
    # Both ranks receive first, which must not block them.
    works = [dist.irecv(first, PEER), dist.isend(own([1, 2], [3, 4]), PEER)]
    batch = dist.P2POp(dist.irecv, second, PEER), dist.P2POp(dist.isend, own([5, 6], [7, 8]), PEER)
    for work in works + dist.batch_isend_irecv(list(batch)):
        work.wait()
    assert torch.cat((first, second)).tolist() == [[3, 4, 7, 8], [1, 2, 5, 6]][RANK]
    (dist.send if RANK == 0 else dist.recv)(first, PEER)
    assert first.tolist() == [3, 4]
    dist.all_gather_object(objects := [None, None], {"rank": RANK})
    assert objects == [{"rank": 0}, {"rank": 1}]


def subgroups_and_dtensors(mesh):
    alone = [dist.new_group([rank]) for rank in range(2)][RANK]
    dist.all_reduce(x := own([1, 2], [3, 4]), group=alone)
    assert x.tolist() == [[1, 2], [3, 4]][RANK]
    partial = DTensor.from_local(x, mesh, [Partial("max")])
    assert partial.redistribute(mesh, [Replicate()]).to_local().tolist() == [3, 4]
    assert partial.redistribute(mesh, [Shard(0)]).full_tensor().tolist() == [3, 4]


def mistakes_are_exposed():
    work = dist.all_reduce(x := own([1], [2]), async_op=True)
    with pytest.raises(RuntimeError, match=r"missing wait: .*all_reduce.* may still be writing"):
        x.neg()
    assert work.is_completed()
    assert x.neg().item() == -3
    with pytest.raises(RuntimeError, match="in another collective"):
        dist.all_reduce(x) if RANK == 0 else dist.broadcast(x, 0)
    with pytest.raises(RuntimeError, match=f"rank {PEER} sent {4 + 4 * PEER} bytes"):
        dist.all_reduce(own([1], [2, 3]))
    with pytest.raises(NotImplementedError, match=r"all_reduce with ReduceOp\.BAND is not simul"):
        dist.all_reduce(x.int(), dist.ReduceOp.BAND)
    with pytest.raises(NotImplementedError, match="get_hccl_comm_name is not simulated"):
        dist.group.WORLD._get_backend(x.device).get_hccl_comm_name(RANK)


if __name__ == "__main__":
    mesh = start(sys.argv[1])
    training_follows_one_process(mesh)
    collectives(async_op=False)
    collectives(async_op=True)
    messages()
    subgroups_and_dtensors(mesh)
    mistakes_are_exposed()
    dist.destroy_process_group()
    print("all agreed")
