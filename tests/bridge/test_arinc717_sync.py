import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bridge_support import PACKINGS, SYNC, decode, pack, subframes, table
from edge_orbm_bridge.arinc717.decoder import Arinc717
from edge_orbm_bridge.arinc717.packing import Packing

RATE, SECONDS = 64, 24
WORDS = subframes(SECONDS, RATE, seed=1)
every_packing = pytest.mark.parametrize("packing", PACKINGS)


def decoder(rate=RATE, **extra):
    """Reads every word, so that any wrong one shows."""
    parameters = {"word": {"words": list(range(1, rate + 1))}}
    return Arinc717({"words_per_second": rate, "parameters": parameters, **extra})


def missing(data, words=WORDS, **extra):
    """The seconds that `data` loses, having checked that the rest are right and on time."""
    bridge = decoder(words.shape[1], **extra)
    time, values = decode(bridge, bytes(data)).T.reshape(2, -1, words.shape[1])
    seconds = time[:, 0].astype(int)
    assert_array_equal(values, words[seconds] & 0xFFF)
    lost = sorted(set(range(len(words))) - set(seconds))
    assert bridge.counts["damaged subframes"] == len(lost)
    return lost


def recording(packing, words=WORDS):
    return bytearray(pack(words, *packing)), words.shape[1] * packing[0] // 8


@every_packing
@pytest.mark.parametrize("rate", [32, 64, 100, 333, 2048])
@pytest.mark.parametrize("seconds", [1, 2, 6])
def test_any_rate_and_length(packing, rate, seconds):
    words = subframes(seconds, rate, seed=2)
    assert missing(pack(words, *packing), words) == []


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("lead", range(1, 8))
def test_a_bitstream_may_start_at_any_bit(order, lead):
    assert missing(pack(WORDS, 12, order, lead)) == []


@every_packing
@pytest.mark.parametrize("size", [1, 77, 5001])
def test_time_starts_at_the_first_subframe_after_a_header(packing, size):
    assert missing(np.random.default_rng(3).bytes(size) + pack(WORDS, *packing)) == []


@every_packing
@pytest.mark.parametrize(
    ("start", "end", "added", "lost"),
    [
        (9.5, 9.52, 0, [9]),
        (9.5, 9.5, 0.02, [9]),
        (9.5, 9.5, 2.7, [9]),
        (9.5, 10.5, 0, [9, 10]),
        (9.7, 12.2, 0, [9, 10, 11, 12]),
        (9.5, 16.5, 7, list(range(9, 17))),
        (9.5, 18.5, 8.9, list(range(9, 19))),
        (0.5, 0.6, 0, [0]),
        (21.5, 21.6, 0, [21]),
        (22.5, 22.6, 0, [22]),
        (23.5, 24, 0, [23]),
    ],
)
def test_bytes_lost_or_added_cost_only_their_subframes(packing, start, end, added, lost):
    data, size = recording(packing)
    data[int(start * size) : int(end * size)] = np.random.default_rng(4).bytes(int(added * size))
    assert missing(data) == lost


@every_packing
@pytest.mark.parametrize("second", [0, 1, 9, 22, 23])
@pytest.mark.parametrize("damage", [lambda sync: sync ^ 0x10, lambda sync: 0xFFF])
def test_a_bad_sync_word_costs_its_own_subframe(packing, second, damage):
    words = WORDS.copy()
    words[second, 0] = damage(words[second, 0])
    assert missing(pack(words, *packing)) == [second]


@every_packing
@pytest.mark.parametrize("fill", [0x00, 0xFF])
def test_a_blanked_stretch_costs_the_subframe_that_it_starts_in(packing, fill):
    data, size = recording(packing)
    data[10 * size - 9 : 11 * size + 9] = bytes([fill]) * (size + 18)
    assert missing(data) == [9, 10, 11]


@every_packing
def test_erased_flash_after_the_recording_costs_nothing(packing):
    assert len(decode(decoder(), pack(WORDS, *packing) + b"\xff" * 1000)) == WORDS.size


def test_junk_inside_an_aligned_subframe_shows_in_its_padding():
    data, size = recording(PACKINGS[0])
    data[9 * size + 20 : 9 * size + 30] = np.random.default_rng(5).bytes(10)
    assert missing(data) == [9]


def seconds_read(data, word):
    """Of a layout with one word, having checked its values."""
    bridge = Arinc717({"words_per_second": RATE, "parameters": {"x": {"words": [word]}}})
    time, values = decode(bridge, bytes(data), [50]).T
    assert_array_equal(values, WORDS[time.astype(int), word - 1])
    return time.tolist(), +bridge.counts


