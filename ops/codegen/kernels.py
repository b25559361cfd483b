"""Writes the tables of dtypes and kernels, and the Ascend C entries for direct launch."""

from codegen.model import KERNELS, ElementwiseKernel, camel, includes, macro
from jumar._operators.dtypes import ABSENT, DTYPES
from jumar._operators.native import Kernel


def dtype_enumerator(name: str) -> str:
    return f"k{camel(name).replace('Bfloat', 'BFloat')}"


def _dtypes() -> str:
    rows = {ABSENT: ("kAbsent", '{"", 0, DTypeKind::kNone, -1},')}
    for row in DTYPES:
        text = f'{{"{row.name}", {row.bytes}, DTypeKind::{dtype_enumerator(row.kind)}, {row.acl}}},'
        rows[row.code] = dtype_enumerator(row.name), text
    ordered = [rows[code] for code in range(len(rows))]
    return f"""#pragma once

#include <cstdint>

namespace jumar {{

// Stored graphs hold these numbers.
enum class DType : int32_t {{ {", ".join(name for name, _ in ordered)} }};

}}  // namespace jumar

// op_host/dtypes.h makes its table from these.
{macro("JUMAR_DTYPE_ROWS", [text for _, text in ordered])}"""


def _tag(kernel: Kernel) -> str:
    counts = ""
    if isinstance(kernel, ElementwiseKernel):
        counts = f"kInputs = {kernel.inputs}, kOutputs = {kernel.outputs}"
        counts = f"static constexpr int {counts}, kChoices = {len(kernel.cost.scratch_tiles)};\n"
    return f"""struct {camel(kernel.name)} {{
using Problem = {kernel.family}Problem;
using Args = {kernel.args or kernel.family + "Args"};
static constexpr KernelId kId = KernelId::k{camel(kernel.name)};
static constexpr bool kRunsOnCuda = {str(kernel.runs_on_cuda).lower()};
{counts}}};
"""


def _row(kernel: Kernel) -> str:
    entries = ", ".join(f'"{kernel.name}{suffix}"' for suffix, _ in kernel.variants)
    cost = "0, 0, {}"
    if isinstance(kernel, ElementwiseKernel):
        tiles = ", ".join(map(str, kernel.cost.scratch_tiles))
        cost = f"{kernel.cost.cycles_per_repeat}, {kernel.cost.cycles_per_tile}, {{{tiles}}}"
    return f'{{"{kernel.name}", {{{entries}}}, {cost}}},'


def _table() -> str:
    names, tags = [camel(kernel.name) for kernel in KERNELS], "\n".join(map(_tag, KERNELS))
    return f"""#pragma once

#include "../arguments.h"

namespace jumar {{

enum class KernelId : int32_t {{ {", ".join(f"k{name}" for name in names)}, kCustom }};

// Each back end overloads its functions on these tags.
namespace kernel {{

{tags}
}}  // namespace kernel
}}  // namespace jumar

{macro("JUMAR_KERNELS(X)", [f"X({name})" for name in names])}

// op_host/kernel_table.h makes its table from these.
{macro("JUMAR_KERNEL_ROWS", map(_row, KERNELS))}"""


def ascend_class(kernel: Kernel, template_argument: str) -> str:
    if isinstance(kernel, ElementwiseKernel):
        return f"jumar::ascend::Elementwise<jumar::kernel::{camel(kernel.name)}>"
    arguments = template_argument and f"<jumar::ascend::{template_argument}>"
    return f"jumar::ascend::{camel(kernel.name)}{arguments}"


def _direct_launch() -> str:
    entries, branches = [], []
    for kernel in KERNELS:
        tiling, addresses = f"jumar::ascend::{kernel.family}Tiling", kernel.addresses.split()
        parameters = ", ".join(f"GM_ADDR {address}" for address in addresses)
        arguments = ", ".join(f"launch->Address({k})" for k in range(len(addresses)))
        kernel_id = f"jumar::KernelId::k{camel(kernel.name)}"
        for variant, (suffix, template_argument) in enumerate(kernel.variants):
            entry = f"jumar_{kernel.name}{suffix}"
            body = f"jumar::ascend::Enter<{ascend_class(kernel, template_argument)}>"
            entries.append(f"""__global__ __vector__ void {entry}({parameters}, {tiling} tiling) {{
{body}(tiling, {", ".join(addresses)});
}}
""")
            matches = f"launch->kernel == {kernel_id} && launch->variant == {variant}"
            branches.append(f"""if ({matches}) {{
const auto tiling = launch->TilingAs<{tiling}>();
{entry}<<<blocks, 0, stream>>>({arguments}, tiling);
return true;
}}""")
    headers = ["enter", "launch", *(kernel.header for kernel in KERNELS)]
    return "\n".join(
        [
            "// These are the entries for direct launch, under the names that msprof shows.",
            "// No macro writes them, because CANN 8.5 would then miss their __vector__.",
            includes(f"../{header}.h" for header in headers) + "\n",
            *entries,
            'extern "C" bool JumarLaunch(const jumar::ascend::Launch* launch, void* stream) {',
            "const uint32_t blocks = launch->blocks;",
            *branches,
            "return false;\n}",
        ]
    )


def files() -> dict[str, str]:
    cpu = includes(f"kernels/cpu/{kernel.header}.h" for kernel in KERNELS)
    cuda = includes(f"kernels/cuda/{kernel.header}.h" for kernel in KERNELS if kernel.runs_on_cuda)
    return {
        "kernels/generated/dtypes.h": _dtypes(),
        "kernels/generated/kernels.h": _table(),
        "kernels/ascend/generated/launch.asc": _direct_launch(),
        "kernels/cpu/generated/kernels.h": f"#pragma once\n\n{cpu}",
        "kernels/cuda/generated/kernels.h": f"#pragma once\n\n{cuda}",
    }
