"""Reads how a source file declares its kernels."""

import re

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def _without_comments(text: str) -> str:
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)


def are_all_vector_only(text: str) -> bool:
    code = _without_comments(text)
    return 0 < code.count("__global__") == code.count("__vector__")


def misread_entry(text: str) -> str | None:
    """Returns the line and the message for a kernel whose kind CANN 8.5 cannot read.

    It takes such a kernel for one that runs on the cube cores too.
    """
    kernels, unmarked, in_macro = 0, [], False
    for number, line in enumerate(_without_comments(text).splitlines(), 1):
        in_macro = in_macro or re.match(r"\s*#\s*define", line) is not None
        if "__global__" in line:
            if in_macro:
                return (
                    f"{number}: error: CANN 8.5 misreads a kernel in a macro. Cure: write it out."
                )
            kernels += 1
            if "__vector__" not in line and "__mix__" not in line:
                unmarked.append((kernels, number))
        if "KERNEL_TASK_TYPE_DEFAULT" in line and unmarked and unmarked[-1][0] == kernels:
            unmarked.pop()
        in_macro = in_macro and line.endswith("\\")
    if kernels > 1 and unmarked:
        return f"{unmarked[0][1]}: error: a kernel beside others needs __vector__."
    return None
