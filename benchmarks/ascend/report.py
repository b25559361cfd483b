"""Writes the manual's tables of the timing model's error, and of our Ascend kernels' speed.

Everything here is modelled, so it gives the same figures on any machine.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import comparison
import estimates
import in_production
import production
import validation
from jumar._tools.timing.chips import ERROR_FILE, caveat
from pages import FIGURES, preformatted, put, table

_SOURCES = {"benchmarks": validation.published, "production": validation.from_production}


def _validate() -> dict[tuple[str, str], list[validation.Prediction]]:
    """Writes the model's error, and returns the predictions by their source and use."""
    program = validation.build_replicas()
    with ThreadPoolExecutor() as pool:
        found = {
            (source, use): list(pool.map(partial(validation.predict, program), rows_of(use)))
            for source, rows_of in _SOURCES.items()
            for use in ("calibration", "held_out")
        }
    ERROR_FILE.write_text(
        json.dumps(validation.quoted_error(found["production", "held_out"])) + "\n"
    )
    header = ["", "Rows", "Median error", "Bias", "Modelled against measured"]
    for (source, use), predictions in found.items():
        columns = ("size", "family") if source == "production" else ("family",)
        rows = validation.error_rows(predictions, *columns)
        put("timing-model.md", f"{source} {use.replace('_', ' ')}", table(header, rows))
    calibration, held_out = (
        found["benchmarks", use] + found["production", use] for use in ("calibration", "held_out")
    )
    validation.plot(calibration, held_out, FIGURES / "timing.png")
    return found


def _compare_with_production(replicas: list[validation.Prediction]) -> None:
    page, contests = "ascend-speed.md", in_production.contests()
    sizes = [size.capitalize() for size in production.SIZE_CLASSES]
    header = ["Operator", "Rows", "Speed-up", "Range", "By launches", *sizes, "Both modelled"]
    put(page, "production", table(header, in_production.summary_rows(contests, replicas)))
    header = [
        "Operator",
        "Shape",
        "Chip",
        "Launches",
        "Cores",
        "Vendor, measured",
        "Ours, modelled",
    ]
    put(
        "ascend-cases.md",
        "production rows",
        table([*header, "Ratio"], in_production.detail_rows(contests)),
    )
    operators = [f"`{op}`" for op in in_production.by_operator(contests)]
    put(
        page,
        "sensitivity",
        table(["If the chip had", *operators], in_production.sensitivity_rows()),
    )


def main() -> None:
    predictions = _validate()
    held_out = predictions["benchmarks", "held_out"]
    _compare_with_production(
        predictions["production", "calibration"] + predictions["production", "held_out"]
    )
    put("ascend-speed.md", "training", preformatted(estimates.training()))
    put("ascend-speed.md", "decoding", preformatted(estimates.decoding()))

    page, contests = "ascend-speed.md", comparison.contests()
    put(page, "caveat", caveat())
    header = ["Operator", "Rows", "Speed-up", "Range", "L2 as in the harness"]
    header += ["Code cached", "Both modelled"]
    put(page, "vendor", table(header, comparison.vendor_summary_rows(contests, held_out)))
    header = ["Operator", "Shape", "Type", "Source", "Vendor, measured", "Ours, modelled", "Ratio"]
    put("ascend-cases.md", "counted", table(header, comparison.vendor_rows(contests, counted=True)))
    put("ascend-cases.md", "apart", table(header, comparison.vendor_rows(contests, counted=False)))
    sizes = [f"{kind}, {size} MB" for kind in comparison.WIDTHS for size in comparison.SIZES_MB]
    put(page, "roofline", table(["Operator", "Type", *sizes], comparison.roofline_rows()))
    header = ["Operator", "bfloat16", "Its backward pass", "float32", "Its backward pass"]
    put(page, "language", table(header, comparison.model_shape_rows()))
    header = ["Operator", "Shape", "Arithmetic", "Bank conflicts", "Start-ups", "Sum", "HBM"]
    put(page, "cycles", table(header, comparison.cycle_rows()))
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
