"""Runs a user's gradient: to check it, and to find the kernels that it launches."""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from jumar._operators import Spec, Tensors
from jumar._operators.call import Call, prepare
from jumar._operators.custom import is_integer
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._tools.tensors import to_mindspore, to_numpy, to_torch
from jumar._verify.cases import Case
from jumar._verify.checks import Row, errors_of
from jumar._verify.slopes import Slopes
from jumar.reference import _arrays, _oracle
from jumar.reference._arrays import Array

_FRAMEWORKS = {"torch": to_torch, "mindspore": to_mindspore}


def _wide(dtype: str) -> str:
    return dtype if is_integer(dtype) else "float64"


def _floating_results(call: Call) -> list[Spec]:
    return [spec for spec in call.outputs if spec and not is_integer(spec.dtype)]


def _describe(error: Exception) -> str:
    return f"the gradient raises {type(error).__name__}: {error}"


def _evaluate(call: Call, values: Tensors) -> Tensors:
    """A gradient may be written for one framework, so those are tried if NumPy fails."""
    gradient = call.gradient(None)
    try:
        return gradient(_arrays, values)
    except NotImplementedError:
        raise
    except Exception:
        for name, convert in _FRAMEWORKS.items():
            if not find_spec(name):
                continue
            arrays: Any = import_module(f"jumar.{name}._arrays")
            try:
                found = gradient(arrays, tuple(map(convert, values)))
                return tuple(None if each is None else to_numpy(each) for each in found)
            except Exception:
                continue
        raise


def check_gradient(case: Case) -> Row | None:
    """Returns None if the operator has none. The operators that it calls run as their formulas."""
    operator = case.operator
    tensors = tuple(_arrays.cast(t, _wide(t.dtype.name)) for t in case.inputs()[0])
    call = prepare(operator, _oracle.specs_of(tensors), case.attributes)
    random = np.random.default_rng(1)
    dys = tuple(np.asarray(random.standard_normal(s.shape)) for s in _floating_results(call))
    shape = "x".join(map(str, tensors[0].shape))
    row = Row(case.label, shape, "float64", "formula", [], {}, [], values=case.values)
    with np.errstate(all="ignore"):
        try:
            gradients = _evaluate(call, tuple(map(np.array, (*dys, *tensors))))
        except NotImplementedError:
            return None
        except Exception as error:
            return replace(row, faults=[_describe(error)])
        if len(gradients) != len(tensors):
            counts = f"{len(tensors)} in all, got {len(gradients)}"
            fault = f"the gradient must give a value or None for each tensor, {counts}"
            return replace(row, faults=[fault])
        slopes = Slopes(call, tensors, dys)
        verdicts = {
            f"d{tensor.name}": slopes.judge(place, np.asarray(gradients[place], np.float64))
            for place, tensor in enumerate(operator.tensors)
            if tensor.role.is_differentiable and gradients[place] is not None
        }
    faults = [f"{name} {verdict.fault}" for name, verdict in verdicts.items() if verdict.fault]
    return replace(row, errors=errors_of(verdicts), faults=faults)


def _blank(spec: Spec | None) -> Array:
    """It takes no memory. NumPy would widen 16-bit floats, where a framework keeps them."""
    assert spec is not None
    return np.broadcast_to(np.zeros((), _wide(spec.dtype)), spec.shape)


def backward_cases(case: Case) -> list[Case]:
    """Returns the calls of users' operators that the gradient makes. It raises ValueError."""
    found: list[Case] = []

    def note(call: Call) -> Tensors:
        operator, specs = call.operator, [spec for spec in call.inputs if spec]
        if operator.custom:
            dtype = operator.custom.dtype_of_call(tuple(spec.dtype for spec in specs))
            if not operator.custom.has_t:
                dtype = operator.custom.input_dtypes[0]
            elif dtype == "float64":
                dtype = case.dtype if case.dtype in KERNEL_DTYPES else "float32"
            options = operator.named(call.attributes).items()
            changed = tuple(
                o for o, a in zip(options, operator.attributes, strict=True) if o[1] != a.default
            )
            shapes = tuple(spec.shape for spec in specs)
            found.append(Case(operator, shapes[0], dtype, changed, tensor_shapes=shapes))
        return tuple(map(_blank, call.outputs[: operator.returned]))

    call, token = case.call, _oracle.stand_in.set(note)
    try:
        with np.errstate(all="ignore"):
            call.gradient(None)(
                _arrays, tuple(map(_blank, (*_floating_results(call), *call.inputs)))
            )
    except NotImplementedError:
        return []
    except Exception as error:
        raise ValueError(
            f"{case.name}: on NumPy's arrays, {_describe(error)}. "
            "Cure: name the backward operator itself, as FILE.py:NAME."
        ) from error
    finally:
        _oracle.stand_in.reset(token)
    return found
