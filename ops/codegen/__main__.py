"""Formats and writes the generated files, or with --check fails if any is out of date."""

import argparse
import subprocess
import sys
import sysconfig
from pathlib import Path

from codegen import ROOT, aclnn, chips, functions, kernels, operators

_MARK = "`make generate` writes this file, so do not edit it."


def _finished(path: str, text: str) -> str:
    tools = Path(sysconfig.get_path("scripts"))
    if path.endswith(".py"):
        comment, command = "#", [str(tools / "ruff"), "format", f"--stdin-filename={path}"]
    else:
        comment, command = "//", [str(tools / "clang-format"), f"--assume-filename={path}"]
    marked = f"{comment} {_MARK}\n{text}\n"
    return subprocess.check_output(command, input=marked, text=True, cwd=ROOT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    is_check = parser.parse_args().check
    files = functions.files() | kernels.files() | operators.files() | aclnn.files() | chips.files()
    wanted: dict[Path, str | None] = {
        path: None
        for folder in ("framework", "kernels", "op_host")
        for path in (ROOT / folder).glob("**/generated/**/*.*")
    }
    wanted |= {ROOT / path: _finished(path, text) for path, text in files.items()}
    stale = {p: text for p, text in wanted.items() if not p.exists() or p.read_text() != text}
    if is_check and stale:
        names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
        sys.exit(f"These generated files are out of date: {names}. Cure: run `make generate`.")
    for path, text in stale.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_text(text)


main()
