"""Arithmetic on ``LANES`` numbers at once inside compiled code, held in vector registers.

numba vectorises only whole loops, whose running sums then pass through memory. With one small
system of equations in each lane, these vectors krige three to four times as fast.

They take ``+ - * /``, ``min``, ``max`` and ``np.sqrt``, also with a plain number, and comparisons
give 1 or 0. Their precision is that of the array that they were loaded from.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = numba.extending.intrinsic  # Its callers leave out the first argument.
LANES = 8
# Products may fuse with sums. Without a flag of its own, an operation could also be reordered.
_FUSE = ("contract",)


class Lanes(types.Type):
    """numba's type for a vector of ``LANES`` floats."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        each = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(each, LANES))


def _address(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, given[0])
    where = [context.cast(builder, given[i], signature.args[i], types.intp) for i in (1, 2)]
    first = cgutils.get_item_pointer(context, builder, kind, array, [*where, cgutils.intp_t(0)])
    return builder.bitcast(first, context.get_value_type(Lanes(kind.dtype)).as_pointer())


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: Lanes) -> Any:
    """Return a vector as it is, and a number in every lane."""
    if given == kind:
        return value
    blank, index = ir.Constant(context.get_value_type(kind), None), ir.IntType(32)
    one = builder.insert_element(blank, context.cast(builder, value, given, kind.dtype), index(0))
    return builder.shuffle_vector(one, blank, ir.Constant(ir.VectorType(index, LANES), None))


@intrinsic
def load(_: Any, array: Any, i: Any, j: Any) -> Any:
    """Return ``array[i, j, :]`` of a contiguous array whose last axis has ``LANES`` numbers."""
    if array.layout != "C":
        return None
    return Lanes(array.dtype)(array, i, j), lambda *a: a[1].load(_address(*a), align=4)


@intrinsic
def store(_: Any, array: Any, i: Any, j: Any, value: Any) -> Any:
    """Set ``array[i, j, :]`` to a vector or a number."""

    def write(context: Any, builder: Any, signature: Any, given: Any) -> None:
        vector = _spread(context, builder, given[3], signature.args[3], Lanes(array.dtype))
        builder.store(vector, _address(context, builder, signature, given), align=4)

    return types.void(array, i, j, value), write


@intrinsic
def zero(_: Any, array: Any) -> Any:
    """Return a vector of zeros in an array's precision."""
    kind = Lanes(array.dtype)
    return kind(array), lambda context, *_: ir.Constant(context.get_value_type(kind), None)


@intrinsic
def decay(_: Any, h: Any) -> Any:
    """Return ``exp(-h)`` of a number or a vector that is not negative, without a branch.

    It is a power of two, written straight into the exponent, times a short series. It levels off
    far below rounding error, since subnormal numbers are slow.
    """
    bits = getattr(h, "dtype", h).bitwidth
    fraction, degree, most = (23, 6, 20.0) if bits == 32 else (52, 11, 40.0)

    def write(context: Any, b: Any, signature: Any, given: Any) -> Any:
        real, whole = given[0].type, ir.IntType(bits)
        whole = ir.VectorType(whole, LANES) if isinstance(h, Lanes) else whole
        x = b.fmul(_choose(">")(b, given[0], real(most)), real(-1 / math.log(2)), flags=_FUSE)
        rounded = b.fadd(x, real(1.5 * 2**fraction), flags=_FUSE)
        rest = b.fsub(x, b.fsub(rounded, real(1.5 * 2**fraction), flags=_FUSE), flags=_FUSE)
        series = real(math.log(2) ** degree / math.factorial(degree))
        for n in reversed(range(degree)):
            term = real(math.log(2) ** n / math.factorial(n))
            series = b.fadd(b.fmul(series, rest, flags=_FUSE), term, flags=_FUSE)
        power = b.shl(b.bitcast(rounded, whole), whole(fraction))
        return b.bitcast(b.add(b.bitcast(series, whole), power), real)

    return h(h), write


def _define(function: Callable, emit: Callable) -> None:
    """Make a function of two values work where either is a vector."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        kind = a if isinstance(a, Lanes) else b

        def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            both = zip(given, signature.args, strict=True)
            return emit(builder, *(_spread(context, builder, *each, kind) for each in both))

        return kind(a, b), write

    @overload(function)
    def choose(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        return (lambda a, b: apply(a, b)) if isinstance(a, Lanes) or isinstance(b, Lanes) else None


def _arithmetic(name: str) -> Callable:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=_FUSE)


def _choose(sign: str) -> Callable:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), b, a)


def _compare(sign: str) -> Callable:
    return lambda to, a, b: to.select(to.fcmp_ordered(sign, a, b), a.type(1.0), a.type(0.0))


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_code))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_code))
_define(min, _choose(">"))
_define(max, _choose("<"))
_define(operator.gt, _compare(">"))
_define(operator.ge, _compare(">="))


@intrinsic
def _root(_: Any, vector: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        name, kind = f"llvm.sqrt.v{LANES}f{vector.dtype.bitwidth}", given[0].type
        root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(root, given)

    return vector(vector), write


# numba compares such a signature with that of the lambda, annotations included.
@overload(np.sqrt)
def _sqrt(vector):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    return (lambda vector: _root(vector)) if isinstance(vector, Lanes) else None
