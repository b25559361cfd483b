"""Reads the .npz file of `jumar check --inputs`."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jumar._operators import Operator
from jumar._operators.call import prepare
from jumar._operators.custom import T
from jumar._operators.declaration import Options
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._tools.output import CommandError
from jumar._verify.cases import Case, dtypes_of
from jumar._verify.custom_inputs import fitted
from jumar.reference._arrays import Array
from jumar.reference._oracle import specs_of


def _arrays_in(path: Path, names: Sequence[str]) -> list[Array]:
    cure = f"Cure: write it with numpy.savez(FILE, {', '.join(f'{name}=...' for name in names)})."
    if not path.is_file():
        raise ValueError("there is no such file")
    if not zipfile.is_zipfile(path):
        raise ValueError(f"it is not an .npz file. {cure}")
    try:
        with np.load(path, allow_pickle=False) as file:
            found = {name: np.asarray(file[name]) for name in file.files}
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"it cannot be read: {error}. {cure}") from error
    if found.keys() != set(names):
        raise ValueError(
            f"it must hold {', '.join(names)}, got {', '.join(found) or 'nothing'}. {cure}"
        )
    for name, array in found.items():
        if array.dtype.kind == "V":
            raise ValueError(
                f"{name} has no dtype that NumPy can store. "
                "Cure: save bfloat16 as float32, and give --dtype bfloat16."
            )
    return [found[name] for name in names]


def cases_in(
    path: Path, operator: Operator, options: Options, dtypes: Sequence[str] | None
) -> list[Case]:
    """Without `dtypes`, T is as in the file, or float32 if no kernel has that."""
    custom, names = operator.custom, [tensor.name for tensor in operator.tensors]
    assert custom is not None
    cases = []
    try:
        arrays = _arrays_in(path, names)
        stored = custom.dtype_of_call(tuple(array.dtype.name for array in arrays))
        usual = [stored if stored in KERNEL_DTYPES else "float32"]
        for dtype in dtypes_of(operator, dtypes or usual):
            given = tuple(
                fitted(array, dtype if declared == T else declared, name)
                for array, declared, name in zip(arrays, custom.input_dtypes, names, strict=True)
            )
            shapes = tuple(array.shape for array in given)
            source = f"the values of {path}"
            case = Case(operator, shapes[0], dtype, options, None, shapes, source, given)
            prepare(operator, specs_of(given), case.attributes)
            cases.append(case)
    except (TypeError, ValueError, OSError) as error:
        raise CommandError(f"--inputs {path}: {error}") from error
    return cases
