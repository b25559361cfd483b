"""What `jumar check`, `profile` and `tune` make of a user's operator."""

import json
from dataclasses import replace

import numpy as np
import pytest

from jumar._tools.cli import main, operators
from jumar._tools.own.gradient import check_gradient
from jumar._verify.accuracy import judge_acceptance, judge_bound
from jumar._verify.cases import Case
from jumar._verify.checks import with_truths
from tests.custom.mixed import mixed
from tests.custom.weighted import weighted
from tests.support.environments import python


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """In it, "mixed.py" and "weighted.py" are the operators that this process has declared."""
    declared = {f"{f.__name__}.py": [f._declaration] for f in (mixed, weighted)}
    monkeypatch.setattr(operators, "custom_named", declared.get)
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = main(line.split())
        output = capsys.readouterr()
        assert found == status, output.out + output.err
        return output.err if status == 2 else output.out

    return run


def variant(function=weighted, adapt_inputs=None, **definition):
    """Returns the declaration with other Python, which needs no kernel of its own."""
    operator = function._declaration
    return replace(
        operator,
        definition=replace(operator.definition, **definition),
        examples=replace(operator.examples, adapt_inputs=adapt_inputs),
    )


def test_a_right_operator_passes_and_a_refused_shape_is_left_out(command):
    output = command("check mixed.py --device cpu")
    assert "29 of 29 checks pass" in output
    assert "3x20001 is left out: the tiling of mixed refuses the call: n must be at most" in output
    assert "n must be at most" in command("check mixed.py 3x20001", status=2)


def test_an_overflow_and_a_wrong_gradient_fail(tmp_path):
    """The kernel follows the formula of softplus, whose exponential overflows float32."""
    assert main(["new", str(tmp_path / "soft")]) == 0
    declaration, kernel = tmp_path / "soft/soft.py", tmp_path / "soft/ascend/soft_kernel.h"
    steps = ("Exp(y, y, count)", "Adds(y, y, 1.0f, count)", "Ln(y, y, count)")
    softplus = "; AscendC::PipeBarrier<PIPE_V>(); AscendC::".join(steps)
    kernel.write_text(kernel.read_text().replace("Relu(y, y, count)", softplus))
    declaration.write_text("""import jumar
@jumar.operator("ascend", gradient=lambda arrays, dy, x, scale: dy * 42)
def soft(arrays, x, scale=1.0):
    return arrays.log(1 + arrays.exp(x * scale))
""")
    result = python("-m", "jumar", "check", declaration, "--dtype", "float32", "--json")
    assert result.returncode == 1, result.stderr
    failed = [row for row in json.loads(result.stdout)["checks"] if row["faults"]]
    assert [(row["backend"], row["values"]) for row in failed] == [
        ("sim", "values near 100"),
        ("sim", "values near 10000"),
        ("formula", ""),
        ("formula", "values near 100"),
    ]
    assert "is inf, not " in failed[0]["faults"][0]
    assert "dx is not the formula's gradient in 185 of the 185" in failed[2]["faults"][0]


def test_a_mistake_in_a_formula_names_its_line_and_the_functions():
    def formula(arrays, x, *_):
        return arrays.max(x)

    with pytest.raises(ValueError, match=r"test_checking.py:\d+: AttributeError.*largest\(x, axes"):
        with_truths(Case(variant(formula=formula), (2, 8), "float32"))


def clipped(arrays, x, weight, *_):
    y = arrays.at_most(arrays.at_least(x, 0.0), 6.0) * weight
    return y, y.sum(-1) * 0


def straight_through(arrays, x, weight, *_):
    return x + arrays.constant(arrays.round(x) - x), x.sum(-1) * 0


@pytest.mark.parametrize(
    ("formula", "gradient", "values", "fault"),
    [
        (
            clipped,
            "dy * w * (x > 0) * (x < 6), (dy * x.clip(0, 6)).sum(0)",
            "values near 100",
            None,
        ),
        (clipped, "dy * w * (x > 0), None", "", None),
        (clipped, "dy * w * (x > 0), None", "values near 100", "dx is not the formula's"),
        (clipped, "dy * w * (x > 0) * 1.001, None", "", "dx is not the formula's"),
        (clipped, "None, (dy * x.clip(0, 6))[1:].sum(0)", "", "dweight is not the formula's"),
        # Any slope between the two sides' is right at a kink.
        (clipped, "dy * w * (x > 0), None", "zeros", None),
        (clipped, "dy * w * (x >= 0), None", "zeros", None),
        (clipped, "dy * w * ((x > 0) + 2 * (x == 0)), None", "zeros", "dx is not the formula's"),
        (clipped, "dy * float('nan'), None", "", "is nan, not"),
        (clipped, "None, dy * x", "", "dweight has shape (5, 37), not (37,)"),
        (clipped, "dy", "", "a value or None for each tensor, 2 in all, got 1"),
        (clipped, "dz, None", "", "the gradient raises NameError"),
        # This one is written for torch alone.
        (clipped, "None, (dy * x.clamp(0, 6)).sum(dim=0)", "", None),
        (clipped, "None, (dy * x).sum(dim=0)", "", "dweight is not the formula's"),
        (straight_through, "dy, w * 0", "", None),
        (straight_through, "dy * 0, w * 0", "", "dx is not the formula's"),
    ],
)
@pytest.mark.usefixtures("mindspore_directory")
def test_the_gradient_is_held_to_the_formula(formula, gradient, values, fault):
    function = eval(f"lambda arrays, dy, _, x, w, *numbers: ({gradient})")
    operator = variant(formula=formula, gradient=lambda arrays, *all: function(arrays, *all))
    row = check_gradient(Case(operator, (5, 37), "float32", values=values))
    assert [fault in each for each in row.faults] == [True] * bool(fault), row.faults
    assert fault or row.errors


