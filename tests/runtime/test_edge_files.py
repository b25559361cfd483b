"""Closed streams, odd characters in paths, and a damaged cache."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from jumar._runtime import build_cache
from jumar._runtime.notice import notify
from jumar._toolchains import paths
from jumar._toolchains.ascend import AscendError, bundle
from jumar._tools.cli import main
from jumar._tools.output import new_table, show
from tests.support.environments import run, simulated

ODD = "a:100:[bold]b;c $LIB\t'd\ne"

# Each command starts a process, so this one runs them all, with streams that it has spoiled.
SPOILED = """
import os, sys
from jumar._tools.cli import main

def status(number, state, *command):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for quiet in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), quiet)
    if state == "closed":
        os.close(number)
        setattr(sys, "stdout" if number == 1 else "stderr", None)
    elif state == "full":
        os.dup2(os.open("/dev/full", os.O_WRONLY), number)
    else:
        reader, writer = os.pipe()
        os.close(reader)
        os.dup2(writer, number)
    sys.exit(main(command))

found = []
for number in (1, 2):
    for state in ("closed", "full", "broken"):
        found.append(status(number, state, *sys.argv[1:]))
print(*found)
"""


@pytest.mark.parametrize(
    ("command", "statuses"),
    [
        ("profile gelu 8", "0 2 2 0 0 0"),
        ("profile gelu 8 --json", "0 2 2 0 0 0"),
        ("new 1", "2 2 2 2 2 2"),
    ],
)
def test_a_spoiled_stream_does_not_read_as_a_failed_check(command, statuses):
    result = run(sys.executable, "-c", SPOILED, *command.split())
    assert result.stdout.strip() == statuses, result.stderr


def test_a_notice_needs_no_stderr(monkeypatch, capsys):
    with Path("/dev/full").open("wb", buffering=0) as full:
        broken = type("Broken", (), {"closed": False, "write": lambda _, t: full.write(t.encode())})
        for stream in (None, broken()):
            monkeypatch.setattr(sys, "stderr", stream)
            notify("building")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("parent", [ODD, "long" * 60, os.fsdecode(b"\xff")])
def test_a_path_is_printed_as_typed(parent, tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)
    assert main(["new", f"{parent}/my_op"]) == 0
    printed = os.fsdecode(capsysbinary.readouterr().out)
    assert f"{parent}/my_op/README.md\n" in printed
    assert shlex.split(printed.partition("Next: ")[2])[:2] == ["cd", f"{parent}/my_op;"]


def test_a_table_shows_its_text_as_it_is(capsys):
    table = new_table(":100:", ["the path that was given"])
    table.add_row("a:100:[bold]b")
    show(table)
    printed = capsys.readouterr().out
    assert (printed.count(":100:"), printed.count("[bold]")) == (2, 1)


def test_links_are_kept_only_where_nobody_else_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert paths.plain(tmp_path / "缓存 cache") == tmp_path / "缓存 cache"
    link = paths.plain(tmp_path / ODD)
    assert link.readlink() == tmp_path / ODD
    link.parent.chmod(0o777)
    with pytest.raises(OSError, match="not private"):
        paths.plain(tmp_path / ODD)


@pytest.mark.parametrize(
    ("code", "damaged"),
    [
        (
            "assert jumar._toolchains.ascend.npu.device_count() == 2",
            "sim-*/cann/lib64/libascendcl.so",
        ),
        pytest.param(
            "jnp.sum(jnp.ones(4, device='npu')).numpy()", "acl-*/lib/*.so", marks=pytest.mark.slow
        ),
    ],
)
def test_the_simulated_device_with_an_odd_and_then_damaged_cache(code, damaged, tmp_path):
    for _ in range(2):
        script = f"import jumar, jumar.numpy as jnp; {code}"
        result = simulated(sys.executable, "-c", script, JUMAR_CACHE_DIR=tmp_path / ODD)
        assert result.returncode == 0, result.stderr
        os.truncate(next((tmp_path / ODD).glob(damaged)), 100)


DAMAGE = {
    "missing": lambda folder: (folder / "lib/tool").unlink(),
    "truncated": lambda folder: os.truncate(folder / "lib/tool", 2),
    "zeroed": lambda folder: (folder / "lib/tool").write_bytes(bytes(4)),
    "not executable": lambda folder: (folder / "lib/tool").chmod(0o644),
    "no link": lambda folder: (folder / "link").unlink(),
    "no subfolder": lambda folder: shutil.rmtree(folder / "lib"),
    "a file": lambda folder: (shutil.rmtree(folder), folder.touch()),
    "no listing": lambda folder: build_cache._listing_of(folder).unlink(),
    "half a listing": lambda folder: os.truncate(build_cache._listing_of(folder), 9),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_folder_is_made_again_once(damage, tmp_path):
    folder, made = tmp_path / "thing", []

    def make(new):
        made.append(new)
        (new / "lib").mkdir()
        (new / "lib/tool").write_text("tool")
        (new / "lib/tool").chmod(0o755)
        (new / "link").symlink_to("lib/tool")

    def use(_=None):
        return (build_cache.ensure(folder, make) / "link").read_text()

    use()
    (folder / "added later").touch()
    assert (use(), len(made)) == ("tool", 1)
    DAMAGE[damage](folder)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(use, range(8))) == {"tool"}
    assert len(made) == 2
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.parametrize(("value", "shown"), [("1", '"1"'), (True, "true"), (None, "nothing")])
def test_a_bundles_format_must_be_an_integer(value, shown, tmp_path, monkeypatch):
    (tmp_path / "bundle.json").write_text(json.dumps({"format": value}))
    monkeypatch.setenv(bundle.VARIABLE, str(tmp_path))
    with pytest.raises(AscendError, match=f"must be an integer, got {shown}"):
        bundle.chosen(None)
