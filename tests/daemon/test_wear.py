"""Wear, repairs, lasting faults and sister machines, on simulated and real flights."""

from functools import cache

import numpy as np
import pytest

from daemon_support import new_engine
from edge_orbm import Monitor
from edge_orbm.daemon.config import load_config
from edge_orbm.daemon.control.history import as_columns, merge
from edge_orbm.daemon.engine.engine import Engine
from edge_orbm.daemon.engine.records import Action, Configured
from edge_orbm.daemon.fleet.follower import Follower
from edge_orbm.ingest.channels.roles import describe, for_monitor
from edge_orbm.ingest.rows import Rows
from edge_orbm.simulator import fly
from edge_orbm.watch.recording import watch_recording
from edge_orbm_bench.rig import names, readings
from fleet_support import release

DAY = 86_400
SIMULATED = tuple(fly().channels)


def learned(channels, flights):
    monitor = Monitor(channels, **for_monitor(describe(channels)))
    for flight in flights:
        monitor.learn_many(flight)
    return monitor


@cache
def simulated(seed):
    flights = [fly(100 * seed + number).rows for number in range(28)]
    return learned(SIMULATED, flights[:8]), flights[8:]


class Hangar:
    """One machine that starts from a model, and is flown once a day."""

    def __init__(self, monitor, engine=None):
        self.engine = engine or new_engine(monitor.to_snapshot().to_bytes())
        self.channels, self.day = tuple(monitor.channels), 0

    def fly(self, flight, gap=True, **offsets):
        self.day += 1
        values = flight + np.array([offsets.get(name, 0) for name in self.channels], np.float32)
        time = self.day * DAY + np.arange(len(flight), dtype=float)
        rows = Rows("a", self.channels, time, values.astype(np.float32), None, gap)
        self.engine.backlog.begin(None, None)
        self.engine.backlog.add([rows])
        self.engine.backlog.end()
        assert not self.engine.counts.failed
        return self

    def wear_out(self, flights, channel, step):
        for number, flight in enumerate(flights, 1):
            self.fly(flight, **{channel: step * number})
        return self

    def raised(self, *kinds):
        return [e for e in self.engine.waiting() if e.event == "raised" and e.kind in kinds]

    def blamed(self, *kinds):
        return [channel.name for event in self.raised(*kinds) for channel in event.channels]

    def act(self, verb):
        self.engine.apply(Action(0, verb, "a"))


@pytest.mark.parametrize("reading", [0, 55.5])
@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_that_was_accepted_as_dead_is_not_worn(seed, reading):
    monitor, flights = simulated(seed)
    dead = [np.where(np.array(SIMULATED) == "oil_pressure", reading, each) for each in flights]
    hangar = Hangar(monitor).fly(dead[0][:1500])
    assert hangar.blamed("behaviour", "stuck")
    hangar.act("accept")
    for flight in dead[1:5]:
        hangar.fly(flight)
    assert not hangar.raised("wear")