@pytest.mark.parametrize("packing", PACKINGS[:2])
@pytest.mark.parametrize("added", [9, 40, 301])
def test_junk_between_aligned_subframes_costs_none(packing, added):
    data, size = recording(packing)
    data[10 * size : 10 * size] = np.random.default_rng(5).bytes(added)
    assert seconds_read(data, 40) == (list(range(SECONDS)), {"subframes": SECONDS, "slips": 1})


@pytest.mark.parametrize("packing", PACKINGS[:2])
@pytest.mark.parametrize("added", [1, 2, 3])
def test_bytes_added_before_a_quiet_end_are_not_taken_for_junk_after_it(packing, added):
    words = WORDS.copy()
    words[:, 20:] = 0
    words[9, 20] = 0x101
    data, size = recording(packing, words)
    data[9 * size + 40 : 9 * size + 40] = bytes(added)
    assert missing(data, words) == [9]


@pytest.mark.parametrize(("word", "lost"), [(RATE - 2, [10]), (RATE, [9, 10])])
def test_junk_over_a_sync_word_puts_only_the_last_words_before_it_in_doubt(word, lost):
    data, size = recording(PACKINGS[1])
    data[10 * size - 1 : 10 * size + 3] = b"\xa5" * 4  # the first of these shows in no padding
    assert seconds_read(data, word)[0] == [n for n in range(SECONDS) if n not in lost]


def test_padding_may_hold_ones_or_a_recorders_flags():
    flags = np.random.default_rng(6).integers(0, 16, WORDS.shape) << 12
    assert missing(pack(WORDS | 0xF000)) == missing(pack(WORDS | flags)) == []
    flags[:5] = 0
    assert missing(pack(WORDS | flags), check_padding=False) == []


@every_packing
def test_a_data_word_that_imitates_sync_does_not_capture_it(packing):
    words = WORDS.copy()
    words[:, 30] = np.resize(SYNC, SECONDS)
    words[9, 0] ^= 1
    assert missing(pack(words, *packing), words) == [9]


@every_packing
def test_a_subframe_written_twice_counts_once(packing):
    assert missing(pack(np.insert(WORDS, 9, WORDS[9], axis=0), *packing)) == []


def test_other_sync_words():
    words, sync = WORDS.copy(), [0xE24, 0x1DA, 0xE25, 0x1DB]
    words[:, 0] = np.resize(sync, SECONDS)
    assert missing(pack(words), words, sync=sync) == []


edits = st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 600), st.binary(max_size=300)))


@given(st.sampled_from(PACKINGS), edits, st.lists(st.integers(1, 400), min_size=1), st.booleans())
def test_chunks_never_change_the_result(packing, edits, sizes, counter):
    words = WORDS.copy()
    words[::4, 1] = range(SECONDS // 4)
    data, _ = recording(packing, words)
    for start, removed, added in edits:
        data[start : start + removed] = added
    extra = {"frame_counter": {"subframe": 1, "word": 2}} if counter else {}
    whole, pieces = decoder(**extra), decoder(**extra)
    result = decode(whole, bytes(data))
    assert_array_equal(decode(pieces, bytes(data), sizes), result)
    assert +whole.counts == +pieces.counts
    assert (np.diff(result[:, 0]) > 0).all()


@given(st.sampled_from(PACKINGS), st.integers(400, 1500), st.integers(1, 280))
def test_any_short_cut_leaves_the_rest_right_and_on_time(packing, start, removed):
    data, size = recording(packing)
    del data[start : start + removed]
    # One time in 4,096, noise lands where the subframes on one side put a sync word.
    for second, shift in ((start // size + 1, 0), ((start + removed - 2) // size, removed)):
        found = Packing(*packing).words(data, 8 * (second * size - shift), 1)[0] & 0xFFF
        assume(found != SYNC[second % 4])
    touched = range((start - 2) // size, (start + removed - 1) // size + 1)
    assert set(missing(data)) <= set(touched)


@pytest.mark.parametrize("start", [b"", pack(WORDS)], ids=["never in sync", "sync lost"])
def test_junk_gives_nothing_and_is_not_kept(start):
    bridge, random = decoder(), np.random.default_rng(7)
    list(bridge.feed(start))
    tracemalloc.start()
    for _ in range(60):
        assert not list(bridge.feed(random.bytes(50_000)))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 500_000


@pytest.mark.parametrize("unplugged", [True, False])
def test_a_live_stream_takes_its_time_from_arrival_after_a_break(unplugged):
    bridge, blocks = decoder(), []
    for second in range(10):
        blocks += bridge.feed(pack(WORDS[second]), 1001.25 + second)
    blocks += bridge.feed(pack(WORDS[10])[:50], 1010.7)
    blocks += bridge.flush() if unplugged else []
    for second in range(14, 24):
        blocks += bridge.feed(pack(WORDS[second]), 1601.25 + second)
    assert_array_equal(table(bridge, blocks)[::RATE, 0], [*range(1000, 1010), *range(1614, 1623)])
