"""What an operator does to a monitor: its periods, limits and modes, and `accept`."""

import copy

import numpy as np
import pytest

from edge_orbm import InputError, Monitor
from edge_orbm.verdict import Flag
from edge_orbm_bench.plant import Plant
from monitor_support import assert_only_fault, on_plants, taught, with_fault


def test_it_says_learning_and_raises_nothing_until_the_period_ends():
    plant = Plant()
    monitor = Monitor(plant.channels, learn_for=2000)
    assert not monitor.update_many(with_fault(plant, plant.rows(1999), size=100)).alarm.any()
    assert (monitor.state, monitor.progress) == ("learning", 0.99)
    assert monitor.update(plant.rows(1)[0]).state == "normal"


@pytest.mark.parametrize(("period", "least"), [(600, 1000), (10, 4320), (1, 43_200)])
@on_plants(1, widths=[6])
def test_learning_ends_by_itself_after_enough_time_and_enough_rows(plant, period, least):
    monitor = Monitor(plant.channels, period=period)
    monitor.update_many(plant.rows(least - 1))
    assert monitor.learning
    assert monitor.thin
    monitor.update_many(plant.rows(least + 1))
    assert (monitor.learning, monitor.thin) == (False, None)


@on_plants(widths=[6])
def test_learning_goes_on_while_rows_surprise_it(plant):
    calm, surprised = (Monitor(plant.channels, period=10) for _ in range(2))
    rows = plant.rows(8640, [0, 1])
    end = calm.advance(rows)
    assert (calm.learning, end < 6000) == (False, True)
    rows[end - 100 :] = plant.rows(8740 - end, [2])
    assert end + 100 < surprised.advance(rows) < len(rows)


@on_plants(widths=[4, 8], regimes=1)
def test_a_ramp_over_ten_minutes_is_not_learned_at_20_rows_a_second(plant):
    rows = plant.rows(40_000)
    monitor = taught(rows[:24_000], period=0.05)
    rows[26_000:, 1] += np.minimum(np.arange(14_000) / 12_000, 1) * 20 * plant.noise[1]
    alarm = monitor.update_many(rows[24_000:]).alarm
    assert not alarm[:2000].any()
    assert alarm[-4000:].all()


def test_restart_forgets_the_smoothing_and_the_alarm():
    plant = Plant()
    monitor = taught(plant.rows(6000))
    frozen, healthy = monitor.freeze(), plant.rows(200)
    assert frozen.update_many(with_fault(plant, plant.rows(1000))).alarm[-1]
    frozen.restart()
    assert (frozen.state, frozen.flags.any()) == ("normal", False)
    assert np.array_equal(frozen.update_many(healthy).score, monitor.score_many(healthy).score)


@on_plants()
def test_nothing_is_learned_or_raised_while_off(plant):
    running = f"sensor0 > {plant.noise[0] * 50} and sensor2 > 0"
    monitor, stopped = (
        Monitor(plant.channels, learn_for=6000, running=running),
        plant.rows(999) / 10,
    )
    assert not monitor.update_many(stopped).alarm.any()
    assert (monitor.state, monitor.learned, monitor.samples) == ("off", 0, 999)
    monitor.update_many(plant.rows(6000))
    assert not monitor.update_many(stopped).alarm.any()
    assert monitor.learned == 6000
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(2000))))


@on_plants(widths=[8])
def test_warming_up_after_a_start_is_no_alarm_and_a_fault_from_the_start_is(plant):
    rng, lags = plant.rng, np.array([0.3, 0.3, 0.3, 0.3, 10, 15, 20, 0.3])

    def day():
        speed = np.r_[np.zeros(600), np.repeat(rng.choice([0.6, 0.8, 1], 12), 70)]
        rows, level = 100 * speed[:, None] ** [1, 1, 3, 2, 1, 3, 3, 1], np.zeros(8)
        for at, wanted in enumerate(rows):
            rows[at] = level = level + (wanted - level) * -np.expm1(-1 / lags)
        return rows + rng.normal(0, 0.5, rows.shape)

    monitor = taught(np.vstack([day() for _ in range(10)]), running="sensor0 > 20")
    assert not monitor.update_many(np.vstack([day() for _ in range(10)])).alarm.any()
    assert monitor.update_many(day() + np.eye(8)[1] * 20).alarm[630:].all()


