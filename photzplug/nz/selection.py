"""Conditions on an output's columns, such as `flags & 3 == 0 and z1_median < 2`.

The text is parsed and its tree is walked. Python never evaluates it.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from photzplug.data.masked import unmasked
from photzplug.errors import InputError

_LONGEST = 2000
_Operations = dict[type, Callable[..., np.ndarray]]
_COMPARISONS: _Operations = {
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal,
    ast.Eq: np.equal, ast.NotEq: np.not_equal,
}  # fmt: skip
_ARITHMETIC: _Operations = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.USub: np.negative, ast.UAdd: np.positive,
}  # fmt: skip
_BITS: _Operations = {ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or}
_FUNCTIONS = {"abs": np.abs, "log10": np.log10, "isnan": np.isnan, "isfinite": np.isfinite}
_BRACKETS = "join conditions with `and` or `or`, or put each in brackets. Bits go as in `flags & 3`"
_ALLOWED = (
    "Use columns, numbers, quoted text, comparisons, + - * / ** & |, and, or, not, "
    f"and the functions {', '.join(_FUNCTIONS)}"
)


def _evaluate(
    text: str, columns: Mapping[str, np.ndarray], fill: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The value of an expression for each row. Names match `columns` in any letter case."""
    if len(text) > _LONGEST:
        raise InputError(f"an expression may have {_LONGEST:,} characters, not {len(text):,}")
    try:
        with np.errstate(all="ignore"):
            values = _value(ast.parse(text.strip(), mode="eval").body, columns)
    except (SyntaxError, RecursionError, MemoryError):
        raise InputError(f"{text!r} is not an expression. {_ALLOWED}") from None
    except InputError as error:
        raise InputError(f"{text!r}: {error}") from None
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{text!r} mixes text with numbers, or has & or | between numbers that are not whole. "
            "Join conditions with `and` or `or`"
        ) from None
    return np.broadcast_to(fill(values), len(next(iter(columns.values()))))


def numbers(text: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """The value of a column or a formula for each row, with NaN for an empty cell."""
    values = _evaluate(text, columns, _as_numbers)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{text!r} is text, so it cannot be binned")
    return values


def select(text: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether each row meets a condition. A comparison with an empty cell is false."""
    values = _evaluate(text, columns, _filled)
    if values.dtype != bool:
        raise InputError(f"{text!r} is not a condition: compare it with something, as in `x > 0`")
    return values


def without_spectra(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The columns as if no source had a spectrum.

    Masses and luminosities, which are known by their intervals, are derived at z_spec: so they go.
    """
    empty = np.full(len(columns["z_spec"]), np.nan)
    derived = [name for name in columns if f"{name}_l68" in columns and name != "z"]
    blanks = {name + end: empty for name in derived for end in ("", "_l68", "_u68")}
    return {**columns, **blanks, "z_spec": empty, "z_best": columns["z1_median"]}


def _value(node: ast.expr, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    def number(part: ast.expr) -> np.ndarray:
        values = _value(part, columns)
        if np.result_type(values).kind == "f":
            return values
        return _filled(np.multiply(values, 1.0))

    def truth(part: ast.expr) -> np.ndarray:
        if np.result_type(values := _value(part, columns)).kind not in "biu" or (
            not np.ndim(values) and np.result_type(values).kind != "b"  # as in `x == 1 or 2`
        ):
            raise InputError(f"{ast.unparse(part)} is not a condition")
        return _filled(np.not_equal(values, 0))

    match node:
        # A plain Python number takes the column's precision, so that `x <= 0.1` keeps x = 0.1.
        case ast.Constant(value=int() | float() as constant):
            return constant  # type: ignore[return-value]
        case ast.Constant(value=str() as constant):
            return np.array(constant)
        case ast.Name(id=name):
            return _column(name, columns)
        case ast.BoolOp(op=op, values=parts):
            return reduce(
                np.logical_or if type(op) is ast.Or else np.logical_and, map(truth, parts)
            )
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return np.logical_not(truth(part))
        case ast.UnaryOp(op=ast.Invert(), operand=part):
            values = _value(part, columns)
            return np.invert(_filled(values) if np.result_type(values).kind == "b" else values)
        case ast.UnaryOp(op=op, operand=part):
            return _ARITHMETIC[type(op)](number(part))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _BITS:
            return _bitwise(node, _value(left, columns), _value(right, columns))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            return _ARITHMETIC[type(op)](number(left), number(right))
        case ast.Compare(ops=ops) if all(type(op) in _COMPARISONS for op in ops):
            return _compare(node, columns)
        case ast.Call(func=ast.Name(id=name), args=[part], keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](number(part))
    raise InputError(f"{ast.unparse(node)} is not allowed. {_ALLOWED}")


def _bitwise(node: ast.BinOp, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Between two conditions, or of whole numbers with a fixed mask.

    Python reads `galaxy & flags == 0` as `(galaxy & flags) == 0`, which nobody means.
    """
    conditions = [np.result_type(side).kind == "b" for side in (left, right)]
    if all(conditions):
        left, right = _filled(left), _filled(right)
    elif any(conditions) or np.ndim(right):
        raise InputError(_BRACKETS)
    return _BITS[type(node.op)](left, right)


def _compare(node: ast.Compare, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    if any(isinstance(p, ast.BinOp) and type(p.op) in _BITS for p in node.comparators):
        raise InputError(_BRACKETS)
    terms = [_value(part, columns) for part in (node.left, *node.comparators)]
    if any(isinstance(p, ast.Constant) and p.value == "" for p in (node.left, *node.comparators)):
        terms = [np.ma.getdata(term) for term in terms]
    steps = zip(node.ops, terms, terms[1:], strict=False)
    return reduce(
        np.logical_and,
        (_filled(_COMPARISONS[type(op)](a, b) & (a == a) & (b == b)) for op, a, b in steps),
    )


def _filled(values: np.ndarray) -> np.ndarray:
    """An empty cell is a false condition, or a number that is NaN."""
    is_condition = np.result_type(values).kind == "b"
    return np.ma.filled(values, False) if is_condition else _as_numbers(values)


def _as_numbers(values: np.ndarray) -> np.ndarray:
    return unmasked(values) if np.ma.isMaskedArray(values) and values.dtype.kind != "U" else values


def _column(name: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    matches = [key for key in columns if key.casefold() == name.casefold()]
    if not matches:
        raise InputError(
            f"the output has no column {name!r}; list it in `keep` to have it copied from the "
            f"catalogue. There are {', '.join(columns)}"
        )
    cells = np.asanyarray(columns[name if name in matches else matches[0]])
    if cells.ndim > 1:
        raise InputError(f"{name} has several values in each row")
    if cells.dtype.kind in "SUO":
        return np.ma.masked_equal(np.strings.strip(np.ma.filled(cells, "").astype(str)), "")
    # Whole numbers stay masked, as floats cannot tell long ids apart.
    return cells if cells.dtype.kind != "f" and np.ma.is_masked(cells) else unmasked(cells)
