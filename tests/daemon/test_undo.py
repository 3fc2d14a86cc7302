"""Operators' actions: each happens once, is refused or saved, and can be undone."""

import threading
from contextlib import closing
from math import nan

import pytest

from daemon_support import open_committer, received
from edge_orbm import InputError
from edge_orbm.daemon.config import load_config
from edge_orbm.daemon.control.channel import NotRunning, Request, Server, Unanswered, ask
from edge_orbm.daemon.control.commands import Commands
from edge_orbm.daemon.engine.assets.timer import Timer
from edge_orbm.daemon.engine.records import Configured, Tick
from edge_orbm_bench.rig import START, flat, readings

ROWS = readings(6000, 12)
DAY = 86_400


class Site:
    """Two machines behind the real commands, committer and state directory."""

    def __init__(self, folder):
        self.folder, self.at = folder, 0
        self.start()
        self.configure()
        self.send(1200)

    def start(self):
        self.committer = open_committer(self.folder)
        self.engine, self.commands = self.committer.engine, Commands(self.committer, dict)

    def restart(self):
        self.committer.commit(0)
        self.committer.directory.close()
        self.start()

    def configure(self, **monitor):
        settings = load_config(monitor={"learn_for": 1000, **monitor}).settings()
        self.committer.apply(Configured(settings), 0)

    def send(self, count, fault=0, speed=0):
        rows = ROWS[self.at : self.at + count].copy()
        rows[:, 2] += fault
        rows[:, 0] += speed
        for asset in ("pump", "fan"):
            self.committer.apply(received(flat(rows, START + self.at), asset), 0)
        self.at += count

    def do(self, command, asset="pump", **details):
        return self.commands.answer(Request(command, asset, **details))

    def told(self):
        """The kinds of the findings that are open, going by the events alone."""
        events = [event for event in self.engine.waiting() if event.asset == "pump"]
        assert len({event.id for event in events}) == len(events)
        cleared = {event.episode for event in events if event.event == "cleared"}
        return sorted(event.kind for event in events if event.episode not in cleared)

    def shown(self):
        report = self.engine.report("pump", START)
        assert sorted(finding["kind"] for finding in report["findings"]) == self.told()
        return report["state"], self.told()

    def learned(self):
        return self.engine.asset("pump").scorer.monitor.learned


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.committer.directory.close()


@pytest.mark.parametrize("between", ["restart", "checkpoints", "another asset"])
def test_rollback_undoes_an_accept_after(between, site):
    site.send(100, fault=40)
    assert site.do("accept")["findings"] == []
    for _ in range(8):
        site.send(50, fault=40)
        if between == "another asset":
            site.do("relearn", "fan")
        else:
            site.do("save")
    if between == "restart":
        site.restart()
    site.do("rollback")
    site.send(100, fault=40)
    assert site.engine.report("pump", START)["state"] == "alarm"
    with pytest.raises(InputError, match="nothing to undo"):
        site.do("rollback")


@pytest.mark.parametrize("verb", ["accept", "dismiss", "relearn", "retire"])
@pytest.mark.parametrize("burns_out", [False, True])
def test_an_undo_opens_what_the_action_ended_until_rows_clear_it(verb, burns_out, site):
    site.send(100, fault=40)
    if burns_out:
        site.send(100, fault=nan)
    _, before = site.shown()
    assert before == ["behaviour", "silent"][: 1 + burns_out]
    site.do(verb)
    assert "behaviour" not in site.told()
    site.do("save")
    site.restart()
    site.do("rollback")
    assert site.shown() == ("no-data" if verb == "retire" else "alarm", before)
    site.restart()
    site.send(200, fault=nan if burns_out else 40)
    assert site.shown() == ("alarm", before)
    site.send(200)
    assert site.shown() == ("normal", [])


@pytest.mark.parametrize("had_alarm", [False, True])
def test_undoing_a_retirement_clears_nothing_of_the_asset_that_took_the_name(had_alarm, site):
    site.configure(red_lines=["sensor_02 < 900"])
    site.send(50, fault=1000 * had_alarm)
    site.do("retire")
    site.send(50, fault=1000)
    site.do("rollback")
    assert site.shown() == ("alarm", ["red-line"])


@pytest.mark.parametrize("accepted", ["before", "after"])
def test_going_back_to_a_checkpoint_opens_what_was_accepted_after_it(accepted, site):
    site.send(100, fault=40)
    if accepted == "before":
        site.do("accept")
    site.do("save")
    number = site.do("checkpoints")[-1]["checkpoint"]
    site.do("accept")
    site.send(100, fault=40)
    site.do("rollback", checkpoint=number)
    expected = ("normal", []) if accepted == "before" else ("alarm", ["behaviour"])
    assert site.shown() == expected
    site.restart()
    site.send(100, fault=40)
    assert site.shown() == expected


