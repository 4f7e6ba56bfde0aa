"""The rules of the join: what one event does to its id's facts, and which pairs follow."""

from typing import Any, NamedTuple

import numpy as np

from streammetrics.cells import cell_key
from streammetrics.events import ABSENT, GRACE, Kind, Outcome, Reason
from streammetrics.jit import LOOKAHEAD, Array, helper, kernel, prefetch
from streammetrics.join import facts as layout
from streammetrics.join.facts import FIELDS, ID, IN_MEMORY, LABEL, PAIR, PREDICTION, RATES, VALUE, WEIGHT, value_of

WATERMARK_BLOCK = 31  # The watermark follows the median time of each run of this many events.
DELAY_BOUNDS = np.array([1, 10, 60, 300, 1800, 3600, 3 * 3600, 12 * 3600, 86400, 3 * 86400, 7 * 86400, np.inf])
JUNK_MASK = 2**26 - 1
_NO_ROOM = -1

# All that `match` carries from one batch to the next, apart from the facts.
STATE = np.dtype(
    [
        ("ttl", np.float64),
        ("tick", np.float64),  # The width of the time slots in which waiting events are counted.
        ("watermark", np.float64),
        ("recent", np.float64, WATERMARK_BLOCK),  # Sorted.
        ("recent_count", np.int64),
        ("median", np.float64),  # Of the last whole run: where the watermark would be with no ceiling.
        ("matched", np.int64),  # Labels that are in a pair.
        ("delays", np.int64, len(DELAY_BOUNDS)),
        ("delay_sum", np.float64),
        ("level", np.int64),  # This and the next two describe the open generation.
        ("facts", np.int64),
        ("latest", np.float64),
        ("pairs", np.int64),  # This and the next count the rows of output.
        ("waits", np.int64),
    ],
    align=True,
)

# The rows of the pairs that come out. KEY holds the bits of an int64.
KEY, COUNT, PAIR_WEIGHT, TIME, PREDICTED_AT, SEQUENCE, MODEL = range(7)
# The columns of the changes to the number of waiting events.
TICK, WAITING_PREDICTIONS, WAITING_LABELS = range(3)


@helper
def junk_code(name_hash: Any) -> Any:
    """Stands for a predicted name that is no class, and is enough to know it again if a label turns out to match."""
    return -2 - (name_hash & JUNK_MASK)


class Held(NamedTuple):
    """What an id's facts add up to. A row is -1 where no fact has that role."""

    predictions: int
    pairs: int
    label_row: int
    weight_row: int
    level: int
    latest: float


@helper
def _survey(held: Array, size: int) -> Held:
    predictions, pairs, label_row, weight_row, level, latest = 0, 0, -1, -1, 0, -np.inf
    for row in range(size):
        kind = layout.kind_of(held[row, FIELDS])
        predictions += kind == PREDICTION
        pairs += kind == PAIR
        label_row = row if kind == LABEL else label_row
        weight_row = row if kind == WEIGHT else weight_row
        level = max(level, layout.level_of(held[row, FIELDS]))
        latest = max(latest, value_of(held, row) if kind <= LABEL else latest)
    return Held(predictions, pairs, label_row, weight_row, level, latest)


@helper
def _find(held: Array, size: int, kind: int, model: Any) -> int:
    for row in range(size):
        if layout.kind_of(held[row, FIELDS]) == kind and layout.model_of(held[row, FIELDS]) == model:
            return row
    return -1


@helper
def _count_waiting(state: Any, waits: Array, facts: Held, sign: int) -> None:
    """Add or remove an id's unmatched events. While shedding, each stands for those that were not kept."""
    predictions, labels = facts.predictions - facts.pairs, facts.label_row >= 0 and not facts.pairs
    if not (predictions or labels):
        return
    tick = np.floor(facts.latest / state.tick)
    if not state.waits or waits[state.waits - 1, TICK] != tick:
        waits[state.waits, TICK] = tick
        waits[state.waits, WAITING_PREDICTIONS] = waits[state.waits, WAITING_LABELS] = 0.0
        state.waits += 1
    waits[state.waits - 1, WAITING_PREDICTIONS] += sign * predictions / RATES[facts.level]
    waits[state.waits - 1, WAITING_LABELS] += sign * labels / RATES[facts.level]


@helper
def _emit(
    state: Any, out: Array, hashes: Array, fields: Any, label: Any, count: int, weight: float, times: Any, number: Any
) -> None:
    """Output a change to the cell of a label and of the prediction that `fields` describes."""
    guess, row = layout.class_of(fields), state.pairs
    if guess < ABSENT:
        guess = label if guess == junk_code(hashes[label]) else ABSENT
    out[KEY, row] = np.int64(cell_key(layout.segment_of(fields), label, guess)).view(np.float64)
    out[COUNT, row], out[PAIR_WEIGHT, row], out[SEQUENCE, row] = count, weight, number
    out[TIME, row], out[PREDICTED_AT, row] = times
    out[MODEL, row] = layout.model_of(fields)
    state.pairs += weight > 0


