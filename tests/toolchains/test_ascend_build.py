"""Finding CANN and the chip, the cache of builds, bundles, and what `doctor` says about them."""

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from jumar._runtime import build_cache
from jumar._toolchains import sources
from jumar._toolchains.ascend import AscendError, cann, chips, flags
from jumar._toolchains.ascend import bundle as bundles
from jumar._toolchains.ascend.build import Build
from jumar._toolchains.ascend.chips import Chip
from jumar._toolchains.sim import toolkit
from jumar._tools.cli import doctor_ascend, main
from tests.support.environments import WITH_TORCH_NPU, run, simulated

# No table of Jumar's has the chip 9399.
CHIPS = [
    Chip("Ascend310B1", "Ascend310B", 1, 1250),
    Chip("Ascend310P3", "Ascend310P", 8, 1060),
    Chip("Ascend910B", "Ascend910", 0, 900),
    Chip("Ascend910B1", "Ascend910B", 48, 1850),
    Chip("Ascend910B3", "Ascend910B", 40, 1800),
    Chip("Ascend910_9391", "Ascend910_93", 48, 1850),
    Chip("Ascend910_9399", "Ascend910_93", 44, 1700),
    Chip("Ascend950PR_9599", "Ascend950", 72, 1800),
]
USE_THE_NPU = """
import torch, jumar.torch
with jumar.record() as launches:
    print(jumar.torch.reduce_sum(torch.ones(5).npu()).item(), launches[0].backend)
"""


def install_cann(home, version):
    (home / f"{platform.machine()}-linux").mkdir(parents=True)
    info = f"package_name=Ascend-cann-toolkit\nversion={version}\ninnerversion=V100\n"
    (home / f"{platform.machine()}-linux/ascend_toolkit_install.info").write_text(info)
    (home / "set_env.sh").write_text(f"echo noise\nexport ASCEND_HOME_PATH='{home}'\n")
    for chip in CHIPS:
        toolkit.write_platform_file(home, chip)
    return home


@pytest.fixture
def no_cann(monkeypatch, tmp_path):
    monkeypatch.setattr(cann, "_USUAL_HOMES", [tmp_path / "Ascend cann"])
    return tmp_path / "Ascend cann"


@pytest.mark.parametrize(
    ("version", "arguments", "message"),
    [
        (None, (), "CANN was not found"),
        (None, ("--cann", "nowhere"), "There is no CANN toolkit at nowhere"),
        ("8.1.RC1", ("--chip", "910B3"), "is not supported. Cure: install CANN 8.5 to 9.2"),
        ("10.0.0", ("--chip", "910B3"), "is not supported. Cure: install CANN 8.5 to 9.2"),
        ("8.5.0", (), "CANN sees no device here. Cure: name the chip"),
        ("9.0.0", ("--chip", "Ascend310B1"), "A3, 310P and 950: Ascend310P3, Ascend910B1,"),
        ("9.0.0", ("--chip", "Ascend910B"), "The chip Ascend910B is not supported"),
        ("9.0.0", ("--chip", "910B3", "--output", "."), ". is in the way"),
    ],
)
def test_what_cannot_be_built_is_named(no_cann, capsys, version, arguments, message):
    if version:
        install_cann(no_cann, version)
    assert main(["build", "ascend", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_the_chips_are_those_that_cann_describes(no_cann):
    found = cann.find_cann(install_cann(no_cann, "9.2.0"))
    assert found.chip("910_9399") == Chip("Ascend910_9399", "Ascend910_93", 44, 1700)
    assert Build("acl", found, "Ascend910_9399").key["chip family"] == "ascend910_93"
    assert Build("acl", found, "Ascend910B3").key["chip family"] == "ascend910b"
    assert (found.chip("310P3").cores, found.chip("310P3").npu_arch) == (8, "dav-2002")
    assert found.chip("950PR_9599").npu_arch == "dav-3510"


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "describes no chips"), ("Short_SoC_version=Ascend910B\r\n", "lacks vector_core_cnt")],
)
def test_damaged_platform_files(tmp_path, text, message):
    (tmp_path / chips.FOLDER).mkdir(parents=True)
    if text:
        (tmp_path / chips.FOLDER / "Ascend910B1.ini").write_text(text)
    with pytest.raises(AscendError, match=message):
        chips.described_in(tmp_path)


@pytest.mark.parametrize("version", ["8.5.0", "8.5.RC1", "9.0.1", "9.2.0", "9.3.0", "9.10.0"])
def test_a_later_cann_9_may_try_and_is_called_newer(no_cann, version):
    found = cann.find_cann(install_cann(no_cann, version))
    found.require_supported()
    assert found.is_newer_than_supported == (version in ("9.3.0", "9.10.0"))


