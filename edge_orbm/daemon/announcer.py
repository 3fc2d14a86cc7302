"""The retained topics: each asset's state and the gateway's health."""

from math import inf
from typing import Any

from msgspec.json import encode

from edge_orbm.daemon.engine import Engine
from edge_orbm.daemon.link import Connection

PERIOD_SECONDS = 1.0

Report = dict[str, Any]


class Announcer:
    """One for each connection, since a broker that restarted may have lost what it retained."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sent: dict[str, tuple[Report, float]] = {}

    def changes(self, engine: Engine, clock: float) -> None:
        """Every change of state, even one that did not outlast its batch of rows."""
        while engine.changes:
            name, report = engine.changes.popleft()
            self.offer(f"orbm/asset/{name}/state", report, clock)

    def states(self, engine: Engine, now: float, clock: float) -> None:
        for name in engine.assets:
            self.offer(f"orbm/asset/{name}/state", engine.report(name, now), clock)

    def offer(self, topic: str, report: Report, clock: float) -> None:
        """Publish a new state at once, and any other news at most once a second."""
        last, when = self._sent.get(topic, ({}, -inf))
        due = report.get("state") != last.get("state") or clock - when >= PERIOD_SECONDS
        if due and report != last and self._connection.publish(topic, encode(report)):
            self._sent[topic] = report, clock