@helper
def _hold(held: Array, row: int, key: Any, value: float, fields: Any) -> None:
    held[row, ID], held[row, VALUE], held[row, FIELDS] = key, np.float64(value).view(np.int64), fields


@helper
def _pair_up(
    state: Any, out: Array, hashes: Array, numbers: Array, held: Array, size: int, facts: Held, old_label: Any
) -> int:
    """Move existing pairs off `old_label`, if there is one, and make all new ones. Returns the new size of `held`."""
    label_row, weight_row = facts.label_row, facts.weight_row
    label, labelled_at = layout.class_of(held[label_row, FIELDS]), value_of(held, label_row)
    weight = value_of(held, weight_row) if weight_row >= 0 else 1.0
    before = size
    for row in range(before):
        fields, predicted_at = held[row, FIELDS], value_of(held, row)
        if layout.kind_of(fields) != PREDICTION:
            continue
        model = layout.model_of(fields)
        pair = _find(held, before, PAIR, model) if facts.pairs else -1
        if pair >= 0:
            if old_label >= 0:
                # The fact has the low bits of the pair's number, and the level at which it was weighted.
                number = numbers[model] - ((numbers[model] - held[pair, FIELDS]) & layout.NUMBER_MASK)
                counted = weight / RATES[(held[pair, FIELDS] & layout.PAYLOAD_MASK) >> layout.NUMBER_BITS]
                times = value_of(held, pair), predicted_at
                for count in range(-1, 2, 2):
                    _emit(state, out, hashes, fields, label if count > 0 else old_label, count, counted, times, number)
        elif abs(labelled_at - predicted_at) <= state.ttl:
            level = max(layout.level_of(fields), layout.level_of(held[label_row, FIELDS]))
            times = max(labelled_at, predicted_at), predicted_at
            payload = (numbers[model] & layout.NUMBER_MASK) | (level << layout.NUMBER_BITS)
            _hold(held, size, held[row, ID], times[0], layout.pack(PAIR, model, payload, level))
            size += 1
            _emit(state, out, hashes, fields, label, 1, weight / RATES[level], times, numbers[model])
            numbers[model] += weight > 0
            bucket = 0
            for bound in DELAY_BOUNDS:
                bucket += times[0] - predicted_at > bound
            state.delays[bucket] += 1
            state.delay_sum += times[0] - predicted_at
    state.matched += size > before and not facts.pairs
    return size


@helper
def _append(state: Any, index: Array, facts: Array, held: Array, row: int, flag: Any, slot: int) -> None:
    """`slot` is where the search for the id ended, or -1 if the fact may outdate another."""
    facts[state.facts, ID], facts[state.facts, VALUE] = held[row, ID], held[row, VALUE]
    facts[state.facts, FIELDS] = held[row, FIELDS] | flag
    if slot < 0:
        layout.enter(index, facts, state.facts)
    else:
        layout.enter_from(index, slot, held[row, ID], state.facts)
    state.facts += 1


@helper
def _recall(held: Array, found: Array, first: int, size: int) -> int:
    for row in range(size):
        _hold(held, row, found[first + row, ID], value_of(found, first + row), found[first + row, FIELDS])
    return size


@helper
def _take_in(event: Any, fields: Any, held: Array, size: int, known: Held, level: int) -> tuple[int, Held]:
    """Hold an event's facts. Returns the new size of `held`, and what it then adds up to."""
    label_row, weight_row = known.label_row, known.weight_row
    is_label = event.kind == Kind.LABEL
    row = label_row if is_label and label_row >= 0 else size
    _hold(held, row, event.id, event.time, fields)
    if is_label and row == size:
        label_row = row
        if event.weight != 1:
            size = weight_row = size + 1
            _hold(held, weight_row, event.id, event.weight, layout.pack(WEIGHT, 0, 0, level))
    predictions, latest = known.predictions + (not is_label), max(known.latest, event.time)
    added = not (is_label and known.label_row >= 0)
    return size + added, Held(predictions, known.pairs, label_row, weight_row, max(known.level, level), latest)


@helper
def _judge(state: Any, event: Any, held: Array, size: int, row: int) -> Any:
    """The outcome of an event, given the fact that already fills its role, if any."""
    if not size and event.time + state.ttl + GRACE < state.watermark:
        return Outcome.LATE.value
    if row < 0:
        return Outcome.ACCEPTED.value
    if event.kind == Kind.PREDICTION or layout.class_of(held[row, FIELDS]) == event.label:
        return Outcome.DUPLICATE.value
    return Outcome.CORRECTED.value if event.time >= value_of(held, row) else Outcome.SUPERSEDED.value


