"""State directories that earlier releases wrote, from made-up data, must keep opening.

When `records.VERSION` goes up, add one: PYTHONPATH=tests python tests/daemon/test_stored.py
"""

import shutil
from pathlib import Path

import pytest

from daemon_support import received
from edge_orbm import Monitor
from edge_orbm.daemon.config import load_config
from edge_orbm.daemon.keeper import Keeper
from edge_orbm.daemon.learner import Learner
from edge_orbm.daemon.records import (
    VERSION,
    Action,
    Configured,
    Delivered,
    NewSession,
    Received,
    Subscribed,
    Tick,
)
from edge_orbm.daemon.store import Store
from edge_orbm.daemon.stored import read_model
from edge_orbm_bench.rig import START, flat, readings

STORED = Path(__file__).parent / "stored"

ROWS = readings(1600, 12)
ROWS[1100:1150, 2] += 40
ROWS[1500:, 7] += 40
PAYLOADS = flat(ROWS)


def open_keeper(folder):
    store = Store(folder)
    store.claim()
    return Keeper(store, Learner, 0)


def write(folder):
    """A checkpoint with an alarm in it, then a journal with every kind of record."""
    keeper = open_keeper(folder)
    settings = load_config(monitor={"learn_for": 1000, "running": "sensor_00 > 1"}).settings()
    keeper.apply(Configured(settings), 0)
    keeper.apply(received(PAYLOADS[:1300]), 0)
    keeper.apply(Received(START, [("sensors/door", b'{"open": 1}', 2, 7)]), 0)
    keeper.apply(Action(START, "acknowledge", "pump"), 0)
    keeper.checkpoint(0)
    for record in (
        Configured(settings),
        NewSession(),
        Subscribed(["sensors/+"]),
        received(PAYLOADS[1300:1320]),
        Tick(START + 60),
        Action(START, "pause", "pump", "for the record"),
        Delivered(keeper.engine.outbox.events[0].id),
    ):
        keeper.apply(record, 0)
    keeper.commit(0)
    keeper.store.close()


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_stored_state_directory_opens_and_carries_on(version, tmp_path, caplog):
    folder = shutil.copytree(STORED / f"version-{version}", tmp_path / "state")
    assert Monitor.from_snapshot(read_model(folder, "pump")).samples == 1320
    keeper = open_keeper(folder)
    engine = keeper.engine
    assert not caplog.records
    assert sorted(engine.assets) == ["door", "pump"]
    assert [action.action for action in engine.actions] == ["acknowledge", "pause"]
    keeper.apply(received(PAYLOADS[1320:]), 0)
    keeper.store.close()
    assert [event.event for event in engine.outbox.events] == ["cleared", "raised"]
    alarms = [(e.channels[0].name, e.acknowledged) for e in engine.asset("pump").ledger.episodes]
    assert alarms == [("sensor_02", True), ("sensor_07", False)]


if __name__ == "__main__":
    (STORED / f"version-{VERSION}").mkdir(parents=True)  # never replaces one
    write(STORED / f"version-{VERSION}")
