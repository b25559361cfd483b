"""Sorts the arguments of CANN's compiler into those for each step of the host's."""

from dataclasses import dataclass, field
from typing import NamedTuple

_SOURCE_ENDINGS = (".asc", ".cce", ".cpp", ".cc", ".cxx", ".c")
_DEVICE_LANGUAGES = ("asc", "cce")
_ACTIONS = {"-c": "compile", "-dc": "compile", "-E": "preprocess", "-lib": "archive"}
# These steer the device's code generator, which the host's compiler lacks.
_DEVICE_OPTIONS = ("--cce-", "--npu-soc=", "--gcc-toolchain=", "--sanitizer", "--asc-")
_LINKER_OPTIONS = ("-l", "-L", "-Wl,", "-shared", "-rdynamic")
_PREPROCESSOR_OPTIONS = ("-I", "-D", "-U", "-i", "-M")
_WITH_VALUE = ("-I", "-D", "-U", "-include", "-isystem", "-iquote", "-MF", "-MT", "-MQ", "-L", "-l")


class Source(NamedTuple):
    path: str
    is_for_device: bool


@dataclass
class CommandLine:
    action: str = "link"
    architecture: str = ""
    output: str | None = None
    sources: list[Source] = field(default_factory=list)
    common: list[str] = field(default_factory=list)
    preprocessor: list[str] = field(default_factory=list)
    # These are the objects and the libraries, whose order matters.
    linker: list[str] = field(default_factory=list)

    @property
    def is_strict(self) -> bool:
        return any(it in ("-DJUMAR_SIM_STRICT", "-DJUMAR_SIM_STRICT=1") for it in self.preprocessor)


def parse(arguments: list[str]) -> CommandLine:
    line, language, rest = CommandLine(), "", iter(arguments)
    for argument in rest:
        words = [argument, next(rest, "")] if argument in _WITH_VALUE else [argument]
        if argument in _ACTIONS:
            line.action = _ACTIONS[argument]
        elif argument == "-mllvm":
            next(rest, "")
        elif argument.startswith("-o"):
            line.output = argument[2:] or next(rest, "")
        elif argument.startswith("-x"):
            language = argument[2:] or next(rest, "")
        elif argument.startswith("--npu-arch="):
            line.architecture = argument.partition("=")[2]
        elif argument.startswith(_DEVICE_OPTIONS):
            continue
        elif argument.startswith(_LINKER_OPTIONS):
            line.linker += words
        elif argument.startswith(_PREPROCESSOR_OPTIONS):
            line.preprocessor += words
        elif argument.startswith("-"):
            line.common.append(argument)
        elif argument.endswith(_SOURCE_ENDINGS) or language in _DEVICE_LANGUAGES:
            is_for_device = argument.endswith((".asc", ".cce")) or language in _DEVICE_LANGUAGES
            line.sources.append(Source(argument, is_for_device))
        else:
            line.linker.append(argument)
    return line
