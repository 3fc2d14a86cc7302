"""Reaching an MQTT broker: its settings, a connection, a publisher and a listener."""

from edge_orbm.broker.clients import Publisher, listen
from edge_orbm.broker.connecting import RECEIVE_MAXIMUM, V5, BrokerError, Session, connect, refusals
from edge_orbm.broker.settings import Broker

__all__ = [
    "RECEIVE_MAXIMUM",
    "V5",
    "Broker",
    "BrokerError",
    "Publisher",
    "Session",
    "connect",
    "listen",
    "refusals",
]
