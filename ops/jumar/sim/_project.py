"""Gives a kernel of an operator project what CANN's build would: its dtypes and tiling structs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from jumar.sim._arguments import Argument

# Each NumPy dtype has its type in a kernel, and its name in ORIG_DTYPE_X.
_TYPES = {
    "float32": ("float", "DT_FLOAT"),
    "float16": ("half", "DT_FLOAT16"),
    "bfloat16": ("bfloat16_t", "DT_BF16"),
    "float64": ("double", "DT_DOUBLE"),
    "bool": ("bool", "DT_BOOL"),
    "int4": ("AscendC::int4b_t", "DT_INT4"),
} | {
    f"{sign}int{bits}": (f"{sign}int{bits}_t", f"DT_{sign.upper()}INT{bits}")
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_DEFINITION = re.compile(
    r"BEGIN_TILING_DATA_DEF\s*\(\s*(\w+)\s*\)(.*?)END_TILING_DATA_DEF", re.DOTALL
)
_FIELD = re.compile(
    r"TILING_DATA_FIELD_DEF(?:_ARR|_STRUCT)?\s*\("
    r"([^,]+),(?:((?:[^,()]|\([^()]*\))+),)?\s*(\w+)\s*\)"
)
_CONSTANT = re.compile(r"const(?:expr)?\s[\w\s:]*?\b(\w+)\s*=([^;]+);|#\s*define\s+(\w+)[ \t]+(.+)")
_REGISTRATION = re.compile(r"REGISTER_TILING_DATA_CLASS\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)")
_DECLARED_DEFAULT = re.compile(r"using JumarSimTiling \[\[maybe_unused\]\] =\s*([^;]+);")
_READ = re.compile(r"ReadTiling<\s*([\w:]+)\s*>\(")


def dtype_macros(arguments: Iterable[Argument], given: Mapping[str, object]) -> dict[str, object]:
    """Returns DTYPE_X and ORIG_DTYPE_X for each array x, beside the given macros."""
    macros: dict[str, object] = {"JUMAR_SIM_DTYPE_NUMBERS": 1}
    for argument in arguments:
        is_tensor = argument.kind in ("input", "alias") or argument.is_result
        if is_tensor and argument.array is not None and argument.array.dtype.name in _TYPES:
            in_words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", argument.name)
            macros[f"DTYPE_{in_words.upper()}"] = _TYPES[argument.array.dtype.name][0]
    macros |= given
    numbers = {kind.rpartition(":")[2]: number for kind, number in _TYPES.values()}
    return {
        f"ORIG_{name}": numbers[kind]
        for name, value in macros.items()
        if name.startswith("DTYPE_") and (kind := str(value).rpartition(":")[2]) in numbers
    } | macros


class HostTiling:
    """The structs that host headers describe with BEGIN_TILING_DATA_DEF."""

    def __init__(self, kernel_file: Path, include: Sequence[Path], keeps_layout: bool) -> None:
        self._keeps_layout = keeps_layout
        folders = [kernel_file.parent, *include]
        headers = [header for folder in folders for header in sorted(folder.glob("*.h"))]
        if kernel_file.parent.name == "op_kernel":
            # An operator may use the tiling of one beside it.
            operator = kernel_file.parent.parent
            headers += sorted(operator.glob("op_host/*.h")) + sorted(
                operator.glob("op_host/*/**/*.h")
            )
            headers += sorted(operator.parent.glob("*/op_host/*.h"))
        texts = [header.read_text(errors="replace") for header in headers]
        described = _COMMENT.sub("", "\n".join(it for it in texts if "TILING_DATA_" in it))
        # The first of two definitions is the nearer to the kernel.
        self._bodies = dict(reversed(_DEFINITION.findall(described)))
        self._registered = _REGISTRATION.findall(described)
        self._constants = {
            name or macro: value or replacement
            for name, value, macro, replacement in reversed(_CONSTANT.findall(described))
        }

    def _expanded(self, expression: str) -> str:
        """The kernel may have constants of the same names, so the host's are written out."""
        constants = dict(self._constants)
        while names := [name for name in re.findall(r"\w+", expression) if name in constants]:
            value = f"({constants.pop(names[0])})".replace("\\", "\\\\")
            expression = re.sub(rf"\b{names[0]}\b", value, expression)
        return expression

    def _definitions(self, name: str, done: set[str]) -> Iterator[str]:
        if name in done or name not in self._bodies:
            return
        done.add(name)
        members = []
        for kind, length, field in _FIELD.findall(self._bodies[name]):
            kind = kind.strip()
            # Kernels for several chips carry the tilings of high-level calls that they never make.
            is_unknown = kind.endswith("Tiling") and kind not in (*self._bodies, "SoftMaxTiling")
            if is_unknown and not self._keeps_layout:
                continue
            yield from self._definitions(kind, done)
            members.append(
                f"{kind} {field}{f'[{self._expanded(length)}]' if length else ''} = {{}};"
            )
        yield f"struct {name} {{ {' '.join(members)} }};"

    def definitions_for(self, preprocessed: str, default: str | None) -> str:
        """Returns the structs that the kernel names and does not define."""
        done = set(re.findall(r"\b(?:struct|class)\s+(\w+)\s*[{:]", preprocessed))
        used = {default, *re.findall(r"\w+", preprocessed)}
        return "\n".join(
            line for name in self._bodies if name in used for line in self._definitions(name, done)
        )

    def default_struct(self, preprocessed: str, kernel: str, key: int) -> str | None:
        """Returns the struct that the kernel reads for this key, if the sources name only one."""

        def registered_for(name: str) -> set[str]:
            # The operator AddCustom has the kernel add_custom.
            letters = name.replace("_", "").lower()
            return {it for op, it in self._registered if op.replace("_", "").lower() == letters}

        for names in (
            registered_for(f"{kernel}_{key}"),
            set(_DECLARED_DEFAULT.findall(preprocessed)),
            registered_for(kernel),
            set(_READ.findall(preprocessed)) - {"JumarSimTiling"},
        ):
            if len(names) == 1:
                return str(names.pop())
        return None
