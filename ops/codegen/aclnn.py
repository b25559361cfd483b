"""Writes what CANN and MindSpore need for each aclnn operator."""

from collections.abc import Mapping

from codegen.kernels import ascend_class
from codegen.model import DECLARED, camel, includes, macro
from jumar._operators.native import Aclnn, Slot

_OPERATORS = [(op, declared.aclnn_family) for declared in DECLARED for op in declared.aclnn]
# CANN generates a function whose attributes have these types.
_C_TYPES = {"Integer": "int64_t", "Flag": "bool", "Real": "double", "DType": "int64_t"}


def _entry(op: Aclnn) -> str:
    """CANN wants a file and an entry that are named after the operator."""
    kernel, tensors = op.kernel, [*op.inputs, *op.outputs]
    given = {op.addresses.get(tensor, tensor): tensor for tensor in tensors}
    if unknown := given.keys() - kernel.addresses.split():
        raise ValueError(f"{op.name}: the kernel {kernel.name} has no address {min(unknown)}")
    arguments = ", ".join(given.get(address, "nullptr") for address in kernel.addresses.split())
    branches = " else ".join(
        f"if (TILING_KEY_IS({key})) {{\n"
        f"jumar::ascend::Enter<{ascend_class(kernel, template_argument)}>(data, {arguments});\n}}"
        for key, (suffix, template_argument) in enumerate(kernel.variants)
        if not op.variants or suffix in op.variants
    )
    parameters = ", ".join(f"GM_ADDR {name}" for name in (*tensors, "workspace", "tiling"))
    return f"""{includes(["ascend/enter.h", f"ascend/{kernel.header}.h"])}

extern "C" __global__ __aicore__ void jumar_{op.name}({parameters}) {{
KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
REGISTER_TILING_DEFAULT(jumar::ascend::{kernel.family}Tiling);
GET_TILING_DATA(data, tiling);
{branches}
}}"""


def _definition(op: Aclnn, family: str) -> str:
    def ports(slots: Mapping[str, Slot]) -> str:
        return ", ".join(
            f'{{"{name}", Slot::k{slot}{", true" * (name in op.optional)}}}'
            for name, slot in slots.items()
        )

    attributes = ", ".join(f'{{"{n}", Attribute::k{kind}}}' for n, kind in op.attributes.items())
    signature = f'"{op.name}", {{{ports(op.inputs)}}}, {{{attributes}}}, {{{ports(op.outputs)}}}'
    return f"""const Operator& {camel(op.name)}() {{
static const Operator op = Implement{family}({{{signature}}});
return op;
}}
"""


def _header() -> str:
    families = sorted({family for _, family in _OPERATORS})
    listed = [
        f"X({camel(op.name)}, jumar::ascend::{op.kernel.family}Tiling)" for op, _ in _OPERATORS
    ]
    return "\n".join(
        [
            '#pragma once\n\n#include "op_host/aclnn/operators.h"\n',
            '// Each has its name in CANN, after "Jumar", and the type of its tiling.',
            macro("JUMAR_ACLNN_OPERATORS(X)", listed),
            "\nnamespace jumar::aclnn {\n",
            *(f"const Operator& {camel(op.name)}();" for op, _ in _OPERATORS),
            "\n// This throws InvalidCall if there is none.",
            "const Operator& FindAclnnOperator(std::string_view name);\n",
            *(f"Operator Implement{family}(Operator signature);" for family in families),
            "\n}  // namespace jumar::aclnn",
        ]
    )


def _source() -> str:
    return "\n".join(
        [
            includes(["op_host/aclnn/chain.h", "op_host/generated/declarations.h"]),
            "\nnamespace jumar::aclnn {\n",
            *(_definition(op, family) for op, family in _OPERATORS),
            "const Operator& FindAclnnOperator(std::string_view name) {",
            *(f'if (name == "{op.name}") return {camel(op.name)}();' for op, _ in _OPERATORS),
            'throw InvalidCall("there is no such aclnn operator");\n}\n',
            "std::optional<Chain> PlanChain(",
            "std::string_view op, const Call& call, const ascend::Chip& chip) {",
            *(
                f'if (op == "{d.operator.name}") {{\nreturn {d.aclnn_family}Chain('
                f"declared::{camel(d.operator.name)}{{call.attributes}}, call, chip);\n}}"
                for d in DECLARED
                if d.aclnn
            ),
            'throw InvalidCall("this operator is not registered with CANN");\n}\n',
            "}  // namespace jumar::aclnn",
        ]
    )


def _forwarding(op: Aclnn) -> str:
    """The parameters are in the order in which CANN generates them."""
    types = dict.fromkeys(op.inputs, "Tensor")
    types |= {name: _C_TYPES[kind] for name, kind in op.attributes.items()}
    types |= dict.fromkeys(op.outputs, "Tensor")
    parameters = ", ".join(f"{c_type} {name}" for name, c_type in types.items())
    recorded = op.recorded_as or op.name
    return (
        f'JUMAR_FORWARD({camel(op.name)}, "{recorded}",\n  ({parameters}),\n  ({", ".join(types)}))'
    )


def files() -> dict[str, str]:
    forwarding = ["// clang-format off", *(_forwarding(op) for op, _ in _OPERATORS)]
    return {
        "op_host/generated/aclnn.h": _header(),
        "op_host/generated/aclnn.cpp": _source(),
        "framework/mindspore/ascend/generated/operators.h": "\n".join(forwarding),
    } | {f"kernels/ascend/generated/aclnn/jumar_{op.name}.cpp": _entry(op) for op, _ in _OPERATORS}
