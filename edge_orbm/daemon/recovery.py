"""Rebuilds the engine from the newest sound checkpoint and the journal after it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from edge_orbm.daemon.engine import Checkpoint, Engine
from edge_orbm.daemon.records import Corrupt, Record, unpack
from edge_orbm.daemon.scorer import Scorer
from edge_orbm.daemon.store import Store
from edge_orbm.errors import InputError

log = logging.getLogger(__name__)


class Recovered(NamedTuple):
    engine: Engine
    number: int  # the highest that a commit or a checkpoint has had
    replayed: int  # bytes
    damaged: bool


def recover(store: Store, scorers: type[Scorer]) -> Recovered:
    engine, numbers = Engine(scorers, store.origin), sorted(store.checkpoints())
    base = _restore(engine, store, numbers)
    newest = max(numbers, default=0)
    number, replayed, damaged = base, 0, base != newest
    try:
        for following, data in store.batches(base):
            try:
                records = unpack(data, list[Record])
            except Corrupt:
                records = []
            if following != number + 1 or not records:
                log.error(
                    "Journal entries up to %d are missing or corrupt: data is lost", following
                )
                damaged = True
            with _quietly():
                for record in records:
                    with suppress(InputError):  # an action whose asset was in a lost entry
                        engine.apply(record)
            number, replayed = following, replayed + 3 * len(data)  # about its size unpacked
    except Corrupt as error:
        log.error(
            "The journal is corrupt after entry %d (%s): any later data is lost", number, error
        )
        damaged = True
    engine.changes.clear()
    engine.intake.take_replies()
    return Recovered(engine, max(number, newest), replayed, damaged)


def _restore(engine: Engine, store: Store, numbers: list[int]) -> int:
    for number in reversed(numbers):
        try:
            saved = unpack(store.read_checkpoint(number), Checkpoint)
        except Corrupt as error:
            kept = store.set_aside(number)
            line = "Checkpoint %d is corrupt (%s) and kept as %s: falling back to the one before"
            log.error(line, number, error, kept)
            continue
        engine.restore(saved)
        return number
    return 0


@contextmanager
def _quietly() -> Iterator[None]:
    """What the journal holds was logged when it happened."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.ERROR))
    try:
        yield
    finally:
        logging.disable(before)
