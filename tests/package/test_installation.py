"""The last commit, installed into empty environments outside the checkout."""

import shutil
import sys
import zipfile

import pytest

from tests.support import ROOT
from tests.support.environments import run
from tests.support.pages import snippets

pytestmark = pytest.mark.slow
PAGES = {
    "numpy": "docs/reference/numpy.md",
    "torch": "README.md",
    "mindspore": "docs/reference/frameworks.md",
}


def succeeds(*command, cwd):
    result = run(*command, cwd=cwd, PYTHONPATH=None, JUMAR_CACHE_DIR=cwd / "cache")
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def install_and_use(folder, python, requirements, framework):
    succeeds(python, "-m", "venv", "venv", cwd=folder)
    binaries = folder / "venv" / "bin"
    succeeds(binaries / "pip", "install", "--no-compile", *requirements, cwd=folder)
    installed = {path.name for path in folder.glob("venv/lib/*/site-packages/*")}
    assert installed & {"torch", "mindspore"} == {framework} - {"numpy"}
    for command in ("doctor", "check", "profile layer_norm 64x768"):
        succeeds(binaries / "jumar", *command.split(), cwd=folder)
    for name in {"numpy", framework}:
        script = next(text for text in snippets(ROOT / PAGES[name]) if f"jumar.{name}" in text)
        succeeds(binaries / "python", "-c", script, cwd=folder)
    shutil.rmtree(folder / "venv")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel is built from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    succeeds("git", "clone", ROOT, "源码 clone", cwd=folder)
    succeeds(sys.executable, "-m", "build", "--outdir", ".", "源码 clone", cwd=folder)
    shutil.rmtree(folder / "源码 clone")
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    assert {"jumar/py.typed", "jumar/_core.pyi"} <= set(zipfile.ZipFile(wheel).namelist())
    return wheel, sdist


@pytest.mark.parametrize(
    ("framework", "others"),
    [
        ("numpy", "numpy==1.23.* ml_dtypes==0.4.0 rich==13.0.0"),
        ("numpy", "numpy>=2"),
        ("torch", "torch==2.13.0 numpy<2"),
        ("torch", "torch==2.14.1 numpy>=2"),
        ("mindspore", "mindspore==2.10.0 numpy<2"),
    ],
)
def test_one_wheel(built, tmp_path, framework, others):
    install_and_use(tmp_path, sys.executable, [built[0], *others.split()], framework)


def test_the_sdist_on_the_oldest_python(built, tmp_path):
    install_and_use(tmp_path, "python3.10", [built[1]], "numpy")


def test_the_repository_on_the_newest_python(tmp_path):
    install_and_use(tmp_path, "python3.15", [f"git+file://{ROOT}"], "numpy")


def test_the_readme_from_the_repository(tmp_path):
    # Python 3.11 comes with a pip that refuses this form of requirement if its URL has no host.
    requirements = [f"jumar[torch] @ git+file://localhost{ROOT}", "torch==2.13.0"]
    install_and_use(tmp_path, sys.executable, requirements, "torch")