@pytest.mark.parametrize(
    ("value", "right"),
    [(2.5, {2, 3}), (2.4, {2}), (-2.6, {-3}), (100.48, {100, 101}), (100.4, {100}), (500, {127})],
)
def test_an_integer_result_is_judged_fairly(value, right):
    """100.48 becomes a tie on its way through half."""
    given = np.float32([[value]]), np.float32([1]), np.int8([0]), np.int32([0]), np.int64([1])
    case = Case(mixed._declaration, (1, 1), "float32", (("scale", 1.0),), given=given)
    truths = with_truths(case)[1]
    codes = range(-128, 128)
    assert {k for k in codes if not judge_bound(np.int8([[k]]), truths["second"]).fault} == right
    # float64 cannot tell these apart.
    for judge in (judge_bound, judge_acceptance):
        assert not judge(np.int64([2**55 + 1]), truths["result5"]).fault
        assert judge(np.int64([2**55]), truths["result5"]).fault


def test_drawn_integers_are_valid_indices_and_reach_their_ends():
    x, weight, offsets, places, ids = mixed.example_inputs((40, 9), "float16")
    assert [a.dtype for a in (x, weight, ids)] == ["float16", "float32", "int64"]
    assert (offsets.min(), offsets.max(), places.min(), places.max()) == (-128, 127, 0, 8)


def test_a_declaration_may_adapt_the_inputs():
    operator = variant(adapt_inputs=lambda x, weight: (np.abs(x[:, :4]) + 1.0, weight[:4]))
    case = with_truths(Case(operator, (3, 7), "bfloat16"))[0]
    assert (case.shape, case.given[0].dtype.name) == ((3, 4), "bfloat16")
    assert case.given[0].min() >= 1
    with pytest.raises(ValueError, match=r"adapt_inputs fails: .* must return 2 arrays, got 1"):
        Case(variant(adapt_inputs=lambda x, weight: x), (3, 7), "float32").inputs()


GOOD = {"x": np.ones((2, 3)), "weight": [1, 2, 3], "offsets": [1, 2, 3], "places": [2], "ids": [9]}


def test_the_users_own_inputs(command):
    np.savez("a.npz", **GOOD | {"x": np.float16(GOOD["x"])})
    rows = json.loads(command("check mixed.py --inputs a.npz --device cpu --json"))["checks"]
    assert [(r["shape"], r["dtype"], r["backend"], r["values"]) for r in rows] == [
        ("2x3", "float16", "sim", "the values of a.npz"),
        ("2x3", "float64", "formula", "the values of a.npz"),
    ]
    # NumPy reads this index from the end, and the kernel does not.
    np.savez("b.npz", **GOOD | {"places": [-1]})
    assert "with the values of b.npz on sim" in command("check mixed.py --inputs b.npz", status=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "--inputs a.npz: there is no such file"),
        (b"x,y\n1,2", "it is not an .npz file. Cure: write it with numpy.savez(FILE, x=..., "),
        ({"other": 1}, "it must hold x, weight, offsets, places, ids, got x, "),
        ({"x": np.array([None])}, "it cannot be read"),
        ({"x": np.ones((2, 3), "V2")}, "Cure: save bfloat16 as float32"),
        ({"x": np.ones((2, 3), complex)}, "x must hold real numbers, got complex128"),
        ({"x": np.full((2, 3), 1e300)}, "x has a value that is too large for float32"),
        ({"x": np.ones((0, 3))}, "x is empty"),
        ({"weight": [1, 2]}, "weight must have the axes (n) with n = 3, got (2,)"),
        ({"offsets": [1, 2, 300]}, "offsets has a value that is out of bounds for int8"),
        ({"places": [0.5]}, "places must hold integers, got float64"),
        ({"places": [3]}, "the formula raises IndexError"),
    ],
)
def test_a_bad_file_of_inputs(command, tmp_path, content, message):
    if isinstance(content, dict):
        np.savez("a.npz", **GOOD | content)
    elif content:
        (tmp_path / "a.npz").write_bytes(content)
    assert message in command("check mixed.py --inputs a.npz", status=2)


def test_inputs_are_only_for_a_users_operator(command):
    assert "is for your own operator" in command("check gelu --inputs a.npz", status=2)


def test_profile_and_tune_find_the_kernel_that_a_gradient_calls(command):
    call = "weighted.py 64x512 --dtype bfloat16 --json"
    backward = json.loads(command(f"profile {call} --backward"))
    assert backward["calls"] == ["weighted(shift=0.0) 64x512 bfloat16"]
    assert backward["time_us"] == json.loads(command(f"profile {call}"))["time_us"]
    (outcome,) = json.loads(command(f"tune {call} --backward --dry-run"))["cases"]
    assert (outcome["case"], outcome["action"]) == (backward["calls"][0], "found")
    assert "call it in the gradient" in command("profile mixed.py 8x8 --backward", status=2)


def test_profile_and_tune_take_several_launches(command):
    profile = json.loads(command("profile mixed.py 64x512 --json"))
    # The second launch reads the three cores' sums from the workspace, and then the integers.
    assert [each["loaded_bytes"] for each in profile["launches"]] == [
        64 * 512 * 2 + 3 * 512 * 4,
        3 * 512 * 4 + 512 + 5 * 4 + 5 * 8,
    ]
    (outcome,) = json.loads(command("tune mixed.py 64x512 --dry-run --json"))["cases"]
    assert outcome["action"] == "found"
    assert outcome["best_us"] < outcome["default_us"]
