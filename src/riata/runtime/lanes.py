"""Eight numbers that a kernel treats as one.

The solver works on several alphas at once, one to a lane. An array of shape (rows, LANES) holds one
such value in each row, so a sparse product reads an index once for eight alphas, and each operation
is one or two SIMD instructions. Numba vectorises loops but not this, hence a small type of our own.
Inside kernels it supports + - * / and abs, also with scalars, and the functions below.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from riata.runtime.arrays import Floats

LANES = 8
STACK = 8
_CACHE_LINE = 64

Lanes = Any  # How kernels annotate such a value; it exists only in compiled code.


def lane_zeros(rows: int, dtype: DTypeLike = np.float64) -> Floats:
    """Zeros of shape (rows, LANES), placed so that no row straddles two cache lines."""
    size = rows * LANES * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(rows, LANES)


def to_lanes(vectors: Floats, dtype: DTypeLike = np.float64) -> Floats:
    """Up to LANES vectors, one a row, as the first lanes of a new array."""
    packed = lane_zeros(vectors.shape[1], dtype)
    packed[:, : len(vectors)] = vectors.T
    return packed


class _LanesType(types.Type):
    def __init__(self, dtype: types.Float, rows: int = 1) -> None:
        self.dtype, self.count = dtype, rows * LANES
        super().__init__(f"lanes({dtype}, {rows})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _define(name: Any, signatures: list[tuple], typer: Callable, emit: Callable) -> Any:
    """Teach Numba one operation. Scalars among its arguments are repeated in every lane."""
    type_callable(name)(lambda context: typer)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _lanes_among(*signature.args)
        vectors = [
            value if kind == lanes else _repeat(context, builder, value, kind, lanes)
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    for signature in signatures:
        lower_builtin(name, *signature)(lower)
    return name


def _lanes_among(*kinds: Any) -> _LanesType | None:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


def _repeat(context: Any, builder: Any, value: Any, kind: Any, lanes: Any) -> Any:
    blank = context.get_value_type(lanes)(ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), LANES)(None))


def _llvm(name: str) -> Callable:
    def emit(builder: Any, vector: Any) -> Any:
        bits = 32 if vector.type.element == ir.FloatType() else 64
        kind = ir.FunctionType(vector.type, [vector.type])
        full_name = f"llvm.{name}.v{LANES}f{bits}"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, full_name), [vector]
        )

    return emit


def _choose(comparison: str) -> Callable:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    data = context.make_array(kind)(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    vector = context.get_value_type(_lanes_among(signature.return_type, *signature.args))
    start = builder.gep(data, [builder.mul(row, row.type(LANES))])
    return builder.bitcast(start, vector.as_pointer()), vector


def _shuffle(builder: Any, vector: Any, picks: Any) -> Any:
    picks = list(picks)
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(picks))(picks))


def _compiled_only(*arguments: Any) -> Any:
    raise TypeError("lanes exist only inside kernels")


def load(array: Floats, row: Any) -> Lanes:
    """A row of a C-ordered array whose last axis is LANES long."""
    return _compiled_only(array, row)


def store(array: Floats, row: Any, value: Lanes) -> None:
    """The reverse of `load`."""
    _compiled_only(array, row, value)


def zero_like(array: Floats) -> Lanes:
    """Zero in every lane, at the array's precision."""
    return _compiled_only(array)


def cast_like(array: Floats, value: Lanes) -> Lanes:
    """The value at the array's precision."""
    return _compiled_only(array, value)


def lane(value: Lanes, index: int) -> float:
    """The number in one lane."""
    return _compiled_only(value, index)


