"""Rows from samples: whole messages, split publishers, holds, odd clocks and silence."""

import random

import pytest

from edge_orbm.ingest.intake import Input
from messages_support import NOW, Feed, T

YEAR_2165 = 6_160_000_000


def per_channel(**settings):
    return Feed("p/{asset}/{channel}", **settings)


def sample(feed, channel, time, value):
    return feed.send({"time": time, "value": value}, f"p/pump/{channel}")


def pairs(times):
    """Channels a and b on a topic each, with the instant's number as their value."""
    feed = per_channel()
    for i, time in enumerate(times):
        for channel, own in zip("ab", time if isinstance(time, tuple) else [time] * 2, strict=True):
            sample(feed, channel, own, i)
    feed.wait()
    return feed


@pytest.mark.parametrize("key", ["time", "timestamp", "ts", "t", "Time", "@timestamp"])
@pytest.mark.parametrize(
    "stamp",
    [
        T,
        T + 0.0,
        T * 10**3,
        T * 1e6,
        T * 10**9,
        str(T),
        "2026-09-21T14:13:20Z",
        "2026-09-21 14:13:20",
    ],
)
def test_usual_time_keys_and_units(key, stamp):
    feed = Feed()
    for _ in range(9):
        assert feed.send({key: stamp, "a": 1}) == [
            {"a": 1, "_asset": "pump", "_time": T, "_gap": False, "_held": []}
        ]


def test_a_nested_stamp_is_the_time_and_a_nested_duration_a_channel():
    [row] = Feed().send({"header": {"timeStamp": T * 1000}, "cycle": {"time": 12, "ts": T + 1}})
    assert row == {"cycle.time": 12, "_asset": "pump", "_time": T, "_gap": False, "_held": []}


@pytest.mark.parametrize(("good", "bad"), [(1, 0), ("true", "false")])
def test_kepware_quality_from_an_edited_template(good, bad):
    items = [{"id": "a", "v": 5, "q": good}, {"id": "b", "v": 6, "q": bad}]
    [row] = Feed(format="kepware").send({"timestamp": T * 1000, "values": items})
    assert (row["a"], row["b"]) == (5, None)


def test_a_small_t_is_a_temperature():
    assert Feed().send({"t": 21.5, "h": 40})[0]["t"] == 21.5


@pytest.mark.parametrize(
    "times",
    [
        [None] * 50_000,
        list(range(20)),
        [T] * 20,
        [T + 5, T + 6, T + 3, T + 4, T + 9, T + 7],
        [T, 0, T + 1, YEAR_2165, T + 2, "soon", None, T + 3],
    ],
    ids=["backlog", "small", "repeated", "out of order", "wild"],
)
def test_every_whole_message_is_one_row_at_once(times):
    feed = Feed()
    for time in times:
        assert (
            len(feed.send({"time": time, "a": 1, "b": 2} if time is not None else {"a": 1, "b": 2}))
            == 1
        )
    assert not any(feed["_gap"]) and not feed.unused


def test_a_batch_is_its_rows_sent_one_by_one():
    times = [None, None, T, T + 1, T + 1, T - 2, 0, T + 3, T + 9000, T + 9001, 5, 6, 7]
    one, many = Feed(), Feed()
    for i, time in enumerate(times):
        one.send({"time": time, "a": i, "b": None})
    many.send({"channels": ["a", "b"], "time": times, "rows": [[i, None] for i in range(13)]})
    assert many.rows[2:] == one.rows[2:]
    assert [i for i, gap in enumerate(many["_gap"]) if gap] == [8, 11]


@pytest.mark.parametrize("step", [0.01, 1, 300])
@pytest.mark.parametrize("stamped", [True, False])
def test_channels_split_over_messages(step, stamped):
    feed = Feed()
    for i in range(50):
        time = {"time": T + i * step} if stamped else {}
        feed.send({**time, "a": i, "b": i}, after=step)
        feed.send({**time, "c": i})
    assert feed["a"] == list(range(50))
    assert feed["c"][2:] == feed["a"][2:]
    assert not any(feed["_gap"][2:])


