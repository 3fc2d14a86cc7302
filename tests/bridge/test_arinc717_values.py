import tomllib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bridge_support import PACKINGS, decode, pack, record_flight, subframes
from edge_orbm_bridge.arinc717.decoder import Arinc717

nan = np.nan
COUNTER = {"subframe": 2, "word": 60}


def decoder(rate=64, extra=None, **parameters):
    return Arinc717({"words_per_second": rate, "parameters": parameters, **(extra or {})})


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_real_recording_gives_another_decoders_airspeed(data, packing):
    words = np.fromfile(data / "arinc717/raw320.dat", "<u2")
    expected = np.loadtxt(data / "arinc717/raw320_cas.csv", delimiter=",", skiprows=1)
    cas = decoder(1024, CAS={"words": [74, 586], "bits": [1, 12], "scale": 0.125})
    assert_array_equal(decode(cas, pack(words, *packing)), expected)
    assert +cas.counts == {"subframes": 204}


def test_the_packings_have_their_documented_bytes():
    words = np.array([0x247, 0xABC])
    packed = [pack(words, *packing).hex() for packing in PACKINGS]
    assert packed == ["4702bc0a", "02470abc", "47c2ab", "247abc"]


@pytest.mark.parametrize(
    ("first", "second", "parameter", "expected"),
    [
        (0xABC, 0, {"bits": [5, 8]}, 0xB),
        (0xFFE, 0, {"signed": True, "scale": 0.5, "offset": 10}, 9),
        (0x7FF, 0, {"signed": True}, 2047),
        (0x080, 0, {"signed": True, "bits": [5, 8]}, -8),
        (0x004, 0, {"bits": [3, 3]}, 1),
        (0x004, 0, {"bits": [3, 3], "invert": True}, 0),
        (0x359, 0, {"bcd": True}, 359),
        (0x3A9, 0, {"bcd": True}, nan),
        (0xB59, 0, {"bcd": True, "signed": True}, -359),
        (0b1001_101_11, 0, {"bcd": [4, 3, 2], "bits": [1, 9]}, 953),
        (0x00A, 0xBCD, {"parts": [{"words": [2], "bits": [1, 4]}, {"words": [3]}]}, 0xABCD),
        (0xFFF, 0xFFD, {"parts": [{"words": [2]}, {"words": [3]}], "signed": True}, -3),
        (0x118, 0x025, {"parts": [{"words": [2]}, {"words": [3]}], "bcd": True}, 118025),
    ],
)
def test_encodings(first, second, parameter, expected):
    words = subframes(1, 64)
    words[0, 1:3] = first, second
    place = {} if "parts" in parameter else {"words": [2]}
    assert_array_equal(decode(decoder(x=parameter | place), pack(words)), [[0, expected]])


def test_each_rate_has_its_own_times():
    words = subframes(4, 64)
    words[:, [1, 33, 2, 3]] = np.arange(16).reshape(4, 4)
    rates = decoder(
        twice={"words": [2, 34]},
        half={"words": [3], "subframes": [1, 3]},
        quarter={"words": [4], "subframes": [4]},
    )
    assert_array_equal(
        decode(rates, pack(words)).T,
        [
            [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5],
            [0, 1, 4, 5, 8, 9, 12, 13],
            [2, nan, nan, nan, 10, nan, nan, nan],
            [nan, nan, nan, nan, nan, nan, 15, nan],
        ],
    )


@pytest.mark.parametrize("sizes", [[1 << 20], [50]])
def test_a_part_comes_from_its_latest_subframe_or_not_at_all(sizes):
    words = subframes(13, 64)
    words[:, 1:3] = np.arange(13)[:, None]
    words[5, 20] = 0xF000  # damages the second coarse part
    joined = decoder(x={"parts": [{"words": [2], "subframes": [2]}, {"words": [3]}]})
    time, value = decode(joined, pack(words), sizes).T
    assert_array_equal(time, [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12])
    assert_array_equal(value // 4096, [nan, 1, 1, 1, 1, nan, nan, nan, 9, 9, 9, 9])


def counted(seconds, first_frame=4090):
    """Word 2 holds the second, and the frame counter wraps."""
    words = subframes(seconds, 64)
    words[:, 1] = np.arange(seconds)
    words[1::4, 59] = (first_frame + np.arange(len(words[1::4]))) % 4096
    return words


def superframe():
    slot = {"words": [2], "subframes": [1], "frames": [10, 13]}
    return decoder(64, {"frame_counter": COUNTER}, second={"words": [2]}, slot=slot)


def test_superframe_slots_follow_the_counter_from_the_first_subframe():
    time, _, slot = decode(superframe(), pack(counted(140))).T
    assert_array_equal(time, np.arange(140))
    assert_array_equal(time[~np.isnan(slot)], [0, 12, 64, 76, 128])


@pytest.mark.parametrize(
    ("start", "removed", "added"),
    [(20, 4, 0), (21.3, 8, 0), (21.9, 24, 0), (22.5, 9.25, 0), (20.5, 0, 4.1), (20.5, 0.3, 8)],
)
def test_the_counter_keeps_time_when_whole_frames_go_or_come(start, removed, added):
    data, bridge = pack(counted(140)), superframe()
    cut = int(start * 128)
    data = data[:cut] + bytes(int(added * 128)) + data[cut + int(removed * 128) :]
    time, second, slot = decode(bridge, data).T
    assert_array_equal(time, second)
    assert len(time) >= 140 - removed - 5
    assert_array_equal(time[~np.isnan(slot)], [0, 12, 64, 76, 128])
    assert bridge.counts["frame counter jumps"] == 1


def test_one_wrong_count_costs_its_subframe_and_does_not_move_time():
    words = counted(40)
    words[21, 59] ^= 0x100
    time, second, _ = decode(superframe(), pack(words)).T
    assert_array_equal(time, np.delete(np.arange(40), 21))
    assert_array_equal(time, second)


@pytest.mark.parametrize(("first_frame", "restart"), [(100, 0), (3000, 0), (100, 32)])
def test_a_counter_that_is_reset_costs_nothing_and_does_not_move_time(first_frame, restart):
    words = counted(120, first_frame)
    words[41::4, 59] = restart + np.arange(20)
    time, second, slot = decode(superframe(), pack(words)).T
    assert_array_equal([time, second], [np.arange(120)] * 2)
    assert_array_equal(time[40:][~np.isnan(slot[40:])], [80, 92])


def test_the_real_recording_loses_nothing_where_its_counter_is_reset(data):
    cas = decoder(1024, {"frame_counter": {"subframe": 2, "word": 225}}, CAS={"words": [74, 586]})
    time, _ = decode(cas, (data / "arinc717/raw320.dat").read_bytes()).T
    assert_array_equal(time, np.arange(408) / 2)
    assert cas.counts["frame counter resets"] == 1


def test_a_counter_that_never_counts_costs_only_the_superframe_values():
    words, bridge = counted(100), superframe()
    words[:, 59] = 7
    time, _, slot = decode(bridge, pack(words)).T
    assert_array_equal(time, np.arange(100))
    assert np.isnan(slot).all()
    assert bridge.counts["subframes with no frame number"] == 100


def test_a_flight_comes_back_from_the_test_recorder():
    rows = np.random.default_rng(0).normal(1000, 300, (50, 40))
    data, layout = record_flight([f"E1 {n}" for n in range(40)], rows)
    assert_allclose(decode(Arinc717(tomllib.loads(layout)), data)[:, 1:], rows, atol=1e-4)
