import logging
import shutil
import sqlite3
from contextlib import closing

import msgspec
import pytest
import zstandard

from daemon_support import open_keeper, received
from edge_orbm import InputError
from edge_orbm.daemon import keeper as keeping
from edge_orbm.daemon.config import load_config
from edge_orbm.daemon.records import Configured, Received, Tick
from edge_orbm.daemon.store import RECENT_KEPT, Store
from edge_orbm.daemon.stored import read_model
from edge_orbm_bench.crashes import simulate
from edge_orbm_bench.rig import START, flat, readings

PAYLOADS = flat(readings(900, 4))


@pytest.fixture
def keeper(tmp_path):
    """Two checkpoints, and a journal after them."""
    keeper = open_keeper(tmp_path / "live")
    keeper.apply(Configured(load_config(monitor={"learn_for": 500}).settings()), 0)
    for at in (0, 300, 600):
        if at:
            keeper.checkpoint(0)
        keeper.apply(received(PAYLOADS[at : at + 300]), 0)
    keeper.commit(0)
    yield keeper
    keeper.store.close()


@pytest.fixture
def killed(keeper, tmp_path):
    """The directory as a `kill -9` leaves it."""
    return shutil.copytree(keeper.store.folder, tmp_path / "killed")


def model(keeper):
    return keeper.engine.asset("pump").scorer.export()


def deliver(keeper, ids, clock):
    keeper.apply(Received(START, [("sensors/door", b'{"open": 1}', 2, id) for id in ids]), clock)
    return keeper.settle(clock)


@pytest.mark.parametrize("seed", range(20))
def test_simulated_crashes_break_no_promise(seed):
    happened = simulate(seed)
    assert happened["alarm events"] >= 2


def test_a_model_is_read_after_a_kill_without_changing_anything(keeper, killed):
    before = {path: path.read_bytes() for path in killed.iterdir()}
    assert read_model(killed).to_bytes() == model(keeper)
    assert {path: path.read_bytes() for path in killed.iterdir()} == before
    with pytest.raises(InputError, match="no asset 'fan'"):
        read_model(killed, "fan")
    with pytest.raises(InputError, match="not a daemon's state directory"):
        read_model(killed.parent)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + b"??" + b[101:]]
)
def test_a_corrupt_checkpoint_is_kept_and_costs_nothing(damage, keeper, killed, caplog):
    newest = max(killed.glob("checkpoint-*"))
    newest.write_bytes(damaged := damage(newest.read_bytes()))
    again = open_keeper(killed)
    assert model(again) == model(keeper)
    assert (again.engine.counts.damaged, again.engine.counts.lost) == (1, 0)
    assert [path.read_bytes() for path in killed.glob("*.corrupt")] == [damaged]
    assert [r.levelno for r in caplog.records if "corrupt" in r.message] == [logging.ERROR]


def test_a_corrupt_journal_is_kept_and_replaced(killed, caplog):
    for path in killed.glob("journal*"):
        path.write_bytes(b"rubbish" * 1000)
    again = open_keeper(killed)
    assert "journal is corrupt" in caplog.text
    assert list(killed.glob("journal*.corrupt"))
    again.apply(received(PAYLOADS[600:]), 0)
    again.commit(0)
    again.store.close()
    assert open_keeper(killed).engine.asset("pump").ledger.samples == 900


def drop_the_last_entry(path):
    with closing(sqlite3.connect(path.with_name("journal.sqlite"))) as db, db:
        db.execute("DELETE FROM journal WHERE number = 3")


@pytest.mark.parametrize(
    "damage",
    [
        lambda log: log.unlink(),
        lambda log: log.write_bytes(log.read_bytes()[:-9]),
        lambda log: log.write_bytes(log.read_bytes()[:-9] + b"not these"),
        drop_the_last_entry,
    ],
)
def test_a_loss_that_sqlite_does_not_notice_is_said_and_counted_once(damage, killed, caplog):
    damage(killed / "journal.sqlite-wal")
    for _ in range(2):
        again = open_keeper(killed)
        again.store.close()
        counts = again.engine.counts
        assert (counts.messages, counts.lost, counts.damaged) == (600, 300, 1)
    [record] = [record for record in caplog.records if record.levelno == logging.ERROR]
    assert "lost 300 saved messages" in record.message


