"""A swapped loss, with or without its head, gives the unswapped model's results."""

import copy
import pickle
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import jumar
from tests.swap.sites import (
    VOCABULARY,
    assert_as_accurate,
    causal,
    compare,
    double,
    kernels,
    swapped,
    trained,
    under_autocast,
    wrap_forward,
)

FUSED = "linear_cross_entropy"


def fused(model):
    return swapped(model, fuse_loss=True)


def gradients(model):
    return [parameter.grad for parameter in model.parameters()]


def times_fused(model, ids, run=trained):
    return compare(model, fused(model), ids, run=run)[FUSED]


HEADS = {
    "plain": ("llama", {}),
    "tied": ("llama", {"tie_word_embeddings": True}),
    "multiplied": ("cohere", {"logit_scale": 0.3}),
    "divided": ("granite", {"logits_scaling": 3.0}),
    "softcapped": ("gemma2", {"final_logit_softcapping": 1.5}),
    "biased": ("phi", {}),
}


@pytest.mark.sampled
@pytest.mark.parametrize("head", HEADS)
def test_the_loss_the_logits_and_the_gradients_are_the_models(backend, head):
    architecture, settings = HEADS[head]
    model, ids = causal(architecture, **settings)
    if head == "biased":
        nn.init.normal_(model.lm_head.bias)
        # The softmax cancels this bias, so its gradient is only noise.
        model.model.layers[0].self_attn.k_proj.bias.requires_grad_(False)
    assert times_fused(model, ids) == 1


ARGUMENTS = {
    "a count": {"num_items_in_batch": 20},
    "a count in a tensor": {"num_items_in_batch": torch.tensor(20)},
    "shifted labels": {"shift_labels": torch.tensor([[4, -100, 5, 6, 7], [8, 9, -100, -100, 3]])},
    "another ignored label": {"labels": torch.tensor([[4, 7, 5, 7, 6]] * 2), "ignore_index": 7},
    "the last logits": {"logits_to_keep": 2, "labels": torch.tensor([[4, 5], [6, 7]])},
}


@pytest.mark.sampled
@pytest.mark.parametrize("name", ARGUMENTS)
def test_the_arguments_of_the_loss_apply(backend, name):
    assert times_fused(*causal(), partial(trained, **ARGUMENTS[name])) == 1


@pytest.mark.parametrize("fuse_loss", [False, True])
def test_a_label_out_of_range_is_an_error(fuse_loss):
    model, ids = causal()
    for each in (model, swapped(model, fuse_loss=fuse_loss)):
        with pytest.raises(IndexError):
            each(ids, labels=torch.full_like(ids, VOCABULARY))


@pytest.mark.parametrize("fuse_loss", [False, True])
def test_the_logits_may_change_in_place_before_the_backward_pass(fuse_loss):
    model, ids = causal()
    twin = swapped(model, fuse_loss=fuse_loss)
    for each in (model, twin):
        output = each(ids, labels=ids)
        output.logits.detach().div_(0.7)
        output.loss.backward()
    torch.testing.assert_close(gradients(twin), gradients(model))


def test_logits_that_nothing_reads_are_never_computed():
    model, ids = causal("gemma2")
    twin = fused(model)
    with torch.profiler.profile(record_shapes=True) as profile, torch.autocast("cpu"):
        output = twin(ids, labels=ids)
        # accelerate converts every output in this way.
        assert output.logits.float().shape == (*ids.shape, VOCABULARY)
    products = [event for event in profile.events() if event.name == "aten::mm"]
    assert sum(event.input_shapes[1] == [16, VOCABULARY] for event in products) == 1


READINGS = {
    "values": lambda logits, ids: logits + 0,
    "a loss": lambda logits, ids: functional.cross_entropy(logits.flatten(0, 1), ids.flatten()),
    "a slice": lambda logits, ids: logits[:, 1:].contiguous().float(),
    "numpy": lambda logits, ids: torch.from_numpy(logits.detach().numpy()),
    "a list": lambda logits, ids: torch.tensor(logits.tolist()),
    "a pickle": lambda logits, ids: pickle.loads(pickle.dumps(logits)),
    "a concatenation": lambda logits, ids: torch.cat([logits, logits]),
    "in place": lambda logits, ids: (logits[0].zero_(), logits)[1],
    "our operator": lambda logits, ids: jumar.torch.softmax(logits, -1),
}


@pytest.mark.parametrize("reading", READINGS)
def test_logits_read_after_a_step_are_those_from_before_it(reading):
    def run(model, ids):
        output = model(ids, labels=ids)
        output.loss.backward()
        torch.optim.SGD(model.parameters(), lr=1.0).step()
        return [READINGS[reading](output.logits, ids)]

    assert times_fused(*causal("granite", logits_scaling=3.0), run) == 1