@pytest.mark.parametrize("value", ["-DA='b", "-DA=1,2", "'-g;-O0'", "'-DA=$(id)'", "-DA=`id`"])
def test_flags_that_would_be_misread_are_refused(no_cann, monkeypatch, capsys, value):
    install_cann(no_cann, "9.1.0")
    monkeypatch.setenv(flags.VARIABLE, value)
    assert main(["build", "ascend", "--chip", "910B3", "--route", "acl"]) == 2
    assert f"jumar build: {flags.VARIABLE}" in capsys.readouterr().err


def test_flags_key_the_cache_and_a_bundle_loads_without_them(no_cann, monkeypatch, tmp_path):
    build = Build("acl", cann.find_cann(install_cann(no_cann, "9.1.0")), "Ascend910B3")
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "cache"))
    folders = []
    for value in ("", " ", "-I'a b'", "-Ia b", " -Ia   b"):
        monkeypatch.setenv(flags.VARIABLE, value)
        folders.append(build.folder)
    assert [folders.index(folder) for folder in folders] == [0, 0, 2, 3, 3]
    (build.folder / "lib").mkdir(parents=True)
    (build.folder / build.library).touch()
    (build.folder / "built_for.json").write_text(json.dumps(build.key))
    bundles.write([build], tmp_path / "bundle")
    monkeypatch.setenv(bundles.VARIABLE, str(tmp_path / "bundle"))
    monkeypatch.setenv(flags.VARIABLE, "-g")
    with pytest.raises(AscendError, match="built for compiler flags -Ia b, not -g"):
        bundles.chosen(build)
    monkeypatch.delenv(flags.VARIABLE)
    assert bundles.chosen(build) == tmp_path / "bundle/acl"


@pytest.mark.parametrize("route", ["acl", pytest.param("aclnn", marks=pytest.mark.slow)])
def test_flags_reach_the_compiler_of_a_cann_that_cmake_is_not_told_of(tmp_path, route):
    """Without ASC_DIR, only the build's own CMAKE_PREFIX_PATH finds CANN's modules."""
    for name in ("one", "two"):
        (tmp_path / f"头 {name}.h").write_text(f"#error {name} was included\n")
    value = "-mllvm -cce-aicore-jump-expand=true -mllvm -cce-aicore-addr-transform "
    value += f"-include '{tmp_path}/头 one.h' -include '{tmp_path}/头 two.h'"
    variables = "-u", "ASC_DIR", f"JUMAR_CACHE_DIR={tmp_path}", f"{flags.VARIABLE}={value}"
    result = simulated("env", *variables, "jumar", "build", "ascend", "--route", route)
    assert result.returncode == 2
    (log,) = tmp_path.glob("*.log")
    assert "#error one was included" in log.read_text(), result.stderr
    assert "#error two was included" in log.read_text()
    assert "unrecognized" not in log.read_text()


def test_an_installation_that_is_not_sourced_is_sourced_for_the_build(no_cann):
    found = cann.find_cann(install_cann(no_cann, "9.1.0"))
    assert found.environment()["ASCEND_HOME_PATH"] == str(no_cann)
    assert "ASCEND_HOME_PATH" not in os.environ
    with pytest.raises(AscendError, match=r"Cure: source .*Ascend cann/set_env.sh"):
        found.require_sourced()


def test_a_failed_build_shows_its_log_and_leaves_no_entry(no_cann, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "cache"))
    install_cann(no_cann, "9.1.0")
    assert main(["build", "ascend", "--chip", "910_9391", "--route", "aclnn"]) == 2
    error = capsys.readouterr().err
    assert "The aclnn route did not build" in error
    assert '"ASC"' in error
    assert sorted(path.suffix for path in (tmp_path / "cache").iterdir()) == [".lock", ".log"]


@pytest.mark.parametrize("command", ["check", "bench"])
def test_asking_for_the_device_without_cann(no_cann, capsys, command):
    assert main([command, "--device", "ascend"]) == 2
    assert "CANN was not found" in capsys.readouterr().err


def test_torch_npu_without_cann_leaves_the_cpu_kernels_working():
    variables = {"PYTHONPATH": WITH_TORCH_NPU, "TORCH_DEVICE_BACKEND_AUTOLOAD": None}
    assert "torch_npu" in run("python", "-c", "import torch", **variables).stderr
    script = "import jumar.torch, torch; print(jumar.torch.reduce_sum(torch.ones(3)).item())"
    result = run("python", "-c", script, **variables)
    assert result.stdout == "3.0\n"
    assert "Cure: source CANN's set_env.sh" in result.stderr
    assert "which makes `import torch` fail" in run("jumar", "doctor", **variables).stdout


