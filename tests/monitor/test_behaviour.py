"""What an operator relies on, on made-up machines whose faults are in units of their noise."""

import copy

import numpy as np
import pytest

from edge_orbm import Monitor
from edge_orbm.simulator import fly
from edge_orbm_bench.rig import readings
from monitor_support import SEEDS, assert_only_fault, episodes, on_plants, taught, with_fault


@pytest.mark.parametrize("rule", ["rls", "cd"])
@on_plants()
def test_a_fault_is_one_episode_and_moving_between_regimes_is_none(plant, rule):
    monitor = taught(plant.rows(6000), rule=rule)
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(8000))))


@on_plants(0.7, widths=[4])
def test_four_channels_are_enough(plant):
    assert_only_fault(taught(plant.rows(6000)).update_many(with_fault(plant, plant.rows(3000))))


@on_plants(widths=[1, 2, 3, 5])
def test_fewer_are_enough_where_they_are_unrelated(plant):
    rows = plant.rng.normal(50, 1, (8000, len(plant.channels)))
    monitor = taught(rows[:3000])
    rows[3500:4100, 0] += 8
    assert_only_fault(monitor.update_many(rows[3000:]), channel=0)


@on_plants()
def test_regimes_that_come_one_after_another_are_all_kept(plant):
    monitor = taught(np.vstack([plant.rows(3000, [regime]) for regime in range(3)]))
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(3000))))


@on_plants()
def test_regimes_that_change_at_every_row_are_no_alarm(plant):
    hops = plant.rng.permutation(plant.rows(6000))
    assert_only_fault(taught(hops[:4000]).update_many(with_fault(plant, hops[4000:])))


@on_plants()
def test_a_step_stays_in_alarm_as_long_as_it_lasts(plant):
    rows = with_fault(plant, plant.rows(21_000), stop=20_000)
    assert_only_fault(taught(plant.rows(6000)).update_many(rows), stop=20_000)


@on_plants()
def test_a_ramp_over_ten_minutes_is_not_learned(plant):
    monitor, rows = taught(plant.rows(6000)), plant.rows(5000)
    rows[:4000, 1] += np.interp(range(4000), [500, 1100], [0, 20]) * plant.noise[1]
    alarm = monitor.update_many(rows).alarm
    assert not alarm[:500].any()
    assert alarm[900:4000].all(), episodes(alarm)
    assert not alarm[4040:].any()


@on_plants()
def test_a_second_fault_right_after_the_first_is_raised(plant):
    monitor, rows = taught(plant.rows(6000)), with_fault(plant, plant.rows(2500), size=1000)
    verdicts = monitor.update_many(with_fault(plant, rows, channel=2, start=1150, stop=1700))
    assert len(episodes(verdicts.alarm)) == 2, episodes(verdicts.alarm)
    assert verdicts.alarm[1170:1700].all()
    assert np.mean(verdicts.top_channel[1170:1700] == 2) > 0.9


@pytest.mark.parametrize("first", ["offset", "stuck"])
@on_plants(0.8)
def test_an_open_alarm_hides_nothing(plant, first):
    """While one channel is at fault, the rest follow a drift, and a second fault is told apart."""
    monitor, rows = taught(plant.rows(6000)), plant.rows(40_000)
    rows[100:, 0] = rows[100, 0] if first == "stuck" else rows[100:, 0] + 100 * plant.noise[0]
    rows[:, 3] += np.linspace(0, 4, len(rows)) * plant.noise[3]
    verdicts = monitor.update_many(with_fault(plant, rows, 2, 30, 39_000, 39_500), explain=True)
    assert verdicts.alarm[200:].all()
    assert monitor.learned > 40_000
    assert verdicts.flags[39_015:39_500, 2].all()
    assert not verdicts.flags[200:39_000, 1:].any(), np.argwhere(verdicts.flags[200:, 1:])[0]
    assert not verdicts.flags[39_550:, 1:].any()


@pytest.mark.parametrize("channels", [[1], [1, 4]])
@pytest.mark.parametrize("size", [25, 1e4])
@on_plants()
def test_blame_names_only_the_channels_at_fault_and_expects_what_is_possible(plant, channels, size):
    learned, healthy = plant.rows(6000), plant.rows(600)
    monitor, rows = taught(learned), healthy.copy()
    rows[550:, channels] += size * plant.noise[channels]
    expected = monitor.update_many(rows, explain=True).expected
    blamed = {each.name: each for each in monitor.explain()}
    assert blamed.keys() == {plant.channels[c] for c in channels}, list(blamed)
    assert sum(each.share for each in blamed.values()) == pytest.approx(1, abs=1e-3)
    assert (blamed["sensor1"].value, blamed["sensor1"].status) == (rows[-1, 1], "fine")
    assert blamed["sensor1"].expected == pytest.approx(healthy[-1, 1], abs=6 * plant.noise[1])
    assert (expected >= learned.min(0) - plant.noise).all()
    assert (expected <= learned.max(0) + plant.noise).all()


