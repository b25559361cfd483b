"""The table of suites loses no test, and the runner loses no failure."""

import sys

import pytest

from tests import suites
from tests.support import ROOT
from tests.support.environments import run
from tests.support.suite_table import DEVICE_FOLDERS, SUITES, Suite, device_suites_with


def test_every_test_file_of_a_device_is_in_a_suite():
    files = [file for folder in DEVICE_FOLDERS for file in folder.rglob("test_*.py")]
    assert files
    assert [file for file in files if not device_suites_with(file)] == []


def test_every_path_of_a_suite_exists():
    """The suites of a GPU run too seldom to notice a file that has moved."""
    paths = [ROOT / "tests" / path for suite in SUITES.values() for path in suite.paths]
    assert [path for path in paths if not path.exists()] == []


def test_a_failed_suite_stops_no_other_and_its_log_is_shown(tmp_path, monkeypatch, capsys):
    """A script stands in for Python. Its third argument is the suite's name."""
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\necho "output of $3"\ntest "$3" != broken\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr(suites, "ROOT", tmp_path)
    monkeypatch.setattr(suites, "LOGS", tmp_path / "logs")
    monkeypatch.setattr(suites, "SUITES", dict.fromkeys(["broken", "a", "b"], Suite(None, ())))
    monkeypatch.chdir(tmp_path)
    assert suites.main(["--quick"]) == 1
    output = capsys.readouterr().out
    assert (output.count(" passed in "), output.count("output of")) == (2, 1)
    assert "output of broken" in output
    assert suites.main(["--quick", "a", "b"]) == 0


def test_a_plain_pytest_says_how_to_run_a_test_of_a_device():
    """pytest refuses before it collects anything."""
    test = "tests/device/mindspore/test_aclnn.py::test_anything"
    result = run(sys.executable, "-m", "pytest", test, cwd=ROOT)
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert f"python -m tests.suites aclnn {test}" in result.stderr