@pytest.mark.parametrize("state", ["off", "alarm"])
def test_a_rollback_does_not_make_a_stopped_or_a_shelved_machine_normal(state, site):
    site.configure(running="sensor_00 > 1")
    site.do("shelve", seconds=3600)
    site.send(100, fault=40, speed=-1000 * (state == "off"))
    site.do("accept")
    site.engine.take_changes()
    site.do("rollback")
    assert "normal" not in [report["state"] for _, report in site.engine.take_changes()]
    site.restart()
    assert site.shown() == (state, [])
    site.send(100)
    assert site.shown() == ("normal", [])


def test_the_last_five_actions_are_undone_in_turn(site):
    learned = []
    for turn in range(6):
        learned.append(site.learned())
        site.do("relearn")
        site.send(100 + turn)
    site.restart()
    for before in learned[:0:-1]:
        site.do("rollback")
        assert site.learned() == before
    with pytest.raises(InputError, match="nothing to undo"):
        site.do("rollback")


@pytest.mark.parametrize("sends_again", [False, True])
def test_a_retired_asset_comes_back_whole(sends_again, site):
    learned = site.learned()
    site.do("retire")
    site.restart()
    if sends_again:
        site.send(30)
    assert site.do("rollback")["samples"] == 1200
    assert site.learned() == learned
    site.send(100, fault=40)
    assert site.engine.report("pump", START)["state"] == "alarm"


def test_a_retired_asset_goes_for_good_after_a_week(site):
    site.do("retire")
    retired = site.engine.actions[-1].time
    for now in (retired + 6 * DAY, 0.0, 5.0):
        site.committer.apply(Tick(now), 0)
        assert site.engine.undo.latest("pump")
    site.committer.apply(Tick(retired + 7 * DAY), 0)
    with pytest.raises(InputError, match="no asset 'pump'"):
        site.do("rollback")


def test_an_action_sent_twice_happens_once(site):
    site.send(100, fault=40)
    for verb in ("accept", "accept", "relearn", "relearn"):
        site.do(verb)
        site.send(1, fault=40)
    for _ in range(2):
        site.do("rollback", id="one click")
        site.restart()
    assert [action.action for action in site.engine.actions] == ["accept", "relearn", "rollback"]


@pytest.mark.parametrize("verb", ["accept", "relearn", "retire", "rollback"])
def test_an_action_that_cannot_save_what_it_replaces_is_refused(verb, site, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    site.do("accept")
    site.send(300)
    model = site.do("model")
    for write in ("append", "write_checkpoint"):
        monkeypatch.setattr(site.committer.directory, write, full)
    with pytest.raises(InputError, match="No space left"):
        site.do(verb)
    monkeypatch.undo()
    site.do("save")
    site.restart()
    assert (site.do("model"), len(site.engine.actions)) == (model, 1)


def test_a_request_that_was_given_up_on_never_happens(tmp_path):
    done = []
    with closing(Server(tmp_path, lambda: None)) as server:
        with pytest.raises(NotRunning, match="does not answer"):
            ask(tmp_path, "relearn", timeout=0.2)
        server.serve(done.append)
    assert done == []


def test_a_request_that_was_begun_is_not_reported_as_not_done(tmp_path):
    release = threading.Event()
    server = Server(tmp_path, lambda: server.serve(lambda _: release.wait(60)))
    with closing(server), pytest.raises(Unanswered, match="began this"):
        ask(tmp_path, "relearn", timeout=0.5)
    release.set()


@pytest.mark.parametrize(
    ("start", "ticks", "over_at"),
    [
        (START, [*range(0, 200, 10)], 100),  # it boots in 1970, and stays there
        (START, [0, 10, START + 50, START + 200], START + 200),  # and is set right
        (5, [15, 25, START, START + 40, START + 80], START + 80),  # it began in 1970
        (START, [START + 10, 6e9, START + 20, START + 70, START + 110], START + 110),
        (START, [START + DAY], START + DAY),  # switched off meanwhile
    ],
)
def test_a_timer_lasts_its_time_whatever_the_clock_does(start, ticks, over_at):
    timer = Timer.start(start, 100)
    assert next(now for now in ticks if timer.is_over(now)) == over_at


@pytest.mark.parametrize("between", ["rollback", "gap", "lull"])
def test_accept_holds_though_the_monitor_has_forgotten_the_open_alarm(site, between):
    site.send(100, fault=60)
    if between == "rollback":
        site.do("accept")
        site.do("rollback")
    else:
        site.at += 1000 * (between == "gap")
        site.send(1, fault=60) if between == "gap" else site.send(20)
    assert site.told() == ["behaviour"]
    site.do("accept")
    site.send(300, fault=60)
    assert site.shown() == ("normal", [])


def test_accept_holds_when_it_is_given_long_after_the_machine_stopped(site):
    site.configure(running="sensor_00 > -1000")
    site.send(100, fault=60)
    site.send(300, speed=-5000)
    assert site.told() == ["behaviour"]
    site.do("accept")
    site.send(300, fault=60)
    assert site.shown() == ("normal", [])
