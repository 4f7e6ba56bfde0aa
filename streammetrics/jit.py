"""How every kernel is compiled, and the few machine operations that Numba lacks."""

import contextlib
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, is_jitted, register_jitable
from numpy.typing import NDArray

from streammetrics.version import __version__

LOOKAHEAD = 16  # How many rows ahead a loop prefetches.
BYTES_AHEAD = 2048  # The same, for a loop over bytes.

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Only one that returns an array may allocate: the others are spared the counting of references.
    """
    # Numba notices edits to a kernel's own file only; the name makes it notice edits to imported helpers too.
    function.__qualname__ += f"_{_digest_of_helpers(function):08x}"
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=function.__annotations__.get("return") == Array)(
        function
    )
    with contextlib.suppress(RuntimeError):  # Nowhere to write: compile in each process.
        compiled.enable_caching()
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function for kernels to call. It cannot allocate or return arrays, so it counts no references."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, **options)(function))


def shared(function: Function) -> Function:
    """Leave a function as plain Python, which kernels may call too."""
    return cast(Function, register_jitable(function))


def _digest_of_helpers(function: Callable[..., Any]) -> int:
    files: set[str] = set()
    unvisited = [function]
    while unvisited:
        scope = unvisited.pop().__globals__
        if scope["__file__"] not in files:
            files.add(scope["__file__"])
            unvisited += [value.py_func for value in scope.values() if is_jitted(value)]
    return sum(map(_digest_of_file, files | {__file__}), zlib.crc32(__version__.encode())) % 2**32


@functools.cache
def _digest_of_file(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())


def _address(context: Any, builder: Any, signature: Any, arguments: Any, first: int = 0) -> Any:
    array = context.make_array(signature.args[first])(context, builder, arguments[first])
    return builder.gep(array.data, [arguments[first + 1]])


def _load_word(_typing: Any, data: Any, _at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.intp), emit


def _swap_bytes(_typing: Any, _word: Any) -> Any:
    return types.uint64(types.uint64), lambda _context, builder, _signature, arguments: builder.bswap(arguments[0])


def _folded_product(_typing: Any, _left: Any, _right: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.xor(builder.trunc(product, word), builder.trunc(builder.lshr(product, wide(64)), word))

    return types.uint64(types.uint64, types.uint64), emit


def _prefetch(_typing: Any, data: Any, _at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, number(0), number(3), number(1)])

    return types.void(data, types.intp), emit


def _move_bytes(_typing: Any, target: Any, _at: Any, source: Any, _start: Any, _length: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = (_address(context, builder, signature, arguments, first) for first in (0, 2))
        cgutils.raw_memmove(builder, *addresses, arguments[4], 1)

    return types.void(target, types.intp, source, types.intp, types.intp), emit


# move_bytes(target, at, source, start, length), between contiguous byte arrays. Unchecked, like load_word.
move_bytes: Callable[[Array, Any, Array, Any, Any], None] = intrinsic(_move_bytes)
# load_word(bytes, at): eight bytes, little-endian. Unchecked even under NUMBA_BOUNDSCHECK: the caller tests the range.
load_word: Callable[[Array, Any], Any] = intrinsic(_load_word)
swap_bytes: Callable[[Any], Any] = intrinsic(_swap_bytes)
# The high half of a 128-bit product, xor its low half.
folded_product: Callable[[Any, Any], Any] = intrinsic(_folded_product)
# prefetch(array, at): start loading an element of a contiguous array. Any index is harmless.
prefetch: Callable[[Array, Any], None] = intrinsic(_prefetch)
