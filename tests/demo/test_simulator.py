import numpy as np
import pytest

from edge_orbm.ingest.files import Recording
from edge_orbm.simulator import fly


def test_a_flight_repeats_with_its_number_and_follows_the_last():
    assert np.array_equal(fly(1).rows, fly(1).rows)
    assert not np.array_equal(fly(1).rows, fly(2).rows)
    assert fly(2).time[0] > fly(1).time[-1] + 60


@pytest.mark.parametrize("seconds", [600, 1800, 20_000])
def test_it_climbs_cruises_and_lands_within_a_light_aircrafts_limits(seconds):
    flight = fly(4, seconds)
    sensor = dict(zip(flight.channels, flight.rows.T, strict=True))
    assert np.isfinite(flight.rows).all()
    assert sensor["altitude"][[0, -1]] == pytest.approx(600, abs=30)
    assert 1500 < sensor["altitude"][seconds // 2] < 10_000
    assert sensor["airspeed"][0] < 20 < 95 < sensor["airspeed"][seconds // 2] < 125
    assert 700 < sensor["rpm"].min() < sensor["rpm"].max() < 2800


def test_a_fault_touches_only_its_cells_and_survives_a_file(tmp_path):
    healthy = fly()
    faulty = healthy.with_fault("cht_2", 30, start=5, rows=2)
    column = healthy.channels.index("cht_2")
    assert np.argwhere(faulty.rows != healthy.rows).tolist() == [[5, column], [6, column]]
    faulty.write_csv(tmp_path / "flight.csv")
    [rows] = Recording(tmp_path / "flight.csv")
    assert list(rows.channels) == faulty.channels
    np.testing.assert_array_equal(rows.time, faulty.time)
    np.testing.assert_allclose(rows.values, faulty.rows, atol=1e-3)
