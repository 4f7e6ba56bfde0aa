import struct

import pytest

from streammetrics.events import Reason
from streammetrics_consumers.decoding import Decoder, Input
from tests.decoding.support import Raw, decode, event, hashed, messages, read, readable

pytestmark = pytest.mark.kernels

ANIMALS = ("cat", "dog", "owl")


def test_default_events():
    full = {"id": "r1", "prediction": "refund", "model": "v2", "timestamp": 1798900000.5, "other": [{"id": 1}]}
    assert read([full, {"id": "r2", "prediction": None}]) == [
        event("prediction", "r1", prediction="refund", model="v2", time=1798900000.5),
        event("prediction", "r2"),
    ]
    assert read([{"id": "r1", "label": "billing", "weight": 9}], "label") == [event("label", "r1", label="billing")]
    assert read([{"label": 7.0, "prediction": True}], "pair") == [event("pair", label="7", prediction="1")]
    assert read([]) == []


@pytest.mark.parametrize("number", [42, 0, -(2**63), 2**63 - 1, 2**64 - 1, 2**53 + 1])
def test_an_id_is_the_same_as_number_text_or_key(number):
    records = [{"id": number, "label": 1}, {"id": str(number), "label": 1}, Raw({"label": 1}, str(number).encode())]
    assert [row["id"] for row in read(records, "label")] == [hashed(str(number))] * 3


def test_a_key_that_java_wrote_as_a_long():
    records = [Raw({"label": 1}, struct.pack(">q", -42)), Raw({"label": 1}, b"42")]
    assert read(records, "label", id="kafka:key-int64") == [event("label", "-42", label="1"), "missing_id"]


def test_paths_headers_and_constants():
    value = {"a.b": {"out": [0, {"é": "cat"}]}, "meta": None, "geo": "eu"}
    headers = (("rid", b"old"), ("empty", None), ("rid", b"r1"), ("at", b"1798900000500"))
    mapping = {"id": "header:rid", "prediction": "['a.b'].out[1].é", "timestamp": "header:at"}
    assert read([Raw(value, None, headers)], model="const:m", segment=("meta.geo", "geo"), **mapping) == [
        event("prediction", "r1", prediction="cat", model="m", segment="eu", time=1798900000.5)
    ]
    assert read([Raw(b'"cat"', b"r1")], "label", id="kafka:key", label="kafka:value", timestamp=()) == [
        event("label", "r1", label="cat")
    ]


@pytest.mark.parametrize("length", [1, 6, 7, 8, 14, 15, 16, 17, 31, 32, 300])
def test_names_that_differ_only_in_their_last_letter_are_told_apart(length):
    first, second, other = ("x" * (length - 1) + letter for letter in "abc")
    value = {other: "no", second: "cat", first + "a": "no", first: "7"}
    assert read([value], id=first, prediction=second) == [event("prediction", "7", prediction="cat")]


def test_values_that_grow_when_they_are_packed():
    records = [b'{"id":%d,"prediction":[%s2.0]}' % (number, b"1e0," * 499) for number in range(1200)]
    expected = [event("prediction", str(number), prediction="499") for number in range(1200)]
    assert read(records, classes=tuple(range(500))) == expected


def test_a_mixed_topic():
    kinds = {"out": "prediction", "truth": "label", "in": "ignore"}
    both = {"id": 1, "label": "a", "prediction": "b"}
    records = [Raw(both, None, (("type", name),)) for name in (b"out", b"truth", b"else")]
    records += [Raw(b"\xff not JSON", None, (("type", b"in"),)), both]
    expected = [event("prediction", "1", prediction="b"), event("label", "1", label="a")]
    mapping = {"kind": "mixed", "kind_from": "header:type"}
    assert read(records, kinds=kinds, **mapping) == [*expected, "unknown_kind", "ignored", "unknown_kind"]
    assert read(records, kinds=kinds | {"*": "ignore"}, **mapping)[2] == "ignored"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([0.2, 0.7, 0.1], "dog"),
        ([-3, -1, -1], "dog"),
        ({"cat": 0.1, "LABEL_9": 0.9}, "bat"),
        (2, "owl"),
        (2.0, "owl"),
        ("eel", "eel"),
        *[(bad, None) for bad in (3, -1, 0.5, [0.5, 0.5], [1, None, 0], {}, {"label": "cat", "score": 0.9})],
    ],
)
def test_scores_and_indexes(value, expected):
    rows = read([{"id": 1, "prediction": value}], classes=ANIMALS, rename={"LABEL_9": "bat"})
    assert rows == [event("prediction", "1", prediction=expected) if expected else "bad_class"]