@pytest.mark.parametrize("seed", range(3))
def test_nor_is_one_that_was_mended_late_in_a_spell(seed):
    monitor, flights = simulated(seed)
    flight = flights[0].copy()
    flight[len(flight) // 8 : -len(flight) // 8, SIMULATED.index("oil_pressure")] -= 15
    hangar = Hangar(monitor).fly(flight).fly(flights[1])
    assert hangar.blamed("behaviour")
    assert not hangar.raised("wear")


@pytest.mark.parametrize(("channel", "step"), [("oil_pressure", -0.5), ("egt_2", 4)])
@pytest.mark.parametrize("seed", range(3))
def test_wear_is_named_with_its_size_and_start_and_a_repair_raises_nothing(seed, channel, step):
    monitor, flights = simulated(seed)
    hangar = Hangar(monitor)
    for flight in flights[:3]:
        hangar.fly(flight)
    hangar.wear_out(flights, channel, step)
    [warning] = [event for event in hangar.raised("wear") if event.channels[0].name == channel]
    flown = warning.time // DAY - 3
    assert flown <= 10 and warning.topic.endswith("warning")
    assert warning.deviation == pytest.approx(step * flown, rel=0.3)
    assert 2 <= warning.since / DAY <= 6
    trend = as_columns(merge([], hangar.engine.history("a", "wear")))["deviation"][channel]
    assert len(trend) == 23 and trend[-1] == pytest.approx(20 * step, rel=0.15)

    alarms = hangar.blamed("behaviour").count(channel)
    for flight in flights[:3]:
        hangar.fly(flight)
    assert hangar.blamed("behaviour").count(channel) == alarms
    assert hangar.blamed("wear").count(channel) == 1
    assert warning.id not in [each["id"] for each in hangar.engine.report("a", 0)["findings"]]


def test_healthy_flights_seldom_warn():
    counts = []
    for monitor, flights in map(simulated, range(4)):
        counts.append(len(Hangar(monitor).wear_out(flights, "rpm", 0).raised("wear")))
    assert max(counts) <= 1


def test_a_steady_fault_that_has_an_alarm_is_not_also_wear():
    monitor, flights = simulated(0)
    hangar = Hangar(monitor).fly(flights[0]).fly(flights[1])
    for flight in flights[2:8]:
        hangar.fly(flight, egt_2=80)
    assert (hangar.blamed("behaviour").count("egt_2"), hangar.blamed("wear")) == (1, [])


@pytest.mark.parametrize("seed", range(3))
def test_in_a_first_flight_a_step_is_not_wear_but_a_fault_that_grows_is(seed):
    monitor, flights = simulated(seed)
    time = np.arange(len(flights[0]), dtype=float)
    for fault, warned in (80 * (time > 400), []), (np.maximum(time - 200, 0) / 5, ["egt_2"]):
        faulty = flights[0] + np.outer(fault, np.array(SIMULATED) == "egt_2").astype(np.float32)
        [block] = watch_recording(monitor, [Rows("a", SIMULATED, time, faulty)], timed=True)
        blamed = [(each.kind, each.channels[0].name) for each in block.findings]
        assert ("behaviour", "egt_2") in blamed
        assert [name for kind, name in blamed if kind == "wear"] == warned


def test_only_an_operator_moves_the_baseline_and_can_move_it_back():
    monitor, flights = simulated(0)
    hangar = Hangar(monitor).wear_out(flights[:8], "oil_pressure", -0.5)
    for verb, warnings in (None, 1), ("accept", 1), ("rollback", 2):
        if verb:
            hangar.act(verb)
        for flight in flights[8:14]:
            hangar.fly(flight, oil_pressure=-4)
        assert hangar.blamed("wear") == ["oil_pressure"] * warnings
        assert (verb == "accept") == (not hangar.engine.report("a", 0)["findings"])


def test_a_machine_that_never_stops_is_judged_each_day():
    rows = readings(DAY, 6).astype(np.float32)
    hangar, creep = Hangar(learned(names(6), [rows[:43_200]])), np.linspace(0, 50 / 7, DAY)
    for day in range(3):
        hangar.fly(rows + np.outer(creep, np.arange(6) == 3), gap=False, sensor_03=day * 50 / 7)
    hangar.fly(rows, gap=False)
    told = [(event.event, event.kind, event.channels[0].name) for event in hangar.engine.waiting()]
    assert told[0] == ("raised", "wear", "sensor_03") and not hangar.raised("behaviour")


def test_a_follower_and_a_file_see_wear_too():
    monitor, flights = simulated(0)
    engine = Engine(Follower, "test")
    engine.apply(Configured(load_config().settings(release(monitor))))
    assert Hangar(monitor, engine=engine).fly(flights[0], egt_2=40).blamed("wear") == ["egt_2"]
    worn = flights[1] + np.float32(40) * (np.array(SIMULATED) == "egt_2")
    rows = Rows("a", SIMULATED, np.arange(1800.0), worn)
    [block] = watch_recording(monitor, [rows], timed=True)
    [wear] = [finding for finding in block.findings if finding.kind == "wear"]
    assert wear.describe().startswith("wear on egt_2, which reads")
    assert wear.deviation == pytest.approx(40, abs=3)


@pytest.mark.parametrize("seed", range(4))
def test_a_sisters_offsets_are_reported_and_its_faults_are_raised(seed):
    monitor, flights = simulated(seed)
    offsets = {"oil_pressure": 5, "egt_1": 25, "egt_2": -25, "egt_3": 25, "egt_4": -25, "cht_1": 10}
    hangar = Hangar(monitor)
    for flight in flights[:3]:
        hangar.fly(flight, **offsets)
    found = hangar.engine.report("a", 0)["offsets"]
    assert {name: found[name] for name in offsets} == pytest.approx(offsets, rel=0.25)
    findings = hangar.engine.asset("a").findings
    assert sum((each.end_row or 5400) - each.first_row for each in findings) < 0.1 * 5400

    faulty = flights[0].copy()
    faulty[100:, SIMULATED.index("cht_3")] += 10  # modest too, but not there from the start
    assert "cht_3" in Hangar(monitor).fly(faulty, **offsets).blamed("behaviour")
    gross = Hangar(monitor).fly(flights[0][:30], oil_pressure=-30)
    assert gross.blamed("behaviour") == ["oil_pressure"]


@pytest.fixture(scope="module")
def cessna(data):
    """Each of six models of nine real flights, with the other three in turn for twenty."""
    paths = [data / "ngafid" / f"c172_file_{number}.csv" for number in range(1, 13)]
    channels = paths[0].read_text().partition("\n")[0].strip().split(",")
    flights = [np.loadtxt(path, np.float32, delimiter=",", skiprows=1) for path in paths]
    turns = [flights[first:] + flights[:first] for first in range(0, 12, 2)]
    return [(learned(channels, turn[3:]), (turn[:3] * 7)[:20]) for turn in turns]


@pytest.mark.parametrize(("channel", "step"), [("E1_OilP", -0.5), ("E1_EGT3", 4)])
def test_wear_on_real_flights_is_named_within_ten(channel, step, cessna):
    hangars = [Hangar(model).wear_out(flights[:10], channel, step) for model, flights in cessna]
    assert sum(channel in hangar.blamed("wear") for hangar in hangars) >= 5


def test_healthy_real_flights_seldom_warn(cessna):
    hangars = [Hangar(model).wear_out(flights, "E1_RPM", 0) for model, flights in cessna]
    assert sum(len(hangar.raised("wear")) <= 1 for hangar in hangars) >= 5


def test_a_marginal_fault_that_lasts_is_seldom_more_than_one_alarm(cessna):
    counts = []
    for model, flights in cessna:
        faulty = flights[0].copy()
        faulty[1000:, model.channels.index("E1_EGT3")] -= 50
        counts.append(Hangar(model).fly(faulty).blamed("behaviour").count("E1_EGT3"))
    assert np.median(counts) <= 2 and max(counts) >= 1
