"""Reaching an MQTT broker: its settings, a connection, a publisher and a listener."""

import os
import select
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import SplitResult, unquote, urlsplit

import msgspec
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_orbm.errors import InputError

PASSWORD_VARIABLE = "EDGE_ORBM_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}
V5, V311 = MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311
KEEPALIVE_SECONDS = 30
ANSWER_SECONDS = 10.0
RECEIVE_MAXIMUM = 32_768  # half of the packet ids, so that a reused id is never a recent one
NEVER_EXPIRES = 0xFFFFFFFF


class BrokerError(InputError):
    """The broker cannot be reached, or said no."""


class Broker(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where a broker is and how to log in. The password itself is never a setting."""

    url: str = "mqtt://localhost:1883"
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    protocol: Literal["auto", "5", "3.1.1"] = "auto"

    def __post_init__(self) -> None:
        if ":" in self.url.split("://", 1)[-1].rpartition("@")[0]:
            raise InputError(
                "a password in the broker's URL would show in logs and the process list: "
                f"put it in a password file or in {PASSWORD_VARIABLE}"
            )
        try:
            scheme, (host, _) = self._parts.scheme, self.address
            extras = self._parts.path.strip("/") or self._parts.query or self._parts.fragment
            valid = scheme in PORTS and host.encode("idna") and not extras
        except ValueError:
            valid = False
        if not valid:  # not quoted, since a password may be what is wrong with it
            raise InputError("the broker's URL is not like mqtt://host:1883 or mqtts://host:8883")
        if scheme == "mqtt" and (self.ca_file or self.cert_file or self.key_file):
            raise InputError("certificates need TLS: start the broker's URL with mqtts://")
        if self.key_file and not self.cert_file:
            raise InputError("a key file needs its certificate file")
        if self.password_file and not (self.username or self._parts.username):
            raise InputError("a password file needs a username")

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(self.url if "://" in self.url else f"mqtt://{self.url}")

    @property
    def address(self) -> tuple[str, int]:
        return self._parts.hostname or "", self._parts.port or PORTS.get(self._parts.scheme, 0)

    def login(self) -> tuple[str | None, str | None]:
        """The username and the password, read anew so that a changed file takes effect."""
        username = self.username or unquote(self._parts.username or "") or None
        if not self.password_file:
            return username, os.environ.get(PASSWORD_VARIABLE)
        try:
            return username, Path(self.password_file).read_text("utf-8-sig").rstrip("\r\n")
        except UnicodeError:
            raise InputError(f"{self.password_file} is not UTF-8 text") from None

    def tls(self) -> ssl.SSLContext | None:
        """A context that verifies the broker's certificate and name, if the URL asks for TLS."""
        if self._parts.scheme != "mqtts":
            return None
        reading = self.ca_file
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                reading = " with ".join(filter(None, [self.cert_file, self.key_file]))
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            raise InputError(f"cannot use {reading} for TLS: {error.strerror}") from None
        return context


class Session(msgspec.Struct, frozen=True):
    """Asks the broker to keep messages while we are away, and to publish a will, retained."""

    client_id: str
    will_topic: str
    will: bytes


class _NotSpoken(BrokerError):
    """What a broker does when it does not know the version of MQTT."""


def connect(broker: Broker, session: Session | None = None) -> tuple[Client, bool]:
    """A client that the broker has accepted, and whether the broker still had its session."""
    if broker.protocol != "auto":
        return _connect(broker, V5 if broker.protocol == "5" else V311, session)
    try:
        return _connect(broker, V5, session, ANSWER_SECONDS / 2)  # some brokers never answer it
    except _NotSpoken:
        return _connect(broker, V311, session)


def _connect(
    broker: Broker,
    version: MQTTProtocolVersion,
    session: Session | None,
    seconds: float = ANSWER_SECONDS,
) -> tuple[Client, bool]:
    client = Client(
        CallbackAPIVersion.VERSION2,
        session.client_id if session else f"orbm{os.urandom(8).hex()}",
        clean_session=None if version == V5 else not session,
        protocol=version,
    )
    client.username_pw_set(*broker.login())
    client.max_inflight_messages = 0  # callers bound what they send
    if context := broker.tls():
        client.tls_set_context(context)
    options: dict[str, Any] = {}
    if session:
        client.will_set(session.will_topic, session.will, qos=1, retain=True)
    if session and version == V5:
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.SessionExpiryInterval, wishes.ReceiveMaximum = NEVER_EXPIRES, RECEIVE_MAXIMUM
        options = {"clean_start": False, "properties": wishes}
    answers: list[tuple[bool, ReasonCode]] = []
    client.on_connect = lambda _, __, flags, code, ___: answers.append((flags[0], code))
    client.on_socket_open = _send_promptly
    try:
        client.connect(*broker.address, KEEPALIVE_SECONDS, **options)
    except ssl.SSLCertVerificationError as error:
        cause = f"the certificate of {broker.url} is not trusted: {error.verify_message}"
        raise BrokerError(cause) from None
    except OSError as error:
        raise BrokerError(f"cannot reach {broker.url}: {error.strerror or error}") from None
    while not answers and (link := client.socket()) and select.select([link], [], [], seconds)[0]:
        client.loop_read()
    client.on_connect = None
    if answers and not answers[0][1].is_failure:
        return client, answers[0][0]
    if link := client.socket():
        link.close()
    if not answers:
        hint = "a client certificate" if context else "TLS (mqtts://)"
        raise _NotSpoken(f"{broker.url} did not answer as an MQTT broker: does it need {hint}?")
    kind = _NotSpoken if answers[0][1] == "Unsupported protocol version" else BrokerError
    raise kind(f"{broker.url} refused the login: {answers[0][1]}")


def _send_promptly(_client: Client, _userdata: object, link: Any) -> None:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def refusals(filters: Sequence[str], codes: Sequence[ReasonCode]) -> str | None:
    """One line on the subscriptions that a SUBACK refused, if any."""
    refused = [f"{f} ({code})" for f, code in zip(filters, codes, strict=False) if code.is_failure]
    return f"the broker refused the subscription to {', '.join(refused)}" if refused else None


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