def test_classes_from_a_file(tmp_path):
    (tmp_path / "classes").write_bytes(b"cat\r\ndog\r\n")
    assert read([{"label": [0, 1], "prediction": 0}], "pair", classes=str(tmp_path / "classes")) == [
        event("pair", label="dog", prediction="cat")
    ]


def test_a_batch_becomes_numbered_rows():
    records = [{"id": 7, "out": [{"c": "a"}, {}, {"c": None}], "model": "m"}, {"id": 8, "out": []}, {"id": 9}]
    decoded = decode(records, prediction="out[*].c")
    first, last = event("prediction", "7:0", prediction="a", model="m"), event("prediction", "7:2", model="m")
    assert readable(decoded.records) == [first, "missing_field", last, "empty", "missing_field"]
    assert decoded.origin.tolist() == [0, 0, 0, 1, 2]


def test_a_batch_with_ids_of_its_own():
    assert read([[{"id": "a", "y": 1}, {"id": "b", "y": 2}]], "label", id="[*].id", label="[*].y") == [
        event("label", "a", label="1"),
        event("label", "b", label="2"),
    ]


def test_flat_scores_are_cut_into_rows():
    records = [{"p": [0, 0, 1, 5, 1, 1], "y": [2, 1]}, {"p": [0, 1], "y": [1]}, {"p": [0, 1, 0], "y": [1, 1]}]
    assert read(records, "pair", prediction="p[*]", label="y[*]", classes=ANIMALS, flat_scores=True) == [
        event("pair", label="owl", prediction="owl"),
        event("pair", label="dog", prediction="cat"),
        "bad_class",
        "missing_field",
    ]


@pytest.mark.parametrize(
    "written",
    [
        *(1798900000.25, 1798900000250, 1798900000250000, 1798900000250000000, "1798900000.25"),
        *("2027-01-02T14:26:40.25Z", "2027-01-02T15:56:40.250000000+01:30", "2027-01-02 14:26:40.25"),
        "20270102T142640.25Z",
    ],
)
def test_timestamps(written):
    [row] = read([{"id": 1, "label": 1, "timestamp": written}], "label")
    assert row["time"] == pytest.approx(1798900000.25, abs=1e-6, rel=0)


def test_a_stated_unit_is_not_guessed():
    assert read([{"id": 1, "label": 1, "timestamp": 1500}], "label", timestamp_unit="ms")[0]["time"] == 1.5


def test_weights():
    rows = read([{"id": 1, "label": 1, "w": w} for w in (2.5, "4", -1, "nan", [1])], "label", weight="w")
    assert [row if isinstance(row, str) else row["weight"] for row in rows] == [2.5, 4, *["bad_weight"] * 3]