@on_plants(widths=[8, 12], regimes=1)
def test_two_sensors_that_fail_together_do_not_outvote_a_third(plant):
    rows = plant.rows(7000)
    rows[:, :3] = (
        plant.rng.normal(0, [0.02, 0.02, 0.05], (7000, 3)) + np.sin(np.arange(7000) / 50)[:, None]
    )
    monitor = taught(rows[:6000])
    rows[6500:, :2] += 4
    flags = monitor.update_many(rows[6000:], explain=True).flags
    assert flags[520:, :2].all()
    assert not flags[:, 2:].any()


@on_plants()
def test_the_score_of_a_fault_that_swings_stays_up_as_it_passes_zero(plant):
    swing = 20 * np.sin(np.arange(600) / 3)
    verdicts = taught(plant.rows(6000)).update_many(with_fault(plant, plant.rows(1100), size=swing))
    assert verdicts.alarm[520:].all()
    assert verdicts.score[520:].min() > 0.4


@on_plants(widths=[16])
def test_channels_that_all_move_together_are_raised(plant):
    rows = plant.rng.normal(50, 1, (6000, 16)) + plant.rng.normal(0, 2, (6000, 1))
    monitor = taught(rows[:4000])
    rows[4500:5100] += 14  # each is just where the others predict it
    alarm = monitor.update_many(rows[4000:]).alarm
    assert not alarm[:500].any()
    assert alarm[520:1100].all(), episodes(alarm)
    assert not alarm[1250:].any()  # with every channel blamed, they clear one after another


@on_plants()
def test_noise_that_trebles_is_raised(plant):
    monitor, rows = taught(plant.rows(6000)), plant.rows(2000)
    rows[500:1500, 1] += plant.rng.normal(0, 8**0.5 * plant.noise[1], 1000)
    verdicts = monitor.update_many(rows)
    assert not verdicts.alarm[:500].any()
    assert np.mean(verdicts.alarm[500:1500] & (verdicts.top_channel[500:1500] == 1)) > 0.5
    assert not verdicts.alarm[1650:].any()


@on_plants(widths=[8])
def test_a_sudden_change_is_raised_on_a_channel_that_wanders_further(plant):
    rows = plant.rng.normal(50, 1, (12_000, 8))
    rows[:, 1] += np.interp(range(12_000), range(0, 12_000, 400), plant.rng.uniform(-50, 50, 30))
    monitor = taught(rows[:10_000])
    rows[10_500:, 1] += 40
    assert_only_fault(monitor.update_many(rows[10_000:10_700]), stop=505)


@on_plants()
def test_a_season_is_followed(plant):
    monitor, rows = taught(plant.rows(6000)), plant.rows(102_000)
    rows[:, 1] += np.linspace(0, 10, len(rows)) * plant.noise[1]
    assert monitor.score_many(rows[-2000:]).alarm.mean() > 0.9
    assert monitor.update_many(rows[:-2000]).alarm.mean() < 0.001
    assert_only_fault(monitor.update_many(with_fault(plant, rows[-2000:])))


@on_plants(0.8, widths=[6, 12])
def test_days_in_one_regime_drown_no_other(plant):
    monitor, idle = taught(plant.rows(6000)), plant.rows(43_200, [0])
    assert np.mean([monitor.update_many(idle).alarm for _ in range(4)]) < 0.001
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(3000))))


@on_plants()
def test_standing_still_is_normal_where_it_was_learned(plant):
    parked = np.tile(plant.noise * 10, (500, 1))
    monitor = taught(np.vstack([parked, plant.rows(5000), parked]))
    assert not monitor.update_many(parked.repeat(20, 0)).alarm.any()
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(3000))))


@on_plants()
def test_a_quiet_night_at_the_end_of_learning_neither_lowers_the_threshold_nor_raises_it(plant):
    night = plant.rng.normal(150, 0.1, (30_000, len(plant.noise))) * plant.noise
    monitor = taught(np.vstack([plant.rows(6000), night]))
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(3000))))


@on_plants(widths=[12, 30], regimes=1)
def test_a_new_healthy_operating_point_adds_units_after_learning(plant):
    """Half load, between the idling and full load that it learned, with the same relations."""
    width = len(plant.channels)
    loadings = plant.rng.uniform(5, 10, width)

    def rows(load):
        load = load + np.sin(np.arange(len(load)) / 20) / 4
        return 200 + np.outer(load, loadings) + plant.rng.normal(size=(len(load), width))

    monitor = taught(rows(np.repeat([-1, 1] * 6, 500)))
    before = monitor.describe()["regimes"]
    assert not monitor.update_many(rows(np.zeros(3000))).alarm.any()
    assert monitor.describe()["regimes"] > before


