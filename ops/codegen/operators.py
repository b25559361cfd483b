"""Writes the native table of operators, and a struct that names each one's attributes."""

import re
from collections.abc import Iterator
from dataclasses import replace

from codegen.kernels import dtype_enumerator
from codegen.model import DECLARED, Declared, camel, includes, type_of
from jumar._operators.arguments import Tensor
from jumar._operators.dtypes import CODES


def _struct(declared: Declared) -> str:
    operator = declared.operator
    constants = {"kName": f'"{operator.name}"', **declared.native.constants}
    lines = [f"static constexpr auto {name} = {value};" for name, value in constants.items()]
    lines.append("AttributeReader read;")
    for attribute in sorted(operator.attributes, key=lambda a: a.is_list):
        kind = type_of(attribute)
        lines.append(f"{kind.cpp} {attribute.name} = read.{kind.read};")
    return "\n".join([f"struct {camel(operator.name)} {{", *lines, "};\n"])


def _dtype_set(tensor: Tensor) -> str:
    names = [name for name in tensor.dtypes or tensor.role.kernel_dtypes if name in CODES]
    enumerators = [*map(dtype_enumerator, names), *["kAbsent"] * tensor.optional]
    return f"SetOf({', '.join(f'DType::{name}' for name in enumerators)})"


def _rows(declared: Declared) -> Iterator[str]:
    operator, count = declared.operator, len(declared.operator.results)
    # A result that the caller has not used has no gradient.
    gradients = [replace(t, optional=k > 0) for k, t in enumerate(operator.outputs[:count])]
    saved = [operator.tensors[source.tensor] for source in operator.saved_inputs]
    passes = (
        (operator.name, operator.tensors, len(operator.outputs)),
        (
            operator.backward_name,
            (*gradients, *saved, *operator.outputs[count:]),
            len(operator.gradient_targets),
        ),
    )
    for kernel, (name, inputs, outputs) in zip(declared.native.kernels, passes, strict=False):
        tags = f"declared::{camel(operator.name)}, kernel::{camel(kernel.name)}"
        host = f"{declared.native.host}Operator<{tags}>"
        yield f'OperatorOf<{host}, {outputs}>("{name}", {", ".join(map(_dtype_set, inputs))}),'


def files() -> dict[str, str]:
    structs = "\n".join(map(_struct, DECLARED))
    rows = "\n".join(row for declared in DECLARED for row in _rows(declared))
    hosts = [re.sub(r"\B(?=[A-Z])", "_", declared.native.host).lower() for declared in DECLARED]
    return {
        "op_host/generated/declarations.h": f"""#pragma once

#include "op_host/call.h"

// Name{{call.attributes}} gives an operator's attributes by name.
namespace jumar::declared {{

{structs}
}}  // namespace jumar::declared""",
        "op_host/generated/operators.cpp": f"""#include "op_host/generated/declarations.h"
{includes(f"op_host/operators/{host}.h" for host in hosts)}

namespace jumar {{

std::vector<Operator> BuiltInOperators() {{
return {{
{rows}
}};
}}

}}  // namespace jumar""",
    }
