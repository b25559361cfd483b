import os

# Before jumar is imported: the tests choose their own back ends.
os.environ.pop("JUMAR_BACKEND", None)

import hypothesis
import pytest
import torch

import jumar
from jumar import _core

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _fresh_state():
    level, chip, threads = _core.simd_level(), _core.simulated_chip(), torch.get_num_threads()
    torch.manual_seed(0)
    yield
    _core.set_simd_level(level)
    _core.set_simulated_chip(*chip)
    torch.set_num_threads(threads)


@pytest.fixture(params=["cpu", "sim"])
def backend(request):
    """Runs the test on each kernel back end, and fails it if nothing or anything else ran."""
    with (
        jumar.backend("auto" if request.param == "cpu" else "sim"),
        jumar.record() as launches,
    ):
        yield request.param
    assert {launch.backend for launch in launches} == {request.param}


@pytest.fixture(params=_core.simd_levels())
def simd_level(request):
    _core.set_simd_level(request.param)
    return request.param


@pytest.fixture
def mindspore_directory(tmp_path_factory, monkeypatch):
    """MindSpore writes a file into the working directory whenever a graph fails to compile."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
