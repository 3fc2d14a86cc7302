"""Opening a connection, in the newest version of MQTT that the broker speaks."""

import os
import select
import socket
import ssl
from collections.abc import Sequence
from typing import Any

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_orbm.broker.settings import Broker
from edge_orbm.errors import InputError

V5, V311 = MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311
KEEPALIVE_SECONDS = 30
ANSWER_SECONDS = 10.0
RECEIVE_MAXIMUM = 32_768  # half of the packet ids, so that a reused id is never a recent one
NEVER_EXPIRES = 0xFFFFFFFF


class BrokerError(InputError):
    """The broker cannot be reached, or said no."""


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
