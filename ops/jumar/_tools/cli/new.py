"""Write a project for your own Ascend C operator, which starts as a fused scale and ReLU."""

import argparse
import importlib.util
import keyword
import shlex
from pathlib import Path

from jumar._custom.declaration import NAME
from jumar._toolchains import folders, sources
from jumar._tools.output import CommandError, show, show_json

EXAMPLE = "jumar new scale_relu"

_TEMPLATE = sources.PACKAGE / "_custom/template"
_TEMPLATE_NAME = "scale_relu"
# The declaration uses these names, so an operator of the same name would clash.
_TAKEN = ("jumar", "gradient")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="NAME", help="the operator, and its new folder"
    )


def _check_name(name: str) -> None:
    if not NAME.fullmatch(name) or keyword.iskeyword(name):
        raise CommandError(
            f"{name!r} cannot name an operator. Cure: give up to 40 lower-case letters, digits "
            "and underscores, such as scale_relu."
        )
    module = importlib.util.find_spec(name)
    if name in (*_TAKEN, "torch", "mindspore") or (module and module.origin):
        raise CommandError(f"the project would hide Python's {name}. Cure: choose another name.")


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder
    name = folder.name
    _check_name(name)
    paths = sorted(p for p in _TEMPLATE.rglob("*") if p.suffix in (".md", ".py", ".h", ".cpp"))
    files = [str(path.relative_to(_TEMPLATE)).replace(_TEMPLATE_NAME, name) for path in paths]
    with folders.creating(folder) as partial:
        for source, file in zip(paths, files, strict=True):
            (partial / file).parent.mkdir(parents=True, exist_ok=True)
            (partial / file).write_text(source.read_text().replace(_TEMPLATE_NAME, name))
    if arguments.json:
        show_json({"folder": str(folder), "files": files})
    else:
        show(*(f"{folder}/{file}" for file in files))
        place = shlex.quote(f"./{folder}" if str(folder).startswith("-") else str(folder))
        show(f"Next: cd {place}; jumar check {name}.py")
    return 0