class Square(torch.autograd.Function):
    """Autograd links this to its input without asking the input's class."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, dy):
        return 2 * ctx.saved_tensors[0] * dy


@pytest.mark.parametrize("square", [torch.square, Square.apply], ids=["torch's", "custom"])
@pytest.mark.parametrize("head", ["tied", "softcapped"])
def test_logits_can_feed_a_second_loss(head, square):
    def run(model, ids):
        output = model(ids, labels=ids)
        (output.loss + square(output.logits).mean()).backward()
        return gradients(model)

    architecture, settings = HEADS[head]
    assert times_fused(*causal(architecture, **settings), run) == 1


def test_asking_for_the_gradient_of_bypassed_logits_is_an_error():
    model, ids = causal()
    with pytest.raises(RuntimeError, match="fuse_loss"):
        fused(model)(ids, labels=ids).logits.retain_grad()


def test_without_labels_the_logits_are_ordinary():
    def run(model, ids):
        logits = model(ids).logits
        assert type(logits) is torch.Tensor
        logits.retain_grad()
        functional.cross_entropy(logits.flatten(0, 1), ids.flatten()).backward()
        return [logits, logits.grad, *gradients(model)]

    assert times_fused(*causal(), run) == 0


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_evaluation_is_fused_too(mode):
    def run(model, ids):
        with mode():
            first, second = (model(ids, labels=ids, return_dict=False) for _ in range(2))
            inside = first[1].clone()
        assert not second[1].requires_grad
        return [first[0], inside, second[1].clone()]

    assert times_fused(*causal("gemma2"), run) == 2


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_autocast_gives_the_same_dtypes_and_accuracy(backend, dtype):
    model, ids = causal("granite", logits_scaling=3.0)
    with jumar.record() as launches:
        found = under_autocast(dtype, fused(model), ids)
    assert_as_accurate(found, under_autocast(dtype, model, ids), trained(model, ids))
    assert FUSED in kernels(launches)


def test_gradients_accumulate(backend):
    def run(model, ids):
        first, second = (model(row, labels=row).loss for row in ids.split(1))
        (first / 3).backward(retain_graph=True)
        (second * 5 + first).backward()
        return gradients(model)

    assert times_fused(*causal(tie_word_embeddings=True), run) == 2


def test_a_second_derivative_is_right():
    def run(model, ids):
        loss = model(ids, labels=ids).loss
        (first,) = torch.autograd.grad(loss, model.lm_head.weight, create_graph=True)
        first.square().sum().backward()
        return gradients(model)

    assert times_fused(*causal(attn_implementation="eager", tie_word_embeddings=True), run) == 1


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_may_hold_the_head_and_the_loss(use_reentrant):
    def run(model, ids):
        def step(x):
            return model(inputs_embeds=x, labels=ids, use_cache=False).to_tuple()

        loss, logits = checkpoint(step, model.model.embed_tokens(ids), use_reentrant=use_reentrant)
        (loss + logits.square().mean()).backward()
        return [loss, logits, *gradients(model)]

    assert times_fused(*causal("gemma2"), run) == 2


def test_a_frozen_head_gets_no_gradient(backend):
    model, ids = causal()
    model.lm_head.requires_grad_(False)
    assert times_fused(model, ids) == 1


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def test_a_wrapper_that_outlives_restore_runs_the_models_own_code():
    model, ids = causal()
    twin = fused(model)
    wrapped = [layer for layer in twin.modules() if "forward" in vars(type(layer))]
    for layer in wrapped:
        layer.forward = partial(type(layer).forward, layer)
    jumar.restore(twin)
    with jumar.record() as launches:
        output = twin(ids, labels=ids)
    assert (launches, type(output.logits)) == ([], torch.Tensor)
    assert torch.equal(output.loss, model(ids, labels=ids).loss)


OBSTACLES = {
    "a hook": (lambda head: head.register_forward_hook(double), "hooks or a wrapper"),
    "a wrapper": (wrap_forward, "hooks or a wrapper"),
    "a subclass": (lambda head: setattr(head, "__class__", Doubled), "is a Doubled"),
}


@pytest.mark.parametrize("swaps_first", [True, False])
@pytest.mark.parametrize("name", OBSTACLES)
def test_a_head_that_cannot_be_fused_is_called(name, swaps_first):
    (change, reason), (model, ids) = OBSTACLES[name], causal()
    twin = fused(model) if swaps_first else copy.deepcopy(model)
    change(model.lm_head)
    change(twin.lm_head)
    if not swaps_first:
        report = jumar.swap(twin, fuse_loss=True)
        assert (report.losses, report.fused_losses) == (("",), ())
        assert reason in report.left[""]
    ran = compare(model, twin, ids, run=trained)
    assert (ran[FUSED], ran["cross_entropy"]) == (0, 1)


def test_an_excluded_head_is_reported():
    report = jumar.swap(causal()[0], fuse_loss=True, exclude=["lm_head"])
    assert report.left == {"": "has a head that is excluded"}


def test_a_second_swap_adds_the_head():
    model, ids = causal()
    twin = swapped(model)
    assert jumar.swap(twin, fuse_loss=True).fused_losses == ("",)
    assert compare(model, twin, ids, run=trained)[FUSED] == 1


def test_a_loss_of_another_kind_is_given_ordinary_logits():
    def squares(logits, **_):
        # An extension's kernel would read the tensor's memory.
        assert type(logits) is torch.Tensor
        return logits.square().mean()

    model, ids = causal()
    twin = fused(model)
    model.loss_function = twin.loss_function = squares
    assert not compare(model, twin, ids, run=trained)["cross_entropy"]
