"""Values parsed by a library, one at a time, and packed as MessagePack for the kernels."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from streammetrics.jit import Array
from streammetrics.keys import grown
from streammetrics_consumers.decoding.inputs import Field, Input
from streammetrics_consumers.decoding.payloads import as_lines, slices
from streammetrics_consumers.decoding.places import Origin, Step

Parser: TypeAlias = Callable[[bytes], Any]  # Raises one of UNREADABLE for a bad value.

UNREADABLE = (msgspec.DecodeError, ValueError, OverflowError, RecursionError)
_CHUNK = 512  # Values parsed at a time, so that their Python objects stay in the processor's cache.

_encode_into = msgspec.msgpack.Encoder().encode_into


class Parsers(NamedTuple):
    mapped: Parser  # Builds at least the mapped fields of a value.
    whole: Parser
    lines: Callable[[Any], list[Any]] | None = None  # As `mapped`, for many JSON objects at once.


def make_parsers(source: Input) -> Parsers:
    if source.format == "avro":
        try:
            from streammetrics_consumers.decoding.avro import AvroParser
        except ModuleNotFoundError as error:
            raise ValueError(f"Avro needs {error.name}: install streammetrics with its `avro` extra") from None
        parse = AvroParser(source).parse
        return Parsers(parse, parse)
    paths = [place.path for field in Field for place in source.places(field) if place.origin == Origin.VALUE]
    if not paths:
        return Parsers(lambda _value: {}, msgspec.json.decode)  # The key and headers say it all, so any value will do.
    decoder = msgspec.json.Decoder(_shape(paths, outermost=True))
    return Parsers(decoder.decode, msgspec.json.decode, decoder.decode_lines)


def pack_documents(parsers: Parsers, data: Array, spans: Array, text: Array, at: int) -> tuple[Array, int]:
    """Write a MessagePack value for each span from text[at] on, with nil for any that is unreadable.

    Returns `text`, or a longer copy if they did not fit, and where they end.
    """
    lines, packed = np.empty(len(data) + len(spans), np.uint8), bytearray()
    for first in range(0, len(spans), _CHUNK):
        head = _pack(_parse(parsers, data, spans[first : first + _CHUNK], lines), packed)
        end = at + len(packed) - head
        text = grown(text, end)
        text.data[at:end] = memoryview(packed)[head:]
        at = end
    return text, at


def _parse(parsers: Parsers, data: Array, spans: Array, lines: Array) -> list[Any]:
    documents = []
    if parsers.lines:
        with contextlib.suppress(*UNREADABLE):
            documents = parsers.lines(lines.data[: as_lines(data, spans, lines)])
    if len(documents) != len(spans):  # At least one is bad, so judge each alone.
        documents = map_or(parsers.mapped, slices(data, spans), None)
    return documents


def _pack(documents: list[Any], packed: bytearray) -> int:
    """Overwrite `packed`. Returns where its first document starts."""
    try:
        _encode_into(documents, packed)
    except UNREADABLE:  # An integer of over 64 bits.
        packed[:] = b"".join(map_or(msgspec.msgpack.encode, documents, b"\xc0"))
        return 0
    return 3 if packed[0] == 0xDC else 1  # Past the array's head.


def map_or(function: Callable[[Any], Any], items: Iterable[Any], failure: Any) -> list[Any]:
    """Each item's result, or `failure`. The loop runs in C, and carries on from where an error stopped it."""
    results: list[Any] = []
    remaining = map(function, items)
    while True:
        try:
            results.extend(remaining)
        except UNREADABLE:
            results.append(failure)
        else:
            return results


def _shape(paths: list[tuple[Step, ...]], outermost: bool = False) -> Any:
    """The type that makes msgspec build what lies along these paths and skip the rest."""
    if not paths or () in paths:
        return Any
    names = list(dict.fromkeys(path[0] for path in paths if isinstance(path[0], str)))
    members = {f"member{number}": name for number, name in enumerate(names)}
    fields = [
        (member, _shape([path[1:] for path in paths if path[0] == name]), msgspec.UNSET)
        for member, name in members.items()
    ]
    record = msgspec.defstruct("Value", fields, rename=members, gc=False)
    in_elements = [path[1:] for path in paths if not isinstance(path[0], str)]
    array = list[_shape(in_elements)]  # type: ignore[misc,valid-type]
    if outermost:
        return functools.reduce(operator.or_, [record] * bool(names) + [array] * bool(in_elements))
    return record | array | str | int | float | bool | None  # Anything else on the way only hides the field.
