"""One topic, and how its records are read: an `[[inputs]]` table of the configuration file."""

from enum import IntEnum
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

import msgspec

from streammetrics_consumers.decoding.places import Place, parse_place

Places: TypeAlias = str | tuple[str, ...]  # Of several, the first that holds a value is used.
Kinds: TypeAlias = dict[str, Literal["prediction", "label", "pair", "ignore"]]

_KINDS: Kinds = {"prediction": "prediction", "label": "label", "pair": "pair"}


class Field(IntEnum):
    """What a record can supply. The lower-case names are the settings of an Input."""

    KIND_FROM = 0
    ID = 1
    LABEL = 2
    PREDICTION = 3
    MODEL = 4
    SEGMENT = 5
    TIMESTAMP = 6
    WEIGHT = 7


_FIELDS_OF_KIND = {
    "prediction": {Field.ID, Field.PREDICTION, Field.MODEL, Field.SEGMENT, Field.TIMESTAMP},
    "label": {Field.ID, Field.LABEL, Field.TIMESTAMP, Field.WEIGHT},
    "pair": set(Field) - {Field.KIND_FROM, Field.ID},
    "ignore": set(),
}


class Input(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults read the default events. docs/events.md describes each setting."""

    topic: str
    kind: Literal["prediction", "label", "pair", "mixed"]
    format: Literal["json", "registry-json", "avro"] = "json"
    registry: str | None = None
    registry_user: str | None = None
    registry_ca_file: str | None = None
    id: Places = ("id", "kafka:key")
    prediction: Places = "prediction"
    label: Places = "label"
    model: Places = "model"
    timestamp: Places = "timestamp"
    segment: Places = ()
    weight: Places = ()
    kind_from: Places = "kind"
    kinds: Kinds = msgspec.field(default_factory=_KINDS.copy)
    classes: tuple[str | int, ...] | str = ()  # Names by index, or a file with one on each line.
    rename: dict[str, str | int] = msgspec.field(default_factory=dict)
    flat_scores: bool = False
    timestamp_unit: Literal["auto", "s", "ms", "us", "ns"] = "auto"
    null_labels: Literal["reject", "ignore"] = "reject"
    max_bytes: int = 8 * 2**20

    def __post_init__(self) -> None:
        if problem := self._mapping_problem() or self._idle_setting() or self._format_problem():
            raise ValueError(f"topic {self.topic!r}: {problem}")

    def __hash__(self) -> int:
        return hash((self.topic, self.kind))

    @property
    def event_kinds(self) -> set[str]:
        return {kind for kind in self.kinds.values() if kind != "ignore"} if self.kind == "mixed" else {self.kind}

    def fields(self, kind: str | None = None) -> list[Field]:
        """The fields that are read from this topic's events, or from those of one kind."""
        wanted = {Field.KIND_FROM} if self.kind == "mixed" else set()
        return sorted(wanted.union(*(_FIELDS_OF_KIND[name] for name in ([kind] if kind else self.event_kinds))))

    def written(self, field: Field) -> tuple[str, ...]:
        setting: Places = getattr(self, field.name.lower())
        return (setting,) if isinstance(setting, str) else tuple(setting)

    def places(self, field: Field) -> list[Place]:
        return list(map(parse_place, self.written(field))) if field in self.fields() else []

    def batched(self, field: Field) -> bool:
        return any(place.batched for place in self.places(field))

    def class_names(self) -> list[str]:
        if not isinstance(self.classes, str):
            return list(map(str, self.classes))
        try:
            return Path(self.classes).read_text("utf-8-sig").removesuffix("\n").split("\n")
        except (OSError, UnicodeError) as error:
            raise ValueError(f"cannot read the file of classes: {error}") from None

    def _mapping_problem(self) -> str | None:
        for field in self.fields():
            if len({place.batched for place in self.places(field)}) > 1:
                return f"either every place of `{field.name.lower()}` has [*] or none has"
            if field <= Field.PREDICTION and not self.written(field):
                return f"`{field.name.lower()}` needs a place"
        labels, predictions = self.batched(Field.LABEL), self.batched(Field.PREDICTION)
        if self.batched(Field.KIND_FROM) or (any(map(self.batched, Field)) and not (labels or predictions)):
            return "[*] belongs in `prediction` or `label`, and then in any field but `kind_from`"
        if "pair" in self.event_kinds and labels != predictions:
            advice = "; if the topic has no pairs, set `kinds` without them" if self.kind == "mixed" else ""
            return f"a batch of pairs needs [*] in both `prediction` and `label`{advice}"
        if self.flat_scores and not (
            self.classes and all(place.path[-1:] == (None,) for place in self.places(Field.PREDICTION))
        ):
            return "`flat_scores` needs `classes`, and a `prediction` that ends in [*]"
        if not self.event_kinds:
            return "`kinds` ignores every record"
        names = self.class_names()
        return "`classes` needs two or more names, none of them empty" if len(names) == 1 or "" in names else None

    def _idle_setting(self) -> str | None:
        """On the wrong topic these would reject nothing, and quietly give other scores than were asked for."""
        for field, side in ((Field.WEIGHT, "labels"), (Field.SEGMENT, "predictions")):
            if self.written(field) and field not in self.fields():
                return f"`{field.name.lower()}` is not read from this topic: it belongs to the {side}"
        if self.kind != "mixed" and self.kinds != _KINDS:
            return '`kinds` is not read unless `kind = "mixed"`'
        return None

    def _format_problem(self) -> str | None:
        if (self.format == "avro") != (self.registry is not None):
            return '`format = "avro"` and `registry` go together'
        if self.registry is not None:
            address = urlsplit(self.registry)
            if address.scheme not in ("http", "https") or not address.hostname:
                return "`registry` must be an http:// or https:// address"
            if "@" in address.netloc:
                return "use `registry_user` and STREAMMETRICS_REGISTRY_PASSWORD, not credentials in the address"
        return None if 0 < self.max_bytes <= 2**28 else "`max_bytes` must be between 1 and 268435456"
