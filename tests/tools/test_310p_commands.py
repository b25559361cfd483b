"""The commands refuse at once what a 310P has no kernels for."""

import pytest

from jumar._toolchains.ascend import chips, loading
from jumar._toolchains.ascend.build import Build
from jumar._toolchains.ascend.cann import Cann
from jumar._toolchains.sim.toolkit import write_platform_file
from jumar._tools.cli import devices, main

CHIP = "Ascend310P3"


@pytest.fixture(autouse=True)
def a_310p(tmp_path, monkeypatch):
    write_platform_file(tmp_path, chips.named(CHIP, chips.CHIPS))
    cann = Cann(tmp_path, "9.1.0", None)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    monkeypatch.setattr(loading, "build_for_this_machine", lambda r, own: Build(r, cann, CHIP, own))
    monkeypatch.setattr(devices, "package_folder", lambda _: tmp_path)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("check gelu 8 --dtype bfloat16 --device ascend", "only forward kernels"),
        ("check linear_cross_entropy --device ascend", "only forward kernels"),
        ("bench gelu --backward --device ascend", "only forward kernels"),
        ("bench gelu --dtype bfloat16 --device ascend", "only forward kernels"),
        ("tune gelu 8", "a 310P cannot be tuned"),
    ],
)
def test_what_is_refused(capsys, command, reason):
    assert main(command.split()) == 2
    assert reason in capsys.readouterr().err


def test_without_a_device_named_the_host_is_still_checked(capsys):
    assert main(["check", "gelu", "8", "--dtype", "bfloat16"]) == 0
    assert "The NPU is left out. A 310P has only" in capsys.readouterr().err
