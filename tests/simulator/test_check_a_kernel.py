"""Follows docs/check-a-kernel.md as it is written."""

import re
import sys

from tests.support import ROOT
from tests.support.environments import run
from tests.support.pages import on_one_line


def test_the_page_catches_its_bug_and_mends_it(tmp_path):
    page = (ROOT / "docs/check-a-kernel.md").read_text()
    (kernel,), (test,), (diff,), (fault, profile) = (
        re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL)
        for kind in ("cpp", "python", "diff", "text")
    )
    (tmp_path / "test_add.py").write_text(test)

    def pytest_on(source):
        (tmp_path / "add.cpp").write_text(source)
        result = run(sys.executable, "-m", "pytest", "-s", cwd=tmp_path)
        return result.returncode, result.stdout.replace(f"{tmp_path}/", "")

    status, output = pytest_on(kernel)
    assert status == 1
    assert on_one_line(fault) in output

    before, after = (
        "".join(line[1:] for line in diff.splitlines(True) if line[0] != sign) for sign in "+-"
    )
    status, output = pytest_on(kernel.replace(before, after))
    assert status == 0, output
    assert profile.strip() in output