def test_a_backlog_of_bare_values_keeps_its_rows():
    feed = per_channel()
    for i in range(500):
        for channel in "abc":
            feed.send(str(i), f"p/pump/{channel}")
    assert feed["a"] == feed["b"] == feed["c"] == list(range(500))


def test_a_lost_message_does_not_put_channels_out_of_step():
    feed = per_channel()
    for i in range(9):
        for channel in "b" if i == 3 else "ab":
            sample(feed, channel, T + i / 10, i)
    assert feed["a"] == [0, 1, 2, 2, 4, 5, 6, 7, 8]
    assert feed["b"] == list(range(9))


@pytest.mark.parametrize("seed", range(5))
def test_mixed_rates_go_on_the_fastest_clock_in_any_order(seed):
    feed, dice = per_channel(), random.Random(seed)
    for i in range(200):
        due = [every for every in (1, 4, 64) if i % every == 0]
        for every in dice.sample(due, len(due)):
            sample(feed, every, T + i / 16 + dice.uniform(0, 0.01), i)
    feed.wait()
    for every in 1, 4, 64:
        assert feed[str(every)] == [i - i % every for i in range(200)]
        assert [str(every) in held for held in feed["_held"]] == [i % every > 0 for i in range(200)]


def batch(feed, channel, start, topic="sensors/pump"):
    span = range(start, start + 100)
    rows = {"time": [T + i / 10 for i in span], "rows": [[i] for i in span]}
    feed.send({"channels": [channel], **rows}, topic)


def test_batches_of_different_channels_are_interleaved():
    feed = per_channel()
    for start in range(0, 500, 100):
        for channel in "ab":
            batch(feed, channel, start, f"p/pump/{channel}")
    feed.wait()
    assert feed["a"] == feed["b"] == list(range(500))
    assert not feed.unused


@pytest.mark.parametrize("joins", [0, 200])
def test_a_second_publisher_on_a_topic_loses_no_sample(joins):
    feed = Feed()
    for start in range(0, 500, 100):
        for channel in "ab" if start >= joins else "a":
            batch(feed, channel, start)
    feed.wait()
    together = list(range(joins + 100, 500))
    assert feed["a"] == [*range(joins + 100), *[None] * 100, *together]
    assert feed["b"] == [*[None] * (joins + 100), *range(joins, joins + 100), *together]
    assert not feed.unused and not any(feed["_gap"])


@pytest.mark.parametrize(
    ("settings", "rows"), [({}, 10), ({"hold": 3}, 3), ({"on_change": ["b"]}, 99)]
)
def test_a_value_is_held_for_a_limited_time(settings, rows):
    feed = Feed(**settings)
    feed.send({"time": 0, "a": 0, "b": 7})
    for i in range(1, 100):
        feed.send({"time": i, "a": i})
    feed.wait()
    assert feed["a"] == list(range(100))
    assert feed["b"][1:] == [7] * rows + [None] * (99 - rows)
    assert feed["_held"][1:] == [["b"]] * rows + [[]] * (99 - rows)


def test_a_slow_channel_is_held_for_three_of_its_steps():
    feed = Feed()
    for i in range(400):
        feed.send({"time": i, "a": i} | ({"b": i} if i in (0, 60) else {}))
    assert feed["b"][60:] == [60] * 181 + [None] * 159


def test_a_will_ends_the_hold_of_values_sent_on_change():
    feed = Feed("p/{asset}/{channel}", "bare", Input("will/{asset}", "status"), on_change=["*"])
    feed.send("ON", "p/pump/door")
    feed.send("1", "p/pump/speed")
    feed.send("Online", "will/pump", after=900)
    assert not feed.quiet()
    feed.send("2", "p/pump/speed")
    feed.send("Offline", "will/pump")
    assert feed.quiet()
    feed.send("3", "p/pump/speed", after=1)
    feed.wait()
    assert (feed["door"], feed["_gap"]) == ([1, 1, None], [False, False, True])


