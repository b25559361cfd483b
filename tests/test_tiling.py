import subprocess

import native_build


def test_plans_for_huge_shapes_stay_within_the_hardware_limits():
    result = subprocess.run([native_build.build("tiling_sweep")], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    rows = ("multi_row", "single_row", "long_row", "split_row")
    assert set(result.stdout.split()[::2]) == {
        *(f"{kernel}:{strategy}" for kernel in ("forward", "backward", "sum") for strategy in rows),
        *(
            f"{kernel}:{strategy}"
            for kernel in ("forward", "backward", "map")
            for strategy in ("columns", "long_columns")
        ),
        *(f"map:{strategy}" for strategy in (*rows, "elementwise", "split_columns")),
        *("sum:columns", "sum:split_columns"),
    }