def test_a_dead_channel_of_the_running_condition_is_silent():
    monitor = Monitor(["rpm", "egt"], running="rpm > 500")
    monitor.update_many([[0, 20]] + [[np.nan, np.nan]] * 60)
    assert (monitor.state, monitor.flags.tolist()) == ("off", [Flag.SILENT, 0])


def test_a_red_line_holds_from_the_first_row_and_clears_only_on_readings():
    monitor = Monitor(["cht[1]", "cht[2]", "oil"], red_lines=["cht[* <= 460", "oil > 25"])
    verdict = monitor.update([400, 461, 60])
    assert (verdict.alarm, verdict.top_channel, verdict.score > 1) == (True, 1, True)
    assert monitor.update_many([[400, np.nan, 60]] * 30).alarm.all()
    assert monitor.update_many([[460, 460, 60]] * 30).alarm.sum() == 9
    assert (monitor.state, monitor.update([400, 400, 25]).top_channel) == ("learning", 2)
    assert monitor.flags.tolist() == [0, 0, Flag.RED_LINE]


@pytest.mark.parametrize("before", [[], [[0, 60, 0]], [[2000, 300, 60], None]])
def test_upper_red_lines_hold_while_only_a_silent_sensor_says_off(before):
    """It is dead from the start, dies at rest, or dies before a gap."""
    lines = ["cht <= 460", "oil >= 25"]
    monitor = Monitor(["rpm", "cht", "oil"], running="rpm > 500", red_lines=lines)
    for row in before:
        monitor.update(row) if row else monitor.restart()
    assert not monitor.update_many([[np.nan, 60, 0]] * 60).alarm.any()
    verdict = monitor.update([np.nan, 600, 0])
    assert (verdict.state, verdict.top_channel, verdict.score > 1) == ("alarm", 1, True)
    assert monitor.flags.tolist() == [Flag.SILENT, Flag.RED_LINE, 0]
    assert monitor.update_many([[np.nan, np.nan, 0]] * 30).alarm.all()
    assert monitor.update([0, 600, 0]).state == "off"


def test_a_red_line_cannot_be_accepted():
    plant = Plant()
    monitor = taught(plant.rows(3000), red_lines=[f"sensor1 < {plant.noise[1] * 400}"])
    rows = with_fault(plant, plant.rows(100), size=1000, start=0)
    monitor.update_many(rows[:50])
    monitor.accept()
    assert (monitor.update_many(rows[50:], explain=True).flags[:, 1] == Flag.RED_LINE).all()


def test_a_paused_monitor_scores_and_learns_nothing():
    plant = Plant()
    monitor, rows = taught(plant.rows(3000)), with_fault(plant, plant.rows(2000))
    monitor.paused = True
    assert np.array_equal(monitor.score_many(rows).score, monitor.update_many(rows).score)


@on_plants()
def test_shift_fits_it_to_a_sister_machine(plant):
    monitor, rows = taught(plant.rows(6000)), with_fault(plant, plant.rows(2000))
    rows[:, 2] += 30 * plant.noise[2]
    monitor.shift({"sensor2": 30 * plant.noise[2]})
    assert_only_fault(monitor.update_many(rows))


def offset(plant, count, channels):
    rows = plant.rows(count)
    rows[:, channels] += 25 * plant.noise[channels]
    return rows


