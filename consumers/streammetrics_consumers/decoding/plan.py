"""An Input laid out as the tables that kernels follow."""

from typing import NamedTuple

import msgspec
import numpy as np

from streammetrics.events import SPAN, Kind
from streammetrics.jit import Array
from streammetrics_consumers.decoding.inputs import Field, Input
from streammetrics_consumers.decoding.places import Origin, Place

MISSING = -1  # As a value's position: the record has none.
UNSEEN = -2  # As a value's position: a key or header that has not been looked for yet.
MEMBER, EVERY = -1, -2  # As a node's index: it is found by name, or it is each element in turn.
IGNORE = len(Kind)  # As a kind: pass over the record.
KEY_BYTES = 16
UNITS_PER_SECOND = {"auto": 0.0, "s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}

# The places that are read, as a tree. Node 0 is the value; a parent comes before its children, which are adjacent.
NODE = np.dtype(
    [
        ("origin", np.int64),
        ("parent", np.int64),
        ("index", np.int64),
        ("name", SPAN),
        ("key", np.uint64, (2,)),  # The first bytes of the name as MessagePack,
        ("key_mask", np.uint64, (2,)),  # and which of them it has.
        ("key_size", np.int64),
        ("first_child", np.int64),
        ("end_child", np.int64),
        ("position", np.int64),  # Before a record is read.
        ("per_row", np.bool_),
    ],
    align=True,
)

PICK = np.dtype([("field", np.uint32), ("node", np.uint32)])

# A row of a look-up table. Rows are sorted by the length of the name, then its bytes.
ENTRY = np.dtype([("name", SPAN), ("meaning", SPAN), ("kind", np.int64)], align=True)

RULES = np.dtype(
    [
        ("kind", np.int64),
        ("unlisted_kind", np.int64),
        ("parents", np.int64),  # No later node has children.
        ("flat_width", np.int64),  # The scores in each row of a flat array; 0 where predictions are not flat.
        ("units_per_second", np.float64),
        ("ignore_null_labels", np.bool_),
        ("number_rows", np.bool_),  # The rows of a batch share one id.
        ("batched_labels", np.bool_),
        ("batched_predictions", np.bool_),
    ],
    align=True,
)


class Plan(NamedTuple):
    text: bytes  # What the spans below point into. It begins each batch's text.
    nodes: Array
    picks: Array  # Each Field's nodes, in order of preference.
    kinds: Array
    classes: Array
    renames: Array
    rules: Array


def make_plan(source: Input) -> Plan:
    text = bytearray()
    places = [source.places(field) for field in Field]
    order = _with_ancestors([place for group in places for place in group])
    picks = np.array([(field, order.index(place)) for field, group in enumerate(places) for place in group], PICK)
    nodes = _nodes(order, text)
    kinds = [(_add(text, name), (0, 0), _kind(source.kinds[name])) for name in sorted(source.kinds, key=_by_size)]
    renames = [(_add(text, name), _add(text, source.rename[name]), 0) for name in sorted(source.rename, key=_by_size)]
    classes = np.array([_add(text, name) for name in source.class_names()], SPAN)
    rules = (
        _kind(source.kind),
        _kind(source.kinds.get("*", "mixed")),
        nodes["parent"].max() + 1,
        len(classes) * source.flat_scores,
        UNITS_PER_SECOND[source.timestamp_unit],
        source.null_labels == "ignore",
        not source.batched(Field.ID),
        source.batched(Field.LABEL),
        source.batched(Field.PREDICTION),
    )
    tables = np.array(kinds, ENTRY), classes, np.array(renames, ENTRY), np.array([rules], RULES)
    return Plan(bytes(text), nodes, picks, *tables)


def _with_ancestors(places: list[Place]) -> list[Place]:
    order = [Place(Origin.VALUE)]
    for parent in order:  # It grows, a generation at a time.
        depth = len(parent.path)
        below = (place.path for place in places if len(place.path) > depth and place.path[:depth] == parent.path)
        order += dict.fromkeys(Place(Origin.VALUE, path[: depth + 1]) for path in below)
    return order + list(dict.fromkeys(place for place in places if place.origin != Origin.VALUE))


def _nodes(order: list[Place], text: bytearray) -> Array:
    nodes = np.zeros(len(order), NODE)
    for number, place in enumerate(order):
        node = nodes[number]
        step = place.path[-1] if place.path else place.text
        node["origin"], node["per_row"] = place.origin, place.batched
        node["index"] = MEMBER if isinstance(step, str) else EVERY if step is None else step
        node["position"] = MISSING if place.origin == Origin.VALUE else UNSEEN
        if place.origin == Origin.CONSTANT:
            node["position"] = len(text)
            text += msgspec.msgpack.encode(place.text)
        elif isinstance(step, str):
            node["name"], key = _add(text, step), msgspec.msgpack.encode(step)
            node["key"], node["key_mask"], node["key_size"] = _words(key), _words(b"\xff" * len(key)), len(key)
        if place.path:
            node["parent"] = order.index(Place(Origin.VALUE, place.path[:-1]))
            parent = nodes[node["parent"]]
            parent["first_child"], parent["end_child"] = parent["first_child"] or number, number + 1
    return nodes


def _words(key: bytes) -> Array:
    return np.frombuffer(key[:KEY_BYTES].ljust(KEY_BYTES, b"\0"), "<u8")


def _add(text: bytearray, name: str | int) -> tuple[int, int]:
    start = len(text)
    text += str(name).encode()
    return start, len(text) - start


def _by_size(name: str) -> tuple[int, bytes]:
    return len(name.encode()), name.encode()


def _kind(name: str) -> int:
    return {"mixed": Kind.UNKNOWN, "ignore": IGNORE}.get(name) or Kind[name.upper()]