@pytest.mark.parametrize("content", [b"", b"rubbish" * 100])
def test_a_damaged_receipt_costs_nothing_and_is_mended(content, keeper, killed):
    (killed / "receipt").write_bytes(content)
    again = open_keeper(killed)
    assert (model(again), again.engine.counts.damaged) == (model(keeper), 0)
    again.checkpoint(0)
    assert again.store.read_receipt().messages == 900


def renumber(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE journal SET number = 4 WHERE number = 3")
        db.execute("INSERT INTO journal SELECT 9, records FROM journal WHERE number = 4")


def patch(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        patch(b"NOT NULL", b"NOT NUL\xcc"),
        patch(b"\x04\x00\x02\x02", b"\x04\x00\x09\x02"),  # the header now forbids writing
        renumber,
    ],
)
def test_damage_to_the_journal_is_said_and_does_not_last(damage, keeper, caplog):
    keeper.store.close()
    damage(keeper.store.folder / "journal.sqlite")
    again = open_keeper(keeper.store.folder)
    for save in (again.checkpoint, again.commit):
        again.apply(received([b'{"open": 1}'], "door"), 0)
        save(0)
    again.store.close()
    assert again.problem is None
    assert logging.ERROR in [record.levelno for record in caplog.records]
    assert open_keeper(keeper.store.folder).engine.checkpoint() == again.engine.checkpoint()


def test_a_newer_format_is_refused_and_left_alone(killed):
    newest = max(killed.glob("checkpoint-*"))
    newest.write_bytes(zstandard.compress(msgspec.msgpack.encode((99, {}))))
    with pytest.raises(InputError, match="version 99"):
        open_keeper(killed)
    assert newest.exists()


def test_a_follower_cannot_take_the_directory(killed):
    with pytest.raises(InputError, match="another kind of daemon, `edge-orbm run`"):
        Store(killed).claim("follow")


def test_disk_use_is_bounded(keeper, monkeypatch):
    monkeypatch.setattr(keeping, "CHECKPOINT_BYTES", 1)
    keeper.checkpoint(0)
    for turn in range(1, 40):
        keeper.apply(received(PAYLOADS), 10 * turn)
        keeper.settle(10 * turn + 10)
    assert len(keeper.store.checkpoints()) <= RECENT_KEPT + 2
    assert len(list(keeper.store.batches(0))) < 5


def test_an_idle_daemon_does_not_commit(keeper):
    before = list(keeper.store.batches(0))
    for second in range(3000):
        keeper.apply(Tick(START + second), second)
        keeper.settle(second)
    assert list(keeper.store.batches(0)) == before


def test_a_full_disk_leaves_messages_with_the_broker_until_it_stalls(keeper, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    keeper.connected(True, True, 0)
    for write in ("append", "write_checkpoint"):
        monkeypatch.setattr(keeper.store, write, full)
    assert deliver(keeper, range(1, 101), 1) == keeper.settle(2) == []
    assert keeper.problem == "No space left on device"
    assert len(keeper.settle(11)) == keeper.unsaved == 100
    assert deliver(keeper, [101], 12) == []
    monkeypatch.undo()
    assert (keeper.settle(22), keeper.problem) == ([101], None)


def test_a_steady_stream_leaves_few_messages_unacknowledged(keeper):
    keeper.connected(True, True, 0)
    for id in range(1, 1000):
        deliver(keeper, [id], 100 + id / 1000)
        assert len(keeper.window.ids) < keeping.COMMIT_UNACKNOWLEDGED


def test_messages_are_acknowledged_on_a_timer_or_when_the_window_is_full(keeper):
    keeper.connected(True, True, 0)
    assert deliver(keeper, [1, 2, 3], 100) == []
    assert keeper.settle(109) == []
    assert keeper.settle(110) == [1, 2, 3]
    assert deliver(keeper, [4, 5, 6], 110.01) == [4, 5, 6]  # a window of 3, refilled at once
    assert deliver(keeper, range(7, 27), 200) == []
    assert keeper.settle(200.1) == list(range(7, 27))
    assert deliver(keeper, range(27, 47), 200.11) == list(range(27, 47))


@pytest.mark.parametrize(("sensors", "period"), [(10, 1), (20, 1), (32, 1), (32, 2)])
def test_sensors_that_publish_together_do_not_cause_a_commit_each_time(sensors, period, keeper):
    keeper.connected(True, True, 0)
    commits = 0
    for second in range(0, 300, period):
        commits += bool(deliver(keeper, range(1, sensors + 1), second))
        commits += sum(bool(keeper.settle(second + period * n / 20)) for n in range(20))
    assert commits <= 300 / 6
