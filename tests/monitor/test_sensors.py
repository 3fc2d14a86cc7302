"""Nothing that a sensor does, while learning or after, may blind a channel or cry wolf."""

import copy

import numpy as np
import pytest

from edge_orbm import Monitor
from edge_orbm.verdict import Flag
from monitor_support import assert_only_fault, on_plants, taught, with_fault

DROPOUTS = [[1], range(10), [7, 900, 5000], range(3000, 3200)]


def beside(plant, learned, later):
    """A monitor and later rows, with one more channel that reads these values."""
    monitor = taught(np.c_[plant.rows(6000), np.resize(learned, 6000)])
    return monitor, np.c_[plant.rows(len(later)), later]


@on_plants()
def test_a_stuck_sensor_is_reported_as_stuck(plant):
    monitor, rows = taught(plant.rows(6000)), plant.rows(2000)
    rows[500:1100, 2] = rows[500, 2]
    verdicts = monitor.update_many(rows, explain=True)
    assert_only_fault(verdicts, channel=2, within=60)
    assert (verdicts.status[560:1100, 2] == 2).all()


@on_plants()
def test_so_is_a_coarse_one_that_often_stays_put(plant):
    degrees = np.repeat(
        plant.rng.integers(300, 304, 1100), plant.rng.choice([2, 3, 60], 1100, p=[0.5, 0.4, 0.1])
    )
    monitor, rows = beside(plant, degrees, np.full(1500, 301.5))
    assert monitor.update_many(rows, explain=True).status[-1, -1] == 2


@on_plants(1)
def test_a_held_value_is_no_sign_of_a_stuck_sensor(plant):
    monitor, rows = taught(plant.rows(3000)), plant.rows(200)
    rows[:, 2] = rows[0, 2]
    held = np.zeros(rows.shape, bool)
    held[1:, 2] = True
    assert not monitor.score_many(rows, held, explain=True).status.any()


