"""A user's files as editors save them, and the compiler as users name it."""

import codecs
import subprocess
import sys

import pytest

from jumar._runtime.errors import RefusedError
from jumar._toolchains import host_compiler
from jumar._toolchains.ascend import AscendError, bundle
from jumar._tools.cli import main
from jumar._verify.acceptance import Candidate
from jumar.sim import CompileError
from tests.support.environments import run


@pytest.mark.slow
def test_a_project_from_windows_builds_with_a_launcher_in_cxx(tmp_path):
    project = tmp_path / "算 子/saved"
    assert main(["new", str(project)]) == 0
    for path in (project / "saved.py", *project.glob("ascend/*")):
        text = path.read_text().replace("\n", "\r\n").replace("    ", "\t")
        comment = b"" if path.suffix == ".py" else "// 注释".encode("gbk")
        path.write_bytes(codecs.BOM_UTF8 + text.encode() + comment)
    call = project / "saved.py", "4x64", "--dtype=float32", "--device=cpu"
    result = run("jumar", "check", *call, CXX="env c++", JUMAR_CACHE_DIR=tmp_path / "cache")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_a_declaration_in_another_encoding_gets_the_cure(tmp_path, monkeypatch, capsys, encoding):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text('"""最大"""', encoding=encoding)
    assert main(["check", str(tmp_path / "mine.py")]) == 2
    assert "Cure: save it as UTF-8." in capsys.readouterr().err


def test_a_source_in_utf_16_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "env c++")
    (tmp_path / "k.cpp").write_text("int k;\n" * 50, encoding="utf-16")
    with pytest.raises(CompileError, match=r"(?s)k\.cpp.*UTF-16"):
        host_compiler.run([*host_compiler.require("k"), "-fsyntax-only", "k.cpp"], "k", tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 2}\r\n'.encode("utf-16"), "has format 2"),
        ('{"format": 2}'.encode("utf-8-sig"), "has format 2"),
        (b'{"format": 1,\n// mine\n}', "cannot be read: .* line 2"),
        (b"[1]", "it is not a JSON object"),
    ],
)
def test_a_bundles_manifest_is_read_or_its_fault_is_named(tmp_path, monkeypatch, content, message):
    (tmp_path / "bundle.json").write_bytes(content)
    monkeypatch.setenv(bundle.VARIABLE, str(tmp_path))
    with pytest.raises(AscendError, match=message):
        bundle.chosen(None)


def test_the_check_on_a_device_finds_a_tuning_file_with_a_relative_path(tmp_path, monkeypatch):
    def name_the_file(command, env, **_):
        return subprocess.CompletedProcess(command, 1, b"", env["JUMAR_TUNING_FILE"].encode())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUMAR_TUNING_FILE", "tuning.txt")
    monkeypatch.setattr(subprocess, "run", name_the_file)
    with pytest.raises(RefusedError) as refusal:
        Candidate("acl", tmp_path, {}, "Ascend910B1", 0, dict).try_out([])
    assert str(refusal.value).splitlines()[-1] == str(tmp_path / "tuning.txt")
