# SPDX-License-Identifier: GPL-3.0-or-later
"""Copies past the processor's cache. An ordinary store first reads the memory that it overwrites."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dronewatch.arrays import Floats
from dronewatch.dsp.compiled import lean_kernel

_LINE_FLOATS, _LINE_BYTES = 16, 64


@intrinsic
def _store_line(_: Any, source: Any, target: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        line = ir.VectorType(ir.FloatType(), _LINE_FLOATS).as_pointer()
        origin, place = (
            builder.bitcast(
                builder.gep(context.make_array(kind)(context, builder, array).data, values[2:]), line
            )
            for kind, array in zip(signature.args[:2], values[:2], strict=True)
        )
        store = builder.store(builder.load(origin, align=4), place, align=_LINE_BYTES)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return types.void(source, target, index), generate


@lean_kernel
def copy_uncached(source: Floats, target: Floats) -> None:
    """For what is not read again soon. Both are contiguous, and `target` is at least as long."""
    head = min(-int(np.int64(target.ctypes.data)) % _LINE_BYTES // 4, len(source))
    tail = len(source) - (len(source) - head) % _LINE_FLOATS
    for index in range(head):
        target[index] = source[index]
    for index in range(head, tail, _LINE_FLOATS):
        _store_line(source, target, index)  # type: ignore[call-arg]
    for index in range(tail, len(source)):
        target[index] = source[index]
