"""What `jumar doctor` says about CANN, the NPU and their builds. It builds nothing."""

import json
import os
from collections.abc import Iterator

from jumar import _cache
from jumar._ascend import AscendError, bundle
from jumar._ascend.autoload import would_break_torch
from jumar._ascend.build import KEY_FILE, ROUTES, Build
from jumar._ascend.cann import Cann, find_cann, installed_chip, supported_chip
from jumar._cli.finding import Finding

Versions = dict[str, str | None]

# The CANN releases that MindSpore 2.10 accepts, of those that we support.
_MINDSPORE_CANN = ("8.5", "9.0", "9.1")


def _release(version: str | None) -> list[str]:
    return (version or "").split("+")[0].split(".")[:3]


def _torch_npu(versions: Versions) -> Iterator[Finding]:
    ours, torch = versions["torch_npu"], versions["torch"]
    if ours and _release(ours) != _release(torch):
        detail = f"{ours} is built for that release of torch, and torch is {torch or 'missing'}"
        yield Finding(
            "torch_npu", "problem", detail, f"pip install torch=={'.'.join(_release(ours))}"
        )
    elif ours and would_break_torch():
        detail = f"{ours} is installed without CANN, which makes `import torch` fail"
        cure = "source CANN's set_env.sh, or set TORCH_DEVICE_BACKEND_AUTOLOAD=0"
        yield Finding("torch_npu", "problem", detail, cure)
    elif ours:
        yield Finding("torch_npu", "ok", ours)


def _route(build: Build) -> Finding:
    subject = f"{build.route} route"
    try:
        folder = bundle.chosen(build) or build.folder
    except AscendError as error:
        return Finding.of_error(subject, "problem", error)
    if folder.is_dir():
        checked = (
            "checked on this chip"
            if build.candidate(folder).is_accepted()
            else "to be checked at first use"
        )
        return Finding(subject, "ok", f"{folder}, {checked}")
    detail = "not built yet"
    earlier = _cache.root().glob(f"{build.route}-{'?' * 16}/{KEY_FILE}")
    if latest := max(earlier, key=lambda path: path.stat().st_mtime, default=None):
        stale = bundle.differences(json.loads(latest.read_text()), build)
        detail = f"stale: the last build was for {'; '.join(stale)}"
    return Finding(subject, "note", detail, "run `jumar build ascend`, or let the first call do it")


def _device(cann: Cann, versions: Versions) -> Iterator[Finding]:
    if (chip := installed_chip(cann)) is None:
        yield Finding("NPU", "note", "CANN sees no device", "check the driver with `npu-smi info`")
        return
    try:
        chip = supported_chip(chip)
    except AscendError as error:
        yield Finding.of_error("NPU", "problem", error)
        return
    yield Finding("NPU", "ok", chip + (", simulated" if cann.simulated else ""))
    for route in ROUTES:
        if versions[ROUTES[route].framework] and (route != "torch_npu" or versions["torch"]):
            yield _route(Build(route, cann, chip))


def findings(versions: Versions) -> Iterator[Finding]:
    yield from _torch_npu(versions)
    try:
        cann = find_cann()
    except AscendError as error:
        yield Finding.of_error(
            "CANN", "problem" if "ASCEND_HOME_PATH" in os.environ else "note", error
        )
        return
    try:
        cann.require_supported()
        cann.require_sourced()
    except AscendError as error:
        yield Finding.of_error("CANN", "problem", error)
        return
    mindspore = versions["mindspore"] or ""
    if mindspore.startswith("2.10.") and cann.release not in _MINDSPORE_CANN:
        detail = f"{cann.version} is not a release that MindSpore {mindspore} accepts"
        yield Finding("CANN", "problem", detail, f"install one of {', '.join(_MINDSPORE_CANN)}")
    else:
        yield Finding("CANN", "ok", f"{cann.version} at {cann.home}")
    yield from _device(cann, versions)
