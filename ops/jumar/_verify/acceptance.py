"""Checks a built library against the reference on its device, and remembers that it passed."""

import hashlib
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jumar import _core
from jumar._operators import DECLARED, OPERATORS, Operator
from jumar._operators.custom import CustomOperator
from jumar._operators.registry import BUILT_IN
from jumar._runtime import build_cache
from jumar._runtime.errors import ULP_SEED_VARIABLE, RefusedError
from jumar._runtime.notice import notify
from jumar._verify.cases import Case
from jumar._verify.checks import Row, acceptance_cases, with_truths


@dataclass(frozen=True)
class Candidate:
    route: str  # It is one of the Ascend routes, or "cuda".
    library: Path
    key: Mapping[str, str]  # It says what the library was built for.
    chip: str
    device: int
    environment: Callable[[], Mapping[str, str]]
    simulated: bool = False
    custom: CustomOperator | None = None  # Without one, the library has the built-in operators.
    has_bfloat16: bool = True

    @property
    def operators(self) -> list[Operator]:
        if self.custom:
            return [DECLARED[f"own_{self.custom.name}"]]
        return list((BUILT_IN if self.route == "acl" else OPERATORS).values())

    @property
    def title(self) -> str:
        return f"the {self.route} route" + (f" of {self.custom.name}" if self.custom else "")

    def try_out(self, cases: Sequence[Case], *, for_acceptance: bool = False) -> list[Row]:
        """Uses a new process, since the caller may be capturing a graph, and a kernel may crash.

        Acceptance has the looser bound, and does not run the vendor's operators for comparison.
        """
        # A user's formula stays here: importing its file there might start a whole program.
        known = [with_truths(case) if self.custom else (case, None) for case in cases]
        request = {
            "for_acceptance": for_acceptance,
            "route": self.route,
            "library": [str(self.library), self.chip, self.simulated],
            "device": self.device,
            "cases": [vars(case) | {"operator": case.operator.key} for case, _ in known],
            "custom": self.custom,
            "truths": [truths for _, truths in known],
        }
        # The frameworks write into their working directory, so no path may depend on it.
        tuning_file = str(Path(os.fsdecode(_core.tuning_file_path())).absolute())
        with tempfile.TemporaryDirectory(prefix="jumar-") as temporary:
            report = Path(temporary, "report.json")
            result = subprocess.run(
                [sys.executable, "-m", "jumar._tools.trial", str(report)],
                input=pickle.dumps(request),
                env={**self.environment(), "JUMAR_TUNING_FILE": tuning_file},
                cwd=temporary,
                capture_output=True,
                check=False,
            )
            if not report.exists():
                ending = "\n".join(result.stderr.decode(errors="replace").splitlines()[-15:])
                raise RefusedError(
                    f"Checking {self.title} on the device ended with status "
                    f"{result.returncode}, so it is not used:\n{ending}"
                )
            return [Row(**fields) for fields in json.loads(report.read_text())]

    def _certificate(self) -> Path:
        binaries = hashlib.sha256()
        for path in sorted(self.library.parent.glob("*.so")):
            binaries.update(path.read_bytes())
        key = {**self.key, "chip": self.chip, "binaries": binaries.hexdigest()}
        # A simulated device that rounds otherwise is another device.
        if self.simulated and (seed := os.environ.get(ULP_SEED_VARIABLE)):
            key["ULP seed"] = seed
        return build_cache.path_of("checked", key)

    def is_accepted(self) -> bool:
        return self._certificate().is_dir()

    def accept(self) -> None:
        """Raises unless these binaries have passed the quick check on this chip, now or before."""

        def check(_: Path) -> None:
            notify(f"checking {self.title} on the device, once")
            cases = acceptance_cases(self.route, self.operators)
            if not self.has_bfloat16:  # Those cases have the long rows.
                cases = [replace(c, dtype="float16") if c.dtype == "bfloat16" else c for c in cases]
            rows = self.try_out(cases, for_acceptance=True)
            if all(row.refusal for row in rows):
                raise RefusedError(
                    f"No shape of the check suits {self.title}: {rows[0].refusal}. "
                    "Cure: give jumar.operator an adapt_inputs that returns shapes that do."
                )
            if faults := [f"  {r.op} {r.shape} {r.dtype}: {f}" for r in rows for f in r.faults]:
                listed = "\n".join(faults[:8])
                raise RefusedError(
                    f"The kernels in {self.library.parent} fail their check on the {self.chip}, "
                    f"and are refused:\n{listed}\n"
                    "JUMAR_BACKEND=reference uses the framework's operators instead."
                )

        build_cache.ensure(self._certificate(), check)