@pytest.mark.parametrize(
    ("record", "reason", "said"),
    [
        (None, "tombstone", "tombstone"),
        (b"", "empty", "empty"),
        (b" " * 2001, "too_large", "max_bytes"),
        (b'{"x":' + b"[" * 128 + b"]" * 128 + b"}", "too_deep", "128 levels"),
        (b'{"id":1,"prediction":"\xff"}', "malformed", "UTF-8"),
        (b'{"id":1,"prediction":"\\ud800 alone"}', "malformed", "surrogate"),
        (b'{"id":1,"prediction":1}{"id":2,"prediction":1}', "malformed", "trailing"),
        (b"[1]", "malformed", "cannot hold"),
        ({"id": 2**64, "prediction": 1}, "malformed", "over 64 bits"),
        (b"\0\0\0\0\7\4r1\2a", "malformed", 'Avro with the frame of schema 7; set format = "avro"'),
        (b"\0\0\0\0\7{}", "malformed", 'format = "registry-json"'),
        ({"meta": {"requestId": 1}, "prediction": 1}, "missing_id", 'try id = "meta.requestId"'),
        ({"id": 1, "out": [{"predicted": 1}]}, "missing_field", 'try prediction = "out[0].predicted"'),
        ({"id": 1, "label": 1}, "missing_field", "swapped"),
        ({"id": 1, "\x1b[2J\n": 1}, "missing_field", r"\x1b[2J\n"),
        ({"id": 1e17, "prediction": 1}, "bad_id", "64-bit integer"),
        ({"id": "", "prediction": 1}, "bad_id", "1 to 1024 bytes"),
        ({"id": 1, "prediction": 0.5}, "bad_class", "0.5"),
        ({"id": 1, "prediction": [0.5, 0.5]}, "bad_class", "`classes`"),
        ({"id": 1, "prediction": 1, "model": {}}, "bad_model", "model is {}"),
        ({"id": 1, "prediction": 1, "timestamp": "yesterday"}, "bad_timestamp", "yesterday"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record_is_refused_alone_and_explained(record, reason, said):
    good = {"id": 1, "prediction": "[" * 200}
    decoded = decode([good, record, good], max_bytes=2000)
    accepted = event("prediction", "1", prediction="[" * 200)
    assert readable(decoded.records) == [accepted, reason, accepted]
    assert said in decoded.explain(1)
    assert decoded.explain(1).isprintable()


def test_halves_of_a_record_do_not_join():
    assert read([b'{"id":1,"x":[1', b'2],"prediction":1}', b'{"id":1,"prediction":"a', b'b"}']) == ["malformed"] * 4


def test_limits_are_exact():
    deepest = b'{"id":1,"prediction":1,"x":' + b"[" * 127 + b"]" * 127 + b',"y":[]}'
    assert read([deepest], max_bytes=len(deepest)) == [event("prediction", "1", prediction="1")]
    rows = decode([{"id": 1, "p": [0] * count} for count in (100_000, 100_001)], prediction="p[*]").records.rows
    assert rows["reason"].tolist() == [Reason.NONE] * 100_000 + [Reason.TOO_LARGE]


def test_the_sources_refusal_stands():
    batch = messages([{"id": 1, "label": 1}] * 2)
    batch.rows["reason"][0] = Reason.CORRUPT
    decoded = Decoder(Input(topic="t", kind="label")).decode(batch)
    assert readable(decoded.records) == ["corrupt", event("label", "1", label="1")]


@pytest.mark.parametrize(
    ("mapping", "said"),
    [
        ({"label": "a..b"}, "not a place"),
        ({"label": "headers:x"}, "not a place"),
        ({"label": "a[*][*]"}, "more than one"),
        ({"label": ()}, "needs a place"),
        ({"label": ("a[*]", "b")}, "every place"),
        ({"label": "a[*]"}, "both"),
        ({"label": "a[*]", "kind": "mixed"}, "set `kinds`"),
        ({"model": "a[*]"}, "belongs in"),
        ({"flat_scores": True}, "needs `classes`"),
        ({"classes": "no such file"}, "cannot read"),
        ({"format": "avro"}, "go together"),
        ({"format": "avro", "registry": "file:///schemas"}, "http"),
        ({"format": "avro", "registry": "http://me:secret@127.0.0.1"}, "REGISTRY_PASSWORD"),
    ],
)
def test_a_bad_mapping_is_named(mapping, said):
    with pytest.raises(ValueError, match=said) as refusal:
        Input(**{"topic": "t", "kind": "pair"} | mapping)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("kind", "setting", "value"),
    [
        ("prediction", "weight", "w"),
        ("label", "segment", "region"),
        ("label", "kinds", {"d": "ignore"}),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(kind, setting, value):
    with pytest.raises(ValueError, match=f"`{setting}` is not read"):
        Input(topic="t", kind=kind, **{setting: value})
