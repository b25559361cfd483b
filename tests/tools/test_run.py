"""`jumar run` swaps the models of a script that it does not edit."""

import sys

from tests.support.environments import run

SCRIPT = """
import torch, jumar
model = torch.nn.Sequential(torch.nn.LayerNorm(8), torch.nn.RMSNorm(8))
model(torch.randn(2, 8))
with jumar.record() as launches:
    model(torch.randn(2, 8))
print([launch.op for launch in launches])
"""


def test_a_scripts_model_is_swapped_and_the_users_sitecustomize_still_runs(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "sitecustomize.py").write_text("import sys; print(sys.orig_argv[-1] + ' started')")
    command = "-m", "jumar", "run", "--exclude", "RMSNorm", "script.py"
    result = run(sys.executable, *command, cwd=tmp_path, PYTHONPATH=tmp_path)
    assert result.returncode == 0, result.stderr
    # The command itself starts, and then the Python that it turns into.
    assert result.stdout.splitlines() == ["script.py started"] * 2 + ["['layer_norm']"]
