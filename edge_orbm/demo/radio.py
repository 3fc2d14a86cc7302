"""The demo's MQTT client: readings go out, and the daemon's messages come in."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from subprocess import Popen
from typing import Any

import msgspec
import numpy as np
from paho.mqtt.client import MQTTMessage

from edge_orbm.broker import Broker, connect
from edge_orbm.errors import InputError
from edge_orbm.simulator import Flight

Json = dict[str, Any]

PATIENCE_SECONDS = 60.0
MESSAGES_A_SECOND = 10
MESSAGES_KEPT = 100  # of each topic


class Missed(InputError):
    """A step of the demo did not happen."""


class Radio:
    def __init__(self, broker: Broker, daemon: Popen[bytes]) -> None:
        self._daemon = daemon
        self._heard: dict[str, list[Json]] = defaultdict(list)
        self._sent: dict[str, int] = defaultdict(int)
        self._client, _ = connect(broker)
        self._client.on_message = self._keep
        self._client.subscribe("orbm/#", qos=1)
        self._client.loop_start()

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def stream(self, flights: Mapping[str, Flight], start: int, end: int, seconds: float) -> None:
        """Publish these rows of each asset's flight, spread over `seconds`."""
        batches = min(end - start, max(1, round(seconds * MESSAGES_A_SECOND)))
        for part in np.array_split(np.arange(start, end), batches):
            self._check_daemon()
            time.sleep(seconds / batches)
            for asset, flight in flights.items():
                times, rows = flight.time[part], flight.rows[part].astype(float).round(2)
                batch = {"channels": flight.channels, "time": times.tolist(), "rows": rows.tolist()}
                self._client.publish(f"sensors/{asset}", msgspec.json.encode(batch), qos=1)
                self._sent[asset] += len(part)

    def wait_until_up(self) -> None:
        self._wait("orbm/gateway/demo/health", lambda health: health["status"] == "up", 600)

    def state(self, asset: str) -> Json:
        """The asset's state message, once it counts every row that was sent."""
        topic = f"orbm/asset/{asset}/state"
        return self._wait(topic, lambda state: state["samples"] == self._sent[asset])

    def event(self, asset: str, kind: str, since: float) -> Json:
        """The first alarm event of this kind, from data time `since` on."""
        topic = f"orbm/asset/{asset}/alarm"
        return self._wait(topic, lambda event: event["event"] == kind and event["time"] >= since)

    def _keep(self, _client: object, _userdata: object, message: MQTTMessage) -> None:
        latest = self._heard[message.topic][-MESSAGES_KEPT:]  # a new list: another thread reads it
        self._heard[message.topic] = [*latest, msgspec.json.decode(message.payload)]

    def _wait(
        self, topic: str, is_wanted: Callable[[Json], bool], seconds: float = PATIENCE_SECONDS
    ) -> Json:
        deadline = time.monotonic() + seconds
        while not (message := next(filter(is_wanted, self._heard[topic]), None)):
            self._check_daemon()
            if time.monotonic() > deadline:
                raise Missed(f"the message that should have come on {topic} never did")
            time.sleep(0.02)
        return message

    def _check_daemon(self) -> None:
        if self._daemon.poll() is not None:
            raise Missed(f"the daemon ended with exit code {self._daemon.returncode}")
