"""Swapped models on two gloo ranks. This file is also the program that the ranks run."""

import copy
import os
import sys

import torch
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Replicate, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    RowwiseParallel,
    SequenceParallel,
    parallelize_module,
)
from transformers.models.llama.modeling_llama import LlamaRMSNorm

import jumar
from tests.support import ROOT
from tests.support.environments import python

FORWARD = ["layer_norm", "layer_norm_gelu", "rms_norm"]


def network():
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.LayerNorm(8), nn.Linear(8, 16), nn.Linear(16, 8)),
        nn.Sequential(nn.LayerNorm(8), nn.GELU()),
        LlamaRMSNorm(8),
    )
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return model, torch.randn(4, 6, 8)


def whole(tensor):
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def step(model, x):
    (y := model(x)).pow(3).mean().backward()
    return whole(y), [whole(parameter.grad) for parameter in model.parameters()]


def check(name, model, x, expected, ops=FORWARD):
    for choice, backend in (("auto", "cpu"), ("sim", "sim")):
        model.zero_grad()
        with jumar.backend(choice), jumar.record() as launches:
            results = step(model, x)
        torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-4, msg=lambda m: name + m)
        every_op = ops + [f"{op}_backward" for op in reversed(ops)]
        assert [(each.op, each.backend) for each in launches] == [(op, backend) for op in every_op]


def data_parallel(mesh):
    model, x = network()
    y, gradients = step(copy.deepcopy(model), x)
    own = slice(2 * mesh.get_rank(), 2 * mesh.get_rank() + 2)
    for wrap in (nn.parallel.DistributedDataParallel, lambda m: fully_shard(m, mesh=mesh)):
        for swaps_first in (True, False):
            twin = copy.deepcopy(model)
            if swaps_first:
                jumar.swap(twin)
            twin = wrap(twin)
            jumar.swap(twin, example_inputs=x[own])
            check(type(twin).__name__, twin, x[own], (y[own], gradients))


def a_norm_that_is_sharded_by_itself(mesh):
    model, x = network()
    for swaps_first in (True, False):
        norm = copy.deepcopy(model[4])
        expected = step(copy.deepcopy(norm), x)
        if swaps_first:
            jumar.swap(norm)
        fully_shard(norm, mesh=mesh)
        jumar.swap(norm)
        check("a norm under FSDP", norm, x, expected, ["rms_norm"])


def sequence_parallel(mesh):
    model, x = network()
    expected = step(copy.deepcopy(model), x)
    plan = {
        "1": ColwiseParallel(input_layouts=Shard(1)),
        "2": RowwiseParallel(output_layouts=Shard(1)),
        **{name: SequenceParallel() for name in ("0", "3.0", "4")},
    }
    parallelize_module(model, mesh, plan)
    x = distribute_tensor(x, mesh, [Shard(1)])
    assert len(jumar.swap(model, example_inputs=x).ran) == 3
    check("sequence parallel", model, x, expected, ["layer_norm", "layer_norm", "rms_norm"])


def functions_of_any_placement(mesh):
    torch.manual_seed(0)
    tensors = torch.randn(3, 5, 8), torch.randn(3, 5, 8), torch.randn(8)

    def results(x, residual, weight):
        leaves = [tensor.detach().requires_grad_() for tensor in (x, residual, weight)]
        y, total = jumar.torch.add_rms_norm(*leaves[:2], 8, leaves[2])
        y = jumar.torch.softmax(jumar.torch.gelu(y * total), 1)
        return list(map(whole, [y, *torch.autograd.grad(y.pow(3).sum(), leaves)]))

    for placement in (Shard(0), Shard(1), Shard(2), Replicate()):
        places = [placement], [Shard(0)], [Replicate()]
        with jumar.record() as launches:
            found = results(*map(distribute_tensor, tensors, [mesh] * 3, places))
        torch.testing.assert_close(found, results(*tensors))
        assert [launch.backend for launch in launches] == ["cpu"] * 6


def work(rank, store):
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    data_parallel(mesh)
    a_norm_that_is_sharded_by_itself(mesh)
    sequence_parallel(mesh)
    functions_of_any_placement(mesh)
    distributed.barrier()
    distributed.destroy_process_group()


def test_two_ranks_give_the_results_of_one_process(tmp_path):
    variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    result = python("-m", __name__, tmp_path / "store", env=variables, cwd=ROOT)
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    torch.multiprocessing.spawn(work, (sys.argv[1],), nprocs=2)
