"""Compares one of torch_npu's operators with a reference that torch differentiates in float64."""

import torch

# Half results are rounded once, but their gradients also inherit the rounding of saved results.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def assert_matches(function, reference, *shapes, dtype=torch.float32, gradients=True):
    """Both take tensors of these shapes, and return a tensor or a tuple of them."""
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    outcomes = []
    for call, move in ((function, lambda x: x.npu()), (reference, torch.Tensor.double)):
        tensors = [move(x).requires_grad_(gradients) for x in inputs]
        results = call(*tensors)
        results = list(results) if isinstance(results, tuple) else [results]
        assert results[0].dtype == tensors[0].dtype
        if gradients:
            generator = torch.Generator().manual_seed(1)
            grads = [move(torch.randn(y.shape, generator=generator).to(dtype)) for y in results]
            wanted = [(y, dy) for y, dy in zip(results, grads, strict=True) if y.requires_grad]
            ys, dys = zip(*wanted, strict=True)
            results += torch.autograd.grad(ys, tensors, dys)
        outcomes.append([y.detach().cpu().double() for y in results])
    torch.testing.assert_close(*outcomes, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])