@helper
def _join_event(
    state: Any, tables: Any, event: Any, fields: Any, held: Array, size: int, stored: int, slot: int
) -> Any:
    """Apply an event to the `size` facts held for its id, of which the open generation has `stored`.

    Returns its outcome, or _NO_ROOM with nothing changed.
    """
    index, facts, hashes, numbers, out, waits = tables
    if state.facts + 2 * size + 2 > len(facts) or state.pairs + 2 * size >= out.shape[1]:
        return _NO_ROOM
    known = _survey(held, size)
    row = known.label_row if event.kind == Kind.LABEL else _find(held, size, PREDICTION, np.int64(event.model))
    outcome = _judge(state, event, held, size, row)
    if outcome not in (Outcome.ACCEPTED.value, Outcome.CORRECTED.value):
        return outcome
    _count_waiting(state, waits, known, -1)
    old_label = ABSENT
    if row >= 0:
        old_label, slot = layout.class_of(held[row, FIELDS]), -1
        fields = layout.at_level(fields, layout.level_of(held[row, FIELDS]))
    size, known = _take_in(event, fields, held, size, known, state.level)
    if known.label_row >= 0 and known.predictions:
        paired = _pair_up(state, out, hashes, numbers, held, size, known, old_label)
        size, known = paired, Held(known.predictions, known.pairs + paired - size, *known[2:])
        if row < 0 and size == 3 and known.label_row == known.pairs == 1 and not known.level:
            layout.fold(held)
            size = 2
    for new in range(stored if row < 0 else 0, size):
        if new >= stored or new == row:
            _append(state, index, facts, held, new, layout.FIRST if new == stored == 0 else 0, slot)
    state.latest = max(state.latest, known.latest)
    _count_waiting(state, waits, known, 1)
    return outcome


@helper
def _advance_watermark(state: Any, time: float, ceiling: float) -> None:
    at = state.recent_count
    while at and state.recent[at - 1] > time:
        state.recent[at] = state.recent[at - 1]
        at -= 1
    state.recent[at] = time
    state.recent_count += 1
    if state.recent_count == WATERMARK_BLOCK:
        state.median, state.recent_count = state.recent[WATERMARK_BLOCK // 2], 0
        state.watermark = max(state.watermark, min(state.median, ceiling))


@kernel
def match(
    states: Array,
    index: Array,
    facts: Array,
    events: Array,
    start: int,
    spans: Array,
    found: Array,
    ceiling: float,
    hashes: Array,
    numbers: Array,
    fed_at: Array,
    held: Array,
    outcomes: Array,
    out: Array,
    waits: Array,
) -> int:
    """Apply events from `start` on, until they end or `facts` or `out` is full. Returns the first that is not applied.

    `spans` and `found` hold what sealed generations know of each event's id. An id that changes is copied whole into
    the open generation, so the newest generation that has an id has all of it.
    """
    state = states[0]
    for at in range(start, len(events)):
        if at + LOOKAHEAD < len(events):
            prefetch(index, layout.home(events[at + LOOKAHEAD].id, len(index)))
        if at + LOOKAHEAD // 2 < len(events):
            layout.prefetch_fact(index, facts, events[at + LOOKAHEAD // 2].id)
        event = events[at]
        if event.reason:
            outcomes[at] = Outcome.IGNORED.value if event.reason == Reason.IGNORED else Outcome.REJECTED.value
            continue
        is_label = event.kind == Kind.LABEL
        kind, model = (LABEL, 0) if is_label else (PREDICTION, np.int64(event.model))
        payload = layout.class_payload(event.label if is_label else event.prediction, event.segment)
        fields = layout.pack(kind, model, payload, state.level)
        if not is_label:
            fed_at[model] = state.watermark

        if event.kind == Kind.PAIR:
            if state.pairs == out.shape[1]:
                return at
            _emit(state, out, hashes, fields, event.label, 1, event.weight, (event.time, event.time), numbers[model])
            numbers[model] += event.weight > 0
            outcome = Outcome.ACCEPTED.value
        elif state.level and not layout.is_sampled(event.id, state.level):
            outcome = Outcome.SHED.value
        else:
            stored, slot = layout.gather(index, facts, len(index), IN_MEMORY, IN_MEMORY, state.level, event.id, held, 0)
            size = stored or _recall(held, found, spans[at, 0], spans[at, 1])
            stored = stored if slot >= 0 else 0
            if size and _survey(held, size).latest + state.ttl + GRACE < state.watermark:
                size, stored, slot = 0, 0, -1
            tables = index, facts, hashes, numbers, out, waits
            # Given these usual sizes as constants, the compiler leaves out most of the work.
            if size == 0:
                outcome = _join_event(state, tables, event, fields, held, 0, 0, slot)
            elif size == 1:
                outcome = _join_event(state, tables, event, fields, held, 1, stored, slot)
            else:
                outcome = _join_event(state, tables, event, fields, held, size, stored, slot)
            if outcome == _NO_ROOM:
                return at
        outcomes[at] = outcome
        _advance_watermark(state, event.time, ceiling)
    return len(events)
