"""The fused loss under `jumar run`, DDP and FSDP2.

This file is also the program that two gloo ranks run.
"""

import copy
import sys
from functools import partial

import pytest
import torch
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import init_device_mesh

import jumar
from tests.support import ROOT
from tests.support.environments import run
from tests.swap.sites import (
    causal,
    compare,
)
from tests.swap.test_distributed import whole
from tests.swap.test_fused_loss import FUSED, fused, gradients

SCRIPT = """
import torch, jumar

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.head = torch.nn.LayerNorm(8), torch.nn.Linear(8, 6)

    def forward(self, x, labels):
        hidden = self.norm(x)
        return torch.nn.functional.cross_entropy(self.head(hidden), labels)

model, inputs = Model(), (torch.randn(2, 8), torch.tensor([1, 2]))
expected = torch.nn.functional.cross_entropy(
    torch.layer_norm(inputs[0], [8]) @ model.head.weight.T + model.head.bias, inputs[1]
)
torch.testing.assert_close(model(*inputs), expected)
with jumar.record() as launches:
    torch.testing.assert_close(model(*inputs), expected)
print("linear_cross_entropy" in [launch.op for launch in launches])
"""


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("--fuse-loss",), ()], ids=["with", "without"])
def test_jumar_run_fuses_the_head_when_asked(tmp_path, flags):
    (tmp_path / "script.py").write_text(SCRIPT)
    result = run(sys.executable, "-m", "jumar", "run", *flags, "script.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [str(bool(flags))]


def sharded(model, mesh, parts=(), **options):
    for layer in (*model.model.layers, *map(model.get_submodule, parts)):
        fully_shard(layer, mesh=mesh)
    return fully_shard(model, mesh=mesh, **options)


def two_steps(model, ids):
    """The first step reads its logits only after the update, and the second trains on them."""
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    first = model(ids, labels=ids, use_cache=False)
    first.loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    second = model(ids, labels=ids, use_cache=False)
    (second.loss + second.logits.square().mean()).backward()
    return [first.loss, first.logits, second.loss, *map(whole, gradients(model))]


def work(rank, store):
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    mesh, ddp = init_device_mesh("cpu", (2,)), nn.parallel.DistributedDataParallel
    wrappers = {
        "DDP": (ddp, 2),
        "DDP that searches the graph": (partial(ddp, find_unused_parameters=True), 2),
        "FSDP2": (partial(sharded, mesh=mesh), 2),
        "FSDP2 that frees the head": (partial(sharded, mesh=mesh, reshard_after_forward=True), 2),
        "FSDP2 with a head of its own": (partial(sharded, mesh=mesh, parts=["lm_head"]), 0),
    }
    for name, (wrap, count) in wrappers.items():
        for swaps_first in (True, False):
            print(name, swaps_first, file=sys.stderr)
            torch.manual_seed(0)
            model, ids = causal("gemma2", tie_word_embeddings=count > 0)
            twin = wrap(fused(model) if swaps_first else copy.deepcopy(model))
            if not swaps_first:
                jumar.swap(twin, fuse_loss=True)
            ran = compare(wrap(model), twin, ids[rank : rank + 1], run=two_steps)
            assert (ran[FUSED], ran["cross_entropy"], ran["geglu"]) == (count, 2, 2), ran
    distributed.barrier()
    distributed.destroy_process_group()


@pytest.mark.slow
def test_two_ranks_train_as_they_do_without_the_swap(tmp_path):
    store = tmp_path / "store"
    result = run(sys.executable, "-m", __name__, store, cwd=ROOT, GLOO_SOCKET_IFNAME="lo")
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    torch.multiprocessing.spawn(work, (sys.argv[1],), nprocs=2)