def test_late_and_repeated_samples_are_counted_and_change_nothing():
    feed = pairs([T, T + 1, T + 2])
    sample(feed, "a", T + 2, 2)
    sample(feed, "a", T + 1.5, 99)
    sample(feed, "b", T - 3600, 99)
    sample(feed, "a", T + 3, 3)
    sample(feed, "b", T + 3, 3)
    assert feed["a"] == feed["b"] == [0, 1, 2, 3]
    assert feed.unused == {"repeated": 1, "late": 2}


@pytest.mark.parametrize(("back", "gaps"), [(5, 0), (3600, 1), (T, 1)])
def test_a_clock_that_steps_back_costs_at_most_one_sample_a_channel(back, gaps):
    feed = pairs([T + i - (back if i >= 10 else 0) for i in range(30)])
    assert {*feed["a"]} >= {*range(30)} - {10} <= {*feed["b"]}
    assert feed["a"][-15:] == feed["b"][-15:] == list(range(15, 30))
    assert (feed["_time"][-1], sum(feed["_gap"])) == (T + 29 - back, gaps)


@pytest.mark.parametrize("wild", [0, YEAR_2165, T + 86_400])
def test_one_wild_stamp_stalls_nothing(wild):
    feed = pairs([(wild if i == 5 else T + i, T + i) for i in range(12)])
    assert feed["a"][-4:] == feed["b"][-4:] == [8, 9, 10, 11]
    assert feed["_time"][-4:] == [T + 8, T + 9, T + 10, T + 11]
    assert set(feed["b"]) >= set(range(12))
    assert wild == T + 86_400 or not any(feed["_gap"])


@pytest.mark.parametrize("skew", [-T, -3600, -5, 5, 3600])
def test_publishers_whose_clocks_disagree_share_rows(skew):
    feed = pairs([(T + i, T + i + skew) for i in range(100)])
    assert 99 <= len(feed.rows) <= 102
    assert all(abs(row["a"] - row["b"]) <= 1 for row in feed.rows[5:])
    assert not any(feed["_gap"][5:])


def test_time_moves_on_when_the_leading_clock_goes_away():
    feed = pairs([(T + 86_400 + i, T + i) for i in range(3)])
    for i in range(3, 1100):
        sample(feed, "b", T + i, i)
    feed.wait()
    assert (feed["_time"][-1], feed["a"][-1]) == (T + 1099, None)


def test_messages_without_a_time_follow_those_with_one():
    feed = Feed()
    feed.send({"a": 0})
    feed.send({"time": 100, "a": 1})
    feed.send({"a": 2}, after=2)
    assert (feed["_time"], any(feed["_gap"])) == ([NOW, 100, 102], False)


def test_a_new_channel_joins_at_the_end():
    feed = Feed()
    blocks = [
        feed.intake.receive("sensors/pump", payload, NOW)[0]
        for payload in [b'{"b":1,"c":1}', b'{"c":1,"b":1}', b'{"a":1,"b":1,"c":1}']
    ]
    assert blocks[0].channels is blocks[1].channels
    assert blocks[2].channels == ("b", "c", "a")


@pytest.mark.parametrize(
    ("settings", "step", "limit"), [({}, 1, 10), ({}, 300, 900), ({"quiet": 3}, 1, 3)]
)
def test_an_asset_goes_quiet(settings, step, limit):
    feed = Feed(**settings)
    assert feed.quiet()
    feed.send({"a": 1})
    for after in [7200] + [step] * 20:
        feed.send({"a": 1}, after=after)
    assert not feed.wait(limit - 0.5) and not feed.quiet()
    feed.wait(1)
    assert feed.quiet()


def test_a_key_that_stops_coming_is_soon_missing():
    feed = Feed()
    for second in range(20):
        feed.send({"time": T + second, "a": second} | ({"b": 1} if second < 10 else {}), after=1)
    feed.wait()
    assert feed["b"] == [1] * 11 + [None] * 9
