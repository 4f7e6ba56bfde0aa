"""The decoder: a batch of messages through each stage in turn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streammetrics.events import RECORD, SPAN, Records
from streammetrics.jit import Array
from streammetrics.keys import grown
from streammetrics_consumers.decoding.convert import ROOM_PER_BATCH, ROOM_PER_EVENT, convert
from streammetrics_consumers.decoding.formats import make_parsers, pack_documents
from streammetrics_consumers.decoding.inputs import Input
from streammetrics_consumers.decoding.locate import LOCATED, locate
from streammetrics_consumers.decoding.payloads import FRAME_BYTES, screen
from streammetrics_consumers.decoding.plan import UNSEEN, make_plan
from streammetrics_consumers.decoding.reading import Reading
from streammetrics_consumers.decoding.times import WRITTEN, read_written
from streammetrics_consumers.messages import Messages


class Decoded(NamedTuple):
    records: Records
    origin: Array  # For each row, the index of its message.
    explain: Callable[[int], str]  # Why a row was refused, in one line that is safe to print.


class Decoder:
    """Reads the records of one Input. Every message gives at least one row, in order."""

    def __init__(self, source: Input) -> None:
        self.input = source
        self._plan = make_plan(source)
        self._parsers = make_parsers(source)
        self._envelope_reads = int((self._plan.nodes["position"] == UNSEEN).sum())

    def decode(self, messages: Messages) -> Decoded:
        """May raise RegistryUnavailable; no record's content makes it raise."""
        reading = self.read(messages)
        return Decoded(reading.records, reading.located["message"], reading.explain)

    def read(self, messages: Messages) -> Reading:
        plan, count = self._plan, len(messages.rows)
        reasons, spans = np.empty(count, np.uint8), np.empty(count, SPAN)
        frame = FRAME_BYTES if self.input.format == "registry-json" else 0
        json = self.input.format != "avro"
        spans = spans[: screen(messages.rows, messages.data, self.input.max_bytes, json, frame, reasons, spans)]
        located, text, free = self._locate(messages, reasons, spans)
        rows, written = np.empty(len(located), RECORD), np.empty(2 * len(located), WRITTEN)
        pending, free = convert(
            located, messages.rows, text, free, plan.classes, plan.renames, plan.rules, rows, written
        )
        records = Records(rows, text[:free])
        if pending:
            read_written(records, written[:pending], float(plan.rules["units_per_second"][0]))
        return Reading(self.input, messages, located, records, self._parsers.whole)

    def _locate(self, messages: Messages, reasons: Array, spans: Array) -> tuple[Array, Array, int]:
        plan, capacity = self._plan, len(messages.rows)
        values = int(spans["length"].sum())
        # Keys and headers lie outside the values.
        room = ROOM_PER_BATCH + self._envelope_reads * (len(messages.data) - values + 5 * capacity)
        text = np.empty(len(plan.text) + values + room + capacity * ROOM_PER_EVENT, np.uint8)
        text.data[: len(plan.text)] = plan.text
        text, end = pack_documents(self._parsers, messages.data, spans, text, len(plan.text))
        while True:  # A second time if some messages are batches of rows.
            located = np.empty(capacity, LOCATED)
            text = grown(text, end + room + capacity * ROOM_PER_EVENT)
            tables = plan.nodes, plan.picks, plan.kinds, plan.rules, np.empty(len(plan.nodes), np.int64)
            capacity, free = locate(messages.rows, messages.data, reasons, text, len(plan.text), end, *tables, located)
            if capacity <= len(located):
                return located[:capacity], text, free
