from tests.support import environments  # isort: skip (it must come before torch and jumar)

import gc

import hypothesis
import pytest
import torch
from hypothesis.internal.conjecture import providers

import jumar
from jumar import _core
from jumar._tools.timing.tuning_file import text_of
from tests.support.sampling import mark_the_rest_slow
from tests.support.strategy_cases import SMALL_CHIP

# test_device.py runs these, each framework's in a process of its own.
collect_ignore = (
    []
    if environments.FRAMEWORK_ON_DEVICE
    else [f"device/{name}" for name in ("cuda", "mindspore", "numpy", "torch_npu")]
)

# The longest files start first, so that the workers finish together, and so that only one of them
# waits for the device build.
_FIRST_FILES = [
    *("device", "cuda", "cuda_build", "sanitizers", "new_project", "mindspore", "compile_backend")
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
    _core.set_simd_level(request.param)
    return request.param


@pytest.fixture
def small_machine():
    _core.set_simulated_chip(*SMALL_CHIP)
    torch.set_num_threads(2)


@pytest.fixture
def mindspore_directory(tmp_path_factory, monkeypatch):
    """MindSpore writes a file into the working directory whenever a graph fails to compile."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def repeats(item):
        """The Ascend C kernels have no SIMD level, so one run of such a test on them is enough."""
        parameters = getattr(item, "callspec", None) and item.callspec.params
        if not parameters or parameters.get("backend", "cpu") == "cpu":
            return False
        return parameters.get("simd_level", _core.simd_level()) != _core.simd_level()

    items[:] = [item for item in items if not repeats(item)]
    for item in items:
        # Threads are slow on the host. The strategies' own tests keep their cases.
        if environments.CUDA_ON_HOST and item.path.parent.name != "cuda":
            item.add_marker("slow" if item.path.name == "test_properties.py" else "sampled")
    mark_the_rest_slow(items)
    places = {f"test_{name}.py": place for place, name in enumerate(_FIRST_FILES)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


def pytest_collection_finish():
    """The frameworks' millions of objects would be searched again by every full collection."""
    gc.freeze()
