"""Lists the frameworks' releases that Jumar was tested with, and the CANN that each is made for."""

from packaging.version import Version

from jumar._tools.cli.finding import Finding

# These are the oldest release that Jumar supports, and the newest series that it was tested with.
_TESTED = {"torch": ("2.7.1", "2.14"), "mindspore": ("2.7", "2.10")}

# The pairs are from COMPATIBILITY.en.md in Ascend/pytorch, with each CANN's oldest packages first.
_TORCH_NPU_FOR_CANN = {
    "8.3": "2.7.1 2.8.0",
    "8.5": "2.7.1.post2 2.8.0.post2 2.9.0",
    "9.0": "2.7.1.post4 2.8.0.post4 2.9.0.post2 2.10.0",
    "9.1": "2.7.1.post8 2.9.0.post6 2.10.0.post4 2.11.0 2.12.0 "
    "2.7.1.post10 2.9.0.post8 2.10.0.post6 2.11.0.post2 2.12.0.post2",
    "9.2": "2.7.1.post11 2.9.0.post9 2.10.0.post7 2.11.0.post3 2.12.0.post3 2.13.0 2.14.0",
}

# Each wheel lists the releases that it accepts in run_check/_check_version.py. These are the ones
# that Jumar supports too.
_CANN_FOR_MINDSPORE = {
    "2.7.0": (),
    "2.7.2": ("8.5",),
    "2.8.0": ("8.5",),
    "2.9.0": ("8.5", "9.0"),
    "2.10.0": ("8.5", "9.0", "9.1"),
}


def release_of(version: str) -> str:
    """Gives 2.10.0 for 2.10.0.post4, 2.10.0rc1 or 2.10.0+cpu."""
    return Version(version).base_version


def outside_tested_range(package: str, version: str) -> Finding | None:
    oldest, newest = _TESTED[package]
    release = Version(release_of(version))
    if release < Version(oldest):
        detail = f"{version} is older than {oldest}, the oldest that Jumar supports"
        return Finding(package, "problem", detail, f"pip install '{package}>={oldest}'")
    if release.release[:2] > Version(newest).release:
        detail = f"{version} is newer than {newest}, the newest that Jumar was tested with"
        return Finding(package, "note", detail, "run `jumar check`, and swap with example_inputs")
    return None


def torch_npu_for(torch: str, cann_release: str) -> str | None:
    """Gives the newest package that its makers pair with both."""
    packages = _TORCH_NPU_FOR_CANN.get(cann_release, "").split()
    return next((p for p in reversed(packages) if release_of(p) == release_of(torch)), None)


def cann_for_torch_npu(version: str) -> str | None:
    public = Version(version).public
    return next((c for c, listed in _TORCH_NPU_FOR_CANN.items() if public in listed.split()), None)


def cann_for_mindspore(version: str) -> tuple[str, ...] | None:
    """Returns the releases of CANN that this MindSpore accepts, or None if it is not known."""
    return _CANN_FOR_MINDSPORE.get(release_of(version))
