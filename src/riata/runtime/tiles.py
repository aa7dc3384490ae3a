"""The innermost loop of the dense products: a tile of sums that stays in the processor's registers.

It is written for LLVM directly, because the tile's shape depends on the registers there are.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from riata.runtime.arrays import Floats
from riata.runtime.compile import step

# The float64 numbers in two registers.
WIDE = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8
PADDING = 12  # Every tile's height divides twice this.
_FUSED = ["contract"]


@step
def aligned(memory: Floats) -> Floats:
    """All but eight of these numbers, from the start of a cache line."""
    first = -np.intp(memory.ctypes.data) % 64 // 8
    return memory[first : first + len(memory) - 8]


def _tiles(registers: int) -> Any:
    lanes = registers * WIDE // 2
    vector = ir.VectorType(ir.DoubleType(), lanes)

    @intrinsic
    def add_tiles(
        typing: Any, X: Any, centre: Any, rows: Any, columns: Any, pack: Any, sums: Any
    ) -> Any:
        """`sums += (X - centre)[rows, columns].T @ pack`, for (start, stop) pairs and any dtype.

        Only the first lanes of `pack` and `sums` take part. Those two have contiguous rows, and
        `sums` has PADDING to spare. `centre` may be None, which frees registers for a larger tile.
        """
        is_centred = centre != types.none
        height = (8 if is_centred else 12) // registers

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            index = context.get_value_type(types.intp)
            (top, bottom), (left, right) = (
                cgutils.unpack_tuple(builder, it) for it in arguments[2:4]
            )

            def address(argument: int, *indices: Any) -> Any:
                kind = signature.args[argument]
                array = context.make_array(kind)(context, builder, arguments[argument])
                return cgutils.get_item_pointer(context, builder, kind, array, indices)

            def row(argument: int, at: Any) -> Any:
                return builder.bitcast(address(argument, at, index(0)), vector.as_pointer())

            def repeated(number: Any) -> Any:
                first = builder.insert_element(vector(ir.Undefined), number, index(0))
                return builder.shuffle_vector(
                    first, first, ir.VectorType(ir.IntType(32), lanes)(None)
                )

            totals = [cgutils.alloca_once(builder, vector) for _ in range(height)]
            with cgutils.for_range_slice(builder, left, right, index(height)) as (first, _):
                wanted = [builder.add(first, index(k)) for k in range(height)]
                js = [builder.select(builder.icmp_signed("<", j, right), j, first) for j in wanted]
                centres = [builder.load(address(1, j)) if is_centred else None for j in js]
                for total in totals:
                    builder.store(vector(None), total)
                with cgutils.for_range_slice(builder, top, bottom, index(1)) as (i, count):
                    packed = builder.load(row(4, count), align=8, typ=vector)
                    for j, shift, total in zip(js, centres, totals, strict=True):
                        x = builder.load(address(0, i, j))
                        x = context.cast(builder, x, X.dtype, types.float64)
                        x = repeated(builder.fsub(x, shift) if is_centred else x)
                        product = builder.fmul(x, packed, flags=_FUSED)
                        builder.store(
                            builder.fadd(builder.load(total), product, flags=_FUSED), total
                        )
                for j, total in zip(wanted, totals, strict=True):
                    out = row(5, builder.sub(j, left))
                    before = builder.load(out, align=8, typ=vector)
                    builder.store(builder.fadd(before, builder.load(total)), out, align=8)
            return context.get_dummy_value()

        pair = types.UniTuple(types.intp, 2)
        return types.none(X, centre, pair, pair, pack, sums), emit

    return add_tiles


add_wide_tiles, add_narrow_tiles = _tiles(2), _tiles(1)  # of WIDE lanes, and of half as many