@pytest.mark.parametrize("after", [8, 400])
@pytest.mark.parametrize("channels", [[1], [0, 2]])
@on_plants()
def test_accept_takes_an_offset_as_normal_in_every_regime_with_no_blind_spell(
    plant, after, channels
):
    monitor = taught(plant.rows(6000))
    assert monitor.update_many(offset(plant, after, channels)).alarm[-1]
    monitor.accept()
    assert monitor.state == "normal"
    rows = with_fault(plant, offset(plant, 3000, channels), channel=3, start=20)
    assert_only_fault(monitor.update_many(rows), channel=3, start=20)


@on_plants()
def test_what_was_accepted_and_what_came_before_are_both_normal_but_more_is_not(plant):
    monitor = taught(plant.rows(6000))
    monitor.update_many(offset(plant, 100, [1]))
    monitor.accept()
    rows = plant.rows(3000)
    rows[np.arange(3000) % 700 > 300, 1] += 25 * plant.noise[1]
    assert not monitor.update_many(rows).alarm.any()
    assert_only_fault(monitor.update_many(with_fault(plant, offset(plant, 2000, [1]))))


@on_plants()
def test_accepting_an_offset_that_barely_alarms_dulls_nothing(plant):
    learned, calm = taught(plant.rows(6000)), plant.rows(200, [0])
    for size in np.arange(2, 20, 0.25):
        monitor = copy.copy(learned)
        if monitor.update_many(with_fault(plant, calm.copy(), 1, size, 0)).alarm[-1]:
            break
    monitor.accept()
    rows = with_fault(plant, plant.rows(2000), 1, size, 0, 2000)
    assert_only_fault(monitor.update_many(with_fault(plant, rows, size=8)), within=40)


@on_plants()
def test_accepting_a_channel_that_is_still_settling_allows_it_no_more_than_it_moved(plant):
    monitor, sizes = taught(plant.rows(6000)), np.r_[np.full(68, 15), np.linspace(15, 30, 32)]
    monitor.update_many(with_fault(plant, plant.rows(100), 1, sizes, 0))
    monitor.accept()
    rows = with_fault(plant, plant.rows(2000), 1, 30, 0, 2000)
    assert_only_fault(monitor.update_many(with_fault(plant, rows, size=15)), within=60)


@on_plants()
def test_accept_takes_only_the_channels_named(plant):
    monitor, rows = taught(plant.rows(6000)), offset(plant, 1000, [1, 4])
    monitor.update_many(rows[:100])
    monitor.accept(["sensor1"])
    assert monitor.state == "alarm"
    flags = monitor.update_many(rows[100:], explain=True).flags
    assert flags[:, 4].all()
    assert not flags[:, 1].any()


@on_plants(0.7, widths=[12, 30])
def test_accept_adds_a_new_regime_and_keeps_the_old_ones(plant):
    monitor = taught(plant.rows(6000, [0, 1]))
    assert monitor.update_many(plant.rows(100, [2])).alarm[-1]
    monitor.accept()
    assert not monitor.update_many(plant.rows(500, [2])).alarm.any()
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(3000))))


@on_plants(widths=[12, 30], regimes=1)
def test_an_accepted_shutdown_of_half_the_machine_leaves_its_running_normal(plant):
    rows = plant.rows(9000)
    tied = np.cumsum(plant.rng.normal(size=9000)) % 7  # a controller and what it follows
    rows[:, [0, -1]] = 900 + tied[:, None] + plant.rng.normal(0, 0.01, (9000, 2))
    monitor, half = taught(rows[:6000]), len(plant.channels) // 2
    rows[6000:6040, :half] *= 0.02
    monitor.update_many(rows[6000:6040])
    monitor.accept()
    assert_only_fault(monitor.update_many(with_fault(plant, rows[6040:], 2)), channel=2)


