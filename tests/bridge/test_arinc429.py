import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bridge_support import decode, table, word429
from edge_orbm_bridge.arinc429.decoder import Arinc429

nan = np.nan


def decoder(extra=None, **parameters):
    return Arinc429({"words_per_second": 10, "parameters": parameters, **(extra or {})})


def octets(words, dtype="<u4"):
    return np.array(words, dtype).tobytes()


def values(words, **parameter):
    return decode(decoder(x={"label": "212", **parameter}), octets(words))[:, 1]


@pytest.mark.parametrize(("order", "dtype"), [("little", "<u4"), ("big", ">u4")])
def test_worked_words(order, dtype):
    bus = decoder(
        {"byte_order": order},
        climb={"label": "212", "sdi": 1, "bits": [18, 29], "range": 32768},
        distance={"label": "201", "encoding": "bcd", "scale": 0.01},
    )
    assert_array_equal(decode(bus, octets([0xFF640151, 0x02109481], dtype)), [[0, -1248, 84.25]])


def test_a_label_that_the_adapter_has_turned_round():
    bus = decoder({"label_reversed": False}, x={"label": "212", "bits": [18, 29]})
    assert_array_equal(decode(bus, octets([0xFF640100 | 0o212])), [[0, -78]])


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("bnr", [nan, nan, nan, 5]), ("bcd", [5, nan, nan, -5]), ("discrete", [5, nan, nan, nan])],
)
def test_only_a_good_status_gives_a_number(encoding, expected):
    words = [word429(0o212, 5, status) for status in range(4)]
    assert_array_equal(values(words, encoding=encoding), expected)


def test_no_flipped_bit_gives_a_number():
    for bit in range(32):
        assert np.isnan(values([word429(0o212, 5) ^ 1 << bit])).all()


def test_frequent_bad_parity_costs_only_its_own_words():
    words = [word429(0o212, n) ^ (n % 2) << 20 for n in range(200)]
    assert_array_equal(values(words), [nan if n % 2 else n for n in range(200)])


def test_fields():
    assert_array_equal(values([word429(0o212, 0x1A, 0)], encoding="bcd"), [nan])
    assert values([word429(0o212, 0b100, 0)], encoding="discrete", bits=[13, 13]) == 1
    assert values([word429(0o212, 0b100, 0)], encoding="discrete", bits=[13, 13], invert=True) == 0
    assert values([word429(0o212, 0x7FFFF)], bits=[11, 11]) == 1
    assert values([word429(0o212, 0x40000)], signed=False, range=360) == 180
    assert values([word429(0o212, 1, sdi=3)], bits=[9, 29]) == 7


def test_a_row_is_one_sweep_of_the_bus():
    bus = decoder(left={"label": "346", "sdi": 1}, right={"label": "346", "sdi": 2})
    words = [word429(0o346, n, sdi=sdi) for n, sdi in enumerate([1, 2, 3, 1, 1, 2])]
    assert_array_equal(decode(bus, octets(words)), [[0, 0, 1], [0.3, 3, nan], [0.4, 4, 5]])
    assert +bus.counts == {"words": 6, "other labels": 1}


LABELS = range(0o200, 0o224)
TRAFFIC = octets([word429(LABELS[n % 20], n * 257) for n in range(1000)])


def traffic_decoder():
    return decoder(**{f"p{label}": {"label": f"{label:o}"} for label in LABELS})


@pytest.mark.parametrize("removed", [1, 2, 3])
def test_lost_bytes_give_no_wrong_number(removed):
    """Where 2 are lost, this traffic mostly passes the parity check at the wrong edges too."""
    for start in range(0, 3600, 13):
        bus = traffic_decoder()
        found = decode(bus, TRAFFIC[:start] + TRAFFIC[start + removed :])[:, 1:]
        rows, columns = np.nonzero(~np.isnan(found))
        numbers = found[rows, columns] / 257
        assert_array_equal(numbers % 20, columns)
        assert len(numbers) > 930
        assert bus.counts["bytes skipped"]


def test_steady_words_that_would_be_whole_at_other_edges_stay_as_they_are():
    words = [word429(0o006, 1), *[word429(0o011, 1)] * 3] * 50
    assert {word >> 24 for word in words} == {words[0] & 0xFF}  # each ends in label 006's byte
    bus = decoder(x={"label": "006"})
    assert decode(bus, octets(words))[:, 1].tolist() == [1] * 50


def test_junk_gives_no_number():
    assert np.isnan(decode(traffic_decoder(), np.random.default_rng(0).bytes(40_000))[:, 1:]).all()


@given(st.integers(0, 4000), st.binary(max_size=300), st.lists(st.integers(1, 300), min_size=1))
def test_chunks_never_change_the_result(start, junk, sizes):
    data = TRAFFIC[: start // 4] + junk + TRAFFIC[start:][:600]
    whole, pieces = traffic_decoder(), traffic_decoder()
    assert_array_equal(decode(pieces, data, sizes), decode(whole, data))
    assert +whole.counts == +pieces.counts


def test_live_words_carry_their_own_arrival_though_they_are_held_back():
    bus, blocks = decoder(x={"label": "212"}), []
    for n in range(100):
        blocks += bus.feed(octets([word429(0o212, n)]), 1000.0 + n)
        blocks += bus.flush() if n % 70 == 0 else []
    assert_allclose(table(bus, [*blocks, *bus.flush()]), [[1000 + n, n] for n in range(100)])


def test_filler_between_words_is_not_blamed_on_the_labels():
    filled, other = decoder(x={"label": "212"}), decoder(x={"label": "213"})
    for bus, words in ((filled, [word429(0o212, 5, 3), 0]), (other, [word429(0o212, 5, 3)])):
        assert not [*bus.feed(octets(words * 100)), *bus.flush()]
    assert "filler" in filled.diagnose()
    assert "label_reversed" in other.diagnose()
