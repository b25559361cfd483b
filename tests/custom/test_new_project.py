"""`jumar new`, its README and the tutorial: from the installed wheel, outside the checkout."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest

from jumar._tools.cli import main
from tests.support import ROOT, environments
from tests.support.pages import blocks, on_one_line


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs commands in an environment that has the wheel, and borrows the frameworks."""
    venv = tmp_path_factory.mktemp("venv") / "虚拟 环境"
    python, pip = venv / "bin/python", (sys.executable, "-m", "pip", "--quiet")
    for command in (
        (*pip, "wheel", "--no-build-isolation", "--no-deps", "--wheel-dir", venv, ROOT),
        (sys.executable, "-m", "venv", "--without-pip", venv),
        (*pip, "--python", python, "install", "--no-deps", "--no-index", "-f", venv, "jumar"),
    ):
        result = environments.run(*command, CMAKE_ARGS="-DJUMAR_WARNINGS_AS_ERRORS=ON")
        assert result.returncode == 0, result.stdout + result.stderr
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "frameworks.pth").write_text(sysconfig.get_path("purelib"))

    def run(script, folder, status=0):
        script = f'PATH="{venv}/bin:$PATH"\n{script}'
        tuning = folder / "tuning.txt"
        result = environments.run(
            "sh", "-ec", script, cwd=folder, JUMAR_TUNING_FILE=tuning, PYTHONPATH=None
        )
        assert result.returncode == status, result.stdout[-4000:] + result.stderr[-4000:]
        return on_one_line(result.stdout + result.stderr)

    assert str(venv) in run("python -c 'import jumar; print(jumar.__file__)'", venv)
    return run


def as_command(language, text):
    return f"python - <<'END'\n{text}END" if language == "python" else text


def test_the_readme_of_a_new_project(shell, tmp_path):
    shell("jumar new '我的 算子/leaky_2'", tmp_path)
    project = tmp_path / "我的 算子/leaky_2"
    commands = [as_command(language, text) for language, text, _ in blocks(project / "README.md")]
    output = shell("\n".join(commands), project)
    for expected in (
        "32 of 32 checks pass",
        "Ran 3 tests",
        "1 of 1 stored",
        "62 of 62 checks pass",
        "[0. 6.]",
    ):
        assert expected in output
    assert "skipped" not in output
    assert "Ascend910B1 own_leaky_2 8388608 float16 : " in (project / "tuning.txt").read_text()


def test_a_project_may_have_the_name_of_a_built_in_operator(shell, tmp_path):
    shell("jumar new gelu", tmp_path)
    by_file, by_name = (
        shell(f"jumar check {op} 4x33 --dtype float32 --json", tmp_path / "gelu")
        for op in ("gelu.py", "gelu")
    )
    # Only the built-in operator has variants and CPU kernels.
    for mark in ("approximate=tanh", "cpu/"):
        assert mark in by_name
        assert mark not in by_file


def apply_diff(project, diff):
    before, after = (
        "".join(f"{line[1:]}\n" for line in diff.splitlines() if line[0] != other) for other in "+-"
    )
    (file,) = (path for path in project.glob("ascend/*") if before in path.read_text())
    original = file.read_text()
    file.write_text(original.replace(before, after))
    return file, original


def test_the_tutorial(shell, tmp_path):
    (_, start, _), *steps = blocks(ROOT / "docs/write-a-kernel.md")
    project, output, changed = Path(shell(f"{start}pwd", tmp_path).split()[-1]), "", None
    for language, text, words in steps:
        if replaced := re.search(r"Replace `(\S+)`:\s*$", words):
            (project / replaced[1]).write_text(text)
        elif language == "diff":
            changed = apply_diff(project, text)
        elif language != "text":
            output, changed = shell(as_command(language, text), project), None
            if "unittest" in text:  # The generated test has followed the operator's arguments.
                assert re.search(r"Ran 3 tests in \S+ OK$", output)
        else:
            if changed:  # a mistake, and what the simulator says to it
                output = shell("jumar check rms_quant.py", project, status=1)
                changed[0].write_text(changed[1])
            assert on_one_line(text) in output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            ("AscendC::Relu(", "AscendC::Gather("),
            "outside the part that Jumar's simulator supports",
        ),
        (("bytes(1, count * sizeof(T), 0, 0, 0)", "bytes{1, count, 0, 0, 0}"), "narrowing"),
    ],
)
def test_what_the_simulator_or_cann_lacks_does_not_compile(shell, tmp_path, change, message):
    shell("jumar new mine", tmp_path)
    kernel = tmp_path / "mine/ascend/mine_kernel.h"
    kernel.write_text(kernel.read_text().replace(*change))
    output = shell("jumar check mine/mine.py", tmp_path, status=1)
    assert f"{kernel}:" in output
    assert message in output


def test_a_number_that_only_the_formula_renames(shell, tmp_path):
    shell("jumar new renamed", tmp_path)
    declaration = tmp_path / "renamed/renamed.py"
    declaration.write_text(re.sub(r"\bscale\b", "beta", declaration.read_text()))
    output = shell("jumar check renamed/renamed.py --dtype float32", tmp_path, status=2)
    assert output.endswith("has no float argument 'scale'. Cure: use one of 'beta'.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("new", "Scale-ReLU"), "cannot name an operator"),
        (("new", "lambda"), "cannot name an operator"),
        (("new", "random"), "would hide Python's random"),
        (("new", "taken"), "taken is in the way"),
        (("check", "mine"), "there is no operator 'mine'"),
        (("check", "absent.py"), "there is no file absent.py"),
        (("profile", "taken/empty.py", "8"), "declares no operator with jumar.operator"),
        (("tune", "taken/broken.py", "8"), "broken.py:2: ZeroDivisionError"),
        (("build", "cuda", "taken/empty.py"), "are for `jumar build ascend`"),
    ],
)
def test_what_the_commands_refuse(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/empty.py").touch()
    (tmp_path / "taken/broken.py").write_text("\n1 / 0")
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert len(list(tmp_path.rglob("*"))) == 3


def test_an_operator_may_have_the_name_of_a_built_in_one(shell, tmp_path):
    shell("jumar new swiglu", tmp_path)
    script = """
import numpy as np, jumar, jumar.numpy as jnp
from swiglu import swiglu
x = jnp.asarray(np.float32([1, -1]))
with jumar.backend("sim"), jumar.record() as launches:
    print(swiglu(x, 2.0).numpy(), jnp.swiglu(x, x).numpy().round(2))
print([launch.variant for launch in launches])
"""
    output = shell(as_command("python", script), tmp_path / "swiglu")
    assert output.startswith("[2. 0.] [0.73 0.27] ['own', 'elementwise']")
