"""What the simulated CANN makes of an operator project's binaries and options."""

from tests.support import ROOT
from tests.support.environments import simulated


def test_a_shared_binary_sees_the_dtype_that_it_was_compiled_for(tmp_path):
    """float16 is sent to the binary of float32. That of bfloat16 names no variant, so it stays."""
    script = 'cmake -S "$0" -B . >&2 && cmake --build . >&2 && ./caller'
    result = simulated("sh", "-c", script, ROOT / "tests/shared_binaries", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == ["4 bytes, a b", "4 bytes, a b", "2 bytes, a b"]
    assert result.stderr.count("Compiling the binary") == 2
