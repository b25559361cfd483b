"""Reads the times of the vendor's operators inside production models."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

from jumar._operators import OPERATORS, Spec
from jumar._operators.call import Call, prepare
from jumar._verify.cases import Case

# Each class has fewer than this many bytes of inputs and outputs.
SIZE_CLASSES = {"tiny": 1e6, "small": 1e7, "medium": 6.4e7, "large": math.inf}
OURS = {
    "LayerNormV3": "layer_norm",
    "RmsNorm": "rms_norm",
    "AddRmsNorm": "add_rms_norm",
    "SwiGlu": "swiglu",
    "RotaryPositionEmbedding": "rotary",
    "InterleaveRope": "rotary",
}
_BYTES = {"bool": 1, "bfloat16": 2, "float32": 4, "int32": 4, "int64": 8}
_RESULTS = {"AddRmsNorm": 2.0, "SwiGlu": 0.5}  # The results are this many times the first input.
# The A3's profiles show the cores and the clock of a 910B2.
_MODELLED_AS = {"A3": "Ascend910B2"}


@dataclass(frozen=True)
class Launch:
    """Describes `count` profiled launches of one operator on the same shapes."""

    op: str
    use: str
    chip: str
    shapes: tuple[tuple[int, ...], ...]
    dtype: str
    out_dtype: str
    cores: int
    count: int
    time_us: float

    @property
    def shape_text(self) -> str:
        return "x".join(map(str, self.shapes[0]))

    @property
    def size_class(self) -> str:
        moved = sum(map(math.prod, self.shapes)) * _BYTES[self.dtype]
        moved += int(math.prod(self.shapes[0]) * _RESULTS.get(self.op, 1) * _BYTES[self.out_dtype])
        return next(name for name, limit in SIZE_CLASSES.items() if moved < limit)

    def as_replica(self) -> dict[str, str]:
        """Returns a row like those of kernels.csv, whose id ends in the replica's variant."""
        is_add = self.op in ("Add", "Muls")
        family = OURS.get(self.op, "add" if is_add else "cast")
        return {
            "id": f"{self.op}_{len(self.shapes) if is_add else _BYTES[self.out_dtype]}",
            "family": f"vendor_{family}",
            "chip": self.chip,
            "size": self.size_class,
            "shape": self.shape_text,
            "dtype": self.dtype,
            "blocks": str(self.cores),
            "time_us": str(self.time_us),
        }

    def as_our_call(self) -> Call:
        operator, (*rows, width) = OPERATORS[OURS[self.op]], self.shapes[0]
        if operator.name == "rotary":
            specs = tuple(Spec(shape, self.dtype) for shape in self.shapes)
            return prepare(operator, specs, (self.op == "InterleaveRope",))
        # The vendor's SwiGlu takes the gate and the other factor in one tensor.
        shape = (*rows, width // 2 if operator.name == "swiglu" else width)
        return Case(operator, shape, self.dtype).call


def launches() -> list[Launch]:
    with (Path(__file__).parent / "published/production.csv").open(newline="") as file:
        rows = list(csv.DictReader(line for line in file if line[0] != "#"))
    return [
        Launch(
            row["op"],
            row["use"],
            _MODELLED_AS.get(row["chip"], row["chip"]),
            tuple(tuple(map(int, shape.split("x"))) for shape in row["shapes"].split(";")),
            row["dtype"],
            row["out_dtype"],
            int(row["cores"]),
            int(row["launches"]),
            float(row["time_us"]),
        )
        for row in rows
    ]
