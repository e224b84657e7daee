"""Passing many arrays to compiled code as one address.

numba converts each array argument at every call, which would cost a live step several times as much as the
step itself. So `pin` converts a tuple of arrays once, and stores numba's description of them (not their data)
in a block of memory. Later calls pass only that block's address, and `unpin` reads the tuple back.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from trueband.compiled import part

# Callers leave out an intrinsic's first argument, which numba's annotations do not tell mypy.
_intrinsic: Callable[[Any], Any] = intrinsic

_MOST_WORDS = 2048  # numba describes an array in five words and two more for each axis.


class Pinned(types.Type):
    """The type of an int that is the address of a value of type `contents`."""

    def __init__(self, contents: types.Type) -> None:
        self.contents = contents
        super().__init__(f"Pinned({contents})")


register_model(Pinned)(models.OpaqueModel)


@unbox(Pinned)
def _address(kind: Pinned, number: Any, python: Any) -> NativeValue:
    return NativeValue(python.pyapi.long_as_voidptr(number))


@_intrinsic
def _store(_: Any, memory: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(memory)(context, builder, arguments[0]).data
        builder.store(arguments[1], builder.bitcast(start, arguments[1].type.as_pointer()))

    return types.void(memory, value), generate


@part
def pin(value: Any, memory: Any) -> Any:
    """Store numba's description of the arrays in `value` in `memory`, and return the address of `memory`."""
    _store(memory, value)
    return memory.ctypes.data


def pinned_in(pinning: Callable[[Any, np.ndarray], int], value: Any) -> tuple[int, Any]:
    """Pin `value` in new memory with `pinning`, a compiled function that calls `pin`.

    Returns the address, and the objects that the caller must keep alive for as long as it uses the address.
    """
    memory = np.empty(_MOST_WORDS, np.int64)
    return pinning(value, memory), (value, memory)


@_intrinsic
def call_at(_: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    """Call the C function at this address, which takes three integers and returns nothing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments[1:]])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.void(*[types.int64] * 4), generate


@_intrinsic
def unpin(_: Any, pinned: Any) -> Any:
    """The value that `pin` stored at this address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            builder.bitcast(arguments[0], context.get_value_type(pinned.contents).as_pointer())
        )

    return pinned.contents(pinned), generate
