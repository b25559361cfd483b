import subprocess

import pytest

from tests.support import native_build


def sweep(trials, least_elements, most_tiles):
    command = [native_build.build("tiling_sweep"), trials, least_elements, most_tiles]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    return dict(line.split() for line in result.stdout.splitlines())


@pytest.mark.slow
def test_every_tile_of_a_trillion_elements():
    assert sum(map(int, sweep(1, 2**40, 2**40).values())) == 4


def test_plans_cover_each_element_once_within_the_hardware_limits():
    rows = ("multi_row", "single_row", "long_row", "split_row")
    assert set(sweep(50_000, 1, 10_000)) == {
        *(f"{kernel}:{strategy}" for kernel in ("forward", "backward", "sum") for strategy in rows),
        *(
            f"{kernel}:{strategy}"
            for kernel in ("forward", "backward", "axis")
            for strategy in ("columns", "long_columns")
        ),
        *(f"axis:{strategy}" for strategy in (*rows, "split_columns")),
        *("sum:columns", "sum:split_columns"),
    }