@on_plants(widths=[8])
def test_nor_is_it_blamed_for_missing_a_move(plant):
    """It is sent every tenth row, and the load steps between two of those."""
    load = np.repeat(plant.rng.choice([40, 70, 100], 40), 997)[:, None]
    rows = load * plant.rng.uniform(1, 2, 8) + plant.rng.normal(size=(len(load), 8))
    at, held = np.arange(len(rows)), np.zeros(rows.shape, bool)
    rows[35_500:36_100, 1] += 20
    rows[:, 1], held[:, 1] = rows[at // 10 * 10, 1], at % 10 > 0
    monitor = Monitor(plant.channels, learn_for=25_000)
    assert_only_fault(monitor.update_many(rows, held), start=35_500, stop=36_100, within=30)


@pytest.mark.parametrize("missing", [np.nan, np.inf])
@on_plants(widths=[12, 30])
def test_a_silent_sensor_is_flagged_and_the_rest_are_scored(plant, missing):
    monitor, rows = taught(plant.rows(6000)), with_fault(plant, plant.rows(3000))
    truth = rows[:, 4].copy()
    rows[:, [4, 5, 9]] = missing
    verdicts = monitor.update_many(rows, explain=True)
    assert_only_fault(verdicts)
    assert (verdicts.status[:, 4] == 1).all()
    assert not verdicts.flags[:30, 4].any()
    assert (verdicts.flags[60:, [4, 5, 9]] == Flag.SILENT).all()
    assert abs(verdicts.expected[1200:, 4] - truth[1200:]).mean() < 2 * plant.noise[4]


@pytest.mark.parametrize("silent", [slice(None), 1])
@on_plants()
def test_silence_clears_no_alarm(plant, silent):
    monitor, rows = taught(plant.rows(6000)), with_fault(plant, plant.rows(1000))
    rows[600:, silent] = np.nan
    assert monitor.update_many(rows).alarm[-1]


@on_plants()
def test_learning_copes_with_missing_values(plant):
    rows = plant.rows(6000)
    rows[plant.rng.random(rows.shape) < 0.1] = np.nan
    rows[:100, 1] = np.nan  # as a sensor that is slow to power up
    assert_only_fault(taught(rows).update_many(with_fault(plant, plant.rows(3000))))


@pytest.mark.parametrize(
    ("before", "after"),
    [([30.05], 30.06), ([0] * 999 + [1], 1), ([20] * 700 + [21] * 300, 22)],
    ids=["constant", "rare flag", "coarse"],
)
@on_plants()
def test_a_small_step_is_no_alarm(plant, before, after):
    monitor, rows = beside(plant, before, np.full(2000, after))
    assert_only_fault(monitor.score_many(with_fault(plant, rows)))


@pytest.mark.parametrize(
    ("before", "after"),
    [([0], 1), ([1], 0), ([24], 0), (np.repeat([60, 61], 3000), 150)],
    ids=["trip flag", "flag down", "constant", "stepped once"],
)
@on_plants()
def test_a_large_first_change_is_an_alarm(plant, before, after):
    monitor, rows = beside(
        plant, before, np.repeat([before[-1], after, before[-1]], [500, 600, 99])
    )
    assert_only_fault(monitor.update_many(rows), channel=len(plant.channels))


@pytest.mark.parametrize("tooth", [700, 10_000])
@on_plants()
def test_a_channel_that_saws_like_a_counter_may_not_leap(plant, tooth):
    saw = 2 + 1.5 * (np.arange(8000) % tooth) / tooth
    saw[6500:7100] = 50
    monitor, rows = beside(plant, saw[:6000], saw[6000:])
    assert_only_fault(monitor.update_many(rows), channel=len(plant.channels))


@pytest.mark.parametrize("fault", [np.zeros(600), np.linspace(3, 50, 600)], ids=["dead", "climbs"])
@on_plants()
def test_a_saw_that_is_known_to_start_again_must_stay_near_its_range(plant, fault):
    saw = 2 + 1.5 * (np.arange(8000) % 700) / 700
    saw[6500:7100] = fault
    monitor, rows = beside(plant, saw[:6000], saw[6000:])
    assert_only_fault(monitor.update_many(rows), channel=len(plant.channels), within=50)


@on_plants()
def test_a_noisy_saw_may_start_again_as_it_did_while_learning(plant):
    saw = 2 + 1.5 * (np.arange(9000) % 1100) / 1100 + plant.rng.normal(0, 0.01, 9000)
    saw[6800:7400] = 50
    monitor, rows = beside(plant, saw[:6000], saw[6000:])
    assert_only_fault(monitor.update_many(rows), len(plant.channels), 800, 1400)


@pytest.mark.parametrize("at", [0, 500])
@on_plants()
def test_a_counter_that_drops_out_and_returns_has_not_leapt(plant, at):
    hours = 1200 + np.arange(8000) / 3600
    hours[6000 + at :][:5] = 0
    monitor, rows = beside(plant, hours[:6000], hours[6000:])
    assert not monitor.update_many(rows).alarm.any()


@pytest.mark.parametrize("away", [np.nan, 1201.7])
@on_plants()
def test_nor_has_one_that_was_silent_or_frozen_for_long(plant, away):
    hours = 1200 + np.arange(24_000) / 3600
    hours[6120:23_000] = away
    monitor, rows = beside(plant, hours[:6000], hours[6000:])
    assert not monitor.update_many(rows, explain=True).flags[-500:, -1].any()


@on_plants()
def test_a_counter_that_was_reset_now_and_then_may_count_on(plant):
    uptime = np.concatenate([np.arange(count) for count in (1000, 2500, 1500, 12_000)])
    monitor, rows = beside(plant, uptime[:6000], uptime[6000:])
    assert not monitor.update_many(rows, explain=True).flags[:, -1].any()


@on_plants()
def test_counters_and_clocks_are_left_out(plant):
    n = np.r_[:6000, 62_000:68_000]
    counters = np.c_[n, 1.79e9 + n, n // 360 / 10, -np.cumsum(n % 3), n % 65536, n % 60]
    rows = np.c_[with_fault(plant, plant.rows(len(n)), start=11_000, stop=11_500), counters]
    monitor = taught(rows[:6000])
    assert monitor.ignored == monitor.channels[-6:]
    assert_only_fault(monitor.update_many(rows[6000:]), start=5000, stop=5500)


@on_plants(1, widths=[32])
def test_ordinary_readings_are_not_taken_for_dropouts(plant):
    rows = plant.rng.normal(size=(300, 32))
    rows[1] = rows[0] + 1e-4
    assert taught(rows).memory.seen.min() > 290


def assert_dropouts_do_not_blind(plant, value, where):
    rows, later = plant.rows(6000), with_fault(plant, plant.rows(2000), size=50)
    for each in (rows, later):
        each[:, 1] *= 0.4 / plant.noise[1]  # a temperature of about 80
    rows[list(where), 1] = value
    assert_only_fault(taught(rows).update_many(later), tail=150)


@pytest.mark.parametrize("value", [-9999, 65535, 3e38])
@pytest.mark.parametrize("where", DROPOUTS, ids=lambda at: f"{len(at)} rows")
@on_plants(widths=[8], regimes=1)
def test_codes_while_learning_do_not_blind_a_channel(plant, value, where):
    assert_dropouts_do_not_blind(plant, value, where)


@pytest.mark.parametrize("where", DROPOUTS, ids=lambda at: f"{len(at)} rows")
@on_plants(widths=[8], regimes=1)
def test_zeros_while_learning_seldom_do_though_they_are_believed(plant, where):
    assert_dropouts_do_not_blind(plant, 0, where)


@on_plants(widths=[8], regimes=1)
def test_a_burst_of_garbage_while_learning_does_not_blind_a_channel(plant):
    rows = plant.rows(6000)
    rows[2000:2005, 1] = 1e6 + np.arange(5)
    assert_only_fault(taught(rows).update_many(with_fault(plant, plant.rows(2000), size=10)))


@on_plants()
def test_a_code_that_recurs_is_missing_and_then_silent(plant):
    def with_codes(rows):
        rows[np.arange(len(rows)) % 100 > 94, 1] = -999_999
        return rows

    monitor, rows = taught(with_codes(plant.rows(6000))), with_codes(plant.rows(2000))
    rows[1500:, 1] = -999_999
    verdicts = monitor.update_many(rows, explain=True)
    assert not verdicts.alarm.any()
    assert (verdicts.status[95, 1], verdicts.flags[-1, 1]) == (1, Flag.SILENT)


def pump(rng, on):
    """Its speed, current, pressure and flow, which are exactly zero at rest, and two others."""
    running = rng.normal([1450, 30, 4, 98], [5, 0.3, 0.05, 1], (len(on), 4)) * on[:, None]
    return np.c_[running, rng.normal([20, 400], [0.5, 2], (len(on), 2))]


@on_plants()
def test_a_flow_of_zero_is_a_reading(plant):
    on = np.arange(9000) % 300 < 200
    rows = pump(plant.rng, on)
    monitor = taught(rows[:6000])
    rows[6620:6780, 3] = 0
    verdicts = monitor.update_many(rows[6000:], explain=True)
    assert_only_fault(verdicts, channel=3, start=620, stop=780)
    assert not (verdicts.status == 1).any()


@on_plants()
def test_a_flow_of_zero_is_a_reading_after_it_was_accepted(plant):
    monitor = taught(pump(plant.rng, np.ones(6000)))
    assert monitor.update_many(pump(plant.rng, np.zeros(100))).alarm[-1]
    monitor.accept()
    rows = pump(plant.rng, np.arange(3000) % 1000 < 700)
    rows[1100:1500, 3] = 0
    verdicts = monitor.update_many(rows, explain=True)
    assert_only_fault(verdicts, channel=3, start=1100, stop=1500)
    assert not (verdicts.status == 1).any()


@pytest.mark.parametrize(
    ("learned_at", "later_at", "lowest"),
    [(176.4, 177.4, -180), (180, 180, -180), (0, 0, 0)],
    ids=["seam never seen", "at 180", "at north"],
)
@on_plants()
def test_angles_wrap(plant, learned_at, later_at, lowest):
    def heading(middle, count):
        angle = middle + 2.5 * np.sin(np.arange(count) / 20) + plant.rng.uniform(-1, 1, count)
        return (angle - lowest) % 360 + lowest

    later = heading(np.interp(range(3000), [0, 2000], [learned_at, later_at]), 3000)
    later[2500:2800] = heading(later_at + 60, 300)
    monitor, rows = beside(plant, heading(learned_at, 6000), later)
    assert_only_fault(monitor.update_many(rows), len(plant.channels), 2500, 2800)


@on_plants()
def test_an_angle_just_past_180_may_come_as_a_negative_one(plant):
    learned, later = (181.4 + plant.rng.normal(0, 1.2, count) for count in (6000, 3000))
    monitor, rows = beside(plant, learned, (later + 180) % 360 - 180)
    assert_only_fault(monitor.update_many(with_fault(plant, rows)))


@on_plants()
def test_an_angle_that_rests_on_its_seam_is_not_noisy(plant):
    swing = 30 * np.sin(np.arange(9000) / 100) * (np.arange(9000) < 6283)
    rows = np.c_[plant.rows(9000), (swing + plant.rng.normal(0, 0.3, 9000)) % 360]
    assert not taught(rows[:6000]).update_many(rows[6000:], explain=True).flags[:, -1].any()


@on_plants()
def test_an_angle_that_goes_all_the_way_round_is_left_out(plant):
    heading = np.cumsum(plant.rng.normal(0, 2, 9000) + 0.3) % 360
    monitor, rows = beside(plant, heading[:6000], heading[6000:])
    assert monitor.ignored == monitor.channels[-1:]
    assert_only_fault(monitor.update_many(with_fault(plant, rows)))


@pytest.mark.parametrize(("reading", "flag"), [(123, Flag.STUCK), (np.nan, Flag.SILENT)])
@on_plants()
def test_but_it_can_be_stuck_or_silent(plant, reading, flag):
    vane = np.cumsum(plant.rng.normal(0, 2, 6000) + 0.3) % 360
    monitor, rows = beside(plant, vane, np.full(100, reading))
    assert monitor.update_many(rows, explain=True).flags[-1, -1] == flag


@pytest.mark.parametrize("role", ["context", "left-out"])
@on_plants()
def test_a_channel_that_is_not_judged_can_neither_alarm_nor_mislead(plant, role):
    monitor = taught(plant.rows(6000), roles={"sensor0": role})
    rows = with_fault(plant, plant.rows(3000), channel=0, size=1e4, start=1500, stop=2000)
    assert monitor.ignored == ["sensor0"]
    assert_only_fault(monitor.update_many(with_fault(plant, rows)))


def test_trebled_noise_on_a_real_cylinder_head_is_raised(data):
    from edge_orbm_bench.detection.tasks import cessna_logs

    names, logs = cessna_logs(data)
    monitor, raised = Monitor(names), []
    for log in logs[:9]:
        monitor.learn_many(log)
    for seed in range(60):
        rng, rows = np.random.default_rng(seed), logs[9 + seed % 3].copy()
        head, start = names.index(f"E1_CHT{seed % 4 + 1}"), rng.integers(900, len(rows) - 1200)
        span = rows[start : start + 600, head]
        span += rng.normal(0, 2 * np.nanstd(np.diff(span)), 600)  # trebles its steps
        raised.append(monitor.score_many(rows, explain=True).flags[start:, head][:600].any())
    assert np.mean(raised) >= 0.8


def test_all_cylinder_heads_far_hotter_than_ever_are_raised(data):
    from edge_orbm_bench.detection.tasks import cessna_logs

    names, logs = cessna_logs(data)
    heads = [names.index(f"E1_CHT{n}") for n in (1, 2, 3, 4)]
    for first in (0, 3, 6, 9):
        order, monitor = logs[first:] + logs[:first], Monitor(names)
        for log in order[:9]:
            monitor.learn_many(log)
        for log in order[9:]:
            rows, hottest = log.copy(), int(np.argmax(log[:, heads[2]]))
            start = max(hottest - 300, 0)
            rows[start:, heads] += np.minimum(np.arange(len(rows) - start) / 2, 150)[:, None]
            assert monitor.score_many(rows, explain=True).flags[start + 320, heads].any()


def test_and_a_live_monitor_seldom_clears_or_learns_them_while_they_stay_hot(data):
    """It does where the engine is so cool that they are hardly beyond their range."""
    from edge_orbm_bench.detection.tasks import cessna_logs

    names, logs = cessna_logs(data)
    heads, learned, named = [names.index(f"E1_CHT{n}") for n in (1, 2, 3, 4)], Monitor(names), []
    for log in logs[:9]:
        learned.learn_many(log)
    for seed in range(90):
        start = np.random.default_rng(seed).integers(600, len(logs[9 + seed % 3]) - 1200)
        rows = logs[9 + seed % 3][: start + 600].copy()
        rows[start:, heads] += 150
        flags = copy.copy(learned).update_many(rows, explain=True).flags
        named.append(flags[start:, heads].astype(bool).mean())
    assert np.mean(named) >= 0.68
