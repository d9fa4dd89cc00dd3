"""A node's row of class values as one SIMD value, which Numba does not offer by itself.

A kernel takes `width`, a tuple with an item for each class. Its length is part of its type, so the
kernel is compiled for that many classes and a row stays in the processor's registers. With ten
classes, plain loops take over a third longer on a whole solve.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

FLAGS = ("reassoc", "contract", "nsz", "nnan")
CACHE_LINE = 64  # bytes


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled at its first call, and kept on disk where there is a place to write."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": set(FLAGS)}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(**options)(function)


inlined: Any = numba.njit(forceinline=True, error_model="numpy", fastmath=set(FLAGS))
"""A part of other kernels."""


class Row(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Row({dtype}, {count})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        number = manager.lookup(row.dtype).get_value_type()
        super().__init__(manager, row, ir.VectorType(number, row.count))


def _address(context: Any, builder: Any, array: Any, arguments: Any, row: Row) -> Any:
    value, node = arguments[:2]
    start = builder.mul(node, node.type(row.count))
    number = builder.gep(context.make_array(array)(context, builder, value).data, [start])
    return builder.bitcast(number, context.get_value_type(row).as_pointer())


def _as_row(context: Any, builder: Any, value: Any, given: Any, row: Row) -> Any:
    """A number in every lane, or a row in this precision."""
    vector = context.get_value_type(row)
    if isinstance(given, Row):
        widen = builder.fpext if given.dtype.bitwidth < row.dtype.bitwidth else builder.fptrunc
        return value if given == row else widen(value, vector)
    number = context.cast(builder, value, given, row.dtype)
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), row.count)(None))


def _call(builder: Any, name: str, row: Row, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.{name}.v{row.count}f{row.dtype.bitwidth}"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, fastmath=FLAGS)


@intrinsic
def load(_: Any, values: Any, node: Any, width: Any) -> Any:
    """`values[node]`, of an array in C order."""
    row = Row(values.dtype, len(width))

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, values, arguments, row)
        return builder.load(address, align=row.dtype.bitwidth // 8)

    return (row(values, types.intp, width), build) if values.layout == "C" else None


@intrinsic
def store(_: Any, values: Any, node: Any, given: Any) -> Any:
    row = Row(values.dtype, given.count)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, values, arguments, row)
        value = _as_row(context, builder, arguments[2], given, row)
        builder.store(value, address, align=row.dtype.bitwidth // 8)

    return (types.none(values, types.intp, given), build) if values.layout == "C" else None


@intrinsic
def zeros(_: Any, values: Any, width: Any) -> Any:
    """A row in the precision of `values`."""
    row = Row(values.dtype, len(width))
    return row(values, width), lambda context, *_: context.get_value_type(row)(None)


@intrinsic
def total(_: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.get_value_type(row.dtype)
        return _call(builder, "vector.reduce.fadd", row, number, number(0), *arguments)

    return row.dtype(row), build


@intrinsic
def largest(_: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.get_value_type(row.dtype)
        return _call(builder, "vector.reduce.fmax", row, number, *arguments)

    return row.dtype(row), build


@intrinsic
def log(_: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "log", row, context.get_value_type(row), *arguments)

    return row(row), build


def _by_lane(operation: Callable[..., Any]) -> Any:
    """Of a row and another row or a number, in the precision of the first."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            other = _as_row(context, builder, arguments[1], right, left)
            return operation(builder, left, arguments[0], other)

        return left(left, right), build

    return apply


def _define(symbol: Any, instruction: str) -> None:
    apply = _by_lane(lambda builder, _, *rows: getattr(builder, instruction)(*rows, flags=FLAGS))

    @overload(symbol)
    def on_rows(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, Row) else None


maximum = _by_lane(lambda builder, row, *rows: _call(builder, "maxnum", row, rows[0].type, *rows))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def prefetch(_: Any, values: Any, node: Any, width: Any) -> Any:
    """Ask for every cache line of `values[node]`, so that it is in the cache when it is needed."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, whole = Row(values.dtype, len(width)), ir.IntType(32)
        address = _address(context, builder, values, arguments, row)
        address = builder.bitcast(address, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, whole, whole, whole])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        size = row.dtype.bitwidth // 8
        for offset in sorted({*range(0, row.count * size, CACHE_LINE), (row.count - 1) * size}):
            part = builder.gep(address, [whole(offset)])
            builder.call(function, [part, whole(0), whole(3), whole(1)])

    return types.none(values, types.intp, width), build
