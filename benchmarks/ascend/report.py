"""Regenerates the timing model's validation, and the comparison of our Ascend kernels, in docs/.

Everything here is modelled, so it gives the same figures on any machine.
"""

import json
from collections.abc import Sequence

import comparison
import validation
from jumar._tools.timing.chips import ERROR_FILE, caveat

DOCS = validation.ROOT / "docs"


def table(header: Sequence[str], rows: comparison.Rows) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def put(page: str, name: str, text: str) -> None:
    """Replaces what stands between <!-- name --> and <!-- end -->."""
    path, marker = DOCS / page, f"<!-- {name} -->\n"
    before, _, rest = path.read_text().partition(marker)
    path.write_text(f"{before}{marker}{text}\n{rest[rest.index('<!-- end -->') :]}")
    print(f"\n{name}\n{text}", flush=True)


def main() -> None:
    program = validation.build_replicas()
    calibration, held_out = (
        [validation.predict(program, row) for row in validation.published(use)]
        for use in ("calibration", "held_out")
    )
    ERROR_FILE.write_text(json.dumps(validation.summary(held_out)) + "\n")
    validation.plot(calibration, held_out, DOCS / "timing.png")
    header = ["Family", "Median error", "Within 30%", "Modelled against measured"]
    put("timing.md", "held out", table(header, validation.error_rows(held_out)))
    put("timing.md", "calibration", table(header, validation.error_rows(calibration)))

    page, contests = "ascend-speed.md", comparison.contests()
    put(page, "caveat", caveat())
    header = ["Operator", "Rows", "Speed-up", "Range", "L2 as in the harness", "Both modelled"]
    put(page, "vendor", table(header, comparison.vendor_summary_rows(contests, held_out)))
    header = ["Operator", "Shape", "Type", "Source", "Vendor, measured", "Ours, modelled", "Ratio"]
    put(page, "counted", table(header, comparison.vendor_rows(contests, counted=True)))
    put(page, "apart", table(header, comparison.vendor_rows(contests, counted=False)))
    header = ["If the chip had", "`add_rms_norm`", "`layer_norm`", "`rms_norm`", "`softmax`"]
    put(page, "sensitivity", table(header, comparison.sensitivity_rows()))
    sizes = [f"{kind}, {size} MB" for kind in comparison.WIDTHS for size in comparison.SIZES_MB]
    put(page, "roofline", table(["Operator", "Type", *sizes], comparison.roofline_rows()))
    header = ["Operator", "bfloat16", "Its backward pass", "float32", "Its backward pass"]
    put(page, "language", table(header, comparison.model_shape_rows()))
    short = ["x".join(map(str, shape)) for shape in comparison.SHORT_ROWS]
    header = ["Type", "The other term is", "Mean", "Range", *short]
    put(page, "arithmetic", table(header, comparison.arithmetic_rows()))
    header = ["Type", "`gelu` starts cold", "`gelu` finds all in L2"]
    put(page, "fusion", table(header, comparison.fusion_rows()))
    put(page, "anatomy", table(["", "256x1024", "16384x1024"], comparison.anatomy_rows()))
    header = ["Operator", "Mean gap", "Within 5%", "Largest gap"]
    put(page, "tuner", table(header, comparison.tuner_rows()))


if __name__ == "__main__":
    main()
