"""Fitting into the user's environment: the extras, what `doctor` knows, and private APIs."""

import ast
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from jumar._tools.cli import doctor, doctor_ascend
from jumar._tools.cli.versions import outside_tested_range
from tests.support import ROOT
from tests.toolchains.test_ascend_build import install_cann

SUPPORTED = {
    "torch": ["2.7.1", "2.8.0+cpu", "2.9.1", "2.10.0+cpu", "2.13.0", "2.14.1"],
    "mindspore": ["2.7.0", "2.7.1.post1", "2.10.0"],
    "transformers": ["4.57.1", "5.14.1"],
}


def test_no_extra_for_users_would_change_a_supported_framework():
    requirements = [Requirement(text) for text in metadata.requires("jumar")]
    for_users = [r for r in requirements if not (r.marker and r.marker.evaluate({"extra": "dev"}))]
    assert {r.name for r in for_users} >= set(SUPPORTED)
    for requirement in for_users:
        # pip would take its newest release, and with it the one torch that this pins.
        assert requirement.name.replace("_", "-") != "torch-npu"
        assert all(v in requirement.specifier for v in SUPPORTED.get(requirement.name, ()))


@pytest.mark.parametrize(
    ("package", "version", "status"),
    [
        *((name, v, None) for name in ("torch", "mindspore") for v in SUPPORTED[name]),
        ("torch", "2.7.0", "problem"),
        ("torch", "2.15.0.dev20261001+cpu", "note"),
        ("mindspore", "2.6.0", "problem"),
        ("mindspore", "2.11.0rc1", "note"),
    ],
)
def test_doctor_says_when_a_version_was_not_tested(package, version, status):
    finding = outside_tested_range(package, version)
    assert (finding and finding.status) == status


@pytest.mark.parametrize(
    ("cann", "torch", "torch_npu", "detail", "cure"),
    [
        ("9.1.0", "2.10.0+cpu", "2.10.0.post4", None, None),
        ("8.5.1", "2.7.1", "2.7.1.post2", None, None),
        ("9.1.0", "2.10.0", None, "not installed", "torch_npu==2.10.0.post6"),
        ("9.2.0", "2.10.0", "2.10.0", "made for CANN 9.0", "torch_npu==2.10.0.post7"),
        ("9.1.0", "2.13.0", "2.13.0", "made for CANN 9.2", "no torch_npu is listed"),
        ("9.0.0", "2.9.0", "2.9.0.post99", "not a release that", "torch_npu==2.9.0.post2"),
    ],
)
def test_doctor_pairs_torch_npu_with_cann(
    tmp_path, monkeypatch, cann, torch, torch_npu, detail, cure
):
    install_cann(tmp_path, cann)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    versions = {"torch": torch, "torch_npu": torch_npu, "mindspore": None}
    found = [f for f in doctor_ascend.findings(versions) if f.subject == "torch_npu and CANN"]
    assert len(found) == (detail is not None)
    assert all(detail in finding.detail and cure in finding.cure for finding in found)


@pytest.mark.parametrize(
    ("cann", "mindspore", "status", "cure"),
    [
        ("8.5.0", "2.7.2", "ok", ""),
        ("8.5.0", "2.7.0", "problem", "mindspore>=2.7.2"),
        ("9.1.0", "2.9.0", "problem", "one of 8.5, 9.0"),
        ("9.3.0", None, "note", "jumar check"),
    ],
)
def test_doctor_judges_cann(tmp_path, monkeypatch, cann, mindspore, status, cure):
    install_cann(tmp_path, cann)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    versions = {"torch": None, "torch_npu": None, "mindspore": mindspore}
    (found,) = [f for f in doctor_ascend.findings(versions) if f.subject == "CANN"]
    assert (found.status, cure in found.cure) == (status, True)


def test_doctor_notices_a_torch_that_cannot_trace_the_operators(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules['torch._inductor.codegen.wrapper'] = None"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert doctor._framework("torch", {"torch": "2.13.0", "numpy": "2"}).status == "problem"


def dotted_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)


@pytest.mark.parametrize("framework", ["torch", "mindspore"])
def test_a_frameworks_private_modules_are_used_only_in_its_compat_module(framework):
    def is_private(name):
        root, *parts = name.split("(")[0].split(".")
        return root == framework and any(p[:1] == "_" and p[-2:] != "__" for p in parts)

    package = ROOT / "ops/jumar"
    # The simulated device has one of its own, because it must work in a Python without Jumar.
    paths = [path for path in package.rglob("*.py") if "sim" not in path.parts]
    users = {p for p in paths if any(map(is_private, dotted_names(ast.parse(p.read_text()))))}
    assert users == {package / framework / "_compat.py"}