@on_plants()
def test_sensitivity_trades_missed_faults_against_false_alarms(plant):
    monitor, rows, alarmed = taught(plant.rows(6000)), plant.rows(3000), []
    rows[:, 1] += np.linspace(0, 12, 3000) * plant.noise[1]
    for monitor.sensitivity in (0.25, 1, 4):
        alarmed.append(monitor.score_many(rows).alarm.sum())
    assert alarmed[0] < alarmed[1] < alarmed[2]


@pytest.mark.parametrize("size", [1e3, 1e30])
@on_plants()
def test_one_wild_reading_is_no_alarm(plant, size):
    monitor, rows = taught(plant.rows(6000)), with_fault(plant, plant.rows(900), 1, size, 600, 601)
    assert not monitor.update_many(rows).alarm.any()


@on_plants()
def test_a_change_of_units_changes_nothing(plant):
    factors = np.resize([1e-6, 1e9, -1.8, 1], len(plant.channels))
    offsets = np.resize([0, 0, 32, 273.15], len(plant.channels)) * plant.noise
    healthy, faulty = plant.rows(6000), with_fault(plant, plant.rows(2000))
    plain = taught(healthy).update_many(faulty)
    converted = taught(healthy * factors + offsets).update_many(faulty * factors + offsets)
    assert np.array_equal(converted.alarm, plain.alarm)
    assert converted.score == pytest.approx(plain.score, rel=0.01, abs=0.01)


@on_plants(widths=[20])
def test_a_channel_may_join_during_the_learning_period(plant):
    monitor = Monitor(plant.channels[:15], learn_for=6000)
    monitor.update_many(plant.rows(1000)[:, :15])
    monitor.add_channels(plant.channels[15:])
    monitor.update_many(plant.rows(5000))
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(2000), 17)), 17)


@pytest.mark.parametrize("rule", ["rls", "cd"])
@on_plants(widths=[100], regimes=1)
def test_a_full_layer_says_so_and_keeps_learning(plant, rule):
    monitor = taught(plant.rows(3000), max_hidden=8, rule=rule)
    before = copy.deepcopy(monitor)
    assert (monitor.full, monitor.n_hidden) == (True, 8)
    assert_only_fault(monitor.update_many(with_fault(plant, plant.rows(2000))))
    assert not np.allclose(monitor.memory.weights, before.memory.weights, atol=1e-4)


@pytest.mark.parametrize("flights", [4, 8, 20])
def test_a_brief_transient_that_every_recording_has_is_no_alarm(flights):
    """Such as the take-off, which lasts a few dozen rows of a simulated flight."""
    logs, alarms = [fly(SEEDS[0] + number) for number in range(len(SEEDS) + flights + 1)], 0
    for first in range(len(SEEDS)):
        monitor = Monitor(logs[0].channels)
        for log in logs[first : first + flights]:
            monitor.learn_many(log.rows)
        alarms += monitor.score_many(logs[first + flights].rows).alarm.any()
    assert alarms <= 3


@on_plants(widths=[8, 13])
def test_nor_is_the_lag_of_some_channels_behind_a_step_of_the_throttle(plant):
    """It is a few rows in a thousand, and never far from a regime."""
    rng, width = plant.rng, len(plant.channels)
    lags, gains = np.resize([4, 16, 4, 90], width), rng.uniform(50, 300, width)

    def run():
        power = np.repeat(
            [0.1, 1, 0.7, 0.3, 0.1] * rng.uniform(0.95, 1.05, 5), [300, 500] + [530] * 3
        )
        rows, level = np.empty((len(power), width)), np.full(width, power[0])
        for at, wanted in enumerate(power):
            rows[at] = level = level + (wanted - level) / lags
        return rows * gains + rng.normal(size=rows.shape)

    monitor = Monitor(plant.channels)
    for _ in range(7):
        monitor.learn_many(run())
    assert not any(monitor.score_many(run()).alarm.any() for _ in range(2))


@on_plants(widths=[8, 12], regimes=1)
def test_a_moment_too_noisy_to_show_a_fault_does_not_clear_it(plant):
    def run(count):
        rows, is_rough = plant.rows(count), np.arange(count) % 400 >= 380
        rows[is_rough] += 60 * plant.noise
        rows[is_rough, 1] += plant.rng.normal(0, 25, is_rough.sum()) * plant.noise[1]
        return rows

    verdicts = taught(run(8000)).update_many(with_fault(plant, run(1500)), explain=True)
    assert verdicts.flags[520:1100, 1].all()


@on_plants(0.8, widths=[12])
def test_learning_a_second_season_leaves_the_first_normal(plant):
    summer, winter, again = (readings(3000, 12, plant.rng.integers(2**31)) for _ in range(3))
    winter[:, [1, 4]] += [60, -45]
    monitor = taught(summer)
    monitor.learn_many(winter)
    assert not monitor.score_many(again).alarm.any()