@pytest.mark.parametrize("wild", [500, 65535])
@pytest.mark.parametrize("action", ["accept", "dismiss"])
@on_plants()
def test_a_wild_reading_is_not_accepted_with_the_alarm(plant, action, wild):
    monitor, rows = taught(plant.rows(6000)), with_fault(plant, plant.rows(1500), 1, 30, 0, 1500)
    with_fault(plant, rows, 1, wild, 90, 92)
    monitor.update_many(rows[:100])
    monitor.accept() if action == "accept" else monitor.dismiss(rows[:100])
    assert monitor.update_many(with_fault(plant, rows[100:], size=40)).alarm[520:1100].all()


@pytest.mark.filterwarnings("error")
def test_dismiss_takes_a_lone_row_or_no_readings_but_needs_a_row():
    plant = Plant()
    monitor = taught(plant.rows(3000))
    for rows in (plant.rows(1) * 2, plant.rows(6) * np.inf, plant.rows(3) * np.nan):
        monitor.dismiss(rows)
    assert np.isfinite(monitor.score_many(plant.rows(100)).score).all()
    with pytest.raises(InputError, match="no rows"):
        monitor.dismiss(plant.rows(1)[:0])


@on_plants(widths=[6, 8])
def test_accepting_one_channel_leaves_another_whose_fault_has_just_begun(plant):
    monitor, rows = taught(plant.rows(6000)), with_fault(plant, plant.rows(900), 1, 40, 0, 900)
    with_fault(plant, rows, 3, 60, 98, 900)
    monitor.update_many(rows[:100])
    monitor.accept(["sensor1"])
    assert monitor.update_many(rows[100:], explain=True).flags[20:, 3].all()


@pytest.mark.parametrize("change", ["stuck", "noisy"])
@on_plants()
def test_accept_takes_a_changed_sensor_as_normal(plant, change):
    monitor, rows = taught(plant.rows(6000)), plant.rows(5000, [0])
    noisy = rows[:, 1] + plant.rng.normal(0, 10 * plant.noise[1], len(rows))
    rows[:, 1] = noisy if change == "noisy" else rows[0, 1]
    assert monitor.update_many(rows[:300]).alarm[-1]
    monitor.accept()
    assert_only_fault(monitor.update_many(with_fault(plant, rows[300:], 3)), channel=3)


@pytest.mark.parametrize("action", ["accept", "dismiss"])
@pytest.mark.parametrize("value", [0, -999_999])
@on_plants()
def test_a_dead_sensor_is_accepted_at_every_load_and_watched_again_once_mended(
    plant, action, value
):
    monitor, rows = taught(plant.rows(6000)), plant.rows(4000)
    rows[:2000, 1] = value
    assert monitor.update_many(rows[:20]).alarm[-1]  # before it could be called stuck
    monitor.accept() if action == "accept" else monitor.dismiss(rows[:20])
    verdicts = monitor.update_many(with_fault(plant, rows[20:], 1, 10, 2500, 3100), explain=True)
    assert_only_fault(verdicts, start=2500, stop=3100)
    assert value or not verdicts.status.any()


@on_plants()
def test_a_sensor_whose_wrong_gain_was_accepted_is_normal_once_mended(plant):
    monitor, rows = taught(plant.rows(6000)), plant.rows(1000)
    rows[:100, 1] *= 4
    monitor.update_many(rows[:100])
    monitor.accept()
    assert not monitor.update_many(rows[100:]).alarm[30:].any()


@on_plants()
def test_a_past_alarm_can_be_dismissed(plant):
    monitor, past = taught(plant.rows(6000)), offset(plant, 200, [1])
    monitor.dismiss(past, ["sensor1"])
    assert not monitor.update_many(
        np.vstack([plant.rows(750), offset(plant, 750, [1])])
    ).alarm.any()
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(2000), 3)), channel=3)


def test_accept_without_an_alarm_changes_nothing():
    plant = Plant()
    monitor = taught(plant.rows(3000))
    monitor.update_many(plant.rows(100))
    before = monitor.to_snapshot().sha256
    monitor.accept()
    assert monitor.to_snapshot().sha256 == before
    with pytest.raises(InputError, match="'rmp'"):
        monitor.accept(["rmp"])
