"""Coverage-guided fuzzing of the record splitter and the decoder: `python -m tests.fuzz [--seconds N] [TARGET...]`.

Atheris cannot see into machine code, so it explores the kernels in their Python form. The corpus that it grows, and
random mutations of it, then run compiled with bounds checks on. An input that fails is left in the corpus folder.
"""

import argparse
import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CORPUS = Path(__file__).resolve().parent.parent / ".cache" / "fuzz"
SEPARATOR = b"\x00\xfe"
GOOD_RECORD = (2**61, 1000, b"key", b"value" * 20, [("name", None)])


def splitter():
    """Inputs are a byte of options, then batches. Most get a right checksum, or the search would end there."""
    from streammetrics_consumers.wire.batches import find_batches
    from streammetrics_consumers.wire.splitter import split
    from tests.service.batches import batch, records_of, sealed
    from tests.service.test_splitter import random_batches

    neighbours = [batch([GOOD_RECORD], codec) for codec in range(5)]

    def run(data):
        options, data = data[0] if data else 0, data[1:]
        if options & 7:
            data = b"".join(sealed(10 * number, part) for number, part in enumerate(data.split(SEPARATOR)))
        fetch = find_batches(data, options >> 6, [(-1, 0), (-1, 20), (3, 10)])
        assert fetch.next_offset >= options >> 6
        neighbour = find_batches(neighbours[(options >> 3) % 5], 0)
        records = [record for messages, _ in split([fetch, neighbour], 2e9) for record in records_of(messages)]
        assert records[-1] == GOOD_RECORD

    chance = random.Random(0)
    small = [data for _, data in random_batches(chance, 200) if len(data) < 400]
    seeds = [
        bytes([chance.randrange(256) | 1]) + SEPARATOR.join(one[21:] for one in chance.sample(small, 2)) for _ in small
    ]
    block = batch([GOOD_RECORD], 2)
    java = block[21:61] + b"\x82SNAPPY\0\0\0\0\1\0\0\0\1" + (len(block) - 61).to_bytes(4) + block[61:]
    return run, [*seeds, b"\1" + java, b"\0" + b"".join(small[:3])]


def decoder():
    """Inputs are a byte that picks the mapping, then a record's value, key and header."""
    from streammetrics_consumers.decoding import Decoder, Input
    from tests.decoding.support import Raw, messages
    from tests.decoding.test_properties import MAPPINGS, random_record

    decoders = [Decoder(Input(topic="t", kind=kind, **mapping)) for kind, mapping in MAPPINGS]

    def run(data):
        value, key, header, *_ = [*data[1:].split(SEPARATOR), None, None]
        decoded = decoders[data[0] % len(decoders) if data else 0].decode(
            messages([Raw(value, key, (("h", header), ("g", header)))])
        )
        rows, text = decoded.records
        assert len(rows)
        assert not decoded.origin.any()
        for index, row in enumerate(rows):
            if row["reason"]:
                assert decoded.explain(index).isprintable()
                continue
            assert 0 <= row["weight"] < np.inf
            for start, length in (row[name].tolist() for name in ("label", "prediction", "model", "segment")):
                if length >= 0:
                    assert 0 <= start <= start + length <= len(text)
                    text[start : start + length].tobytes().decode()

    chance = random.Random(0)
    records = [random_record(chance) for _ in range(200)]
    parts = [[one.value or b"", one.key or b"", b"2027-01-02T03:04:05Z"[: chance.choice([1, 20])]] for one in records]
    return run, [bytes([chance.randrange(256)]) + SEPARATOR.join(part) for part in parts]


TARGETS = {"splitter": splitter, "decoder": decoder}


def _load_word(data, at):
    assert 0 <= at <= len(data) - 8, "a word read out of bounds, which the compiled form would not notice"
    return np.uint64(int.from_bytes(data[at : at + 8].tobytes(), "little"))


def _folded_product(left, right):
    high, low = divmod(int(left) * int(right), 2**64)
    return np.uint64(high ^ low)


def _move_bytes(target, at, source, start, length):
    assert min(at, start) >= 0
    assert at + length <= len(target)
    assert start + length <= len(source)
    target[at : at + length] = source[start : start + length]


PYTHON_FORMS = {
    "_move_bytes": _move_bytes,
    "_load_word": _load_word,
    "_folded_product": _folded_product,
    "_swap_bytes": np.uint64.byteswap,
    "_prefetch": lambda _data, _at: None,
}


def explore(name, seconds):
    import atheris
    import numba.extending

    compiled_only = numba.extending.intrinsic

    def intrinsic(*arguments, **options):
        form = arguments and PYTHON_FORMS.get(getattr(arguments[0], "__name__", ""))
        return form or compiled_only(*arguments, **options)

    def uncompiled(function):
        function.enable_caching = lambda: None
        return function

    numba.extending.intrinsic, numba.njit = intrinsic, lambda function=None, **_: function or uncompiled
    with atheris.instrument_imports(include=["streammetrics", "streammetrics_consumers"]):
        run, seeds = TARGETS[name]()
    folder = CORPUS / name
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)

    def attempt(data):
        # NumPy refuses some arithmetic that wraps around in machine code. The compiled run judges those inputs.
        with np.errstate(all="ignore"), contextlib.suppress(OverflowError):
            run(data)

    flags = [
        f"-max_total_time={seconds}",
        "-max_len=4096",
        "-timeout=20",
        f"-artifact_prefix={folder}/",
        "-verbosity=0",
    ]
    atheris.Setup([name, str(folder), "-print_final_stats=1", *flags], attempt)
    atheris.Fuzz()


def confirm(name, seconds):
    run, _ = TARGETS[name]()
    corpus, chance = [path.read_bytes() for path in sorted((CORPUS / name).iterdir())], random.Random(0)

    def inputs():
        yield from corpus
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            data = bytearray(chance.choice(corpus))
            for _ in range(chance.randint(1, 4)):
                at, length = chance.randint(0, len(data)), chance.choice([1, 1, 1, 4])
                data[at : at + length] = chance.choice([chance.randbytes(length), b"\xff" * length, b""])
            yield bytes(data)

    count = 0
    for data in inputs():
        try:
            run(data)
        except Exception:
            (CORPUS / name / "crash-compiled").write_bytes(data)
            raise
        count += 1
    print(f"{name}: a corpus of {len(corpus):,} and {count - len(corpus):,} mutations passed with bounds checks on")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=" or ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=600, help="of search for each target")
    parser.add_argument("--stage", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.stage:
        {"explore": explore, "confirm": confirm}[options.stage](options.targets[0], options.seconds)
        return
    with tempfile.TemporaryDirectory() as cache:
        for name in options.targets or TARGETS:
            for stage, seconds, variables in [
                ("explore", options.seconds, {"NUMBA_DISABLE_JIT": "1"}),
                ("confirm", options.seconds // 5, {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": cache}),
            ]:
                command = [sys.executable, "-m", "tests.fuzz", name, "--stage", stage, "--seconds", str(seconds)]
                if subprocess.run(command, env=os.environ | variables).returncode:
                    sys.exit(f"{name} failed; a failing input is saved in {CORPUS / name}")


if __name__ == "__main__":
    main()