def if_positive(test: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Lane by lane, `then if test > 0 else otherwise`."""
    return _compiled_only(test, then, otherwise)


def any_nonzero(value: Lanes) -> bool:
    return _compiled_only(value)


def load_stack(array: Floats, row: Any) -> Lanes:
    """STACK rows as one value, which fills wide registers even in float32."""
    return _compiled_only(array, row)


def stack_numbers(numbers: Floats, first: Any) -> Lanes:
    """STACK numbers, each in all the lanes of its row."""
    return _compiled_only(numbers, first)


def stack(value: Lanes) -> Lanes:
    """The value in every row of a stack."""
    return _compiled_only(value)


def stack_sum(value: Lanes) -> Lanes:
    """The sum of a stack's rows."""
    return _compiled_only(value)


for _name in load_stack, stack_numbers:
    type_callable(_name)(lambda context: lambda array, row: _LanesType(array.dtype, STACK))
type_callable(stack)(lambda context: lambda value: _LanesType(value.dtype, STACK))
type_callable(stack_sum)(lambda context: lambda value: _LanesType(value.dtype))
type_callable(load)(lambda context: lambda array, row: _LanesType(array.dtype))
type_callable(store)(lambda context: lambda array, row, value: types.none)
type_callable(zero_like)(lambda context: lambda array: _LanesType(array.dtype))
type_callable(cast_like)(lambda context: lambda array, value: _LanesType(array.dtype))
type_callable(lane)(lambda context: lambda value, index: value.dtype)


@lower_builtin(stack_numbers, types.Array, types.Integer)
def _stack_numbers(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    vector = ir.VectorType(context.get_value_type(signature.return_type.dtype), STACK)
    pointer = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
    numbers = builder.load(pointer, align=4, typ=vector)
    return _shuffle(builder, numbers, (at // LANES for at in range(STACK * LANES)))


@lower_builtin(stack, _LanesType)
def _stack(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _shuffle(builder, arguments[0], (at % LANES for at in range(STACK * LANES)))


@lower_builtin(stack_sum, _LanesType)
def _stack_sum(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    total = arguments[0]
    while (half := total.type.count // 2) >= LANES:
        halves = (_shuffle(builder, total, range(at, at + half)) for at in (0, half))
        total = builder.fadd(*halves)
    return total


@lower_builtin(load, types.Array, types.Integer)
@lower_builtin(load_stack, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, vector = _row_pointer(context, builder, signature, arguments)
    return builder.load(pointer, align=4, typ=vector)


@lower_builtin(store, types.Array, types.Integer, _LanesType)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _row_pointer(context, builder, signature, arguments)[0], align=4)
    return context.get_dummy_value()


@lower_builtin(zero_like, types.Array)
def _zero_like(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.get_value_type(signature.return_type)(None)


@lower_builtin(cast_like, types.Array, _LanesType)
def _cast_like(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    old, new = signature.args[1].dtype.bitwidth, signature.return_type.dtype.bitwidth
    convert = builder.fpext if new > old else builder.fptrunc if new < old else builder.bitcast
    return convert(arguments[1], context.get_value_type(signature.return_type))


@lower_builtin(lane, _LanesType, types.Integer)
def _lane(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_element(*arguments)


def _emit_if_positive(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, test.type(None)), then, otherwise)


def _emit_any_nonzero(builder: Any, value: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_unordered("!=", value, value.type(None)), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", mask, mask.type(0))


_ONE: list[tuple] = [(_LanesType,)]
_PAIRS: list[tuple] = [
    (_LanesType, _LanesType),
    (_LanesType, types.Number),
    (types.Number, _LanesType),
]
_BINARY: dict[tuple, Callable] = {
    (operator.add, operator.iadd): ir.IRBuilder.fadd,
    (operator.sub, operator.isub): ir.IRBuilder.fsub,
    (operator.mul, operator.imul): ir.IRBuilder.fmul,
    (operator.truediv,): ir.IRBuilder.fdiv,
    (max,): _choose(">"),
    (min,): _choose("<"),
}
for _names, _emit in _BINARY.items():
    for _name in _names:
        _define(_name, _PAIRS, lambda a, b: _lanes_among(a, b), _emit)
_define(abs, _ONE, lambda a: _lanes_among(a), _llvm("fabs"))
_define(np.sqrt, _ONE, lambda a: _lanes_among(a), _llvm("sqrt"))
_define(any_nonzero, _ONE, lambda a: types.boolean, _emit_any_nonzero)
_define(if_positive, [(_LanesType, types.Any, types.Any)], lambda a, b, c: a, _emit_if_positive)
