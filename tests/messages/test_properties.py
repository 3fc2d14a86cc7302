"""Damaged input never raises, and a restored `Intake` continues exactly."""

import json
import random

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_orbm.errors import InputError
from edge_orbm.ingest.intake import FORMATS, REASONS, Input, Intake
from messages_support import CASES, NOW, Feed, T, encode, records

BATCH = {"channels": ["a", "b"], "time": [T, T + 1.5], "rows": [[1, 2], [3, None]]}
SEEDS = [(case["format"], case["topic"], case["bytes"]) for case in CASES]
SEEDS += [("json", "plant/pump1", encode(BATCH)), ("status", "will/a", b'{"status": "down"}')]
ODD = [None, True, "", "x", "\0", -1, 1e308, -1e308, 10**400, 2**64, [], {}, [[]], [None], {"": {}}]


def damage_bytes(payload, dice):
    data = bytearray(payload)
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(data) + 1)
        other = dice.randrange(len(payload))
        patch = dice.choice([b"", dice.randbytes(1), payload[other : other + 9], b"9" * 30])
        data[at : at + dice.choice([0, 1, 1, 5])] = patch
    return bytes(data)


def damage_json(value, dice):
    if dice.random() < 0.12:
        return dice.choice(ODD)
    if isinstance(value, dict):
        return {key: damage_json(item, dice) for key, item in value.items()}
    return [damage_json(item, dice) for item in value] if isinstance(value, list) else value


def assert_sound(blocks):
    for rows in blocks:
        assert rows.values.dtype == np.float32 and rows.values.flags.carray
        assert rows.values.shape == (len(rows.time), len(rows.channels))
        assert np.isfinite(rows.time).all() and not np.isinf(rows.values).any()
        assert rows.asset and not set(rows.asset) & set("/+#\0")


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # from earlier tests' garbage
@pytest.mark.parametrize("format", FORMATS)
def test_damaged_payloads(format):
    dice = random.Random(format)
    seeds = [seed[1:] for seed in SEEDS if seed[0] == format]
    for pattern in ["#", "{asset}/{channel}/#"] * 15:
        intake = Intake([Input(pattern, format, rebirth=format == "sparkplug")])
        for step in range(100):
            topic, payload = dice.choice(seeds)
            if payload[:1] in b"{[" and dice.random() < 0.5:
                payload = encode(damage_json(json.loads(payload), dice))
            elif dice.random() < 0.8:
                payload = damage_bytes(payload, dice)
            assert_sound(intake.receive(topic, payload, NOW + step))
        assert_sound(intake.tick(NOW + 1e6))
        intake.restore(intake.dump())
        assert set(intake.unused) <= set(REASONS)


@settings(max_examples=300)
@given(st.sampled_from(FORMATS), st.text("a/{}.+", max_size=9), st.binary(max_size=40))
def test_any_bytes_on_any_topic(format, topic, payload):
    assert_sound(Intake([Input("#", format)]).receive(topic, payload, NOW))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "unit", [b"1", b" ", b"\\", b'"', b"a=1,", b"a,", b"#\n", b": nan ", b'm a="\n']
)
def test_long_repeats_do_not_hang(format, unit):
    feed = Feed("#", format)
    for start in b"", b"m ", b'{"a":':
        assert not feed.send(start + unit * 50_000 + b"x", "spBv1.0/g/NDATA/n")


def traffic(dice):
    """Runs of like messages, broken by everything that can go wrong."""
    time = T
    for _ in range(30):
        channels = dice.choice(["abc", "abc", "cba", "ab", "c", "abct"])
        extra = dice.choice([{}, {}, {"mode": "auto"}, {"skip": 1}, {"ts": T}])
        size, stamped = dice.choice([0, 0, 0, 1, 5]), dice.random() < 0.8
        for _ in range(dice.randint(1, 12)):
            time += dice.choice([0.25] * 20 + [0, -1, 20, 900, -900, T, -T])
            message = {"time": time} if stamped else {}
            if size:
                rows = [[dice.random() for _ in channels] for _ in range(size)]
                times = {"time": [time + i / 4 for i in range(size)]} if stamped else {}
                message = {"channels": list(channels), "rows": rows, **times}
            else:
                message |= {channel: dice.random() for channel in channels} | extra
            if dice.random() < 0.1:
                message[dice.choice(list(message))] = dice.choice([*ODD, "7", T, {"x": 1}])
            yield f"sensors/{dice.choice('pppq')}", encode(message)
        case = dice.choice(CASES[18:])
        yield case["topic"], case["bytes"]


@pytest.mark.parametrize("seed", range(40))
def test_a_restored_intake_continues_exactly(seed):
    """The restored one has no caches, so this also holds the quick paths to the long way."""
    dice, now = random.Random(seed), NOW
    inputs = [Input(drop=["skip"], on_change=["b"]), Input("spBv1.0/#", "sparkplug", rebirth=True)]
    steady, state = Intake(inputs), Intake(inputs).dump()
    for topic, payload in traffic(dice):
        now += dice.choice([0, 0, 0.1, 3])
        restored = Intake(inputs)
        restored.restore(state)
        ours, theirs = (
            (
                records(each.tick(now) + each.receive(topic, payload, now)),
                each.take_replies(),
                each.is_quiet("p", now + 11),
                each.unused,
            )
            for each in (steady, restored)
        )
        assert ours == theirs
        state = restored.dump()


def test_restoring_under_other_inputs():
    before, after = Feed(), Feed("plant/{asset}", drop=["b"], hold=1)
    before.send({"a": 1, "b": 2})
    after.intake.restore(before.intake.dump())
    after.send({"a": 3, "b": 4}, "plant/pump", after=20)
    after.wait()
    assert (after["a"], after["b"]) == ([3], [None])


@pytest.mark.parametrize(
    ("data", "words"), [(msgspec.msgpack.encode({"version": 2}), "newer"), (b"\x81", "damaged")]
)
def test_state_that_cannot_be_restored(data, words):
    with pytest.raises(InputError, match=words):
        Intake([Input()]).restore(data)
