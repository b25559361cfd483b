"""The fixtures that the tests share, and the rules that choose which tests a suite runs."""

from tests.support import environments  # isort: skip (it must come before torch and jumar)

import gc
import os

import hypothesis
import pytest
import torch
from hypothesis.internal.conjecture import providers

import jumar
from jumar import _core
from jumar._tools.timing.tuning_file import text_of
from tests.support.sampling import mark_the_rest_slow
from tests.support.strategy_cases import SMALL_CHIP
from tests.support.suite_table import CURRENT_SUITE, DEVICE_FOLDERS, SUITES, device_suites_with

_SUITE = SUITES[CURRENT_SUITE]
_IS_HOST = CURRENT_SUITE == "host"
collect_ignore = DEVICE_FOLDERS if _IS_HOST else []

# The longest files start first, so that the workers finish together.
_FIRST_FILES = [
    "programs",
    "cuda_build",
    "new_project",
    "mindspore",
    "compile_backend",
]
_BACKENDS = {None: ["cpu", "sim"], "cuda": ["cuda"]}

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules are imported, and so its examples
# would change with every edit, and with the order of the tests.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(autouse=True)
def _fresh_state():
    """Seeds torch, and undoes what the test sets for the whole process."""
    level, chip, threads = _core.simd_level(), _core.simulated_chip(), torch.get_num_threads()
    torch.manual_seed(0)
    yield
    _core.set_simd_level(level)
    _core.set_simulated_chip(*chip)
    _core.activate_tuning(text_of({}))
    torch.set_num_threads(threads)


@pytest.fixture(params=_BACKENDS.get(environments.FRAMEWORK_ON_DEVICE, ["ascend"]))
def backend(request, monkeypatch):
    """Runs the test on each kernel back end, and fails it if nothing or anything else ran."""
    if environments.FRAMEWORK_ON_DEVICE == "torch_npu":
        from tests.device.detour import take_calls_to

        take_calls_to("npu", monkeypatch)
    elif request.param == "cuda":
        from tests.device.cuda.detour import take_calls_to_cuda

        take_calls_to_cuda(monkeypatch)
    with (
        jumar.backend("sim" if request.param == "sim" else "auto"),
        jumar.record() as launches,
    ):
        yield request.param
    assert {launch.backend for launch in launches} == {request.param}


@pytest.fixture(params=_core.simd_levels())
def simd_level(request):
    """Runs the test on each instruction set of the CPU kernels that this machine has."""
    _core.set_simd_level(request.param)
    return request.param


@pytest.fixture
def small_machine():
    """Gives the test few cores and a small UB, so that small shapes reach every strategy."""
    _core.set_simulated_chip(*SMALL_CHIP)
    torch.set_num_threads(2)


@pytest.fixture
def mindspore_directory(tmp_path_factory, monkeypatch):
    """MindSpore writes a file into the working directory whenever a graph fails to compile."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


def pytest_sessionstart(session):
    """Tells whoever names a device's test to a plain `pytest` how to run it."""
    for argument in session.config.args if _IS_HOST else ():
        path = (session.config.invocation_params.dir / argument.split("::")[0]).resolve()
        if any(map(path.is_relative_to, DEVICE_FOLDERS)):
            commands = (f"python -m tests.suites {n} {argument}" for n in device_suites_with(path))
            raise pytest.UsageError("This needs a device. Run one of:\n" + "\n".join(commands))


def _repeats_another_case(item):
    """Only the CPU kernels have SIMD levels, so on another back end one level is enough."""
    parameters = getattr(item, "callspec", None) and item.callspec.params
    if not parameters or parameters.get("backend", "cpu") == "cpu":
        return False
    return parameters.get("simd_level", _core.simd_level()) != _core.simd_level()


def _runs_on_this_device(item):
    if item.get_closest_marker("host_memory"):
        return False
    if item.get_closest_marker("simulated_only") and "JUMAR_SIM" not in os.environ:
        return False
    if item.get_closest_marker("slow") and not _SUITE.has_slow_tests:
        return False
    # A test of the operators reaches the device only through the `backend` fixture.
    return item.path.parent.name != "operators" or "backend" in item.fixturenames


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not _repeats_another_case(item)]
    for item in items:
        # CUDA's threads are slow on the host, so the operators' tests run fewer cases there.
        if environments.CUDA_ON_HOST and item.path.parent.name == "operators":
            item.add_marker("slow" if item.path.name == "test_properties.py" else "sampled")
    mark_the_rest_slow(items)
    if not _IS_HOST:
        items[:] = filter(_runs_on_this_device, items)
    for item in items if _SUITE.is_slow else ():
        item.add_marker("slow")
    places = {f"test_{name}.py": place for place, name in enumerate(_FIRST_FILES)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


def pytest_collection_finish():
    """The frameworks' millions of objects would be searched again by every full collection."""
    gc.freeze()


def pytest_sessionfinish(session):
    """Fails a suite that skips a test, because a skip would hide a missing dependency.

    The host's suite may use `skipif`, for a feature that an older supported framework lacks.
    """
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    for report in reporter.stats.get("skipped", ()) if reporter else ():
        if not (_IS_HOST and "skipif" in report.keywords):
            reporter.write_line(f"\nThe suite fails, because it skipped {report.nodeid}.")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
