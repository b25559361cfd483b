"""The manual's examples run, print what the page says, and its links lead somewhere.

A Python block is saved if the words before it end with a file's name, and otherwise it is run. A
shell block is run. A text block that follows one of those, in the same section, is in its output.
"""

import re
import runpy
import sys

import pytest

from tests.support import ROOT
from tests.support.environments import on_device, run
from tests.support.pages import PAGES, blocks, on_one_line

# tests/custom/test_new_project.py and tests/simulator/test_check_a_kernel.py follow these.
TUTORIALS = ("write-a-kernel.md", "check-a-kernel.md")
ON_AN_NPU = ("run-on-an-npu.md", "aclnn.md")
# `make test` has itself done these, and `make test-full` repeats them in empty environments.
SETTING_UP = ("pip install ", "make ")


def relative(page):
    return str(page.relative_to(ROOT))


def has_examples(page):
    return any(block.language in ("python", "sh") for block in blocks(page))


def shell(page, commands, folder):
    launch = on_device if page.name in ON_AN_NPU else run
    result = launch("sh", "-ec", commands, cwd=folder, JUMAR_TUNING_FILE=folder / "tuning.txt")
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    "page", [p for p in PAGES if has_examples(p) and p.name not in TUTORIALS], ids=relative
)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    """Each page has a namespace of its own, so it must make its own imports."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    names, output = {}, None
    for index, (language, text, words) in enumerate(blocks(page)):
        if "\n#" in words:
            output = None
        if saved := re.search(r"`(\S+\.py)`:\s*$", words):
            (tmp_path / saved[1]).write_text(text)
        elif language == "python":
            # It is run from a file, because `swap` reads a layer's source.
            (script := tmp_path / f"block_{index}.py").write_text(text)
            names = runpy.run_path(str(script), names)
            output = capsys.readouterr().out
        elif language == "sh" and not text.startswith(SETTING_UP):
            output = shell(page, text, tmp_path)
        elif language == "text" and output is not None:
            assert on_one_line(text) in on_one_line(output)


def test_the_set_up_commands_name_extras_and_targets_that_exist():
    text = "".join(page.read_text() for page in PAGES)
    extras = set(re.findall(r"'\.\[(\w+)\]'", text))
    targets = set(re.findall(r"make ([a-z][a-z-]*[a-z])(?:`| +#)", text))
    assert extras >= {"torch", "npu"}
    assert targets >= {"demo", "test"}
    project = (ROOT / "pyproject.toml").read_text()
    assert [extra for extra in extras if f"\n{extra} = [" not in project] == []
    makefile = (ROOT / "Makefile").read_text()
    ruled = (name.removeprefix("gpu-") for name in targets)
    assert [n for n in ruled if not re.search(rf"^(on-gpu-)?{n}:", makefile, re.MULTILINE)] == []


def anchors_of(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)$", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=relative)
def test_the_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(link)] == []


def test_both_readmes_have_the_same_figures_and_lead_to_every_page():
    english, chinese = (page.read_text() for page in PAGES[:2])
    figures = r"\d+(?:\.\d+)+x?|\d+%"
    assert sorted(re.findall(figures, english)) == sorted(re.findall(figures, chinese))
    for text in (english, chinese):
        assert [page for page in PAGES[2:] if f"({relative(page)}" not in text] == []