MAKER = """
import sys, time, pathlib
from jumar._runtime import build_cache

def make(folder):
    (folder / "first half").touch()
    with open(sys.argv[1], "a") as log:
        log.write("making\\n")
    while not pathlib.Path(sys.argv[2]).exists():
        time.sleep(0.01)
    (folder / "second half").touch()

print(sorted(p.name for p in build_cache.ensure(build_cache.path_of("thing", {}), make).iterdir()))
"""


@pytest.mark.parametrize("kill", [False, True])
def test_two_builds_at_once_or_a_killed_one(tmp_path, monkeypatch, kill):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "缓存 cache"))
    log, go = tmp_path / "log", tmp_path / "go"

    def start():
        return subprocess.Popen(
            [sys.executable, "-c", MAKER, log, go], stdout=subprocess.PIPE, text=True
        )

    first = start()
    while not log.exists():
        assert first.poll() is None
        time.sleep(0.01)
    second = start()
    assert not build_cache.path_of("thing", {}).exists()
    if kill:
        first.send_signal(signal.SIGKILL)
        first.communicate()
    go.touch()
    for process in [second] if kill else [first, second]:
        assert process.communicate()[0] == "['first half', 'second half']\n"
    assert log.read_text().count("making") == 1 + kill
    assert not list(build_cache.root().glob("*.partial"))


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.raises(OSError, match="Cure: set JUMAR_CACHE_DIR"):
        build_cache.ensure(build_cache.path_of("thing", {}), print)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "our bundle"
    result = simulated("jumar", "build", "ascend", "--output", folder, "--json")
    assert result.returncode == 0, result.stderr
    routes = json.loads(result.stdout)["routes"]
    assert {name: route["checked"] for name, route in routes.items()} == {
        "torch_npu": True,
        "aclnn": True,
        "acl": True,
    }
    return folder


def test_each_aclnn_operator_is_compiled_once_into_one_binary(bundle):
    script = "from jumar._toolchains.ascend import loading\n"
    script += "print(loading.build_for_this_machine('aclnn').log)"
    log = Path(simulated("python", "-c", script).stdout.strip()).read_text()
    compiled = [line for line in log.splitlines() if line.startswith("Compiling the binary")]
    assert len(compiled) == len(list(bundle.glob("aclnn/include/aclnn_jumar_*.h"))) == 40


def test_a_bundle_has_no_kernel_sources_and_needs_no_compiler(bundle, tmp_path):
    files = [path for path in bundle.rglob("*") if path.is_file()]
    assert {path.suffix for path in files if not path.name.startswith("aclnn_jumar_")} == {
        ".so",
        ".json",
    }
    # The simulated CANN is laid out first; the program then has an empty cache and PATH.
    variables = (
        f"JUMAR_CACHE_DIR={tmp_path}",
        "PATH=",
        "CXX=false",
        f"JUMAR_ASCEND_BUNDLE={bundle}",
    )
    result = simulated("env", *variables, sys.executable, "-c", USE_THE_NPU)
    assert result.stdout == "5.0 ascend\n", result.stderr
    assert {path.name.split("-")[0] for path in tmp_path.iterdir()} == {"checked"}


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("bundle.json", {"format": 2}, "has format 2, and this Jumar reads 1"),
        ("bundle.json", None, "does not name a whole bundle"),
        ("aclnn/built_for.json", {"CANN": "8.5.0"}, "was built for CANN 8.5.0, not 9.1.0"),
        ("aclnn/lib/libcust_opapi.so", None, "lacks the aclnn route"),
    ],
)
def test_a_stale_or_damaged_bundle_is_refused(bundle, tmp_path, file, change, message):
    path = shutil.copytree(bundle, tmp_path / "copy") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | change)) if change else path.unlink()
    script = "from jumar._toolchains.ascend import loading; loading.library('aclnn')"
    result = simulated("python", "-c", script, JUMAR_ASCEND_BUNDLE=tmp_path / "copy")
    assert message in result.stderr


