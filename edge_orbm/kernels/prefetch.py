"""Asking for memory before it is needed."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


def _typed(_: Any, weights: Any, j: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(weights)(context, builder, arguments[0])
        item = cgutils.get_item_pointer(context, builder, weights, array, arguments[1:])
        for_reading, keep_nearest, as_data = map(ir.IntType(32), (0, 3, 1))
        given = [builder.bitcast(item, cgutils.voidptr_t), for_reading, keep_nearest, as_data]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), given
        )
        return context.get_dummy_value()

    return types.none(weights, types.intp, c), emit


# prefetch(weights, j, c): start bringing that block into the nearest cache. It never faults.
prefetch: Any = intrinsic(_typed)
