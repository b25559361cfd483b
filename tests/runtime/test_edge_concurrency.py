"""Tasks, generators, daemon threads and signal handlers."""

import asyncio
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import jumar
import jumar.numpy as jnp
from jumar._operators import arguments
from jumar._runtime import backend
from jumar.torch import _devices, gelu, layer_norm, layer_norm_gelu
from tests.support.environments import python


def backend_in_use():
    with jumar.record() as launches:
        gelu(torch.ones(4))
        jnp.gelu(jnp.ones(4, device="cpu"))
    (name,) = {launch.backend for launch in launches}
    return name


def test_each_task_has_its_own_choice():
    async def task(name, turns):
        seen = set()
        with jumar.backend(name):
            for _ in range(turns):
                await asyncio.sleep(0)
                seen.add(backend_in_use())
        return seen, backend_in_use()

    async def both():
        return await asyncio.gather(task("sim", 2), task("reference", 4))

    assert asyncio.run(both()) == [({"sim"}, "cpu"), ({"reference"}, "cpu")]
    assert backend_in_use() == "cpu"


def test_a_task_keeps_the_choice_under_which_it_was_made():
    async def report():
        return backend_in_use()

    async def start():
        with jumar.backend("sim"):
            task = asyncio.create_task(report())
        return backend_in_use(), await task

    assert asyncio.run(start()) == ("cpu", "sim")


def suspended_in(name):
    def generate():
        with jumar.backend(name):
            yield

    generator = generate()
    next(generator)
    return generator


def test_generators_may_end_in_any_order_and_on_any_thread():
    first, second = suspended_in("sim"), suspended_in("reference")
    first.close()
    assert backend_in_use() == "reference"
    with ThreadPoolExecutor() as pool:
        pool.submit(second.close).result()
    assert backend_in_use() == "cpu"


def test_another_thread_can_ask_for_a_waiting_threads_choice():
    with jumar.backend("sim"), ThreadPoolExecutor() as pool:
        assert pool.submit(backend.name_in_thread, threading.get_ident()).result() == "sim"
        assert pool.submit(backend_in_use).result() == "cpu"


def test_a_compiled_function_is_guarded_on_the_choice():
    compiled = torch.compile(
        lambda x: x + len(backend.choice.name), backend="eager", fullgraph=True
    )
    for name in ("auto", "sim", "auto", "reference"):
        with jumar.backend(name):
            assert compiled(torch.zeros(1)).item() == len(name)


DAEMONS = """
import threading, jumar, jumar.numpy as jnp

def repeat(name, shape, work, started):
    x = jnp.ones(shape, device="cpu")
    with jumar.backend(name):
        while True:
            work(x)
            started.set()

for case in [
    ("auto", (64, 1024), lambda x: x + x),
    ("auto", (4, 4), lambda x: x.sum(0)),
    ("sim", (64, 1024), jnp.gelu),
]:
    started = threading.Event()
    threading.Thread(target=repeat, args=(*case, started), daemon=True).start()
    started.wait()
threading.Thread(target=repeat, args=("sim", (4096, 4096), jnp.gelu, started), daemon=True).start()
threading.Event().wait(0.1)
"""


def test_daemon_threads_may_be_in_kernels_at_exit():
    result = python("-c", DAEMONS)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.fixture(params=[ValueError, TypeError, TimeoutError])
def alarm_error(request):
    def handler(*_):
        raise request.param("time is up")

    previous = signal.signal(signal.SIGALRM, handler)
    yield request.param
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


def test_a_handlers_exception_ends_a_simulated_call(alarm_error):
    x = torch.ones(4096).expand(8192, 4096)
    with jumar.backend("sim"), jumar.record() as launches:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(alarm_error, match="time is up"):
            layer_norm_gelu(x, 4096)
    assert not launches


def interrupted_once(function):
    pending = [signal.SIGALRM]

    def interrupted(*args):
        if pending:
            signal.raise_signal(pending.pop())
        return function(*args)

    return interrupted


def test_a_handlers_exception_is_not_taken_for_a_bad_argument(alarm_error, monkeypatch):
    monkeypatch.setattr(arguments, "_real", interrupted_once(arguments._real))
    with pytest.raises(alarm_error, match="time is up"):
        layer_norm(torch.ones(4), 4, eps=0.0123)


def test_a_handlers_exception_is_not_taken_for_a_devices_refusal(alarm_error, monkeypatch):
    monkeypatch.setitem(_devices._ACCELERATORS, "meta", interrupted_once(lambda *_: None))
    with pytest.raises(alarm_error, match="time is up"):
        gelu(torch.ones(4, device="meta"))
