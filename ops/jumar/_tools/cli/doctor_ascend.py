"""Examines CANN, the NPU and their builds for `jumar doctor`. It builds nothing."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from jumar._runtime import build_cache
from jumar._toolchains.ascend import AscendError, bundle
from jumar._toolchains.ascend.autoload import would_break_torch
from jumar._toolchains.ascend.build import KEY_FILE, ROUTES, Build
from jumar._toolchains.ascend.cann import Cann, find_cann, installed_chip
from jumar._tools.cli.finding import Finding
from jumar._tools.cli.versions import (
    cann_for_mindspore,
    cann_for_torch_npu,
    release_of,
    torch_npu_for,
)

Versions = dict[str, str | None]


def _torch_npu(versions: Versions) -> Iterator[Finding]:
    ours, torch = versions["torch_npu"], versions["torch"]
    if ours and release_of(ours) != (torch and release_of(torch)):
        detail = f"{ours} is built for that release of torch, and torch is {torch or 'missing'}"
        yield Finding("torch_npu", "problem", detail, f"pip install torch=={release_of(ours)}")
    elif ours and would_break_torch():
        detail = f"{ours} is installed without CANN, which makes `import torch` fail"
        cure = "source CANN's set_env.sh, or set TORCH_DEVICE_BACKEND_AUTOLOAD=0"
        yield Finding("torch_npu", "problem", detail, cure)
    elif ours:
        yield Finding("torch_npu", "ok", ours)


def _torch_npu_beside(cann: Cann, torch: str, torch_npu: str | None) -> Iterator[Finding]:
    """Other pairs often work, so a pair that the vendor does not list is only a note."""
    subject, paired = "torch_npu and CANN", torch_npu_for(torch, cann.release)
    # Without --no-deps, pip would replace a torch whose version lacks the "+cpu" that it asks for.
    install = f"pip install --no-deps torch_npu=={paired or release_of(torch)} pyyaml"
    no_pair = f"no torch_npu is listed for torch {torch} with CANN {cann.release}: change either"
    cure = install if paired or cann.simulated else no_pair
    if torch_npu is None:
        if cann.simulated:
            cure += ". Outside `jumar sim`, torch then needs TORCH_DEVICE_BACKEND_AUTOLOAD=0"
        yield Finding(subject, "note", "torch_npu is not installed, so torch has no NPU", cure)
    elif not cann.simulated and (made_for := cann_for_torch_npu(torch_npu)) != cann.release:
        detail = f"is made for CANN {made_for}" if made_for else "is not a release that Jumar knows"
        yield Finding(subject, "note", f"{torch_npu} {detail}, and CANN is {cann.version}", cure)


def _cann(cann: Cann, mindspore: str | None) -> Finding:
    accepted = cann_for_mindspore(mindspore) if mindspore and not cann.simulated else None
    if cann.is_newer_than_supported and accepted is None:
        detail = f"{cann.version} at {cann.home} is newer than any that Jumar was written for"
        return Finding("CANN", "note", detail, "run `jumar check`")
    if accepted is None or cann.release in accepted:
        return Finding("CANN", "ok", f"{cann.version} at {cann.home}")
    detail = f"{cann.version} is not a release that MindSpore {mindspore} accepts"
    cure = f"install one of {', '.join(accepted)}" if accepted else "pip install 'mindspore>=2.7.2'"
    return Finding("CANN", "problem", detail, cure)


def _route(build: Build) -> Finding:
    subject = f"{build.route} route"
    try:
        folder = bundle.chosen(build) or build.folder
    except AscendError as error:
        return Finding.of_error(subject, "problem", error)
    is_from_bundle = folder != build.folder
    if is_from_bundle or build_cache.is_whole(folder):
        checked = (
            "checked on this chip"
            if build.candidate(folder).is_accepted()
            else "to be checked at first use"
        )
        return Finding(subject, "ok", f"{folder}, {checked}")
    detail = "not built yet"
    earlier = build_cache.root().glob(f"{build.route}-{'?' * 16}/{KEY_FILE}")
    if latest := max(earlier, key=lambda path: path.stat().st_mtime, default=None):
        with suppress(ValueError):  # The next build mends a damaged folder.
            if stale := bundle.differences(json.loads(latest.read_text()), build):
                detail = f"stale: the last build was for {'; '.join(stale)}"
    return Finding(subject, "note", detail, "run `jumar build ascend`, or let the first call do it")


def _device(cann: Cann, versions: Versions) -> Iterator[Finding]:
    if (chip := installed_chip(cann)) is None:
        yield Finding("NPU", "note", "CANN sees no device", "check the driver with `npu-smi info`")
        return
    try:
        chip = cann.chip(chip).name
    except AscendError as error:
        yield Finding.of_error("NPU", "problem", error)
        return
    yield Finding("NPU", "ok", chip + (", simulated" if cann.simulated else ""))
    for route in ROUTES:
        if versions[ROUTES[route].framework] and (route != "torch_npu" or versions["torch"]):
            build = Build(route, cann, chip)
            if build.exists_for_chip:
                yield _route(build)
            else:
                yield Finding(
                    f"{route} route", "note", "MindSpore uses its own operators on a 310P"
                )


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
    yield _cann(cann, versions["mindspore"])
    if versions["torch"]:
        yield from _torch_npu_beside(cann, versions["torch"], versions["torch_npu"])
    yield from _device(cann, versions)
