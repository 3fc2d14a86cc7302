"""A listener and a publisher, for commands that need no session."""

import threading
import time
from collections.abc import Iterator, Sequence
from typing import Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from edge_orbm.broker.connecting import KEEPALIVE_SECONDS, BrokerError, connect, refusals
from edge_orbm.broker.settings import Broker
from edge_orbm.errors import InputError


def listen(broker: Broker, filters: Sequence[str], seconds: float) -> Iterator[MQTTMessage]:
    """What the broker sends on `filters` in `seconds`, however slow the link. Leaves no session."""
    client, _ = connect(broker)
    arrived: list[MQTTMessage] = []
    granted: list[ReasonCode] = []
    ended = threading.Event()
    client.on_message = lambda _, __, message: arrived.append(message)
    client.on_subscribe = lambda _, __, ___, codes, ____: granted.extend(codes)
    client.on_unsubscribe = lambda *_: ended.set()

    def read(seconds: float) -> Iterator[MQTTMessage]:
        deadline = time.monotonic() + seconds
        while not ended.is_set() and (left := deadline - time.monotonic()) > 0:
            if client.loop(min(left, 1.0)):
                raise BrokerError(f"lost the connection to {broker.url}")
            if granted and (refused := refusals(filters, granted)):
                raise BrokerError(refused)
            yield from arrived
            arrived.clear()

    try:
        client.subscribe([(name, 0) for name in filters])
        yield from read(seconds)
        client.unsubscribe(list(filters))  # its answer comes behind all that is on its way
        yield from read(KEEPALIVE_SECONDS)
    finally:
        client.disconnect()


class Publisher:
    """Publishes at QoS 1, in order. Leaving the `with` block waits until the broker has it all.

    It reconnects by itself, and gives up after `patience` seconds with no progress (None: never).
    """

    IN_FLIGHT = 20  # what a broker with default settings takes from one client

    def __init__(self, broker: Broker, patience: float | None = 30.0) -> None:
        self._broker, self._patience = broker, patience
        self._progress = threading.Condition()
        self._waiting = 0
        self._refusal: ReasonCode | None = None

    def __enter__(self) -> Self:
        self._client, _ = connect(self._broker)
        self._client.on_publish = self._confirmed
        self._client.reconnect_delay_set(1, 5)
        self._client.loop_start()
        return self

    def publish(self, topic: str, payload: bytes | str, *, retain: bool = False) -> None:
        if not topic or "+" in topic or "#" in topic:
            raise InputError(f"cannot publish to {topic!r}: give one topic, with no + or #")
        with self._progress:
            self._wait_until(self.IN_FLIGHT - 1)
            self._waiting += 1
        self._client.publish(topic, payload, 1, retain)

    def flush(self) -> None:
        with self._progress:
            self._wait_until(0)

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self.flush()
        finally:
            self._client.disconnect()
            self._client.loop_stop()

    def _wait_until(self, most: int) -> None:
        while self._waiting > most:
            if not self._progress.wait(self._patience):
                raise BrokerError(f"lost {self._broker.url}: {self._waiting} messages unconfirmed")
        if self._refusal is not None:
            raise BrokerError(f"{self._broker.url} refused a message: {self._refusal}")

    def _confirmed(self, _: Client, __: object, ___: int, code: ReasonCode, ____: object) -> None:
        with self._progress:
            self._waiting -= 1
            if code.is_failure:
                self._refusal = code
            self._progress.notify()
