"""The norm family's kernels, and its aclnn operators, which docs/reference/aclnn.md describes."""

from jumar._operators.native import Aclnn, AttributeKind, Kernel, Native, Slot

_STAGES = (
    ("", "Stage::kWhole"),
    ("_partial", "Stage::kPartial"),
    ("_final", "Stage::kFinal"),
    ("_columns", "Stage::kColumns"),
)


def _specialisations(centred: bool, adds: bool) -> dict[str, str]:
    """Returns the template arguments for each 16-bit type, by the entry's suffix."""
    flags = f"{centred}, {adds}".lower()
    return {
        f"{'_add' * adds}_{'layer' if centred else 'rms'}_{dtype.lower()}": (
            f"Stage::kWhole, jumar::DType::k{dtype}, {flags}"
        )
        for dtype in ("Float16", "BFloat16")
    }


# ForwardVariant in op_host/tiling/norm.cpp relies on this order.
_SPECIALISED = tuple(
    variant
    for centred in (False, True)
    for adds in (False, True)
    for variant in _specialisations(centred, adds).items()
)
_FORWARD = Kernel(
    "norm",
    "norm_forward",
    "Norm",
    "x residual weight bias y sum stats partials",
    _STAGES + _SPECIALISED,
    "NormForwardArgs",
)
_BACKWARD = Kernel(
    "norm_backward",
    "norm_backward",
    "Norm",
    "dy dsum x weight bias stats dx dweights dbiases partials",
    _STAGES,
    "NormBackwardArgs",
)
_ADAPTIVE_FORWARD = Kernel(
    "adaptive_norm",
    "adaptive_norm",
    "Norm",
    "x weight bias scale shift y stats",
    args="NormForwardArgs",
)
_ADAPTIVE_BACKWARD = Kernel(
    "adaptive_norm_backward",
    "adaptive_norm",
    "Norm",
    "dy x weight bias scale stats dx dweights dbiases dscales dshifts partials",
    _STAGES[:3],
    "NormBackwardArgs",
)


def slots(*ports: tuple[str, Slot, bool]) -> dict[str, Slot]:
    return {port: slot for port, slot, is_present in ports if is_present}


def describe_norm(name: str, centred: bool, adds: bool, has_gelu: bool) -> Native:
    parameters = slots(("weight", "Parameter", True), ("bias", "Parameter", centred))
    shared: dict[str, AttributeKind] = {"begin_dim": "Integer", "axes": "Integer"}
    if has_gelu:
        shared["approximate"] = "Integer"
    shared["weight_offset"] = "Real"

    def forward(aclnn_name: str, has_residual: bool) -> Aclnn:
        return Aclnn(
            aclnn_name,
            _FORWARD,
            slots(("x", "Input", True), ("residual", "Stream", has_residual)) | parameters,
            {**shared, "eps": "Real", "round_before_weight": "Flag", "dtype": "DType"},
            slots(
                ("y", "Result", True), ("sum", "Stream", has_residual), ("stats", "Float32", True)
            ),
            variants=("", "_columns", *(() if has_gelu else _specialisations(centred, adds))),
            recorded_as=name,
        )

    inputs = slots(("dy", "Result", True), ("dsum", "Stream", adds), ("x", "Stream", True))
    inputs = {**inputs, **parameters, "stats": "Float32"}
    attributes: dict[str, AttributeKind] = {**shared, "parts": "Integer"}
    partials: dict[str, Slot] = {"partials": "Float32"}
    aclnn = [
        forward(name, adds),
        Aclnn(
            f"{name}_backward",
            _BACKWARD,
            inputs | partials,
            attributes,
            slots(
                ("dx", "Stream", True),
                ("dweights", "Float32", True),
                ("dbiases", "Float32", centred),
            ),
            optional=("partials",),
            variants=("", "_final", "_columns"),
        ),
    ]
    if not adds:  # A norm that adds uses this one of the plain norm.
        partial = f"{name}_backward_partial"
        aclnn.append(
            Aclnn(partial, _BACKWARD, inputs, attributes, partials, variants=("_partial",))
        )
    if has_gelu:  # It serves `residual=`, since there is no public add_layer_norm_gelu.
        aclnn.append(forward(f"add_{name}", True))
    flags = {"kCentred": centred, "kHasGelu": has_gelu, "kReturnsSum": adds}
    constants = {flag: str(value).lower() for flag, value in flags.items()}
    return Native("Norm", (_FORWARD, _BACKWARD), tuple(aclnn), constants)


def describe_adaptive_norm(name: str, centred: bool) -> Native:
    inputs = slots(
        ("x", "Input", True), ("weight", "Parameter", True), ("bias", "Parameter", centred)
    )
    inputs["scale"] = "Stream"
    saved: dict[str, Slot] = {"dy": "Result", **inputs, "stats": "Float32"}
    shared: dict[str, AttributeKind] = {"begin_dim": "Integer", "axes": "Integer"}
    shared["weight_offset"] = "Real"
    attributes: dict[str, AttributeKind] = {**shared, "parts": "Integer"}
    partials: dict[str, Slot] = {"partials": "Float32"}
    sums = ("dweights", *["dbiases"] * centred, "dscales", "dshifts")
    aclnn = (
        Aclnn(
            name,
            _ADAPTIVE_FORWARD,
            {**inputs, "shift": "Stream"},
            {**shared, "eps": "Real", "round_before_weight": "Flag", "dtype": "DType"},
            {"y": "Result", "stats": "Float32"},
        ),
        Aclnn(
            f"{name}_backward",
            _ADAPTIVE_BACKWARD,
            saved | partials,
            attributes,
            {"dx": "Input", **dict.fromkeys(sums, "Float32")},
            optional=("partials",),
            variants=("", "_final"),
        ),
        Aclnn(
            f"{name}_backward_partial",
            _ADAPTIVE_BACKWARD,
            saved,
            attributes,
            partials,
            variants=("_partial",),
        ),
    )
    constants = {"kCentred": str(centred).lower(), "kHasGelu": "false", "kReturnsSum": "false"}
    return Native("AdaptiveNorm", (_ADAPTIVE_FORWARD, _ADAPTIVE_BACKWARD), aclnn, constants)