@pytest.mark.slow
def test_a_kernel_that_fails_its_check_is_refused(bundle, tmp_path):
    """The bundle's kernels are replaced by ones that sum with a slip."""
    copy = shutil.copytree(bundle, tmp_path / "copy")
    kernels = shutil.copytree(sources.ROOT / "kernels", tmp_path / "kernels") / "ascend"
    before, after = (kernels / "sum.h").read_text().split("Adds(totals, sums, 0.0f")
    (kernels / "sum.h").write_text(f"{before}Adds(totals, sums, 1.0f{after}")
    command = '"$ASCEND_HOME_PATH/bin/bisheng" --npu-arch=dav-2201 -shared -fPIC "$0" -o "$1"'
    library = copy / "torch_npu/lib/libjumar_kernels.so"
    assert simulated("sh", "-c", command, kernels / "generated/launch.asc", library).returncode == 0
    result = simulated("python", "-c", USE_THE_NPU, JUMAR_ASCEND_BUNDLE=copy)
    assert result.returncode == 1
    assert "ascend" not in result.stdout
    assert "fail their check on the Ascend910B1, and are refused" in result.stderr
    assert "dweight has relative error" in result.stderr


@pytest.mark.parametrize("late", [False, True])
def test_cann_knows_only_the_operators_that_were_loaded_before_it_started(bundle, late):
    script = f"""
from ctypes import CDLL, byref, c_char_p, c_int64, c_void_p
acl, tensor = CDLL("libascendcl.so"), (c_int64 * 1)(8)
if {late}:
    acl.aclInit(None)
operators = CDLL({str(bundle / "aclnn/lib/libcust_opapi.so")!r})
if not {late}:
    acl.aclInit(None)
acl.aclrtSetDevice(0)
acl.aclCreateTensor.restype, acl.aclGetRecentErrMsg.restype = c_void_p, c_char_p
one, address = c_int64(1), c_void_p()
acl.aclrtMalloc(byref(address), c_int64(64), 0)
x = c_void_p(acl.aclCreateTensor(tensor, one, 0, byref(one), c_int64(0), 2, tensor, one, address))
plan = operators.aclnnJumarGeluGetWorkspaceSize
failed = plan(x, c_int64(0), x, byref(c_int64()), byref(c_void_p()))
print(acl.aclGetRecentErrMsg() if failed else "planned")
"""
    result = simulated("python", "-c", script)
    assert ("has no tiling function" if late else "planned") in result.stdout, result.stderr


def test_doctor_sees_the_device_and_a_stale_build(bundle, tmp_path):
    stale = (
        shutil.copytree(bundle / "torch_npu", tmp_path / f"torch_npu-{'0' * 16}") / "built_for.json"
    )
    stale.write_text(json.dumps(json.loads(stale.read_text()) | {"torch_npu": "2.12.0"}))
    result = simulated("env", f"JUMAR_CACHE_DIR={tmp_path}", "jumar", "doctor", "--json")
    found = {finding["subject"]: finding for finding in json.loads(result.stdout)["findings"]}
    assert result.returncode == 0, found
    assert found["NPU"]["detail"] == "Ascend910B1, simulated"
    assert (
        "stale: the last build was for torch_npu 2.12.0, not 2.13.0"
        in found["torch_npu route"]["detail"]
    )
    assert found["aclnn route"]["detail"] == "not built yet"


@pytest.mark.parametrize(
    ("version", "sourced", "packages", "subject", "status", "cure"),
    [
        (None, False, {}, "CANN", "note", "install CANN 8.5 to 9.2"),
        (None, True, {}, "CANN", "problem", "give the folder that holds its set_env.sh"),
        ("9.1.0", False, {}, "CANN", "problem", "/set_env.sh"),
        ("8.3.RC1", True, {}, "CANN", "problem", "install CANN 8.5 to 9.2"),
        ("9.2.0", True, {"mindspore": "2.10.0"}, "CANN", "problem", "install one of 8.5, 9.0, 9.1"),
        ("9.1.0", True, {}, "NPU", "note", "npu-smi info"),
        (
            "9.1.0",
            True,
            {"torch": "2.14.1+cpu", "torch_npu": "2.13.0.post1"},
            "torch_npu",
            "problem",
            "torch==2.13.0",
        ),
    ],
)
def test_doctors_cures(no_cann, monkeypatch, version, sourced, packages, subject, status, cure):
    if version:
        install_cann(no_cann, version)
    if sourced:
        monkeypatch.setenv("ASCEND_HOME_PATH", str(no_cann))
    versions = dict.fromkeys(("torch", "torch_npu", "mindspore")) | packages
    found = {finding.subject: finding for finding in doctor_ascend.findings(versions)}[subject]
    assert found.status == status
    assert cure in found.cure


def test_the_cache_key_covers_every_file_that_a_device_build_includes():
    listed = {sources.ROOT / path for path in sources.device_sources()}
    for path in listed:
        for line in path.read_text().splitlines():
            if line.startswith('#include "'):
                name = Path(line.split('"')[1])
                found = [(base / name).resolve() for base in (path.parent, sources.ROOT)]
                assert all(file in listed for file in found if file.exists())
