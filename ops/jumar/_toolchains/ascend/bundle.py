"""Writes and reads bundles. One is a folder with bundle.json and a copy of each route's build."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from jumar._toolchains import folders
from jumar._toolchains.ascend import AscendError
from jumar._toolchains.ascend.build import FLAGS_KEY, KEY_FILE, Build

VARIABLE = "JUMAR_ASCEND_BUNDLE"
_FORMAT = 1
_MANIFEST = "bundle.json"


def write(builds: Sequence[Build], folder: Path) -> None:
    with folders.creating(folder) as partial:
        for build in builds:
            shutil.copytree(build.folder, partial / build.name)
        (partial / _MANIFEST).write_text(json.dumps({"format": _FORMAT}))


def _read(path: Path) -> dict[str, object]:
    try:
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
        reason = "it is not a JSON object"
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise AscendError(
        f"{VARIABLE} does not name a whole bundle: {path} cannot be read: {reason}. "
        "Cure: give a folder that `jumar build ascend --output` wrote, or unset it."
    )


def differences(built_for: dict[str, object], build: Build) -> list[str]:
    no_flags = {FLAGS_KEY: "none"}
    found = {**no_flags, **built_for}
    return [
        f"{name} {found.get(name)}, not {value}"
        for name, value in (no_flags | build.key).items()
        if found.get(name) != value
    ]


def chosen(build: Build) -> Path | None:
    """Returns the route's folder in the bundle that the environment names, if it names one."""
    if not (name := os.environ.get(VARIABLE)):
        return None
    bundle = Path(name).resolve()
    cure = "Cure: run `jumar build ascend --output` again, on a machine that has the same versions."
    version = _read(bundle / _MANIFEST).get("format")
    if type(version) is not int:
        raise AscendError(
            f'The bundle {bundle} is damaged: "format" in its {_MANIFEST} must be an integer, '
            f"got {'nothing' if version is None else json.dumps(version)}. {cure}"
        )
    if version != _FORMAT:
        raise AscendError(
            f"The bundle {bundle} has format {version}, and this Jumar reads {_FORMAT}. {cure}"
        )
    if build.custom and not (bundle / build.name).exists():
        return None
    if not (bundle / build.name / build.library).is_file():
        raise AscendError(f"The bundle {bundle} lacks the {build.name} route. {cure}")
    built_for = _read(bundle / build.name / KEY_FILE)
    if FLAGS_KEY not in build.key:  # Whoever loads a bundle need not know the flags that made it.
        built_for.pop(FLAGS_KEY, None)
    if stale := differences(built_for, build):
        raise AscendError(f"The bundle {bundle} was built for {'; '.join(stale)}. {cure}")
    return bundle / build.name
